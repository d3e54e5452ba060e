// NVIDIA's management library, which comes with the driver and is loaded at run time. It sees every
// GPU of the machine, whatever CUDA_VISIBLE_DEVICES says, and needs no CUDA context.
#pragma once

#include "common/error.h"

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#define NVML_FUNCTIONS(X)                                                                          \
    X(Init_v2)                                                                                     \
    X(ErrorString)                                                                                 \
    X(DeviceGetCount_v2)                                                                           \
    X(DeviceGetHandleByIndex_v2)                                                                   \
    X(DeviceGetUUID)                                                                               \
    X(DeviceGetName)                                                                               \
    X(DeviceGetPciInfo_v3)                                                                         \
    X(DeviceGetNvLinkState)                                                                        \
    X(DeviceGetNvLinkRemotePciInfo_v2)                                                             \
    X(DeviceGetNvLinkRemoteDeviceType)                                                             \
    X(DeviceGetClockInfo)                                                                          \
    X(DeviceGetTemperature)                                                                        \
    X(DeviceGetPowerUsage)                                                                         \
    X(DeviceGetEnforcedPowerLimit)                                                                 \
    X(DeviceGetUtilizationRates)                                                                   \
    X(DeviceGetMemoryInfo_v2)                                                                      \
    X(DeviceGetCurrentClocksThrottleReasons)                                                       \
    X(DeviceGetPcieThroughput)                                                                     \
    X(DeviceGetFieldValues)                                                                        \
    X(GpmQueryDeviceSupport)                                                                       \
    X(GpmSampleAlloc)                                                                              \
    X(GpmSampleFree)                                                                               \
    X(GpmSampleGet)                                                                                \
    X(GpmMetricsGet)

// The successors of the deprecated ones are missing from the drivers of CUDA 12.0.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
typedef struct {
#define DECLARE_NVML_FUNCTION(name) __typeof__(&nvml##name) name;
    NVML_FUNCTIONS(DECLARE_NVML_FUNCTION)
#undef DECLARE_NVML_FUNCTION
} Nvml;
#pragma GCC diagnostic pop

// Loads and starts it at the first call, and keeps it. NULL on failure. It may start threads.
const Nvml *nvml_load(GError **error);

// The GPU that nvidia-smi gives this number, or NULL.
nvmlDevice_t nvml_device(const Nvml *nvml, unsigned number);
