// Chooses the launches to profile, on any back end. It is shown those of every process, in order.
#pragma once

#include "acompute/run/range_pattern.h"
#include "acompute/run/run.h"

typedef struct {
    const char *kernel; // Mangled.
    unsigned device, context, stream;
    bool is_in_child_process;
    bool is_profiling; // The program has not switched the profiler off.
    const OpenRange *ranges;
    size_t range_count;
} Candidate;

typedef struct Filter Filter;

// The settings must outlive it.
Filter *filter_new(const RunSettings *settings, GError **error);
void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

// If so, it need be shown only the launches that are made with the profiler off.
bool filter_takes_all(const Filter *filter);
bool filter_accepts(Filter *filter, const Candidate *candidate);
// For another run of the program.
void filter_rewind(Filter *filter);
// It will accept no more.
bool filter_is_spent(const Filter *filter);

// Why it has accepted nothing, with what it has seen. A new string, or NULL if it has.
char *filter_explain_silence(const Filter *filter);
