// Where warps stall, and why, through CUPTI's PC sampling.

#include "acompute/gpu_agent/cubins.h"
#include "acompute/gpu_agent/instrument.h"

#include <stdlib.h>

enum {
    MOST_REASONS = 128,
    BATCH_SIZE = 1024,
    HARDWARE_BUFFER_BYTES = 64 << 20,
    WORKER_NAP_MS = 1,
    // As powers of two, in cycles.
    SHORTEST_PERIOD = 9, // At 8 and less, the hardware drops samples.
    LONGEST_PERIOD = 20,
    // A multiprocessor gives about this many samples, at 2 cycles a nanosecond.
    SAMPLES_EACH = 1024,
};

typedef struct {
    CUpti_PCSamplingData data;
    CUpti_PCSamplingPCData places[BATCH_SIZE];
    CUpti_PCSamplingStallReason stalls[BATCH_SIZE][MOST_REASONS];
} Batch;

// One context samples at a time. CUPTI fills `first` unasked, and then gives it again with the
// rest.
static struct {
    Batch first, later;
    size_t reason_count;
    uint32_t reasons[MOST_REASONS];
    char names[MOST_REASONS][CUPTI_STALL_REASON_STRING_SIZE];
    uint32_t period;
} * state;

static void empty(Batch *batch)
{
    batch->data = (CUpti_PCSamplingData){sizeof batch->data, BATCH_SIZE, .pPcData = batch->places};
    for (size_t i = 0; i < BATCH_SIZE; i++)
        batch->places[i] =
            (CUpti_PCSamplingPCData){sizeof *batch->places, .stallReason = batch->stalls[i]};
}

static CUptiResult enable(Context *context)
{
    if (!state && !(state = calloc(1, sizeof *state)))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    CUptiResult result = context->is_watched
                             ? CUPTI_SUCCESS
                             : cupti.PCSamplingEnable(&(CUpti_PCSamplingEnableParams){
                                   CUpti_PCSamplingEnableParamsSize, NULL, context->handle});
    context->is_watched = !result;
    return result;
}

void samples_stop_watching(Context *context)
{
    if (context->is_watched)
        cupti.PCSamplingDisable(&(CUpti_PCSamplingDisableParams){CUpti_PCSamplingDisableParamsSize,
                                                                 NULL, context->handle});
    context->is_watched = false;
}

void samples_watch(Context *context)
{
    if (state)
        enable(context);
}

// Nothing less frees the hardware.
static void disable(Context *context)
{
    samples_stop_watching(context);
    samples_watch(context);
}

static CUptiResult find_reasons(const Context *context)
{
    CUptiResult result = cupti.PCSamplingGetNumStallReasons(
        &(CUpti_PCSamplingGetNumStallReasonsParams){CUpti_PCSamplingGetNumStallReasonsParamsSize,
                                                    NULL, context->handle, &state->reason_count});
    if (state->reason_count > MOST_REASONS)
        state->reason_count = MOST_REASONS;
    char *names[MOST_REASONS];
    for (size_t i = 0; i < MOST_REASONS; i++)
        names[i] = state->names[i];
    return result ? result
                  : cupti.PCSamplingGetStallReasons(&(CUpti_PCSamplingGetStallReasonsParams){
                        CUpti_PCSamplingGetStallReasonsParamsSize, NULL, context->handle,
                        state->reason_count, state->reasons, names});
}

static CUptiResult begin(Context *context, Measurement *measurement)
{
    CUptiResult result = find_reasons(context);
    if (result)
        return result;
    state->period = SHORTEST_PERIOD;
    while (state->period < LONGEST_PERIOD &&
           measurement->rough_ns >> state->period > SAMPLES_EACH / 2)
        state->period++;
    empty(&state->first);
#define SETTING(name, ...)                                                                         \
    {                                                                                              \
        CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name, .attributeData = { __VA_ARGS__ }         \
    }
    CUpti_PCSamplingConfigurationInfo settings[] = {
        SETTING(SAMPLING_PERIOD, .samplingPeriodData = {state->period}),
        SETTING(STALL_REASON, .stallReasonData = {state->reason_count, state->reasons}),
        SETTING(HARDWARE_BUFFER_SIZE, .hardwareBufferSizeData = {HARDWARE_BUFFER_BYTES}),
        SETTING(ENABLE_START_STOP_CONTROL, .enableStartStopControlData = {true}),
        SETTING(SAMPLING_DATA_BUFFER, .samplingDataBufferData = {&state->first.data}),
        SETTING(WORKER_THREAD_PERIODIC_SLEEP_SPAN,
                .workerThreadPeriodicSleepSpanData = {WORKER_NAP_MS}),
    };
    result = cupti.PCSamplingSetConfigurationAttribute(&(CUpti_PCSamplingConfigurationInfoParams){
        CUpti_PCSamplingConfigurationInfoParamsSize, NULL, context->handle, COUNT_OF(settings),
        settings});
    return result ? result
                  : cupti.PCSamplingStart(&(CUpti_PCSamplingStartParams){
                        CUpti_PCSamplingStartParamsSize, NULL, context->handle});
}

static void record_batch(Record *record, const CUpti_PCSamplingData *data, const char **previous)
{
    for (size_t i = 0; i < data->totalNumPcs; i++) {
        const CUpti_PCSamplingPCData *place = &data->pPcData[i];
        record_place(record, place->cubinCrc, place->pcOffset, place->functionName, previous);
        record_number(record, place->stallReasonCount);
        for (size_t j = 0; j < place->stallReasonCount; j++) {
            size_t reason = 0;
            while (reason + 1 < state->reason_count &&
                   state->reasons[reason] != place->stallReason[j].pcSamplingStallReasonIndex)
                reason++;
            record_number(record, reason);
            record_number(record, place->stallReason[j].samples);
        }
    }
}

static CUptiResult end(Context *context, Measurement *measurement)
{
    CUptiResult result = cupti.PCSamplingStop(
        &(CUpti_PCSamplingStopParams){CUpti_PCSamplingStopParamsSize, NULL, context->handle});
    const CUpti_PCSamplingData *first = &state->first.data;
    if (!result && first->nonUsrKernelsTotalSamples && !first->totalNumPcs)
        result = CUPTI_ERROR_INVALID_MODULE;
    Record record;
    if (result || !record_begin(&record, RECORD_SAMPLES))
        return result ? result : CUPTI_ERROR_OUT_OF_MEMORY;
    record_number(&record, measurement->id);
    record_number(&record, UINT64_C(1) << state->period);
    record_number(&record, state->first.data.droppedSamples);
    record_number(&record, state->reason_count);
    for (size_t i = 0; i < state->reason_count; i++)
        record_text(&record, state->names[i]);
    const char *previous = NULL;
    do {
        empty(&state->later);
        result = cupti.PCSamplingGetData(&(CUpti_PCSamplingGetDataParams){
            CUpti_PCSamplingGetDataParamsSize, NULL, context->handle, &state->later.data});
        record_batch(&record, &state->later.data, &previous);
    } while (!result && state->later.data.totalNumPcs);
    if (result)
        record_discard(&record);
    else
        control->lost_launches += !record_end(&record);
    return result;
}

const Instrument samples_instrument = {enable, disable, begin, end};
