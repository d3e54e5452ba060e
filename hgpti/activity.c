// The public activity API.

#include "hgpti/cupti/source.h"
#include "hgpti/emit.h"

static bool is_kind(HGpti_ActivityKind kind)
{
    return kind > HGPTI_ACTIVITY_KIND_INVALID && kind < HGPTI_ACTIVITY_KIND_COUNT;
}

HGptiResult hgptiActivityRegisterCallbacks(HGpti_BuffersCallbackRequestFunc requested,
                                           HGpti_BuffersCallbackCompleteFunc completed)
{
    if (!requested || !completed)
        return HGPTI_ERROR_INVALID_PARAMETER;
    session_join();
    client_buffer_set_callbacks(requested, completed);
    return HGPTI_SUCCESS;
}

HGptiResult hgptiActivityEnable(HGpti_ActivityKind kind)
{
    if (!is_kind(kind))
        return HGPTI_ERROR_INVALID_KIND;
    session_join();
    HGptiResult result = SOURCE_KINDS >> kind & 1 ? source_attach() : HGPTI_SUCCESS;
    if (result == HGPTI_SUCCESS) {
        // The client is about to be told of all that exist, and would get the session's too.
        if ((DESCRIPTIONS & ~client_kinds) >> kind & 1)
            source_flush(false);
        client_kinds |= 1u << kind;
        source_reconfigure();
    }
    return result;
}

HGptiResult hgptiActivityDisable(HGpti_ActivityKind kind)
{
    if (!is_kind(kind))
        return HGPTI_ERROR_INVALID_KIND;
    client_kinds &= ~(1u << kind);
    source_reconfigure();
    return HGPTI_SUCCESS;
}

HGptiResult hgptiActivityFlushAll(uint32_t flags)
{
    if (flags & ~HGPTI_ACTIVITY_FLAG_FLUSH_FORCED)
        return HGPTI_ERROR_INVALID_PARAMETER;
    source_flush(flags & HGPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    client_buffer_deliver();
    return HGPTI_SUCCESS;
}

HGptiResult hgptiActivityGetNextRecord(uint8_t *buffer, size_t validSize, HGpti_Activity **record)
{
    if (!buffer || !record)
        return HGPTI_ERROR_INVALID_PARAMETER;
    size_t offset = *record ? (size_t)((uint8_t *)*record - buffer) + (*record)->size : 0;
    if (offset + sizeof(HGpti_Activity) > validSize)
        return HGPTI_ERROR_MAX_LIMIT_REACHED;
    HGpti_Activity *next = (HGpti_Activity *)(buffer + offset);
    if (next->size < sizeof *next || next->size > validSize - offset)
        return HGPTI_ERROR_INVALID_PARAMETER;
    *record = next;
    return HGPTI_SUCCESS;
}

HGptiResult hgptiActivityGetNumDroppedRecords(void *context, uint32_t streamId, size_t *dropped)
{
    if (!dropped)
        return HGPTI_ERROR_INVALID_PARAMETER;
    *dropped = client_buffer_take_drops();
    return HGPTI_SUCCESS;
}

static HGptiResult find_external_ids(HGpti_ExternalCorrelationKind kind, ExternalIds **stack)
{
    if (kind <= HGPTI_EXTERNAL_CORRELATION_KIND_INVALID ||
        kind >= HGPTI_EXTERNAL_CORRELATION_KIND_SIZE)
        return HGPTI_ERROR_INVALID_PARAMETER;
    Thread *thread = thread_current();
    if (thread && !thread->external_ids)
        thread->external_ids = calloc(HGPTI_EXTERNAL_CORRELATION_KIND_SIZE, sizeof(ExternalIds));
    if (!thread || !thread->external_ids)
        return HGPTI_ERROR_OUT_OF_MEMORY;
    *stack = &thread->external_ids[kind];
    return HGPTI_SUCCESS;
}

HGptiResult hgptiActivityPushExternalCorrelationId(HGpti_ExternalCorrelationKind kind, uint64_t id)
{
    ExternalIds *stack;
    HGptiResult result = find_external_ids(kind, &stack);
    if (result != HGPTI_SUCCESS)
        return result;
    if (stack->count == MAX_EXTERNAL_IDS)
        return HGPTI_ERROR_MAX_LIMIT_REACHED;
    stack->ids[stack->count++] = id;
    return HGPTI_SUCCESS;
}

HGptiResult hgptiActivityPopExternalCorrelationId(HGpti_ExternalCorrelationKind kind,
                                                  uint64_t *lastId)
{
    ExternalIds *stack;
    HGptiResult result = find_external_ids(kind, &stack);
    if (result != HGPTI_SUCCESS)
        return result;
    if (stack->count == 0)
        return HGPTI_ERROR_QUEUE_EMPTY;
    stack->count--;
    if (lastId)
        *lastId = stack->ids[stack->count];
    return HGPTI_SUCCESS;
}
