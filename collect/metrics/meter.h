// Turns readings into samples. A sample covers the time since the reading before it, so the first
// reading of each metric gives none.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    // `name` is a MetricRecord's, and times are the record clock's.
    void (*add_sample)(void *context, const char *name, uint64_t start, uint64_t end, double value);
    void (*add_diagnostic)(void *context, const char *kind, uint64_t count, const char *message);
} MeterSink;

typedef struct Meter Meter;

Meter *meter_new(const MeterSink *sink, void *context);
void meter_free(Meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Meter, meter_free)

// Forgets the earlier readings.
void meter_restart(Meter *meter);
// What the next readings are of. They count as taken now.
void meter_select(Meter *meter, const char *scope, const char *device);

void meter_level(Meter *meter, const char *name, const char *unit, double value);
// How fast a counter grows, times `scale`. One that was reset or has wrapped leaves a gap.
void meter_rate(Meter *meter, const char *name, const char *unit, uint64_t total, double scale);
// How much one counter grows, in percent of another. It waits until the other has grown.
void meter_share(Meter *meter, const char *name, uint64_t part, uint64_t whole);
// For a source that knows the times itself.
void meter_sample(Meter *meter, const char *name, const char *unit, uint64_t start, uint64_t end,
                  double value);

void meter_diagnose(Meter *meter, const char *kind, uint64_t count, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
