// PM sampling: the GPU itself reads its performance counters at a fixed period, whichever process
// runs on it. So this works from outside the program, and adds nothing to its launches.

#include "collect/metrics/sources.h"
#include "common/install.h"
#include "common/uuid.h"
#include "hgpti/record.h"

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <dlfcn.h>

#define PERCENT ".avg.pct_of_peak_sustained_elapsed"
#define CLOCK_STEP_NS MILLISECOND_NS

enum {
    MAX_SPELLINGS = 2,
    // Decoding drops the samples that do not fit its image, where each takes about 23 kB. So the
    // image has room for a reading that comes late, and readings come sooner at high rates.
    MAX_SAMPLES_PER_READING = 400,
    READINGS_PER_IMAGE = 3,
    LONGEST_READ_INTERVAL_MS = 200,
    // The GPU's buffer holds this long, at a generous size for a sample.
    BUFFER_MS = 2000,
    SAMPLE_BYTES = 4096,
    MIN_BUFFER_BYTES = 4 << 20,
};

// Each is taken, in the first spelling that the chip has, if it fits one pass with those before it.
static const struct {
    const char *name;
    const char *spellings[MAX_SPELLINGS];
} activities[] = {
    {"sm_active", {"sm__cycles_active" PERCENT}},
    {"tensor_active", {"sm__pipe_tensor_cycles_active_realtime" PERCENT}},
    {"dram_read", {"dram__read_throughput" PERCENT}},
    {"dram_write", {"dram__write_throughput" PERCENT}},
    {"sm_issue", {"sm__inst_executed_realtime" PERCENT}},
    {"warp_occupancy",
     {"tpc__warps_active_shader_cs_realtime" PERCENT, "sm__warps_active_realtime" PERCENT}},
};

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(ProfilerInitialize)                                                                          \
    X(DeviceGetChipName)                                                                           \
    X(ProfilerHostInitialize)                                                                      \
    X(ProfilerHostDeinitialize)                                                                    \
    X(ProfilerHostConfigAddMetrics)                                                                \
    X(ProfilerHostGetConfigImageSize)                                                              \
    X(ProfilerHostGetConfigImage)                                                                  \
    X(ProfilerHostGetNumOfPasses)                                                                  \
    X(ProfilerHostEvaluateToGpuValues)                                                             \
    X(PmSamplingGetCounterAvailability)                                                            \
    X(PmSamplingEnable)                                                                            \
    X(PmSamplingDisable)                                                                           \
    X(PmSamplingSetConfig)                                                                         \
    X(PmSamplingGetCounterDataSize)                                                                \
    X(PmSamplingCounterDataImageInitialize)                                                        \
    X(PmSamplingStart)                                                                             \
    X(PmSamplingStop)                                                                              \
    X(PmSamplingDecodeData)                                                                        \
    X(PmSamplingGetCounterDataInfo)                                                                \
    X(PmSamplingCounterDataGetSampleInfo)                                                          \
    X(GetResultString)

static struct {
#define DECLARE_FUNCTION(name) __typeof__(&cupti##name) name;
    CUPTI_FUNCTIONS(DECLARE_FUNCTION)
} cupti;

static void *driver;

#define PARAMETERS(type, ...)                                                                      \
    ((CUpti_##type##_Params){CUpti_##type##_Params_STRUCT_SIZE, NULL, __VA_ARGS__})
#define CALL(function, parameters, error) check(cupti.function(parameters), #function, error)

typedef struct {
    MetricSource source;
    const Hardware *gpu;
    size_t device;
    const char *chip;
    uint8_t *available;
    CUpti_Profiler_Host_Object *host;
    uint8_t *config;
    size_t config_size;
    CUpti_PmSampling_Object *sampler;
    const char *names[G_N_ELEMENTS(activities)]; // Ours, of those that the chip has.
    const char *spellings[G_N_ELEMENTS(activities)];
    size_t count;
    uint8_t *data;
    size_t data_size;
    uint64_t period;
    int64_t clock_offset;
    uint64_t last_end; // Of the last sample, on the record clock; 0 before the first of a window.
    bool has_failed;
} GpuCounters;

static bool check(CUptiResult result, const char *function, GError **error)
{
    const char *text = NULL;
    switch (result) {
    case CUPTI_SUCCESS:
        return true;
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
        return fail(error, "the driver keeps the GPU's counters for administrators. Run as root "
                           "with CAP_SYS_ADMIN, or on the host, not in a container, load the "
                           "nvidia module with NVreg_RestrictProfilingToAdminUsers=0");
    case CUPTI_ERROR_HARDWARE_BUSY:
        return fail(error, "another tool holds the GPU's counters, such as DCGM (see `dcgmi "
                           "profile --pause`), ncu, nsys or another asys");
    default:
        cupti.GetResultString(result, &text);
        return fail(error, "cupti%s returned %d (%s)", function, result, text ?: "unknown");
    }
}

static char *swap_variable(const char *name, const char *value)
{
    char *old = g_strdup(g_getenv(name));
    if (value)
        g_setenv(name, value, TRUE);
    else
        g_unsetenv(name);
    return old;
}

static bool start_driver(const GPtrArray *gpus, GError **error)
{
    g_autoptr(GString) uuids = g_string_new(NULL);
    for (unsigned i = 0; i < gpus->len; i++)
        g_string_append_printf(uuids, "%sGPU-%s", i ? "," : "", ((Hardware *)gpus->pdata[i])->name);
    g_autofree char *visible = swap_variable("CUDA_VISIBLE_DEVICES", uuids->str);
    g_autofree char *injection = swap_variable("CUDA_INJECTION64_PATH", NULL);
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    __typeof__(&cuInit) start = driver ? dlsym(driver, "cuInit") : NULL;
    CUresult result = start ? start(0) : CUDA_ERROR_NOT_FOUND;
    g_free(swap_variable("CUDA_VISIBLE_DEVICES", visible));
    g_free(swap_variable("CUDA_INJECTION64_PATH", injection));
    return result == CUDA_SUCCESS || fail(error, "CUDA's driver did not start (error %d)", result);
}

// hgpti knows where to look.
static bool load_cupti(GError **error)
{
    g_autofree char *path = install_library_path(HGPTI_FILE, error);
    void *hgpti = path ? dlopen(path, RTLD_LAZY) : NULL;
    if (!hgpti)
        return path && fail(error, "%s", dlerror());
    bool (*load)(char *, size_t) = dlsym(hgpti, "asight_describe_cupti");
    void *(*find)(const char *) = dlsym(hgpti, "asight_loaded_cupti_function");
    char description[2 * PATH_MAX];
    if (!load(description, sizeof description))
        return fail(error, "%.*s", (int)strlen(description) - 1, description);
    bool is_whole = true;
#define FIND(name) is_whole &= (cupti.name = find("cupti" #name)) != NULL;
    CUPTI_FUNCTIONS(FIND)
    return is_whole ||
           fail(error, "it needs the CUPTI of CUDA 12.6 or later, and found %s", description);
}

bool gpu_counters_set_up(const GPtrArray *gpus, GError **error)
{
    return start_driver(gpus, error) && load_cupti(error) &&
           CALL(ProfilerInitialize, &PARAMETERS(Profiler_Initialize), error);
}

// CUPTI's number for the GPU.
static bool find_device(GpuCounters *counters, GError **error)
{
    __typeof__(&cuDeviceGetUuid_v2) get_uuid = dlsym(driver, "cuDeviceGetUuid_v2");
    CUuuid uuid;
    for (CUdevice device = 0; get_uuid && get_uuid(&uuid, device) == CUDA_SUCCESS; device++) {
        char text[UUID_TEXT_SIZE];
        uuid_format((const uint8_t *)uuid.bytes, text);
        counters->device = device;
        if (g_str_equal(text, counters->gpu->name))
            return true;
    }
    return fail(error, "CUDA does not see the whole GPU, as under MIG");
}

static bool describe_chip(GpuCounters *counters, GError **error)
{
    __auto_type chip = PARAMETERS(Device_GetChipName, counters->device);
    __auto_type available = PARAMETERS(PmSampling_GetCounterAvailability, counters->device);
    if (!CALL(DeviceGetChipName, &chip, error) ||
        !CALL(PmSamplingGetCounterAvailability, &available, error))
        return false;
    counters->chip = chip.pChipName;
    counters->available = g_malloc0(available.counterAvailabilityImageSize);
    available.pCounterAvailabilityImage = counters->available;
    return CALL(PmSamplingGetCounterAvailability, &available, error);
}

static void close_host(GpuCounters *counters)
{
    if (counters->host)
        cupti.ProfilerHostDeinitialize(&PARAMETERS(Profiler_Host_Deinitialize, counters->host));
    counters->host = NULL;
    g_clear_pointer(&counters->config, g_free);
}

// It starts afresh each time: CUPTI gives each addition a pass of its own, and one that fails
// spoils the rest.
static bool configure(GpuCounters *counters, size_t count, GError **error)
{
    close_host(counters);
    __auto_type host = PARAMETERS(Profiler_Host_Initialize, CUPTI_PROFILER_TYPE_PM_SAMPLING,
                                  counters->chip, counters->available);
    if (!CALL(ProfilerHostInitialize, &host, error))
        return false;
    counters->host = host.pHostObject;
    __auto_type metrics =
        PARAMETERS(Profiler_Host_ConfigAddMetrics, counters->host, counters->spellings, count);
    __auto_type size = PARAMETERS(Profiler_Host_GetConfigImageSize, counters->host);
    if (!CALL(ProfilerHostConfigAddMetrics, &metrics, error) ||
        !CALL(ProfilerHostGetConfigImageSize, &size, error))
        return false;
    counters->config_size = size.configImageSize;
    counters->config = g_malloc0(size.configImageSize);
    __auto_type image = PARAMETERS(Profiler_Host_GetConfigImage, counters->host,
                                   counters->config_size, counters->config);
    __auto_type passes =
        PARAMETERS(Profiler_Host_GetNumOfPasses, counters->config_size, counters->config);
    return CALL(ProfilerHostGetConfigImage, &image, error) &&
           CALL(ProfilerHostGetNumOfPasses, &passes, error) &&
           (passes.numOfPasses == 1 || fail(error, "the counters do not fit one pass"));
}

static bool choose_metrics(GpuCounters *counters, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(activities); i++) {
        for (int j = 0; j < MAX_SPELLINGS && activities[i].spellings[j]; j++) {
            counters->spellings[counters->count] = activities[i].spellings[j];
            if (configure(counters, counters->count + 1, NULL)) {
                counters->names[counters->count++] = activities[i].name;
                break;
            }
        }
    }
    return counters->count
               ? configure(counters, counters->count, error)
               : fail(error, "CUPTI can sample no counters of the chip %s", counters->chip);
}

uint64_t gpu_counters_read_interval(uint64_t period_ns)
{
    return MIN(MAX_SAMPLES_PER_READING * period_ns, LONGEST_READ_INTERVAL_MS * MILLISECOND_NS);
}

static bool open_sampler(GpuCounters *counters, GError **error)
{
    __auto_type enable = PARAMETERS(PmSampling_Enable, counters->device);
    if (!CALL(PmSamplingEnable, &enable, error))
        return false;
    counters->sampler = enable.pPmSamplingObject;
    size_t buffer = BUFFER_MS * MILLISECOND_NS / counters->period * SAMPLE_BYTES;
    uint32_t capacity =
        READINGS_PER_IMAGE * gpu_counters_read_interval(counters->period) / counters->period;
    __auto_type config =
        PARAMETERS(PmSampling_SetConfig, counters->sampler, counters->config_size, counters->config,
                   MAX(buffer, MIN_BUFFER_BYTES), counters->period,
                   CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
    __auto_type data = PARAMETERS(PmSampling_GetCounterDataSize, counters->sampler,
                                  counters->spellings, counters->count, capacity);
    if (!CALL(PmSamplingSetConfig, &config, error) ||
        !CALL(PmSamplingGetCounterDataSize, &data, error))
        return false;
    counters->data_size = data.counterDataSize;
    counters->data = g_malloc0(data.counterDataSize);
    return true;
}

static void note_gap(const GpuCounters *counters, uint64_t start, Meter *meter)
{
    uint64_t lost =
        (start - MIN(start, counters->last_end) + counters->period / 2) / counters->period;
    if (lost && counters->last_end)
        meter_diagnose(meter, "gpu_counters_lost", lost,
                       "GPU %d sampled its counters faster than asys could read them. Lower "
                       "--ppu-metrics-frequency.",
                       counters->gpu->number);
}

static bool evaluate(GpuCounters *counters, size_t index, uint64_t now, Meter *meter,
                     GError **error)
{
    double values[G_N_ELEMENTS(activities)];
    __auto_type times = PARAMETERS(PmSampling_CounterData_GetSampleInfo, counters->sampler,
                                   counters->data, counters->data_size, index);
    __auto_type evaluation =
        PARAMETERS(Profiler_Host_EvaluateToGpuValues, counters->host, counters->data,
                   counters->data_size, index, counters->spellings, counters->count, values);
    if (!CALL(PmSamplingCounterDataGetSampleInfo, &times, error) ||
        !CALL(ProfilerHostEvaluateToGpuValues, &evaluation, error))
        return false;
    uint64_t start = times.startTimestamp + counters->clock_offset;
    uint64_t end = times.endTimestamp + counters->clock_offset;
    // The wall clock was stepped while this one was taken.
    if (end > now + CLOCK_STEP_NS)
        return true;
    // A window's first sample reaches back to the last window.
    if (counters->last_end) {
        note_gap(counters, start, meter);
        for (size_t i = 0; i < counters->count; i++)
            meter_sample(meter, counters->names[i], "%", start, end, values[i]);
    }
    counters->last_end = end;
    return true;
}

// CUPTI gives times on the wall clock, which can be stepped. Returns the record clock's time.
static uint64_t follow_wall_clock(GpuCounters *counters)
{
    uint64_t now;
    int64_t offset;
    do {
        now = record_clock_ns();
        offset = (int64_t)now - g_get_real_time() * 1000;
    } while (record_clock_ns() - now > CLOCK_STEP_NS / 10);
    if (llabs(offset - counters->clock_offset) > CLOCK_STEP_NS) {
        counters->clock_offset = offset;
        counters->last_end = 0;
    }
    return now;
}

static bool decode(GpuCounters *counters, Meter *meter, GError **error)
{
    __auto_type blank = PARAMETERS(PmSampling_CounterDataImage_Initialize, counters->sampler,
                                   counters->data_size, counters->data);
    __auto_type decoding =
        PARAMETERS(PmSampling_DecodeData, counters->sampler, counters->data, counters->data_size);
    __auto_type info =
        PARAMETERS(PmSampling_GetCounterDataInfo, counters->data, counters->data_size);
    if (!CALL(PmSamplingCounterDataImageInitialize, &blank, error) ||
        !CALL(PmSamplingDecodeData, &decoding, error) ||
        !CALL(PmSamplingGetCounterDataInfo, &info, error))
        return false;
    uint64_t now = follow_wall_clock(counters);
    for (size_t i = 0; i < info.numCompletedSamples; i++) {
        if (!evaluate(counters, i, now, meter, error))
            return false;
    }
    if (decoding.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL) {
        note_gap(counters, now, meter);
        counters->last_end = now;
    }
    return true;
}

static void give_up(GpuCounters *counters, Meter *meter, const GError *error)
{
    counters->has_failed = true;
    meter_diagnose(meter, "gpu_counters", 0,
                   "GPU %d's SM, tensor and DRAM activity ends early: %s.", counters->gpu->number,
                   error->message);
}

static void read_counters(MetricSource *source, Meter *meter)
{
    GpuCounters *counters = (GpuCounters *)source;
    g_autoptr(GError) error = NULL;
    meter_select(meter, "gpu", counters->gpu->name);
    if (!counters->has_failed && !decode(counters, meter, &error))
        give_up(counters, meter, error);
}

static void turn_counters(MetricSource *source, Meter *meter, bool is_on)
{
    GpuCounters *counters = (GpuCounters *)source;
    g_autoptr(GError) error = NULL;
    if (is_on)
        counters->last_end = 0;
    if (!counters->has_failed &&
        !(is_on ? CALL(PmSamplingStart, &PARAMETERS(PmSampling_Start, counters->sampler), &error)
                : CALL(PmSamplingStop, &PARAMETERS(PmSampling_Stop, counters->sampler), &error)))
        give_up(counters, meter, error);
}

static void free_counters(MetricSource *source)
{
    GpuCounters *counters = (GpuCounters *)source;
    if (counters->sampler)
        cupti.PmSamplingDisable(&PARAMETERS(PmSampling_Disable, counters->sampler));
    close_host(counters);
    g_free(counters->available);
    g_free(counters->data);
    g_free(counters);
}

MetricSource *gpu_counters_new(const Hardware *gpu, uint64_t period_ns, GError **error)
{
    GpuCounters *counters = g_new(GpuCounters, 1);
    *counters =
        (GpuCounters){{read_counters, turn_counters, free_counters}, gpu, .period = period_ns};
    if (find_device(counters, error) && describe_chip(counters, error) &&
        choose_metrics(counters, error) && open_sampler(counters, error))
        return &counters->source;
    free_counters(&counters->source);
    return NULL;
}
