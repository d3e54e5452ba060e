#include "asys/metric_options.h"

#include "hgpti/record.h"

#include <string.h>

#define OPTION_NAME "--ppu-metrics-device"

enum {
    MIN_COUNTER_HERTZ = 10,
    DEFAULT_COUNTER_HERTZ = 1000,
    MAX_COUNTER_HERTZ = 10 * 1000,
    DEFAULT_POLL_HERTZ = 10,
    MAX_POLL_HERTZ = 1000,
};

const Choice metric_source_choices[] = {{"auto", NULL, true}, {"nvml", NULL, false}, {0}};

static bool is_group(const char *text)
{
    return g_str_equal(text, "all") || g_str_equal(text, "cuda-visible");
}

bool metric_parse_gpus(const Option *option, const char *value, void *field, GError **error)
{
    bool is_none = g_str_equal(value, "none");
    *(const char **)field = is_none ? NULL : value;
    return is_none || is_group(value) ||
           g_regex_match_simple("^(\\d{1,4}|GPU-[-[:xdigit:]]+)(,(?1))*\\z", value, G_REGEX_RAW,
                                0) ||
           fail_usage(error,
                      "takes none, all, cuda-visible, or the numbers or UUIDs that `nvidia-smi -L` "
                      "shows, not '%s'",
                      value);
}

static bool parse_frequency(const char *value, int lowest, int highest, uint64_t *period,
                            GError **error)
{
    guint64 hertz;
    if (!g_ascii_string_to_unsigned(value, 10, lowest, highest, &hertz, NULL))
        return fail_usage(error, "takes from %d to %d samples a second, not '%s'", lowest, highest,
                          value);
    *period = SECOND_NS / hertz;
    return true;
}

bool metric_parse_counter_frequency(const Option *option, const char *value, void *field,
                                    GError **error)
{
    return parse_frequency(value, MIN_COUNTER_HERTZ, MAX_COUNTER_HERTZ, field, error);
}

bool metric_parse_poll_frequency(const Option *option, const char *value, void *field,
                                 GError **error)
{
    return parse_frequency(value, 1, MAX_POLL_HERTZ, field, error);
}

bool metric_options_settle(MetricOptions *options, GError **error)
{
    if (options->counter_period && !options->gpus)
        return fail_usage(error, "--ppu-metrics-frequency needs " OPTION_NAME);
    if (options->counter_period && !options->wants_counters)
        return fail_usage(error, "--ppu-metrics-frequency is for the GPU's counters; with "
                                 "--ppu-metrics-source nvml, use --metrics-poll-frequency");
    if (options->poll_period && !options->gpus && !options->nics && !options->host)
        return fail_usage(error, "--metrics-poll-frequency needs " OPTION_NAME
                                 ", --nic-metrics or --host-metrics");
    options->counter_period = options->counter_period ?: SECOND_NS / DEFAULT_COUNTER_HERTZ;
    options->poll_period = options->poll_period ?: SECOND_NS / DEFAULT_POLL_HERTZ;
    return true;
}

static bool is_visible(const Hardware *gpu, const DriverProbe *probe)
{
    for (int i = 0; gpu->bus && i < probe->gpu_count; i++) {
        if (g_ascii_strcasecmp(probe->gpus[i].bus, gpu->bus) == 0)
            return true;
    }
    return false;
}

// As in CUDA_VISIBLE_DEVICES, the start of a UUID is enough.
static bool is_named(const Hardware *gpu, const char *word, const DriverProbe *probe)
{
    if (is_group(word))
        return g_str_equal(word, "all") || is_visible(gpu, probe);
    if (g_ascii_isdigit(*word))
        return gpu->number == g_ascii_strtoll(word, NULL, 10);
    const char *uuid = word + strlen("GPU-");
    return g_ascii_strncasecmp(gpu->name, uuid, strlen(uuid)) == 0;
}

static bool refuse_gpu(const char *word, const GPtrArray *topology, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (unsigned i = 0; i < topology->len; i++) {
        const Hardware *gpu = topology->pdata[i];
        if (gpu->kind == HARDWARE_GPU)
            g_string_append_printf(known, "%s%d (GPU-%s)", known->len ? ", " : "", gpu->number,
                                   gpu->name);
    }
    return fail_usage(error, OPTION_NAME ": '%s' names no GPU; this machine has %s", word,
                      known->len ? known->str : "none");
}

GPtrArray *metric_options_choose_gpus(const MetricOptions *options, const GPtrArray *topology,
                                      const DriverProbe *probe, GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    g_auto(GStrv) words = g_strsplit(options->gpus, ",", -1);
    for (char **word = words; *word; word++) {
        bool is_found = false;
        for (unsigned i = 0; i < topology->len; i++) {
            Hardware *gpu = topology->pdata[i];
            if (gpu->kind != HARDWARE_GPU || !is_named(gpu, *word, probe))
                continue;
            is_found = true;
            if (!g_ptr_array_find(chosen, gpu, NULL))
                g_ptr_array_add(chosen, gpu);
        }
        if (!is_found) {
            refuse_gpu(*word, topology, error);
            return NULL;
        }
    }
    return g_steal_pointer(&chosen);
}
