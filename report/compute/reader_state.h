// What the parts of the reader share.
#pragma once

#include "report/compute/connection.h"
#include "report/compute/reader.h"

struct ComputeReport {
    Connection *connection;
    GStringChunk *texts;
    GHashTable *facts;
    GPtrArray *notes;

    GPtrArray *metric_names;
    GPtrArray *metric_units;    // NULL for one that the report does not have.
    GHashTable *metrics_by_row; // MetricId + 1
    GHashTable *metrics_by_name;
    GHashTable *reasons; // By row.
    GHashTable *kernels; // By row.

    sqlite3_stmt *launch_rows; // NULL before the first.
    int64_t first_launch;
    Launch launch;
    Value *values;
    GArray *parts;
    GHashTable *originals; // Arrays of ValuePart, by launch.
    size_t original_parts;

    GArray *instructions, *counts;
    Listing listing;
    GHashTable *sources; // By path.
    const GPtrArray *source_folders;
};

// NULL gives NULL.
const char *reader_text(ComputeReport *report, sqlite3_stmt *rows, int column);
// NULL gives "".
const char *reader_name(ComputeReport *report, sqlite3_stmt *rows, int column);
MetricId reader_metric(ComputeReport *report, sqlite3_stmt *rows, int column);

static inline void *row_key(sqlite3_stmt *rows, int column)
{
    return GSIZE_TO_POINTER(sqlite3_column_int64(rows, column));
}

void reader_load_sources(ComputeReport *report);
