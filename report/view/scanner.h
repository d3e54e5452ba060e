// Reads a report's events by time, at a cost that follows what is asked for and not the report's
// size. A Scanner serves one thread.
#pragma once

#include "report/view/survey.h"

// A series can fill several rows of the timeline.
typedef enum {
    PART_MAIN,
    PART_OF_GRAPHS = 1, // Of kernels.
    PART_COLLECTIVE = 2,
    PART_PYTHON = 1, // Of ranges.
    PART_START_END = 2,
    PART_MARKS = 3,
    PART_COUNT,
} Part;

typedef struct {
    const Series *series; // NULL for no event.
    Span span;
    int64_t id;
    int64_t correlation; // NO_ID if it has none.
    const Name *name;
    const Name *kernel; // That a call launched, if the call says.
    uint32_t color;     // The program's own, as ARGB, or 0.
    uint8_t part;
    uint8_t variant; // Its copyKind, syncType, endState or Python state.
} Entry;

enum {
    SYNC_STREAM_WAIT = 2,
    SLICE_THEN_BLOCKED = 1,
    SLICE_THEN_PREEMPTED = 2,
};

typedef struct Scanner Scanner;

// Borrows a connection. Once *cancel is set, scans find no more. It may be NULL.
Scanner *scanner_new(Survey *survey, const atomic_bool *cancel);
void scanner_free(Scanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scanner, scanner_free)

Survey *scanner_survey(const Scanner *scanner);
Report *scanner_report(const Scanner *scanner);
const atomic_bool *scanner_cancel_flag(const Scanner *scanner);

// An entry's name can be a passing one, so that millions of different names cost nothing. This
// makes it last, and must be called before the next scan or seek.
void scanner_keep(Scanner *scanner, Entry *entry);

// Short events that were not read one by one.
typedef struct {
    Span span;
    int64_t count, busy;
} Crowd;

typedef struct Scan Scan;
struct Scan {
    const Series *series;
    Span time; // Events that start before its end, and end at or after its start.
    // They come by start, outer ones first. Returning false ends the scan.
    bool (*visit)(Scan *scan, Entry *entry);
    // If the report is large and this is positive, events shorter than a few of it may come in
    // crowds, no wider than a few of it either. With no visitor for them, they are left out.
    int64_t grain;
    void (*visit_crowd)(Scan *scan, const Crowd *crowd);
    void *data;
};

// A visitor may seek, but not scan.
void scanner_scan(Scanner *scanner, Scan *scan);

// Each seeks one event: the first that starts at or after `time`, or the last that starts before.
bool scanner_first(Scanner *scanner, const Series *series, int64_t time, Entry *entry);
bool scanner_last(Scanner *scanner, const Series *series, int64_t time, Entry *entry);
// The first with at least this correlation id that starts within `time`, by bisection: ids rise
// with time on a thread or a stream.
bool scanner_seek_correlation(Scanner *scanner, const Series *series, int64_t correlation,
                              Span time, Entry *entry);

// Finds a text in names, in either case. NULL matches everything.
typedef struct Matcher Matcher;
Matcher *matcher_new(const char *text); // NULL for an empty text.
void matcher_free(Matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matcher, matcher_free)
bool matcher_accepts(Matcher *matcher, const Entry *entry);

// "Kernel", "API call" and so on.
const char *entry_kind(const Entry *entry);
