// Any records give measurements that name a process, a GPU and a kernel, and any text can be an
// instruction's.

#include "acompute/agent/protocol.h"
#include "acompute/run/gpu/instruction_values.h"
#include "acompute/run/gpu/reader.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_count(void *data, MetricId metric, uint64_t value)
{
    if (!value || (metric != METRIC_ACCESS_SIZE && !instruction_values_give(metric, true)))
        abort();
}

static void check_measured(void *data, const Measured *measured)
{
    if (!measured->process || !measured->gpu || !measured->kernel)
        abort();
    for (unsigned i = 0; measured->patched && i < measured->patched->len; i++) {
        const PatchedPlace *patched = &g_array_index(measured->patched, PatchedPlace, i);
        instruction_values(patched->place.function, patched->counts, check_count, NULL);
    }
}

// A fuzzer would seldom find the records that must come first.
static void begin_measurement(void *journal)
{
    static const char zeros[sizeof(GpuFacts) + sizeof(LaunchFacts)];
    const uint32_t types[] = {RECORD_PROCESS, RECORD_GPU, RECORD_BEGUN};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (!measurement_journal_take(journal, types[i], zeros, sizeof zeros))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MeasurementReader *reader = measurement_reader_new(check_measured, NULL);
    void *journal = measurement_journal_open(reader);
    begin_measurement(journal);
    // Each record is a byte of type, a byte of size, and its fields.
    for (; size >= 2 && data[1] <= size - 2; size -= 2 + data[1], data += 2 + data[1]) {
        if (!measurement_journal_take(journal, data[0], data + 2, data[1]))
            break;
    }
    measurement_journal_close(journal);
    measurement_reader_finish(reader);
    measurement_reader_free(reader);
    return 0;
}
