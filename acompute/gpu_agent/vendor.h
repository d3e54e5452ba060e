// The functions of NVIDIA's driver and CUPTI, from the copies that the process has loaded.
#pragma once

#include "acompute/agent/agent.h"

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(DriverGetVersion)                                                                            \
    X(DeviceGetAttribute)                                                                          \
    X(DeviceGetName)                                                                               \
    X(DeviceGetPCIBusId)                                                                           \
    X(DeviceGetUuid_v2)                                                                            \
    X(DeviceTotalMem_v2)                                                                           \
    X(CtxGetDevice)                                                                                \
    X(CtxGetLimit)                                                                                 \
    X(CtxSynchronize)                                                                              \
    X(CtxRecordEvent)                                                                              \
    X(CtxPushCurrent_v2)                                                                           \
    X(CtxPopCurrent_v2)                                                                            \
    X(EventCreate)                                                                                 \
    X(EventQuery)                                                                                  \
    X(StreamIsCapturing)                                                                           \
    X(MemAlloc_v2)                                                                                 \
    X(PointerGetAttributes)                                                                        \
    X(ModuleLoadData)                                                                              \
    X(ModuleGetFunction)                                                                           \
    X(KernelGetFunction)                                                                           \
    X(FuncLoad)                                                                                    \
    X(FuncGetAttribute)                                                                            \
    X(FuncGetParamInfo)                                                                            \
    X(OccupancyMaxActiveBlocksPerMultiprocessor)                                                   \
    X(OccupancyMaxActiveClusters)                                                                  \
    X(OccupancyMaxPotentialClusterSize)                                                            \
    X(LaunchKernel)                                                                                \
    X(LaunchKernelEx)                                                                              \
    X(LaunchCooperativeKernel)

#define COMMON_FUNCTIONS(X)                                                                        \
    X(GetStreamIdEx)                                                                               \
    X(GetCubinCrc)                                                                                 \
    X(ProfilerInitialize)                                                                          \
    X(DeviceGetChipName)

#define COUNTER_FUNCTIONS(X)                                                                       \
    X(ProfilerHostInitialize)                                                                      \
    X(ProfilerHostGetMetricProperties)                                                             \
    X(ProfilerHostConfigAddMetrics)                                                                \
    X(ProfilerHostGetConfigImageSize)                                                              \
    X(ProfilerHostGetConfigImage)                                                                  \
    X(ProfilerHostGetNumOfPasses)                                                                  \
    X(ProfilerHostEvaluateToGpuValues)                                                             \
    X(RangeProfilerEnable)                                                                         \
    X(RangeProfilerDisable)                                                                        \
    X(RangeProfilerGetCounterDataSize)                                                             \
    X(RangeProfilerCounterDataImageInitialize)                                                     \
    X(RangeProfilerSetConfig)                                                                      \
    X(RangeProfilerStart)                                                                          \
    X(RangeProfilerStop)                                                                           \
    X(RangeProfilerDecodeData)

#define SAMPLE_FUNCTIONS(X)                                                                        \
    X(PCSamplingEnable)                                                                            \
    X(PCSamplingDisable)                                                                           \
    X(PCSamplingGetNumStallReasons)                                                                \
    X(PCSamplingGetStallReasons)                                                                   \
    X(PCSamplingSetConfigurationAttribute)                                                         \
    X(PCSamplingStart)                                                                             \
    X(PCSamplingStop)                                                                              \
    X(PCSamplingGetData)

#define PATCH_FUNCTIONS(X)                                                                         \
    X(SassMetricsGetProperties)                                                                    \
    X(SassMetricsSetConfig)                                                                        \
    X(SassMetricsEnable)                                                                           \
    X(SassMetricsDisable)                                                                          \
    X(SassMetricsGetDataProperties)                                                                \
    X(SassMetricsFlushData)

// cupti_checkpoint.h is C++ only.
typedef struct {
    size_t size;
    CUcontext context;
    size_t reserved_device_mb, reserved_host_mb;
    uint8_t allows_overwrite, optimizations;
    void *library_data;
} Checkpoint;
typedef CUptiResult CheckpointFunction(Checkpoint *checkpoint);

typedef struct {
#define X(name) __typeof__(&cu##name) name;
    DRIVER_FUNCTIONS(X)
#undef X
} Driver;

typedef struct {
#define X(name) __typeof__(&cupti##name) name;
    COMMON_FUNCTIONS(X)
    COUNTER_FUNCTIONS(X)
    SAMPLE_FUNCTIONS(X)
    PATCH_FUNCTIONS(X)
#undef X
    bool has[INSTRUMENT_COUNT];
    CheckpointFunction *save, *restore, *forget; // All NULL without libcheckpoint.so.
} Profiler;

extern Driver cu;
extern Profiler cupti;

// Declares one of CUPTI's parameter structs, which all open with their size and a NULL.
#define PARAMETERS(type, name, ...) type name = {type##_STRUCT_SIZE, NULL, __VA_ARGS__}

// Returns the name of a function that is needed and missing, or NULL.
const char *vendor_load(void);
