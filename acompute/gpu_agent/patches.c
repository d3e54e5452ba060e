// Exact counts for each instruction, from a kernel that CUPTI has patched: its SASS metrics.

#include "acompute/gpu_agent/cubins.h"
#include "acompute/gpu_agent/instrument.h"

#include <stdlib.h>

static const char *const names[PATCH_COUNT] = {
#define X(id, name) "smsp__sass_" name,
    PATCH_COUNTS(X)
#undef X
};

// Of the context that has them enabled.
static CUpti_SassMetrics_Config metrics[PATCH_COUNT];

// Once for each GPU: CUPTI takes no configuration after one has been unset.
static CUptiResult configure(const Context *context)
{
    static uint64_t configured;
    CUptiResult result = CUPTI_SUCCESS;
    for (size_t i = 0; i < PATCH_COUNT && !result; i++) {
        PARAMETERS(CUpti_SassMetrics_GetProperties_Params, query, context->chip, names[i]);
        result = cupti.SassMetricsGetProperties(&query);
        metrics[i] = (CUpti_SassMetrics_Config){query.metric.metricId,
                                                CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU};
    }
    uint64_t bit = UINT64_C(1) << context->gpu % 64;
    PARAMETERS(CUpti_SassMetricsSetConfig_Params, config, PATCH_COUNT, metrics, context->gpu);
    if (!result && !(configured & bit) && !(result = cupti.SassMetricsSetConfig(&config)))
        configured |= bit;
    return result;
}

static CUptiResult enable(Context *context)
{
    PARAMETERS(CUpti_SassMetricsEnable_Params, enabling, context->handle,
               .enableLazyPatching = true);
    CUptiResult result = configure(context);
    samples_stop_watching(context);
    if (result || (result = cupti.SassMetricsEnable(&enabling)))
        samples_watch(context);
    return result;
}

static void disable(Context *context)
{
    PARAMETERS(CUpti_SassMetricsDisable_Params, disabling, context->handle);
    cupti.SassMetricsDisable(&disabling);
    samples_watch(context);
}

static CUptiResult begin(Context *context, Measurement *measurement)
{
    return CUPTI_SUCCESS;
}

static void record_counts(uint64_t id, const CUpti_SassMetricsFlushData_Params *flushed)
{
    Record record;
    if (!record_begin(&record, RECORD_PATCHES))
        return;
    record_number(&record, id);
    const char *previous = NULL;
    for (size_t i = 0; i < flushed->numOfPatchedInstructionRecords; i++) {
        const CUpti_SassMetrics_Data *data = &flushed->pMetricsData[i];
        uint64_t counts[PATCH_COUNT] = {0}, any = 0;
        for (size_t j = 0; j < flushed->numOfInstances; j++) {
            const CUpti_SassMetrics_InstanceValue *value = &data->pInstanceValues[j];
            for (size_t k = 0; k < PATCH_COUNT; k++)
                any |= counts[k] += metrics[k].metricId == value->metricId ? value->value : 0;
        }
        if (!any)
            continue;
        record_place(&record, data->cubinCrc, data->pcOffset, data->functionName, &previous);
        record_bytes(&record, counts, sizeof counts);
    }
    control->lost_launches += !record_end(&record);
}

static CUptiResult end(Context *context, Measurement *measurement)
{
    PARAMETERS(CUpti_SassMetricsGetDataProperties_Params, size, context->handle);
    CUptiResult result = cupti.SassMetricsGetDataProperties(&size);
    size_t count = size.numOfPatchedInstructionRecords, each = size.numOfInstances;
    if (result || !count || !each)
        return result ? result : CUPTI_ERROR_NOT_SUPPORTED;
    CUpti_SassMetrics_Data *data = calloc(count, sizeof *data);
    CUpti_SassMetrics_InstanceValue *values = calloc(count * each, sizeof *values);
    for (size_t i = 0; data && values && i < count; i++)
        data[i] = (CUpti_SassMetrics_Data){sizeof *data, .pInstanceValues = values + i * each};
    PARAMETERS(CUpti_SassMetricsFlushData_Params, flushing, context->handle, count, each, data);
    result = data && values ? cupti.SassMetricsFlushData(&flushing) : CUPTI_ERROR_OUT_OF_MEMORY;
    if (!result)
        record_counts(measurement->id, &flushing);
    free(values);
    free(data);
    return result;
}

const Instrument patches_instrument = {enable, disable, begin, end};
