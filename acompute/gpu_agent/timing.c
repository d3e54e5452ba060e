#include "acompute/gpu_agent/timing.h"

#include "acompute/agent/journal.h"

#include <hgpti.h>
#include <stdlib.h>

enum {
    BUFFER_BYTES = 64 << 10
};

static bool is_on;

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(*size = BUFFER_BYTES);
    *most_records = 0;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    HGpti_Activity *next = NULL;
    while (hgptiActivityGetNextRecord(buffer, used, &next) == HGPTI_SUCCESS) {
        const HGpti_ActivityKernel *kernel = (const HGpti_ActivityKernel *)next;
        Record record;
        if (next->kind != HGPTI_ACTIVITY_KIND_KERNEL)
            continue;
        if (kernel->flags & (HGPTI_ACTIVITY_FLAG_UNFINISHED | HGPTI_ACTIVITY_FLAG_BAD_TIME) ||
            !record_begin(&record, RECORD_DURATION))
            continue;
        record_number(&record, kernel->correlationId);
        record_number(&record, kernel->end - kernel->start);
        record_end(&record);
    }
    free(buffer);
}

bool timing_begin(void)
{
    static bool has_buffers;
    has_buffers =
        has_buffers || hgptiActivityRegisterCallbacks(give_buffer, take_buffer) == HGPTI_SUCCESS;
    if (!has_buffers || hgptiActivityEnable(HGPTI_ACTIVITY_KIND_KERNEL) != HGPTI_SUCCESS)
        return false;
    is_on = true;
    return true;
}

bool timing_is_on(void)
{
    return is_on;
}

void timing_flush(void)
{
    if (is_on)
        hgptiActivityFlushAll(0);
}

void timing_end(void)
{
    if (!is_on)
        return;
    hgptiActivityFlushAll(0);
    hgptiActivityDisable(HGPTI_ACTIVITY_KIND_KERNEL);
    is_on = false;
}
