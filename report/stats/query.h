// A report seen through a selection. The stats reports and the overview read events only here.
#pragma once

#include "report/stats/pairs.h"
#include "report/stats/ranges.h"
#include "report/stats/selection.h"

// What a reader of the answer should be told.
typedef struct {
    int64_t impossible_times; // Events left out for them.
    int64_t inferred_links;   // GPU work that the range filter took by inference.
} QueryNotes;

typedef struct {
    Report *report;
    Selection selection;
    KernelNaming naming;
    QueryNotes notes;
    // The rest are private.
    Span time;
    GArray *range_spans;    // With a range filter, when it was open.
    Pairs *chosen_launches; // With a range or thread filter; the value is 1 if inferred.
    Pairs *gpus;            // (process, device) to GPU id.
    Ranges *ranges;
    GArray *launches;
    Pairs *launch_positions;
} Query;

// Fails if the selection names a range that the report lacks.
Query *query_new(Report *report, const Selection *selection, GError **error);
void query_free(Query *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

// A copy whose events must also overlap this time. It borrows everything, so it is not freed.
Query query_within(const Query *query, Span time);

Rows *query_work(Query *query, WorkFlags flags);
bool query_next_work(Query *query, Rows *rows, Work *work);
Rows *query_calls(Query *query, CallFlags flags);
bool query_next_call(Query *query, Rows *rows, Call *call);
bool query_has_range(const Query *query, const Range *range);
bool query_has_call(const Query *query, const Call *call);

// These ignore the selection, so that work keeps its links to what lies outside it.
const Ranges *query_ranges(Query *query);
// Takes these, which the caller has chosen, in place of all ranges. Call it before query_ranges.
void query_use_ranges(Query *query, Ranges *ranges);
const Call *query_launch_of(Query *query, const Work *work); // NULL if it was not recorded.
// Reads the next of calls_select's rows that could have launched something.
bool query_next_launch(Query *query, Rows *rows, Call *call);
