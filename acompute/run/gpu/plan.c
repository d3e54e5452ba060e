#include "acompute/run/gpu/plan.h"

#include "acompute/run/gpu/instruction_values.h"

#include <string.h>

MetricSource metric_source(MetricId metric)
{
    if (metric == NO_METRIC)
        return SOURCE_COUNTERS;
    const char *name = known_metrics[metric].name;
    if (metric == METRIC_PTX_LOCAL)
        return SOURCE_NONE;
    if (g_str_has_prefix(name, "launch__") || metric == METRIC_WARPS_LAUNCHED ||
        (metric >= METRIC_GRID_SIZE && metric < BUILTIN_METRIC_COUNT))
        return SOURCE_DRIVER;
    if (g_str_has_prefix(name, "smsp__pcsamp_"))
        return SOURCE_SAMPLES;
    bool is_from_patches = instruction_values_give(metric, true) || metric == METRIC_ACCESS_SIZE ||
                           metric == HARDWARE_BRANCH_EFFICIENCY ||
                           metric == HARDWARE_AVERAGE_DIVERGENT || metric == HARDWARE_BRANCH_SHARE;
    bool is_nvidias = !g_str_has_prefix(name, "ptx__") && !g_str_has_prefix(name, "asight__") &&
                      !g_str_has_prefix(name, "memory_");
    // For these, the range profiler would patch the kernel too, in passes of their own.
    if (is_from_patches && (!is_nvidias || strstr(name, "sass_")))
        return SOURCE_PATCHES;
    return is_nvidias ? SOURCE_COUNTERS : SOURCE_NONE;
}

GArray *plan_metrics(const RunSettings *settings)
{
    GArray *plan = g_array_new(FALSE, FALSE, sizeof(PlannedMetric));
    unsigned counters = 0;
    for (unsigned i = 0; i < settings->metrics->len; i++) {
        const char *name = settings->metrics->pdata[i];
        MetricId id = metric_find(name);
        PlannedMetric metric = {name, NULL, id, metric_source(id), counters};
        metric.unit = id != NO_METRIC     ? known_metrics[id].unit
                      : settings->catalog ? catalog_unit(settings->catalog, name)
                                          : NULL;
        counters += metric.source == SOURCE_COUNTERS;
        g_array_append_val(plan, metric);
    }
    return plan;
}

bool plan_announce(const GArray *plan, const RunSettings *settings, GpuControl *control,
                   const char *folder, GError **error)
{
    control->replay_mode = settings->replay_mode;
    control->patience_ns = settings->kernel_timeout_ns;
    control->flushes_caches = settings->flushes_caches;
    control->wants[INSTRUMENT_SAMPLES] = settings->wants_samples;
    control->wants[INSTRUMENT_PATCHES] = settings->wants_instructions;
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < plan->len; i++) {
        const PlannedMetric *metric = &g_array_index(plan, PlannedMetric, i);
        if (metric->source < SOURCE_DRIVER)
            control->wants[metric->source] = true;
        if (metric->source == SOURCE_COUNTERS)
            g_string_append_len(names, metric->name, (gssize)strlen(metric->name) + 1);
    }
    control->wants_code = control->wants[INSTRUMENT_SAMPLES] || control->wants[INSTRUMENT_PATCHES];
    g_autofree char *path = g_build_filename(folder, COUNTERS_FILE, NULL);
    return g_file_set_contents_full(path, names->str, (gssize)names->len, G_FILE_SET_CONTENTS_NONE,
                                    0600, error);
}
