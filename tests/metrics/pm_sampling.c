// A stand-in for CUPTI's PM sampling, over the stand-in CUPTI. Every counter of GPU n reads 10 + n
// in even samples and 30 + n in odd ones. It has no counter of a TPC, and the
// tensor counter needs a pass of its own.
//
//   STANDIN_PM_ERROR=CODE      enabling fails
//   STANDIN_PM_LATE_MS=N       the second decoding is this late. What does not fit is dropped

#include "tests/standin/switches.h"

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct CUpti_Profiler_Host_Object {
    uint8_t passes;
    bool is_spoilt;
};

struct CUpti_PmSampling_Object {
    int gpu;
    uint64_t interval;
    uint64_t decoded_until;
    uint64_t stop_time;
    uint32_t capacity;
    int decodings;
};

typedef struct {
    int gpu;
    uint64_t start;
    uint64_t count;
} CounterData;

static uint64_t wall_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *pParams)
{
    return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *pParams)
{
    pParams->pChipName = "STANDIN";
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params *pParams)
{
    pParams->counterAvailabilityImageSize = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *pParams)
{
    pParams->pHostObject = calloc(1, sizeof *pParams->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *pParams)
{
    free(pParams->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *pParams)
{
    CUpti_Profiler_Host_Object *host = pParams->pHostObject;
    host->passes++;
    for (size_t i = 0; i < pParams->numMetrics; i++) {
        host->passes += strstr(pParams->ppMetricNames[i], "tensor") != NULL;
        host->is_spoilt |= strstr(pParams->ppMetricNames[i], "tpc__") != NULL;
    }
    return host->is_spoilt ? CUPTI_ERROR_INVALID_PARAMETER : CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params *pParams)
{
    pParams->configImageSize = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *pParams)
{
    *pParams->pConfigImage = pParams->pHostObject->passes;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params *pParams)
{
    pParams->numOfPasses = *pParams->pConfigImage;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *pParams)
{
    CUuuid uuid;
    CUptiResult result = read_switch("STANDIN_PM_ERROR", CUPTI_SUCCESS);
    if (result != CUPTI_SUCCESS || cuDeviceGetUuid(&uuid, (int)pParams->deviceIndex))
        return result ? result : CUPTI_ERROR_INVALID_DEVICE;
    pParams->pPmSamplingObject = calloc(1, sizeof *pParams->pPmSamplingObject);
    pParams->pPmSamplingObject->gpu = *uuid.bytes & 0xf;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *pParams)
{
    free(pParams->pPmSamplingObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *pParams)
{
    pParams->pPmSamplingObject->interval = pParams->samplingInterval;
    return *pParams->pConfig == 1 ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *pParams)
{
    pParams->pPmSamplingObject->capacity = pParams->maxSamples;
    pParams->counterDataSize = sizeof(CounterData);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params *pParams)
{
    memset(pParams->pCounterData, 0, pParams->counterDataSize);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *pParams)
{
    pParams->pPmSamplingObject->decoded_until = wall_clock_ns();
    pParams->pPmSamplingObject->stop_time = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params *pParams)
{
    pParams->pPmSamplingObject->stop_time = wall_clock_ns();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *pParams)
{
    CUpti_PmSampling_Object *sampler = pParams->pPmSamplingObject;
    if (++sampler->decodings == 2)
        usleep(1000 * read_switch("STANDIN_PM_LATE_MS", 0));
    uint64_t end = sampler->stop_time ? sampler->stop_time : wall_clock_ns();
    uint64_t count = (end - sampler->decoded_until) / sampler->interval;
    count -= count % 2;
    bool is_full = count > sampler->capacity;
    CounterData data = {sampler->gpu, sampler->decoded_until, is_full ? sampler->capacity : count};
    memcpy(pParams->pCounterDataImage, &data, sizeof data);
    sampler->decoded_until += count * sampler->interval;
    pParams->decodeStopReason = is_full ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                        : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *pParams)
{
    pParams->numCompletedSamples = ((const CounterData *)pParams->pCounterDataImage)->count;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *pParams)
{
    uint64_t interval = pParams->pPmSamplingObject->interval;
    const CounterData *data = (const CounterData *)pParams->pCounterDataImage;
    pParams->startTimestamp = data->start + pParams->sampleIndex * interval;
    pParams->endTimestamp = pParams->startTimestamp + interval;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *pParams)
{
    const CounterData *data = (const CounterData *)pParams->pCounterDataImage;
    for (size_t i = 0; i < pParams->numMetrics; i++)
        pParams->pMetricValues[i] = (pParams->rangeIndex % 2 ? 30 : 10) + data->gpu;
    return CUPTI_SUCCESS;
}
