#include "asys/overview_metrics.h"

#include "asys/overview_text.h"
#include "report/stats/metrics.h"

enum {
    MAX_LINES_OF_A_SCOPE = 8,
};

typedef enum {
    SHOW_MEAN,
    SHOW_PEAK,
    SHOW_RANGE, // The mean, and the least where that is much lower.
} Showing;

// What each line can say, in order. A phrase is left out when its figure is below `least`.
static const struct {
    const char *scope, *name, *before, *after;
    Showing showing;
    double least;
} phrases[] = {
    {"gpu", "gpu_utilization", "busy ", ""},
    {"gpu", "sm_active", "SMs active ", ""},
    {"gpu", "tensor_active", "tensor cores ", ""},
    {"gpu", "dram_read", "DRAM reads ", ""},
    {"gpu", "dram_write", "writes ", ""},
    {"gpu", "dram_throughput", "DRAM ", ""},
    {"gpu", "sm_clock", "", "", SHOW_RANGE},
    {"gpu", "power", "", ""},
    {"gpu", "temperature", "up to ", "", SHOW_PEAK},
    {"gpu", "throttle_power_cap", "slowed by its power cap ", " of the time", SHOW_MEAN, 0.5},
    {"gpu", "throttle_thermal", "slowed by heat ", " of the time", SHOW_MEAN, 0.5},
    {"gpu", "throttle_hardware", "slowed by a hardware brake ", " of the time", SHOW_MEAN, 0.5},
    {"gpu", "pcie_rx", "PCIe in ", "", SHOW_MEAN, 1e8},
    {"gpu", "pcie_tx", "PCIe out ", "", SHOW_MEAN, 1e8},
    {"gpu", "nvlink_rx", "NVLink in ", "", SHOW_MEAN, 1e8},
    {"gpu", "nvlink_tx", "NVLink out ", "", SHOW_MEAN, 1e8},
    {"host", "cpu_busy", "CPUs busy ", ""},
    {"host", "cpu_iowait", "waiting for I/O ", "", SHOW_MEAN, 1},
    {"host", "cpu_steal", "taken by the hypervisor ", "", SHOW_MEAN, 1},
    {"host", "cpu_throttled", "out of CPU quota ", " of the time", SHOW_MEAN, 0.5},
    {"host", "memory_used", "up to ", " of memory used", SHOW_PEAK},
    {"host", "swap_used", "", " swapped", SHOW_PEAK, 1e6},
    {"host", "disk_read", "disk reads ", "", SHOW_MEAN, 1e6},
    {"nic", "rx", "in ", ""},
    {"nic", "tx", "out ", ""},
    {"nic", "errors", "errors at up to ", "", SHOW_PEAK, 0.01},
    {"nic", "drops", "drops at up to ", "", SHOW_PEAK, 0.01},
};

static void append_figure(GString *text, double value, const char *unit)
{
    if (*unit == 'B')
        g_string_append_printf(text, "%s%s", figure_bytes(value).text, unit + 1);
    else if (g_str_equal(unit, "count/s"))
        g_string_append_printf(text, "%.0f/s", value);
    else
        g_string_append_printf(text, "%.0f%s%s", value, *unit == '%' ? "" : " ", unit);
}

static void append_phrase(GString *text, size_t row, const MetricSummary *metric)
{
    double value = phrases[row].showing == SHOW_PEAK ? metric->maximum : metric_mean(metric);
    if (value < phrases[row].least)
        return;
    g_string_append_printf(text, "%s%s", text->len ? ", " : "", phrases[row].before);
    append_figure(text, value, metric->unit);
    if (phrases[row].showing == SHOW_RANGE && metric->minimum < 0.9 * value) {
        append_figure(g_string_append(text, " (down to "), metric->minimum, metric->unit);
        g_string_append_c(text, ')');
    }
    g_string_append(text, phrases[row].after);
}

static GString *describe_device(const MetricSummary *metrics, size_t count)
{
    GString *text = g_string_new(NULL);
    for (size_t row = 0; row < G_N_ELEMENTS(phrases); row++) {
        for (const MetricSummary *metric = metrics; metric < metrics + count; metric++) {
            if (g_str_equal(metric->scope, phrases[row].scope) &&
                g_str_equal(metric->name, phrases[row].name))
                append_phrase(text, row, metric);
        }
    }
    return text;
}

static void print_device(FILE *out, const MetricSummary *metric, const char *text, bool names_host)
{
    g_autofree char *device =
        metric->gpu != NO_ID                ? g_strdup_printf("GPU %" G_GINT64_FORMAT, metric->gpu)
        : g_str_equal(metric->scope, "gpu") ? g_strdup_printf("GPU-%.8s", metric->device)
                                            : g_strdup(*metric->device ? metric->device : "host");
    g_autofree char *line = g_strdup_printf("%s%s%s: %s", device, names_host ? " on " : "",
                                            names_host ? metric->host : "", text);
    print_paragraph(out, "", line);
}

void metric_lines_print(FILE *out, const Overview *overview)
{
    Span time = steps_steady_time(overview->steps);
    g_autoptr(GArray) array = metric_summaries_within(overview->query, time);
    const MetricSummary *metrics = (MetricSummary *)array->data;
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL); // Counted by scope.
    size_t left_out = 0;
    for (size_t first = 0, end = 0; first < array->len; first = end) {
        const MetricSummary *metric = &metrics[first];
        while (end < array->len && metrics[end].host == metric->host &&
               metrics[end].scope == metric->scope && metrics[end].device == metric->device)
            end++;
        g_autoptr(GString) text = describe_device(metric, end - first);
        if (!text->len)
            continue;
        if (!g_hash_table_size(lines))
            fprintf(out, "\nMetrics  means over %s\n",
                    span_contains(time, ALL_TIME) ? "the recording" : "the steps");
        size_t earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(lines, metric->scope));
        g_hash_table_insert(lines, (char *)metric->scope, GSIZE_TO_POINTER(earlier + 1));
        if (earlier < MAX_LINES_OF_A_SCOPE)
            print_device(out, metric, text->str, metrics[0].host != metrics[array->len - 1].host);
        else
            left_out++;
    }
    if (left_out)
        print_line(out, "         %zu more devices are in `asys stats -r metric_sum`", left_out);
}
