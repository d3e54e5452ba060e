// What leads to an event and what follows from it, found by seeking.
#pragma once

#include "report/view/scanner.h"

typedef enum {
    LINK_LAUNCH,     // From a call to its work.
    LINK_DEPENDENCY, // From work to what waited for it on another stream.
    LINK_INFERRED_DEPENDENCY,
} LinkKind;

typedef struct {
    LinkKind kind;
    Entry from, to;
} Link;

// The call that launched a kernel, a copy or a wait.
bool links_find_launch(Scanner *scanner, const Entry *work, Entry *call);
// Appends, as Entry, at most `limit` of what a call launched on each stream.
void links_find_work(Scanner *scanner, const Entry *call, guint limit, GArray *work);
// Link: those that begin or end at the entry.
GArray *links_of(Scanner *scanner, const Entry *entry);
// Entry: the push/pop ranges of a thread that hold a time, outermost first.
GArray *links_ranges_at(Scanner *scanner, const Track *thread, int64_t time);

// A range, over the work that was launched in it on one stream.
typedef struct {
    Entry range;
    Span span;
    int64_t count;    // More than 1 for a crowd, of which the range is a sample.
    bool is_inferred; // All of that work came from another thread, as a backward pass does.
} Projection;

// Projection: those that overlap `time`, by start and outer ones first. Their ends are right to
// within `grain` where they lie inside `time`, and are otherwise only known to be outside it.
GArray *links_project(Scanner *scanner, const Track *stream, Span time, int64_t grain);
