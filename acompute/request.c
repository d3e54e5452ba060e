#include "acompute/request.h"

#include "acompute/gpu_agent/protocol.h"
#include "acompute/run/gpu/plan.h"
#include "report/compute/demand.h"

#include <string.h>

#define BUILTIN_REMEDY "Pass --backend builtin to run the kernels on the CPU and count there"

// On a machine with a driver, kernels run on the CPU only when the user says so.
bool request_backend(Options *options, GError **error)
{
    if (!backend_default(&options->backend, BACKEND_AUTO, error))
        return false;
    if (options->backend == BACKEND_NONE)
        return fail_usage(error, "the back end 'none' runs no kernels. " BUILTIN_REMEDY);
    if (options->backend == BACKEND_BUILTIN)
        return true;
    g_autofree DriverProbe *probe = g_new(DriverProbe, 1);
    backend_probe(probe, NULL);
    if (probe->state == DRIVER_WORKING) {
        options->run.probe = g_steal_pointer(&probe);
        return !options->run.gpu ||
               fail_usage(error, "--gpu is for the built-in device; --devices chooses among real "
                                 "GPUs. " BUILTIN_REMEDY);
    }
    options->run.is_automatic = true;
    if (probe->state != DRIVER_ABSENT)
        return fail(error, "NVIDIA's driver is installed, but %s. " BUILTIN_REMEDY, probe->problem);
    return options->backend == BACKEND_AUTO ||
           fail(error, "the gpu backend was asked for, but %s. " BUILTIN_REMEDY, probe->problem);
}

static bool open_catalog(Options *options, GError **error)
{
    RunSettings *run = &options->run;
    int first = run->devices ? __builtin_ctzll(run->devices) : 0;
    int capability = run->probe ? run->probe->gpus[first].capability : 0;
    const char *chip = options->chip ? options->chip : catalog_chip_for(capability);
    if (!chip)
        return fail(error, "the metrics of compute capability %d.%d cannot be listed",
                    capability / 10, capability % 10);
    return (run->catalog = catalog_open(chip, error)) != NULL;
}

// A pattern matches the rarer suffixes only if it speaks of them.
static CatalogDepth depth_for(const GPtrArray *words)
{
    for (unsigned i = 0; i < words->len; i++) {
        const char *word = words->pdata[i];
        if (strstr(word, "regex:") &&
            g_regex_match_simple("per_(sec|cyc)|peak", word, G_REGEX_RAW, 0))
            return CATALOG_WHOLE;
    }
    return CATALOG_USUAL;
}

static bool are_all_known(const GPtrArray *words)
{
    for (unsigned i = 0; words && i < words->len; i++) {
        g_autofree char *name = metric_unalias(words->pdata[i]);
        bool is_known = metric_find(name) != NO_METRIC;
        for (const MetricAlias *alias = metric_short_names; alias->name; alias++)
            is_known |= g_str_equal(name, alias->name);
        if (!is_known)
            return false;
    }
    return true;
}

bool request_choose(Options *options, GPtrArray *chosen, GError **error)
{
    const GPtrArray *words = options->metric_words;
    if ((!options->run.probe && !options->chip) ||
        (are_all_known(words) && !options->queries_metrics))
        return metrics_choose_all(chosen, words, NULL, error);
    if (!open_catalog(options, error))
        return false;
    Catalog *catalog = options->run.catalog;
    g_autoptr(GPtrArray) names = words ? catalog_names(catalog, depth_for(words)) : NULL;
    if (!metrics_choose_all(chosen, words, names, error))
        return false;
    for (unsigned i = 0; i < chosen->len; i++) {
        const ChosenMetric *metric = chosen->pdata[i];
        if (metric_find(metric->name) == NO_METRIC && !catalog_has(catalog, metric->name))
            return fail_usage(error,
                              "--metrics: '%s' cannot have that suffix. See 'acu --query-metrics "
                              "--metrics %.*s'",
                              metric->shown, (int)strcspn(metric->shown, "."), metric->shown);
    }
    return true;
}

typedef struct {
    GPtrArray *names;
    GHashTable *seen;
} Request;

static void request_name(Request *request, const char *name)
{
    if (g_hash_table_add(request->seen, (char *)name))
        g_ptr_array_add(request->names, g_strdup(name));
}

// One pass of the built-in device gives every count, so any section brings them all, for rules and
// later comparisons. A GPU gives only its launch's shape for nothing.
static void request_for_rules(Request *request, bool is_gpu)
{
    for (MetricId id = 0; id < KNOWN_METRIC_COUNT; id++) {
        if (is_gpu ? metric_source(id) == SOURCE_DRIVER
                   : id < BUILTIN_METRIC_COUNT && known_metrics[id].scope != BUILTIN_BY_INSTRUCTION)
            request_name(request, known_metrics[id].name);
    }
    if (is_gpu)
        request_name(request, known_metrics[HARDWARE_DURATION].name);
}

// The counters would take up to three more passes for these, unless the tables need them anyway.
static bool follows_from_instructions(const SectionItem *item, SectionMask mask)
{
    return !(mask & SECTION_BIT(SECTION_MEMORY_TABLES)) &&
           (item->metric == METRIC_LD_SECTORS_PER_REQUEST ||
            item->metric == METRIC_ST_SECTORS_PER_REQUEST ||
            item->metric == METRIC_SHARED_CONFLICTS);
}

void request_metrics(Options *options, GPtrArray *chosen)
{
    RunSettings *run = &options->run;
    bool is_gpu = run->probe != NULL;
    SectionMask mask = options_sections(options);
    bool has_rules = mask || options->rules || options->page == PAGE_SUMMARY;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    Request request = {run->metrics = g_ptr_array_new_with_free_func(g_free), seen};
    if (has_rules)
        request_for_rules(&request, is_gpu);
    SectionMask usual = sections_of_set(SET_DEFAULT);
    if (is_gpu && (options->rules || options->page == PAGE_SUMMARY))
        mask |= usual;
    for (const MetricId *id = demand_counters;
         is_gpu && (mask & usual) == usual && *id != NO_METRIC; id++)
        request_name(&request, known_metrics[*id].name);
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        for (const SectionItem *item = sections[id].items; item->label; item++) {
            if (mask & SECTION_BIT(id) && section_item_is_for(item, is_gpu) &&
                !(is_gpu && follows_from_instructions(item, mask)))
                request_name(&request, known_metrics[item->metric].name);
        }
    }
    if (is_gpu)
        chosen_metrics_for_gpu(chosen);
    for (unsigned i = 0; i < chosen->len; i++)
        request_name(&request, ((ChosenMetric *)chosen->pdata[i])->name);
    bool shows_source = options->page == PAGE_SOURCE;
    run->wants_sass = options->output || options->source_view & SHOW_SASS;
    run->wants_instructions = shows_source || (!is_gpu && (has_rules || options->output));
    for (unsigned i = 0; i < run->metrics->len && is_gpu && mask; i++)
        run->wants_instructions |=
            metric_source(metric_find(run->metrics->pdata[i])) == SOURCE_PATCHES;
    run->wants_samples = shows_source;
    run->wants_topology = options->output || options->page == PAGE_SESSION;
}
