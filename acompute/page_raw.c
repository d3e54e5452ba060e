// The raw page: metrics by name.

#include "acompute/pages.h"

#include <string.h>

static int by_shown_name(const void *left, const void *right)
{
    return strcmp((*(ChosenMetric *const *)left)->shown, (*(ChosenMetric *const *)right)->shown);
}

// A set stands for everything in the report; sections and names narrow it.
GPtrArray *page_raw_metrics(View *view)
{
    GPtrArray *list = chosen_metrics_new();
    for (unsigned i = 0; i < view->metrics->len; i++) {
        const ChosenMetric *chosen = view->metrics->pdata[i];
        chosen_metrics_add(list, chosen->shown, chosen->name);
    }
    const Launch *first = view_first(view);
    const GPtrArray *names = compute_report_metrics(view->report);
    g_autofree bool *is_wanted = g_new0(bool, names->len);
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        for (const SectionItem *item = sections[id].items; item->label; item++)
            is_wanted[item->metric] |=
                view->sections & SECTION_BIT(id) && first && section_item_applies(item, first);
    }
    bool wants_all = view->sections && (view->options->set || !view->options->sections);
    for (MetricId id = 0; id < (MetricId)names->len; id++) {
        bool is_of_launch =
            id >= KNOWN_METRIC_COUNT || known_metrics[id].scope != BUILTIN_BY_INSTRUCTION;
        if (is_wanted[id] ||
            (wants_all && is_of_launch && compute_report_has_metric(view->report, id)))
            chosen_metrics_add(list, names->pdata[id], names->pdata[id]);
    }
    g_ptr_array_sort(list, by_shown_name);
    return list;
}

static void print_csv(View *view, const GPtrArray *metrics)
{
    g_autoptr(Sheet) sheet = sheet_new(view->out, true);
    g_autofree MetricId *ids = g_new(MetricId, metrics->len);
    for (const char *const *heading = launch_headings; *heading; heading++) {
        sheet_heading(sheet, *heading);
        sheet_text(sheet, NULL);
    }
    for (unsigned i = 0; i < metrics->len; i++) {
        const ChosenMetric *chosen = metrics->pdata[i];
        ids[i] = compute_report_find_metric(view->report, chosen->name);
        sheet_heading(sheet, chosen->shown);
        sheet_text(sheet, compute_report_unit(view->report, ids[i]));
    }
    sheet_end_row(sheet);
    for (const Launch *launch = view_first(view); launch; launch = view_next(view)) {
        add_launch_cells(view, sheet, launch);
        for (unsigned i = 0; i < metrics->len; i++)
            add_value(sheet, launch_value(launch, ids[i]));
        sheet_end_row(sheet);
    }
}

void page_raw(View *view)
{
    g_autoptr(GPtrArray) metrics = page_raw_metrics(view);
    if (view->is_csv) {
        print_csv(view, metrics);
        return;
    }
    for (const Launch *launch = view_first(view); launch; launch = view_next(view)) {
        print_launch_heading(view, launch);
        fputc('\n', view->out);
        print_named_metrics(view, launch, metrics);
    }
}
