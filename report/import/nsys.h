// An nsys SQLite export. nsys.c reads its tables safely, nsys_facts.c takes what describes the run,
// nsys_events.c the GPU work, calls and ranges, nsys_host.c the samples and OS calls, and
// nsys_series.c the library calls, collectives, memory and metrics.
#pragma once

#include "report/import/timeline.h"
#include "report/reader.h"

// Failure is left in the report or in the timeline.
void nsys_import(Report *export, Timeline *timeline);

typedef struct {
    Report *export;
    Timeline *timeline;
    GHashTable *processes;   // By globalPid.
    GHashTable *lanes;       // By their ids, as bytes.
    GHashTable *tables_read; // A set of names.
    size_t row_count;
    bool has_own_stacks; // It is an export of ours, whose ids of stacks are kept.
} Nsys;

// The columns, named with spaces between, with NULL for those that it lacks. NULL if there is no
// such table. `rest` follows the FROM clause, and may use those columns.
Rows *nsys_select(Nsys *nsys, const char *table, const char *columns, const char *rest);
bool nsys_next(Nsys *nsys, Rows *rows);
// Never NULL. The text is in that column, or behind the id in it.
const char *nsys_text(Nsys *nsys, Rows *rows, int column);
const char *nsys_string(Nsys *nsys, Rows *rows, int column);
// The report's id for that string, or DB_NULL for NULL.
int64_t nsys_name(Nsys *nsys, Rows *rows, int column);

Process *nsys_process(Nsys *nsys, int64_t global_id);
// NULL if no event has needed it.
Process *nsys_known_process(Nsys *nsys, int64_t global_id);
const Lane *nsys_thread(Nsys *nsys, int64_t global_tid);
const Lane *nsys_stream(Nsys *nsys, int64_t global_pid, uint32_t device, uint32_t context,
                        uint32_t stream);

// Runs `insert` with each row's columns as its parameters.
void nsys_copy_rows(Nsys *nsys, const char *table, const char *columns, const char *insert);

void nsys_import_events(Nsys *nsys);
void nsys_import_host(Nsys *nsys);
void nsys_import_series(Nsys *nsys);
void nsys_import_facts(Nsys *nsys);

// The start and end are the row's first two columns.
void nsys_add(Nsys *nsys, Rows *rows, const Lane *lane, Event *event);
// Call it first. One of our exports has stacks that can be kept as they are.
void nsys_import_own_stacks(Nsys *nsys);
// Stores a table's call chains, and maps their ids to the report's. NULL if they need no mapping.
GHashTable *nsys_read_stacks(Nsys *nsys, const char *table);
int64_t nsys_stack(GHashTable *stacks, Rows *rows, int column);
