// Moves a session's records from its spools into its live report, and accounts for those that do
// not arrive.
#pragma once

#include "asys/watchdog.h"
#include "collect/collector.h"
#include "collect/sampling/code_names.h"
#include "report/write/writer.h"

typedef struct {
    SessionFolder *folder;
    ReportWriter *writer;
    Collector *collector;
    CodeNames *code_names;
    Watchdog *watchdog; // Or NULL. It is not the intake's own.
    ReportProcess *current_process;
    uint64_t changes; // Grows whenever the report does.
    unsigned process_count;
    bool has_metrics;
    uint32_t closed_windows;
    GPtrArray *ranges_seen; // While waiting for a range to trigger on.
    char *failure;          // Why the live report takes no more records.
} Intake;

// The folder and the writer stay the caller's.
Intake *intake_new(SessionFolder *folder, ReportWriter *writer);
void intake_free(Intake *intake); // Accepts NULL.

// Commits what has been read, with the windows and losses so far, and frees the spools it came
// from. A failure is dealt with here: from then on, records are counted as lost.
void intake_commit(Intake *intake);
