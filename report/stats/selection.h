// The part of a report that a question is about.
#pragma once

#include "common/error.h"
#include "report/stats/spans.h"

#define EVERY_INSTANCE (-1)

// All zeros selects everything. The fields are borrowed.
typedef struct {
    const Span *time;  // Events that overlap it.
    const char *range; // NAME[@DOMAIN][/INDEX]: GPU work launched in it, other events during it.
    GArray *gpus;      // Each is NULL or holds int64_t ids.
    GArray *pids;
    GArray *tids;      // GPU work goes by the thread that launched it.
    GArray *processes; // Whole globalPids, as ranks on different hosts can have one pid.
} Selection;

bool selection_has_id(const GArray *ids, int64_t id);

// Parses a time like 1500, 2.5ms or 1s200ms. Leaves *time alone if the text is empty.
bool selection_parse_duration(const char *text, int64_t *time);
// Parses "[START]/[END]".
bool selection_parse_time(const char *text, Span *span, GError **error);
// Parses "ID[/ID...]", appending to *ids and creating it if need be.
bool selection_parse_ids(const char *text, GArray **ids, GError **error);
// Splits off "/INDEX" or "/all" and returns the rest, newly allocated. The default index is 0.
char *selection_parse_range(const char *text, int64_t *index);
