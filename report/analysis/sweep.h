// Goes once through a lane, and gives each moment its use. sweep.c follows the GPU, and
// sweep_gaps.c asks the host why it was idle.
#pragma once

#include "report/analysis/launches.h"
#include "report/analysis/ledger.h"
#include "report/analysis/path.h"
#include "report/analysis/series.h"

// Shorter than the time that a framework takes to launch the next.
#define TINY_KERNEL (INT64_C(20) * 1000)

// The host waited for the GPU, and so lost its lead. Until it has one again, the GPU idles for
// that.
typedef struct {
    Site site;
    int64_t time;
    int launches_left;
    int64_t call_start; // Tells one wait from the next.
} Debt;

typedef struct {
    const LaneSource *source;
    Lane *lane;
    Ledger ledgers[STEP_WARM_UP]; // By StepKind.
    GHashTable *ranges, *kernels; // Series, over the steady steps.
    GArray *gaps;                 // The analysis's.
    PathRecord path;
    bool has_guessed_loading; // With no range or sample that says so.
    // The leading thread's last range and sample. Each can be NULL.
    const Place *last_place;
    const StackNode *last_stack;
    Span last_span;
    // The rest are private.
    Host *host;
    Linker *linker;
    int64_t now, host_now, loading_until, shortest_kept_gap;
    size_t step_index;
    LinkedWork running[FIRST_IDLE]; // By Use, what ends last.
    bool follows_tiny_kernel;
    Debt debt;
    GArray *undecided; // Slices of a gap that may yet prove long.
    GArray *chunks;    // The busy time in each.
} Sweep;

// Fills the lane, whose steps must have their times, and adds to `gaps`.
void sweep_run(Sweep *sweep, const LaneSource *source, Lane *lane, GArray *gaps);
void sweep_clear(Sweep *sweep);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sweep, sweep_clear)

// Sorts them, the longest first, and drops all but `count`.
void gaps_keep_longest(GArray *gaps, size_t count);

// Between the two files.
LaneStep *sweep_step_at(Sweep *sweep, int64_t time); // NULL outside the steps.
// Gives the span to `use` in the steps that it overlaps.
void sweep_spend(Sweep *sweep, Span span, Use use, const Place *place);
void sweep_charge(Sweep *sweep, Span span, Site site, Span whole);
void sweep_play_host(Sweep *sweep, int64_t time);
// `next` ends the gap, or is NULL after the last work.
void sweep_gap(Sweep *sweep, Span span, const LinkedWork *next);
