// A stand-in for NVML, over the stand-in driver's GPUs. GPU n runs at 1000 + 100 n MHz, and GPU 1
// is at its power cap. GPUs 0 and 1 have two NVLinks to each other, and the rest three to a switch.
//
//   STANDIN_NVML_OLD=1         the GPUs are older than Hopper
//   STANDIN_NVML_LOST_AT=N     from its Nth reading, GPU 0 has fallen off the bus
//   STANDIN_NVML_HANG_AT=N     that reading never returns

#include "collect/nvml.h"
#include "hgpti/record.h"
#include "tests/standin/switches.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_BUS = 0x10,
    NVLINK_KIB_PER_MS = 1000,
    MONITOR_STEP_MS = 100,
};

struct nvmlGpmSample_st {
    uint64_t step;
};

static unsigned number_of(nvmlDevice_t device)
{
    return (uintptr_t)device - 1;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    *deviceCount = read_switch("STANDIN_GPUS", 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = GUINT_TO_POINTER(index + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    snprintf(uuid, length, "GPU-a_a_a_a_-a_a_-a_a_-a_a_-a_a_a_a_a_a_");
    for (char *letter = uuid; (letter = strchr(letter, '_'));)
        *letter = (char)('0' + number_of(device));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    snprintf(name, length, "Stand-in GPU");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = FIRST_BUS + number_of(device)};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t *isActive)
{
    *isActive = link < (number_of(device) < 2 ? 2 : 3);
    return link < 4 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t *pNvLinkDeviceType)
{
    *pNvLinkDeviceType =
        number_of(device) < 2 ? NVML_NVLINK_DEVICE_TYPE_GPU : NVML_NVLINK_DEVICE_TYPE_SWITCH;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = FIRST_BUS + (number_of(device) ^ 1)};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    static uint64_t readings;
    *clock = type == NVML_CLOCK_SM ? 1000 + 100 * number_of(device) : 2619;
    if (type != NVML_CLOCK_SM || number_of(device))
        return NVML_SUCCESS;
    readings++;
    while (readings == read_switch("STANDIN_NVML_HANG_AT", 0))
        pause();
    return readings < read_switch("STANDIN_NVML_LOST_AT", UINT64_MAX) ? NVML_SUCCESS
                                                                      : NVML_ERROR_GPU_IS_LOST;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp)
{
    *temp = 60;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    *power = 250000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *limit)
{
    *limit = 700000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    *utilization = (nvmlUtilization_t){90, 40};
    return read_switch("STANDIN_NVML_OLD", 0) ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    memory->used = UINT64_C(5) << 30;
    return memory->version == nvmlMemory_v2 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *clocksThrottleReasons)
{
    *clocksThrottleReasons = number_of(device) == 1 ? nvmlClocksThrottleReasonSwPowerCap
                                                    : nvmlClocksThrottleReasonGpuIdle;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter,
                                         unsigned *value)
{
    *value = counter == NVML_PCIE_UTIL_RX_BYTES ? 2000 : 1000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values)
{
    for (nvmlFieldValue_t *field = values; field < values + valuesCount; field++) {
        field->nvmlReturn = NVML_SUCCESS;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->value.ullVal = record_clock_ns() * NVLINK_KIB_PER_MS / MILLISECOND_NS;
        if (field->fieldId == NVML_FI_DEV_POWER_INSTANT && !read_switch("STANDIN_NVML_OLD", 0)) {
            field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
            field->value.uiVal = 300500;
        } else if (field->fieldId != NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX) {
            field->nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
        }
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *gpmSupport)
{
    gpmSupport->isSupportedDevice = !read_switch("STANDIN_NVML_OLD", 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *gpmSample)
{
    *gpmSample = calloc(1, sizeof **gpmSample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t gpmSample)
{
    free(gpmSample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t gpmSample)
{
    gpmSample->step = record_clock_ns() / (MONITOR_STEP_MS * MILLISECOND_NS);
    return NVML_SUCCESS;
}

// Each metric's value is its id. Within one step they are as an H100 gives them.
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *metricsGet)
{
    bool has_news = metricsGet->sample1->step < metricsGet->sample2->step;
    for (unsigned i = 0; i < metricsGet->numMetrics; i++) {
        nvmlGpmMetric_t *metric = &metricsGet->metrics[i];
        double nothing = metric->metricId == NVML_GPM_METRIC_DRAM_BW_UTIL ? NAN : 0;
        metric->nvmlReturn = NVML_SUCCESS;
        metric->value = has_news ? metric->metricId : nothing;
    }
    return NVML_SUCCESS;
}
