// What NVML tells of a GPU. What a model does not support is left out.

#include "collect/metrics/sources.h"
#include "collect/nvml.h"

#include <math.h>

#define ALL_LINKS UINT_MAX
#define MILLI 1e-3

enum {
    KIBIBYTE = 1024,
    MEBIBYTE = 1024 * 1024,
};

static const struct {
    const char *name;
    unsigned long long reasons;
} throttles[] = {
    {"throttle_power_cap", nvmlClocksThrottleReasonSwPowerCap},
    {"throttle_thermal",
     nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown},
    {"throttle_hardware",
     nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown},
};

// From Hopper on, the GPU keeps these counts for anyone to read.
static const struct {
    const char *name;
    const char *unit;
    double scale;
    nvmlGpmMetricId_t id;
    bool is_activity;
} monitors[] = {
    {"pcie_rx", "B/s", MEBIBYTE, NVML_GPM_METRIC_PCIE_RX_PER_SEC},
    {"pcie_tx", "B/s", MEBIBYTE, NVML_GPM_METRIC_PCIE_TX_PER_SEC},
    {"sm_active", "%", 1, NVML_GPM_METRIC_SM_UTIL, true},
    {"warp_occupancy", "%", 1, NVML_GPM_METRIC_SM_OCCUPANCY, true},
    {"tensor_active", "%", 1, NVML_GPM_METRIC_ANY_TENSOR_UTIL, true},
    {"dram_throughput", "%", 1, NVML_GPM_METRIC_DRAM_BW_UTIL, true},
};

typedef struct {
    MetricSource source;
    const Nvml *nvml;
    const Hardware *gpu;
    nvmlDevice_t device;
    bool wants_activity;
    bool is_lost;
    nvmlGpmMetricsGet_t monitor; // Its samples are NULL where the GPU has none.
    bool has_earlier_sample;
} GpuState;

static bool read_field(const GpuState *state, unsigned id, unsigned scope, uint64_t *value)
{
    nvmlFieldValue_t field = {.fieldId = id, .scopeId = scope};
    if (state->nvml->DeviceGetFieldValues(state->device, 1, &field) != NVML_SUCCESS ||
        field.nvmlReturn != NVML_SUCCESS)
        return false;
    *value =
        field.valueType == NVML_VALUE_TYPE_UNSIGNED_INT ? field.value.uiVal : field.value.ullVal;
    return true;
}

// False once the GPU has fallen off the bus.
static bool read_clocks(const GpuState *state, Meter *meter)
{
    const Nvml *nvml = state->nvml;
    unsigned megahertz;
    nvmlReturn_t result = nvml->DeviceGetClockInfo(state->device, NVML_CLOCK_SM, &megahertz);
    if (result == NVML_SUCCESS)
        meter_level(meter, "sm_clock", "MHz", megahertz);
    if (nvml->DeviceGetClockInfo(state->device, NVML_CLOCK_MEM, &megahertz) == NVML_SUCCESS)
        meter_level(meter, "memory_clock", "MHz", megahertz);
    unsigned long long reasons;
    if (nvml->DeviceGetCurrentClocksThrottleReasons(state->device, &reasons) == NVML_SUCCESS) {
        for (size_t i = 0; i < G_N_ELEMENTS(throttles); i++)
            meter_level(meter, throttles[i].name, "%", reasons & throttles[i].reasons ? 100 : 0);
    }
    return result != NVML_ERROR_GPU_IS_LOST;
}

static void read_power(const GpuState *state, Meter *meter)
{
    const Nvml *nvml = state->nvml;
    unsigned value;
    if (nvml->DeviceGetTemperature(state->device, NVML_TEMPERATURE_GPU, &value) == NVML_SUCCESS)
        meter_level(meter, "temperature", "C", value);
    // The older call gives the mean of the last second.
    uint64_t milliwatts;
    if (read_field(state, NVML_FI_DEV_POWER_INSTANT, 0, &milliwatts))
        meter_level(meter, "power", "W", (double)milliwatts * MILLI);
    else if (nvml->DeviceGetPowerUsage(state->device, &value) == NVML_SUCCESS)
        meter_level(meter, "power", "W", value * MILLI);
    if (nvml->DeviceGetEnforcedPowerLimit(state->device, &value) == NVML_SUCCESS)
        meter_level(meter, "power_limit", "W", value * MILLI);
}

static void read_use(const GpuState *state, Meter *meter)
{
    nvmlUtilization_t busy;
    if (state->nvml->DeviceGetUtilizationRates(state->device, &busy) == NVML_SUCCESS) {
        meter_level(meter, "gpu_utilization", "%", busy.gpu);
        meter_level(meter, "memory_utilization", "%", busy.memory);
    }
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    if (state->nvml->DeviceGetMemoryInfo_v2(state->device, &memory) == NVML_SUCCESS)
        meter_level(meter, "memory_used", "B", (double)memory.used);
}

// The counts of PCIe bytes wrap in less than 0.1 s. This call watches the bus for 20 ms.
static void read_pcie(const GpuState *state, Meter *meter, const char *name,
                      nvmlPcieUtilCounter_t direction)
{
    unsigned kibibytes;
    if (state->nvml->DeviceGetPcieThroughput(state->device, direction, &kibibytes) == NVML_SUCCESS)
        meter_level(meter, name, "B/s", (double)kibibytes * KIBIBYTE);
}

static void read_nvlinks(const GpuState *state, Meter *meter, const char *name, unsigned id)
{
    uint64_t kibibytes;
    meter_select(meter, "gpu", state->gpu->name);
    if (topology_nvlink_count(state->gpu) && read_field(state, id, ALL_LINKS, &kibibytes))
        meter_rate(meter, name, "B/s", kibibytes, KIBIBYTE);
}

// The GPU counts in steps of 100 ms. Within one, most metrics read 0, and DRAM's is not a number.
static bool has_news(const nvmlGpmMetricsGet_t *monitor)
{
    for (unsigned i = 0; i < monitor->numMetrics; i++) {
        if (isnan(monitor->metrics[i].value))
            return false;
    }
    return true;
}

static void read_monitors(GpuState *state, Meter *meter)
{
    nvmlGpmMetricsGet_t *monitor = &state->monitor;
    meter_select(meter, "gpu", state->gpu->name);
    if (state->nvml->GpmSampleGet(state->device, monitor->sample2) != NVML_SUCCESS)
        return;
    if (state->has_earlier_sample &&
        (state->nvml->GpmMetricsGet(monitor) != NVML_SUCCESS || !has_news(monitor)))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(monitors); i++) {
        const nvmlGpmMetric_t *metric = &monitor->metrics[i];
        if ((state->wants_activity || !monitors[i].is_activity) &&
            (!state->has_earlier_sample || metric->nvmlReturn == NVML_SUCCESS))
            meter_level(meter, monitors[i].name, monitors[i].unit,
                        metric->value * monitors[i].scale);
    }
    nvmlGpmSample_t spare = monitor->sample1;
    monitor->sample1 = monitor->sample2;
    monitor->sample2 = spare;
    state->has_earlier_sample = true;
}

static void read_state(MetricSource *source, Meter *meter)
{
    GpuState *state = (GpuState *)source;
    if (state->is_lost)
        return;
    meter_select(meter, "gpu", state->gpu->name);
    state->is_lost = !read_clocks(state, meter);
    if (state->is_lost) {
        meter_diagnose(meter, "gpu_lost", 0,
                       "GPU %d has fallen off the bus, so its metrics end there. See dmesg.",
                       state->gpu->number);
        return;
    }
    read_power(state, meter);
    read_use(state, meter);
    read_nvlinks(state, meter, "nvlink_rx", NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX);
    read_nvlinks(state, meter, "nvlink_tx", NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX);
    if (state->monitor.sample1) {
        read_monitors(state, meter);
    } else {
        read_pcie(state, meter, "pcie_rx", NVML_PCIE_UTIL_RX_BYTES);
        read_pcie(state, meter, "pcie_tx", NVML_PCIE_UTIL_TX_BYTES);
    }
}

static void turn_state(MetricSource *source, Meter *meter, bool is_on)
{
    if (is_on)
        ((GpuState *)source)->has_earlier_sample = false;
}

static void free_state(MetricSource *source)
{
    GpuState *state = (GpuState *)source;
    if (state->monitor.sample1)
        state->nvml->GpmSampleFree(state->monitor.sample1);
    if (state->monitor.sample2)
        state->nvml->GpmSampleFree(state->monitor.sample2);
    g_free(state);
}

bool gpu_state_has_activity(const Hardware *gpu)
{
    const Nvml *nvml = nvml_load(NULL);
    nvmlGpmSupport_t support = {.version = NVML_GPM_SUPPORT_VERSION};
    return nvml->GpmQueryDeviceSupport(nvml_device(nvml, gpu->number), &support) == NVML_SUCCESS &&
           support.isSupportedDevice;
}

MetricSource *gpu_state_new(const Hardware *gpu, bool wants_activity)
{
    GpuState *state = g_new0(GpuState, 1);
    state->source = (MetricSource){read_state, turn_state, free_state};
    state->nvml = nvml_load(NULL);
    state->gpu = gpu;
    state->device = nvml_device(state->nvml, gpu->number);
    state->wants_activity = wants_activity;
    nvmlGpmMetricsGet_t *monitor = &state->monitor;
    monitor->version = NVML_GPM_METRICS_GET_VERSION;
    monitor->numMetrics = G_N_ELEMENTS(monitors);
    for (size_t i = 0; i < G_N_ELEMENTS(monitors); i++)
        monitor->metrics[i].metricId = monitors[i].id;
    if (gpu_state_has_activity(gpu) &&
        state->nvml->GpmSampleAlloc(&monitor->sample2) == NVML_SUCCESS)
        state->nvml->GpmSampleAlloc(&monitor->sample1);
    return &state->source;
}
