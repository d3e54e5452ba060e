// A run on the built-in device.

#include "acompute/run/counting.h"

#include "acompute/run/builtin/recorder.h"
#include "collect/device_options.h"

typedef struct {
    ComputeWriter *writer;
    Recorder *recorder;
    DeviceRun device;
} Builtin;

// The device and the GPU have one capability, unless the user chose both.
static const Gpu *choose_gpu(const RunSettings *settings, GError **error)
{
    const char *variable = device_variable(DEVICE_ARCHITECTURE).name;
    const char *capability = g_getenv(variable);
    const Gpu *gpu = !settings->gpu && capability ? gpu_find(capability, NULL) : NULL;
    if (gpu || !(gpu = gpu_find(settings->gpu, error)))
        return gpu;
    g_autofree char *text = g_strdup_printf("%u", gpu->multiprocessor->capability);
    g_setenv(variable, text, FALSE);
    return gpu;
}

static void free_builtin(void *data)
{
    Builtin *builtin = data;
    device_run_clear(&builtin->device);
    recorder_free(builtin->recorder);
    g_free(builtin);
}

static void *begin(const RunSettings *settings, ComputeWriter *writer, const Exchange *exchange,
                   const char *agent, GError **error)
{
    const Gpu *gpu = choose_gpu(settings, error);
    if (!gpu || !option_device_observer(NULL, agent, NULL, error))
        return NULL;
    Builtin *builtin = g_new(Builtin, 1);
    *builtin = (Builtin){writer, recorder_new(settings, gpu, writer)};
    Control *control = exchange_control(exchange);
    control->capability = gpu->multiprocessor->capability;
    control->wants_footprint = recorder_wants_footprint(builtin->recorder);
    DeviceUse use = settings->is_automatic ? DEVICE_USE_AUTO : DEVICE_USE_ALWAYS;
    if (device_run_begin(&builtin->device, use, settings->tmp_dir, error))
        return builtin;
    free_builtin(builtin);
    return NULL;
}

static void *open_journal(void *data)
{
    return counts_reader_new(recorder_take, ((Builtin *)data)->recorder);
}

static bool take_record(void *reader, uint32_t type, const void *fields, size_t size)
{
    return counts_reader_take(reader, type, fields, size);
}

static const CountedProcess *process_of(void *reader)
{
    return counts_reader_process(reader);
}

static void close_journal(void *reader)
{
    counts_reader_finish(reader);
    counts_reader_free(reader);
}

static uint64_t finished_launches(void *data)
{
    return compute_writer_launch_count(((Builtin *)data)->writer);
}

static void hurry(void *data)
{
    recorder_hurry(((Builtin *)data)->recorder);
}

static char *finish(void *data)
{
    Builtin *builtin = data;
    recorder_finish(builtin->recorder);
    g_autofree char *failure = device_run_failure(&builtin->device);
    return failure ? g_strconcat("the built-in device failed the run: ", failure, NULL) : NULL;
}

const Counting builtin_counting = {
    .agent = ACU_AGENT_FILE,
    .begin = begin,
    .journals = &(const JournalFormat){open_journal, take_record, process_of, close_journal},
    .finished_launches = finished_launches,
    .hurry = hurry,
    .finish = finish,
    .free = free_builtin,
};
