// Ranges, and which of them were open when a call was made.
#pragma once

#include "report/stats/events.h"

typedef struct Range Range;
struct Range {
    Span span; // One that never ended runs to the end of the report.
    int64_t thread;
    const char *label; // "domain:text", or ":text" in the default domain.
    const char *text;
    uint32_t id; // Its row in NVTX_EVENTS, from 1.
    bool is_push_pop, never_ended, changed_thread;
    int64_t number; // See range_scan_fold_names; otherwise NO_ID.
    // The rest are set only in a Ranges.
    bool is_library_work; // It is, or lies within, an outermost range that a library opened.

    const Range *container; // The nearest range on its thread that holds all of it.
};

const char *range_style(const Range *range);
// Whether a library opened it for itself.
bool range_is_of_library(const Range *range);

// Streams the ranges in the order of their ids.
typedef struct RangeScan RangeScan;
// It gives those that overlap `time`.
RangeScan *range_scan_new(Report *report, Span time);
// Gives each name as its name_range_pattern, so that millions of them take no memory, with its
// first number apart. Python's functions keep their lines.
void range_scan_fold_names(RangeScan *scan);
bool range_scan_next(RangeScan *scan, Range *range);
void range_scan_free(RangeScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RangeScan, range_scan_free)

// Every range, ordered by thread and start, outer ones first.
typedef struct {
    Range *all;
    size_t count;
    GArray *thread_starts; // size_t: where each thread's ranges begin, then `count`.
} Ranges;

Ranges *ranges_load(Report *report);
// Takes an array of Range.
Ranges *ranges_from(GArray *all);
void ranges_free(Ranges *ranges);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ranges, ranges_free)

// The vendors' rule: the ranges that hold a call and both start and end on its thread, from the
// one opened last. NULL ends them.
const Range *ranges_around(const Ranges *ranges, const Call *call);
const Range *ranges_next_around(const Ranges *ranges, const Range *previous, const Call *call);

// The innermost range that a call belongs to on its own thread, and the one on another thread that
// it is inferred to serve. PyTorch, for one, launches the backward pass from a thread of its own.
typedef struct {
    const Range *own, *inferred;
} Owners;
Owners ranges_find_owners(const Ranges *ranges, const Call *call);
