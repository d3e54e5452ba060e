// The details page: each launch's advice and sections.

#include "acompute/pages.h"
#include "report/compute/amounts.h"

static const char *advice_type(const Advice *advice)
{
    return advice->kind == ADVICE_PROBLEM     ? "OPT"
           : advice->kind == ADVICE_UNCHECKED ? "N/A"
                                              : "INF";
}

static char *advice_headline(const Advice *advice)
{
    g_autofree char *where = where_describe(&advice->where, true);
    GString *text = g_string_new(advice->title);
    if (where)
        g_string_append_printf(text, advice->kind == ADVICE_VERDICT ? ", most at %s" : " at %s",
                               where);
    if (advice->kind == ADVICE_PROBLEM)
        g_string_append_printf(text, " (likely gain %s)", amount_gain(advice->gain).text);
    return g_string_free(text, FALSE);
}

static void print_advice(const View *view, const GPtrArray *all)
{
    for (unsigned i = 0; i < all->len; i++) {
        const Advice *advice = all->pdata[i];
        if (advice->kind == ADVICE_UNCHECKED)
            continue;
        g_autofree char *headline = advice_headline(advice);
        fputc('\n', view->out);
        print_whole(view->out, " %s  %s", advice_type(advice), headline);
        print_advice_body(view, advice, "      ");
    }
    if (all->len && ((Advice *)all->pdata[all->len - 1])->kind == ADVICE_UNCHECKED)
        fputc('\n', view->out);
    print_unchecked(view->out, all, " N/A  ");
}

// A line for each reason, rather than a row for each metric.
static void print_unavailable(const View *view, const Launch *launch, const Section *section)
{
    g_autoptr(GHashTable) reasons = g_hash_table_new(NULL, NULL);
    for (const SectionItem *first = section->items; first->label; first++) {
        const char *reason = missing_reason(launch, first->metric);
        if (!section_item_applies(first, launch) ||
            launch->values[first->metric].cell.type != CELL_MISSING ||
            !g_hash_table_add(reasons, (char *)reason))
            continue;
        g_autoptr(GString) labels = g_string_new(first->label);
        for (const SectionItem *item = first + 1; item->label; item++) {
            if (section_item_applies(item, launch) &&
                launch->values[item->metric].cell.type == CELL_MISSING &&
                missing_reason(launch, item->metric) == reason)
                g_string_append_printf(labels, ", %s", item->label);
        }
        print_wrapped(view->out, " ", "Unavailable (%s): %s", reason, labels->str);
    }
}

static void print_section(const View *view, const Launch *launch, const Section *section)
{
    fprintf(view->out, "\n Section: %s\n", section->title);
    Sheet *sheet = sheet_new(view->out, false);
    sheet_headings(sheet, HEADINGS("Metric Name", "Metric Unit", "Metric Value"));
    unsigned assembled_from = 0;
    for (const SectionItem *item = section->items; item->label; item++) {
        const Value *value = &launch->values[item->metric];
        if (value->cell.type == CELL_MISSING)
            continue;
        g_autofree char *label =
            g_strconcat(item->label, value->assembled_from > 1 ? " *" : "", NULL);
        assembled_from = MAX(assembled_from, value->assembled_from);
        sheet_text(sheet, label);
        add_unit_and_value(view, sheet, item->metric, value);
        sheet_end_row(sheet);
    }
    sheet_finish(sheet);
    if (assembled_from > 1)
        fprintf(view->out, " * Assembled from up to %u launches.\n", assembled_from);
    print_unavailable(view, launch, section);
}

static void print_launch(const View *view, const Launch *launch, const GPtrArray *advice)
{
    print_launch_heading(view, launch);
    print_advice(view, advice);
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        if (view->sections & SECTION_BIT(id))
            print_section(view, launch, &sections[id]);
    }
    if (view->metrics->len) {
        fputs("\n Section: " NAMED_METRICS_TITLE "\n", view->out);
        print_named_metrics(view, launch, view->metrics);
    }
}

static void add_metric_row(const View *view, Sheet *sheet, const Launch *launch,
                           const char *section, const char *label, MetricId metric)
{
    add_launch_cells(view, sheet, launch);
    sheet_text(sheet, section);
    sheet_text(sheet, label);
    add_unit_and_value(view, sheet, metric, launch_value(launch, metric));
    sheet_end_row(sheet);
}

static void add_advice_row(const View *view, Sheet *sheet, const Launch *launch,
                           const Advice *advice)
{
    SectionMask shown = advice->rule->sections & view->sections;
    g_autofree char *headline = advice_headline(advice);
    g_autofree char *description = g_strconcat(
        headline, ": ", advice->evidence, advice->remedy ? " Try: " : NULL, advice->remedy, NULL);
    add_launch_cells(view, sheet, launch);
    sheet_text(sheet, sections[g_bit_nth_lsf(shown ? shown : advice->rule->sections, -1)].title);
    for (int empty = 0; empty < 3; empty++)
        sheet_text(sheet, NULL);
    sheet_text(sheet, advice->rule->name);
    sheet_text(sheet, advice_type(advice));
    sheet_text(sheet, description);
    sheet_end_row(sheet);
}

static void add_launch_rows(const View *view, Sheet *sheet, const Launch *launch,
                            const GPtrArray *advice)
{
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        if (!(view->sections & SECTION_BIT(id)))
            continue;
        for (const SectionItem *item = sections[id].items; item->label; item++) {
            if (section_item_applies(item, launch))
                add_metric_row(view, sheet, launch, sections[id].title, item->label, item->metric);
        }
    }
    for (unsigned i = 0; i < view->metrics->len; i++) {
        const ChosenMetric *chosen = view->metrics->pdata[i];
        add_metric_row(view, sheet, launch, NAMED_METRICS_TITLE, chosen->shown,
                       compute_report_find_metric(view->report, chosen->name));
    }
    for (unsigned i = 0; i < advice->len; i++)
        add_advice_row(view, sheet, launch, advice->pdata[i]);
}

void page_details(View *view)
{
    g_autoptr(Sheet) csv = view->is_csv ? sheet_new(view->out, true) : NULL;
    if (csv) {
        sheet_headings(csv, launch_headings);
        sheet_headings(csv, HEADINGS("Section Name", "Metric Name", "Metric Unit", "Metric Value",
                                     "Rule Name", "Rule Type", "Rule Description"));
    }
    for (const Launch *launch = view_first(view); launch; launch = view_next(view)) {
        g_autoptr(GPtrArray) advice = rules_apply(view->report, launch, view->rules);
        if (csv)
            add_launch_rows(view, csv, launch, advice);
        else
            print_launch(view, launch, advice);
    }
}
