#include "asys/metric_sampler.h"

#include "asys/metric_thread.h"
#include "report/write/metrics.h"

#include <signal.h>

#define FINISH_PATIENCE_NS (2 * SECOND_NS)

struct MetricSampler {
    GPtrArray *topology;
    GPtrArray *threads;
    GPtrArray *counter_notes;
    bool lacks_ports;
};

static void add_source(MetricSampler *sampler, const char *title, MetricSource *source,
                       uint64_t period)
{
    g_ptr_array_add(sampler->threads, metric_thread_new(title, source, period));
}

static void add_gpu(MetricSampler *sampler, const Hardware *gpu, const MetricOptions *options,
                    const GError *set_up_failure)
{
    g_autoptr(GError) error = set_up_failure ? g_error_copy(set_up_failure) : NULL;
    MetricSource *counters = options->wants_counters && !error
                                 ? gpu_counters_new(gpu, options->counter_period, &error)
                                 : NULL;
    g_autofree char *title = g_strdup_printf("GPU %d", gpu->number);
    add_source(sampler, title, gpu_state_new(gpu, !counters), options->poll_period);
    if (counters)
        add_source(sampler, title, counters, gpu_counters_read_interval(options->counter_period));
    if (!error)
        return;
    // GPUs with the same trouble share a note.
    char *note =
        g_strdup_printf("%s, because PM sampling is not available: %s.",
                        gpu_state_has_activity(gpu)
                            ? "SM, tensor and DRAM activity comes from NVML, at the polling rate"
                            : "There is no SM, tensor or DRAM activity",
                        error->message);
    g_ptr_array_add(sampler->counter_notes, note);
}

static bool add_gpus(MetricSampler *sampler, const MetricOptions *options, const DriverProbe *probe,
                     GError **error)
{
    if (!topology_add_gpus(sampler->topology, error)) {
        g_prefix_error(error, "--ppu-metrics-device: ");
        return false;
    }
    g_autoptr(GPtrArray) gpus =
        metric_options_choose_gpus(options, sampler->topology, probe, error);
    if (!gpus)
        return false;
    g_autoptr(GError) set_up_failure = NULL;
    if (options->wants_counters)
        gpu_counters_set_up(gpus, &set_up_failure);
    for (unsigned i = 0; i < gpus->len; i++)
        add_gpu(sampler, gpus->pdata[i], options, set_up_failure);
    return true;
}

static bool add_sources(MetricSampler *sampler, const MetricOptions *options,
                        const DriverProbe *probe, GError **error)
{
    if (options->gpus && !add_gpus(sampler, options, probe, error))
        return false;
    if (options->nics && !options->gpus)
        topology_add_gpus(sampler->topology, NULL);
    unsigned gpu_count = sampler->topology->len;
    if (options->nics || options->gpus)
        topology_add_ports(sampler->topology);
    sampler->lacks_ports = options->nics && sampler->topology->len == gpu_count;
    if (options->nics)
        add_source(sampler, "The network", network_source_new(sampler->topology),
                   options->poll_period);
    if (options->host)
        add_source(sampler, "The host", host_source_new(), options->poll_period);
    return true;
}

typedef struct {
    MetricSampler *sampler;
    const MetricOptions *options;
    const DriverProbe *probe;
    GError **error;
} SetUp;

static void *set_up(void *data)
{
    const SetUp *task = data;
    // NVIDIA's libraries start threads, which must not take the signals meant for the program.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    if (add_sources(task->sampler, task->options, task->probe, task->error))
        return task->sampler;
    metric_sampler_finish(task->sampler);
    return NULL;
}

MetricSampler *metric_sampler_new(const MetricOptions *options, const DriverProbe *probe,
                                  GError **error)
{
    MetricSampler *sampler = g_new(MetricSampler, 1);
    *sampler =
        (MetricSampler){topology_new(), g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free)};
    if (!options->gpus && !options->nics && !options->host)
        return sampler;
    // This thread keeps its signals meanwhile, so Ctrl-C works if the driver hangs.
    return g_thread_join(g_thread_new("set-up", set_up, &(SetUp){sampler, options, probe, error}));
}

void metric_sampler_describe(const MetricSampler *sampler, ReportWriter *writer)
{
    const GPtrArray *topology = sampler->topology;
    for (unsigned i = 0; i < topology->len; i++) {
        const Hardware *one = topology->pdata[i];
        writer_describe_hardware(writer, &(HardwareFacts){one->name, topology_kind_name(one->kind),
                                                          one->number, one->model, one->bus,
                                                          one->numa_node, one->cpus, one->speed});
        for (unsigned j = i + 1; one->kind == HARDWARE_GPU && j < topology->len; j++) {
            const Hardware *other = topology->pdata[j];
            HardwarePath path = topology_path(one, other);
            if (path.name)
                writer_describe_link(writer, one->name, other->name, path.name, path.nvlinks);
        }
    }
    for (unsigned i = 0; i < sampler->counter_notes->len; i++)
        writer_add_diagnostic(writer, "gpu_counters", 0, "%s",
                              (const char *)sampler->counter_notes->pdata[i]);
    if (sampler->lacks_ports)
        writer_add_diagnostic(writer, "no_nic", 0,
                              "There are no network metrics, because /sys shows no interface or "
                              "RDMA port that is up.");
}

void metric_sampler_start(MetricSampler *sampler, const SessionFolder *folder)
{
    for (unsigned i = 0; i < sampler->threads->len; i++)
        metric_thread_start(sampler->threads->pdata[i], folder);
}

void metric_sampler_finish(MetricSampler *sampler)
{
    if (!sampler)
        return;
    uint64_t deadline = record_clock_ns() + FINISH_PATIENCE_NS;
    bool have_ended = true;
    for (unsigned i = 0; i < sampler->threads->len; i++)
        have_ended &= metric_thread_finish(sampler->threads->pdata[i], deadline);
    // A source that hangs may yet wake, and look at its hardware.
    if (have_ended)
        g_ptr_array_unref(sampler->topology);
    g_ptr_array_unref(sampler->threads);
    g_ptr_array_unref(sampler->counter_notes);
    g_free(sampler);
}

bool metric_sampler_try_gpus(char **text)
{
    g_autoptr(GError) error = NULL;
    MetricOptions options = {.gpus = "all", .wants_counters = true};
    metric_options_settle(&options, NULL);
    MetricSampler *sampler = metric_sampler_new(&options, NULL, &error);
    bool is_whole = sampler && !sampler->counter_notes->len;
    *text = !sampler   ? g_strdup_printf("%s.", error->message)
            : is_whole ? g_strdup("NVML and PM sampling")
                       : g_strdup(sampler->counter_notes->pdata[0]);
    metric_sampler_finish(sampler);
    return is_whole;
}
