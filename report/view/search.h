// Finds and lists events by name.
#pragma once

#include "report/view/outline.h"
#include "report/view/sheet.h"

// The first event after `from` that the filter accepts, or the last before it, by start and id.
bool search_neighbour(Scanner *scanner, Matcher *filter, int64_t from_start, int64_t from_id,
                      bool is_backward, Entry *found);

// The next event of a row that starts after `time`, or the last before it.
bool search_step(Scanner *scanner, const Row *row, int64_t time, bool is_backward, Entry *found);

typedef struct {
    const GArray *taps; // Tap
    Span time;
    Matcher *filter;
    bool wants_longest; // Where there are more than `limit`. Otherwise the earliest are kept.
    guint limit;
} EventQuery;

// Entry: the events that overlap the time, earliest or longest first.
GArray *search_list(Scanner *scanner, const EventQuery *query, bool *is_cut);
// A row for each, in the same order.
Sheet *search_sheet(const GArray *entries);
