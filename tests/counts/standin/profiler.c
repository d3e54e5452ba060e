#include "acompute/gpu_agent/vendor.h"
#include "tests/counts/standin/counting.h"
#include "tests/standin/switches.h"

#include <math.h>
#include <string.h>

enum {
    PASSES = 3,
    SECTORS_EACH = 8,
};

typedef struct {
    unsigned passes; // A mask.
    unsigned width, round;
    bool is_mixed;
} Image;

static size_t scheduled_passes, pass;
static unsigned rounds;
static bool is_in_session;
static Image *image;
static unsigned kernels_before;

static CUptiResult forced_error(void)
{
    return read_switch("STANDIN_PROFILER_ERROR", CUPTI_SUCCESS);
}

// `p` is the function's parameters.
#define STAND_IN(name, type, ...)                                                                  \
    __attribute__((weak)) CUptiResult cupti##name(type *p)                                         \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return CUPTI_SUCCESS;                                                                      \
    }
#define HOST(name, ...)                                                                            \
    STAND_IN(ProfilerHost##name, CUpti_Profiler_Host_##name##_Params, __VA_ARGS__)
#define RANGE(name, ...)                                                                           \
    STAND_IN(RangeProfiler##name, CUpti_RangeProfiler_##name##_Params, __VA_ARGS__)
#define SASS(name, ...) STAND_IN(SassMetrics##name, CUpti_SassMetrics##name##_Params, __VA_ARGS__)

static void evaluate(const CUpti_Profiler_Host_EvaluateToGpuValues_Params *p)
{
    const Image *counts = (const Image *)p->pCounterDataImage;
    bool is_whole = counts->passes == (1u << PASSES) - 1 && !counts->is_mixed;
    for (size_t i = 0; i < p->numMetrics; i++)
        p->pMetricValues[i] = is_whole ? (double)counts->width : NAN;
}

static void count_pass(void)
{
    if (standin_kernel_count == kernels_before)
        return;
    unsigned width = standin_last_kernel.grid.x;
    image->is_mixed |= standin_kernel_count != kernels_before + 1 ||
                       (image->passes && (image->width != width || image->round != rounds)) ||
                       image->passes >> pass % PASSES & 1;
    image->round = rounds;
    image->width = width;
    image->passes |= 1u << pass % PASSES;
}

static void give_sectors(CUpti_SassMetrics_Data *data)
{
    data->functionName = standin_last_kernel.kernel->name;
    *data->pInstanceValues = (CUpti_SassMetrics_InstanceValue){
        true, (uint64_t)SECTORS_EACH * standin_last_kernel.grid.x};
}

// clang-format off
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
STAND_IN(ProfilerInitialize, CUpti_Profiler_Initialize_Params)
STAND_IN(DeviceGetChipName, CUpti_Device_GetChipName_Params, p->pChipName = "GH100")
STAND_IN(GetCubinCrc, CUpti_GetCubinCrcParams)
HOST(Initialize, scheduled_passes = 0)
HOST(GetMetricProperties)
HOST(ConfigAddMetrics, scheduled_passes += PASSES)
HOST(GetConfigImageSize, p->configImageSize = 1)
HOST(GetConfigImage)
HOST(GetNumOfPasses, p->numOfPasses = scheduled_passes)
HOST(EvaluateToGpuValues, evaluate(p))
RANGE(Enable, p->pRangeProfilerObject = (void *)&pass, is_in_session = false, rounds = 0)
RANGE(Disable)
RANGE(GetCounterDataSize, p->counterDataSize = sizeof(Image))
STAND_IN(RangeProfilerCounterDataImageInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize_Params)
RANGE(SetConfig, image = (Image *)p->pCounterDataImage, pass = is_in_session ? pass : p->passIndex, is_in_session = true)
RANGE(Start, kernels_before = standin_kernel_count; if (forced_error()) return forced_error(); standin_is_in_pass = true)
RANGE(Stop, standin_is_in_pass = false, count_pass(), p->passIndex = pass = (pass + 1) % scheduled_passes, rounds += !pass)
RANGE(DecodeData)
STAND_IN(SassMetricsGetProperties, CUpti_SassMetrics_GetProperties_Params, p->metric.metricId = !strcmp(p->pMetricName, "smsp__sass_sectors_mem_global"))
SASS(SetConfig)
SASS(Enable, if (forced_error()) return forced_error())
SASS(Disable)
SASS(GetDataProperties, p->numOfPatchedInstructionRecords = p->numOfInstances = 1)
SASS(FlushData, give_sectors(p->pMetricsData))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// clang-format on

__attribute__((weak)) CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream,
                                                     uint8_t perThreadStream, uint32_t *streamId)
{
    *streamId = stream ? (uint32_t)(uintptr_t)stream : NULL_STREAM_ID;
    return CUPTI_SUCCESS;
}

CheckpointFunction cuptiCheckpointSave, cuptiCheckpointRestore, cuptiCheckpointFree;
static uint64_t saved_memory;

CUptiResult cuptiCheckpointSave(Checkpoint *checkpoint)
{
    saved_memory = standin_memory;
    return read_switch("STANDIN_NO_CHECKPOINT", false) ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_SUCCESS;
}

CUptiResult cuptiCheckpointRestore(Checkpoint *checkpoint)
{
    standin_memory = saved_memory;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiCheckpointFree(Checkpoint *checkpoint)
{
    return CUPTI_SUCCESS;
}
