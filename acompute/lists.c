#include "acompute/lists.h"

#include "acompute/print.h"
#include "acompute/request.h"
#include "acompute/run/gpu/plan.h"

static void list_sets(const Options *options, FILE *out)
{
    g_autoptr(Sheet) csv = options->is_csv ? sheet_new(out, true) : NULL;
    if (csv)
        sheet_headings(csv, HEADINGS("Identifier", "Sections"));
    for (SectionSet set = 0; set < SET_COUNT; set++) {
        g_autofree char *names = sections_join(sections_of_set(set), ", ");
        g_autofree char *lead = g_strdup_printf("%-10s", set_names[set]);
        if (!csv) {
            print_wrapped(out, lead, "%s", names);
            continue;
        }
        sheet_text(csv, set_names[set]);
        sheet_text(csv, names);
        sheet_end_row(csv);
    }
    if (!csv)
        print_wrapped(out, "basic     ", "The same as default.");
}

static void list_sections(const Options *options, FILE *out)
{
    g_autoptr(Sheet) sheet = sheet_new(out, options->is_csv);
    sheet_headings(sheet, HEADINGS("Identifier", "Display Name", "Smallest Set", "Enabled"));
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        sheet_text(sheet, sections[id].identifier);
        sheet_text(sheet, sections[id].title);
        sheet_text(sheet, set_names[sections[id].set]);
        sheet_text(sheet, options_sections(options) & SECTION_BIT(id) ? "yes" : "no");
        sheet_end_row(sheet);
    }
}

static void list_rules(const Options *options, FILE *out)
{
    g_autoptr(Sheet) sheet = sheet_new(out, options->is_csv);
    sheet_headings(sheet, HEADINGS("Identifier", "Description"));
    for (const Rule *rule = rules; rule->name; rule++) {
        sheet_text(sheet, rule->name);
        sheet_text(sheet, rule->description);
        sheet_end_row(sheet);
    }
}

static void list_metrics(const Options *options, GPtrArray *chosen, FILE *out)
{
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        if (!(options_sections(options) & SECTION_BIT(id)))
            continue;
        for (const SectionItem *item = sections[id].items; item->label; item++) {
            const char *name = known_metrics[item->metric].name;
            if (section_item_is_for(item, options->run.probe))
                chosen_metrics_add(chosen, name, name);
        }
    }
    for (unsigned i = 0; i < chosen->len; i++)
        fprintf(out, "%s\n", ((ChosenMetric *)chosen->pdata[i])->shown);
}

static const char *availability(MetricId id)
{
    static const char *const scopes[] = {
        [BUILTIN_BY_LAUNCH] = "by launch",
        [BUILTIN_BY_BOTH] = "by launch and line",
        [BUILTIN_BY_INSTRUCTION] = "by instruction",
    };
    return id == NO_METRIC || id >= BUILTIN_METRIC_COUNT ? "unavailable"
                                                         : scopes[known_metrics[id].scope];
}

static const char *source_on_gpu(MetricId id)
{
    static const char *const sources[] = {
        [SOURCE_COUNTERS] = "counters",   [SOURCE_SAMPLES] = "PC sampling",
        [SOURCE_PATCHES] = "SASS counts", [SOURCE_DRIVER] = "the driver",
        [SOURCE_NONE] = "unavailable",
    };
    return sources[metric_source(id)];
}

static void describe_metric(Sheet *sheet, Catalog *catalog, const char *shown, const char *name)
{
    MetricId id = metric_find(name);
    bool is_listed = id == NO_METRIC && catalog;
    sheet_text(sheet, shown);
    sheet_text(sheet, is_listed         ? catalog_unit(catalog, name)
                      : id == NO_METRIC ? NULL
                                        : known_metrics[id].unit);
    sheet_text(sheet, availability(id));
    sheet_text(sheet, source_on_gpu(id));
    sheet_text(sheet, is_listed         ? catalog_description(catalog, name)
                      : id == NO_METRIC ? NULL
                                        : known_metrics[id].description);
    sheet_end_row(sheet);
}

static void query_metrics(const Options *options, GPtrArray *chosen, FILE *out)
{
    Catalog *catalog = options->run.catalog;
    for (MetricId id = 0; id < KNOWN_METRIC_COUNT && !options->metric_words; id++)
        chosen_metrics_add(chosen, known_metrics[id].name, known_metrics[id].name);
    Sheet *sheet = sheet_new(out, options->is_csv);
    sheet_headings(sheet,
                   HEADINGS("Metric Name", "Metric Unit", "Built-in Device", "GPU", "Description"));
    for (unsigned i = 0; i < chosen->len; i++) {
        const ChosenMetric *metric = chosen->pdata[i];
        describe_metric(sheet, catalog, metric->shown, metric->name);
    }
    g_autoptr(GPtrArray) others =
        catalog && !options->metric_words ? catalog_names(catalog, options->query_depth) : NULL;
    for (unsigned i = 0; others && i < others->len; i++) {
        if (metric_find(others->pdata[i]) == NO_METRIC)
            describe_metric(sheet, catalog, others->pdata[i], others->pdata[i]);
    }
    sheet_finish(sheet);
    if (options->is_csv || options->metric_words)
        return;
    fputs("\nAliases:\n", out);
    for (const MetricAlias *alias = metric_prefixes; alias->name; alias++)
        fprintf(out, " %s* is %s*\n", alias->name, alias->metric);
    for (const MetricAlias *alias = metric_short_names; alias->name; alias++)
        fprintf(out, " %s is %s\n", alias->name, alias->metric);
}

bool print_lists(Options *options, FILE *out, GError **error)
{
    g_autoptr(GPtrArray) chosen = chosen_metrics_new();
    // Lists need no back end, so a failing driver only leaves a GPU's own metrics out.
    if ((options->queries_metrics || options->lists_metrics) && !options->chip)
        request_backend(options, NULL);
    if (!request_choose(options, chosen, error))
        return false;
    if (options->lists_sets)
        list_sets(options, out);
    if (options->lists_sections)
        list_sections(options, out);
    if (options->lists_rules)
        list_rules(options, out);
    if (options->lists_gpus)
        run_list_gpus(out);
    if (options->queries_metrics)
        query_metrics(options, chosen, out);
    else if (options->lists_metrics)
        list_metrics(options, chosen, out);
    return true;
}
