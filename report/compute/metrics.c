#include "report/compute/metrics.h"

#include "report/compute/near_names.h"

#include <string.h>

#define REGEX_PREFIX "regex:"
// The suffixes that NVIDIA allows after a counter's name.
#define ROLLUP                                                                                     \
    "^\\.((sum|avg|min|max)(\\.(per_second|per_cycle_(active|elapsed)|peak_sustained|"             \
    "(pct_of_)?peak_sustained_(active|elapsed)(\\.per_second)?))?|pct|ratio|max_rate)$"

const MetricInfo known_metrics[KNOWN_METRIC_COUNT] = {
#define BUILTIN_ROW(id, name, unit, scope, description)                                            \
    {name, unit, description, BUILTIN_BY_##scope},
#define HARDWARE_ROW(id, name, unit, description, nearest)                                         \
    {name, unit, description, BUILTIN_BY_LAUNCH, nearest},
    BUILTIN_METRICS(BUILTIN_ROW) HARDWARE_METRICS(HARDWARE_ROW)};

const MetricAlias metric_prefixes[] = {
    {"ppu__", "gpu__"},
    {"cu__", "sm__"},
    {"pu__", "smsp__"},
    {0},
};

const MetricAlias metric_short_names[] = {
    {"sectors", "memory_l2_theoretical_sectors_global"},
    {"wavefronts", "memory_l1_wavefronts_shared"},
    {"bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"},
    {"instructions", "ptx__inst_executed.sum"},
    {"divergent_branches", "ptx__branches_divergent.sum"},
    {"registers", "launch__registers_per_thread"},
    {"spills", "asight__spilled_per_thread"},
    {"occupancy", "sm__maximum_warps_per_active_cycle_pct"},
    {0},
};

MetricId metric_find(const char *name)
{
    for (MetricId id = 0; id < KNOWN_METRIC_COUNT; id++) {
        if (g_str_equal(name, known_metrics[id].name))
            return id;
    }
    return NO_METRIC;
}

MetricId metric_counterpart(MetricId metric)
{
    static const MetricId counterparts[BUILTIN_METRIC_COUNT] = {
        [METRIC_INSTRUCTIONS] = HARDWARE_INSTRUCTIONS,
        [METRIC_THREAD_INSTRUCTIONS] = HARDWARE_THREAD_INSTRUCTIONS,
        [METRIC_THREAD_INSTRUCTIONS_ON] = HARDWARE_THREAD_INSTRUCTIONS_ON,
        [METRIC_BRANCHES] = HARDWARE_BRANCHES,
        [METRIC_DIVERGENT_BRANCHES] = HARDWARE_DIVERGENT_BRANCHES,
        [METRIC_CLASS_FP64] = HARDWARE_CLASS_FP64,
        [METRIC_FLOPS_FP16] = HARDWARE_FLOPS_FP16,
        [METRIC_FLOPS_FP32] = HARDWARE_FLOPS_FP32,
        [METRIC_FLOPS_FP64] = HARDWARE_FLOPS_FP64,
        [METRIC_FMA_FP16] = HARDWARE_FMA_FP16,
        [METRIC_TENSOR_OPS] = HARDWARE_TENSOR_OPS,
        [METRIC_LOCAL_LD_BYTES] = HARDWARE_LOCAL_LD_BYTES,
        [METRIC_LOCAL_ST_BYTES] = HARDWARE_LOCAL_ST_BYTES,
        [METRIC_FMA_FP32] = HARDWARE_FFMA,
        [METRIC_FMA_FP64] = HARDWARE_DFMA,
        [METRIC_FOOTPRINT_READ] = HARDWARE_DRAM_READ,
        [METRIC_FOOTPRINT_WRITTEN] = HARDWARE_DRAM_WRITTEN,
    };
    return metric >= 0 && metric < BUILTIN_METRIC_COUNT && counterparts[metric]
               ? counterparts[metric]
               : NO_METRIC;
}

bool metric_is_additive(const char *name)
{
    return g_str_has_suffix(name, ".sum") || g_str_has_prefix(name, "memory_l");
}

static void free_chosen(void *data)
{
    ChosenMetric *metric = data;
    g_free(metric->shown);
    g_free(metric->name);
    g_free(metric);
}

GPtrArray *chosen_metrics_new(void)
{
    return g_ptr_array_new_with_free_func(free_chosen);
}

void chosen_metrics_add(GPtrArray *chosen, const char *shown, const char *name)
{
    for (unsigned i = 0; i < chosen->len; i++) {
        if (g_str_equal(((ChosenMetric *)chosen->pdata[i])->shown, shown))
            return;
    }
    ChosenMetric *metric = g_new(ChosenMetric, 1);
    *metric = (ChosenMetric){g_strdup(shown), g_strdup(name)};
    g_ptr_array_add(chosen, metric);
}

void chosen_metrics_for_gpu(GPtrArray *chosen)
{
    for (unsigned i = 0; i < chosen->len; i++) {
        ChosenMetric *metric = chosen->pdata[i];
        MetricId id =
            metric->is_from_short_name ? metric_counterpart(metric_find(metric->name)) : NO_METRIC;
        if (id == NO_METRIC)
            continue;
        g_free(metric->shown);
        g_free(metric->name);
        *metric =
            (ChosenMetric){g_strdup(known_metrics[id].name), g_strdup(known_metrics[id].name)};
    }
}

static char *replace_prefix(const char *name, const char *from, const char *to)
{
    return g_str_has_prefix(name, from) ? g_strconcat(to, name + strlen(from), NULL) : NULL;
}

static char *respell(const char *name, bool is_for_ppu)
{
    for (const MetricAlias *prefix = metric_prefixes; prefix->name; prefix++) {
        char *other = is_for_ppu ? replace_prefix(name, prefix->metric, prefix->name)
                                 : replace_prefix(name, prefix->name, prefix->metric);
        if (other)
            return other;
    }
    return g_strdup(name);
}

char *metric_unalias(const char *name)
{
    return respell(name, false);
}

static bool choose_by_pattern(GPtrArray *chosen, const char *pattern, const GPtrArray *names,
                              GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, &cause);
    if (!regex)
        return fail_usage(error, "%s", cause->message);
    bool has_matched = false;
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *alias = respell(name, true);
        const char *shown = g_regex_match(regex, name, 0, NULL)    ? name
                            : g_regex_match(regex, alias, 0, NULL) ? alias
                                                                   : NULL;
        if (shown)
            chosen_metrics_add(chosen, shown, name);
        has_matched |= shown != NULL;
    }
    return has_matched ||
           fail_usage(error, "no metric matches '%s'; see 'acu --query-metrics'", pattern);
}

// A name with no suffix stands for all that have it as their stem.
static bool choose_by_name(GPtrArray *chosen, const char *word, const char *wanted,
                           const GPtrArray *names)
{
    size_t stem = strcspn(wanted, ".");
    bool has_stem = false;
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (g_str_equal(name, wanted)) {
            chosen_metrics_add(chosen, word, name);
            return true;
        }
        if (strncmp(name, wanted, stem) == 0 && name[stem] == '.') {
            has_stem = true;
            g_autofree char *shown = g_strconcat(word, name + stem, NULL);
            if (!wanted[stem])
                chosen_metrics_add(chosen, shown, name);
        }
    }
    if (!has_stem || !wanted[stem])
        return has_stem;
    if (!g_regex_match_simple(ROLLUP, wanted + stem, G_REGEX_RAW, 0))
        return false;
    chosen_metrics_add(chosen, word, wanted);
    return true;
}

bool metrics_choose(GPtrArray *chosen, const char *word, const GPtrArray *more, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (MetricId id = 0; id < KNOWN_METRIC_COUNT; id++)
        g_ptr_array_add(names, (char *)known_metrics[id].name);
    if (more)
        g_ptr_array_extend(names, (GPtrArray *)more, NULL, NULL);

    if (g_str_has_prefix(word, REGEX_PREFIX))
        return choose_by_pattern(chosen, word + strlen(REGEX_PREFIX), names, error);
    if (g_str_has_prefix(word, "group:") || g_str_has_prefix(word, "breakdown:"))
        return fail_usage(error,
                          "'%s' is not available in this version; use --section or regex:", word);
    for (const MetricAlias *alias = metric_short_names; alias->name; alias++) {
        if (g_str_equal(word, alias->name)) {
            unsigned before = chosen->len;
            chosen_metrics_add(chosen, alias->metric, alias->metric);
            if (chosen->len > before)
                ((ChosenMetric *)chosen->pdata[before])->is_from_short_name = true;
            return true;
        }
    }
    g_autofree char *wanted = metric_unalias(word);
    if (choose_by_name(chosen, word, wanted, names))
        return true;

    for (const MetricAlias *alias = metric_short_names; alias->name; alias++)
        g_ptr_array_add(names, (char *)alias->name);
    g_autofree char *hint = near_names_hint(wanted, names);
    return fail_usage(error, "unknown metric '%s'.%s See 'acu --query-metrics'", word, hint);
}

bool metrics_choose_all(GPtrArray *chosen, const GPtrArray *words, const GPtrArray *more,
                        GError **error)
{
    for (unsigned i = 0; words && i < words->len; i++) {
        g_autofree char *word = g_strstrip(g_strdup(words->pdata[i]));
        if (*word && !metrics_choose(chosen, word, more, error)) {
            g_prefix_error(error, "--metrics: ");
            return false;
        }
    }
    return !words || chosen->len || fail_usage(error, "--metrics: the value is empty");
}
