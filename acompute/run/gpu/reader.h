// Puts measurements together from the journals of all processes and runs, trusting nothing in them.
#pragma once

#include "acompute/gpu_agent/protocol.h"
#include "acompute/run/journals.h"

typedef struct {
    GpuFacts facts;
    const char *name, *bus, *chip;
} SeenGpu;

typedef struct {
    uint32_t cubin;
    uint64_t offset;
    const char *function;
} Place;

typedef struct {
    Place place;
    uint64_t counts[PATCH_COUNT];
} PatchedPlace;

typedef struct {
    Place place;
    const char *metric; // As CUPTI names the reason.
    uint64_t samples;
} SampledPlace;

typedef struct {
    uint64_t id;
    LaunchFacts facts;
    CountedProcess *process;
    const SeenGpu *gpu;
    const char *kernel, *ranges;
    Progress progress;  // Zeroed if the program ended during its first launch.
    uint64_t traced_ns; // Or 0.
    // Each is NULL until it comes.
    GArray *counters; // double
    GArray *sampled, *patched;
    uint64_t sample_period, dropped_samples;
} Measured;

typedef struct MeasurementReader MeasurementReader;
typedef void MeasuredSink(void *data, const Measured *measured);

MeasurementReader *measurement_reader_new(MeasuredSink *sink, void *data);
void measurement_reader_free(MeasurementReader *reader);

// As a JournalFormat has them. Each measurement goes to the sink as soon as it is whole.
void *measurement_journal_open(MeasurementReader *reader);
bool measurement_journal_take(void *data, uint32_t type, const void *bytes, size_t size);
const CountedProcess *measurement_journal_process(void *journal);
void measurement_journal_close(void *data);

// Gives the sink the rest, in the order that they began.
void measurement_reader_finish(MeasurementReader *reader);

// NULL if none has that checksum.
GBytes *measurement_reader_cubin(const MeasurementReader *reader, uint32_t checksum);

// What agents have finished with so far. The caller may zero it.
typedef struct {
    uint64_t launches; // Of the program's.
    uint64_t ended;    // Measurements.
} Tally;
Tally *measurement_reader_tally(MeasurementReader *reader);
