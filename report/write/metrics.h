// Stores what is measured over time, with its zoom summaries, and the hardware that it is about.
#pragma once

#include "report/write/database.h"
#include "report/write/writer.h"

typedef struct Metrics Metrics;

Metrics *metrics_new(Database *db);
void metrics_free(Metrics *metrics); // Accepts NULL.

// The id of a row of asight_metrics, on the host that asight_meta names. It is added if it is new.
int64_t metrics_id(Metrics *metrics, const char *scope, const char *device, const char *name,
                   const char *unit);
// Times are from the start of the session. A metric's samples must come in order: the part of one
// that overlaps the last is left out.
void metrics_add(Metrics *metrics, int64_t id, int64_t start, int64_t end, double value);
void metrics_add_record(ReportWriter *writer, const MetricRecord *record, RecordText *name);
void metrics_store_pending(Metrics *metrics);

// Also removes the summaries, which a cut makes anew.
void metrics_forget_before(Metrics *metrics, int64_t horizon);
// Copies from the attached database `whole` the metrics and the hardware, and those samples that
// end after `ends_after` and start before `starts_before`.
void metrics_extract(Database *db, int64_t ends_after, int64_t starts_before);

// As the columns of asight_hardware. A text may be NULL, and a negative number is not known.
typedef struct {
    const char *device;
    const char *kind;
    int number;
    const char *model;
    const char *bus;
    int numa_node;
    const char *cpus;
    int64_t speed;
} HardwareFacts;

void writer_describe_hardware(ReportWriter *writer, const HardwareFacts *facts);
void writer_describe_link(ReportWriter *writer, const char *device, const char *peer,
                          const char *path, int nvlinks);
