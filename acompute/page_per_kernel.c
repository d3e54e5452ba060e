// --print-summary per-kernel: each metric's range over the launches of one kernel and shape.

#include "acompute/pages.h"

#include <math.h>

typedef struct {
    double least, most, sum;
    int64_t count;
} Range;

typedef struct {
    Launch first; // Without its values.
    int64_t count;
    Range ranges[]; // By MetricId.
} Group;

typedef struct {
    const View *view;
    const Group *group;
    Sheet *sheet; // For text, NULL until a section has a row.
    const char *section;
} Printing;

static GPtrArray *group_launches(View *view)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    unsigned metric_count = compute_report_metrics(view->report)->len;
    for (const Launch *launch = view_first(view); launch; launch = view_next(view)) {
        g_autofree char *grid = describe_size(launch->grid);
        g_autofree char *block = describe_size(launch->block);
        g_autofree char *key = g_strdup_printf("%p %" G_GINT64_FORMAT "%s%s",
                                               (void *)launch->kernel, launch->device, grid, block);
        Group *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            g_ptr_array_add(groups,
                            group = g_malloc0(sizeof *group + metric_count * sizeof(Range)));
            g_hash_table_insert(by_key, g_steal_pointer(&key), group);
            group->first = *launch;
        }
        group->count++;
        for (unsigned id = 0; id < metric_count; id++) {
            Range *range = &group->ranges[id];
            double number = value_number(&launch->values[id]);
            if (!isnan(number))
                *range = (Range){range->count ? fmin(range->least, number) : number,
                                 range->count ? fmax(range->most, number) : number,
                                 range->sum + number, range->count + 1};
        }
    }
    return groups;
}

static void add_row(Printing *printing, const char *label, MetricId metric)
{
    const View *view = printing->view;
    const Group *group = printing->group;
    const Range *range = metric == NO_METRIC ? &(Range){0} : &group->ranges[metric];
    if (!printing->sheet) {
        fprintf(view->out, "\n Section: %s\n", printing->section);
        printing->sheet = sheet_new(view->out, false);
        sheet_headings(printing->sheet,
                       HEADINGS("Metric Name", "Metric Unit", "Minimum", "Maximum", "Average"));
    }
    Sheet *sheet = printing->sheet;
    if (view->is_csv) {
        g_autofree char *grid = describe_size(group->first.grid);
        g_autofree char *block = describe_size(group->first.block);
        sheet_text(sheet, kernel_name_in(group->first.kernel, view->options->printed_name));
        sheet_text(sheet, block);
        sheet_text(sheet, grid);
        sheet_cell(sheet, cell_integer(group->first.device));
        sheet_text(sheet, group->first.capability);
        sheet_cell(sheet, cell_integer(group->count));
        sheet_text(sheet, printing->section);
    }
    sheet_text(sheet, label);
    sheet_text(sheet, compute_report_unit(view->report, metric));
    const double numbers[] = {range->least, range->most, range->sum / (double)range->count};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        add_value(sheet, &(Value){.cell = range->count ? cell_real(numbers[i], 2) : (Cell){0}});
    sheet_end_row(sheet);
}

static void begin_section(Printing *printing, const char *title)
{
    if (!printing->view->is_csv)
        g_clear_pointer(&printing->sheet, sheet_finish);
    printing->section = title;
}

static void print_group(Printing *printing, const GPtrArray *named)
{
    const View *view = printing->view;
    const Launch *first = &printing->group->first;
    g_autofree char *grid = describe_size(first->grid);
    g_autofree char *block = describe_size(first->block);
    if (!view->is_csv) {
        fputc('\n', view->out);
        print_whole(view->out,
                    "%s %sx%s, Device %" G_GINT64_FORMAT ", CC %s, Invocations %" G_GINT64_FORMAT,
                    kernel_name_in(first->kernel, view->options->printed_name), grid, block,
                    first->device, first->capability, printing->group->count);
    }
    for (SectionId id = 0; id < SECTION_COUNT && view->options->page != PAGE_RAW; id++) {
        begin_section(printing, sections[id].title);
        for (const SectionItem *item = sections[id].items; item->label; item++) {
            if (view->sections & SECTION_BIT(id) && printing->group->ranges[item->metric].count)
                add_row(printing, item->label, item->metric);
        }
    }
    begin_section(printing, NAMED_METRICS_TITLE);
    for (unsigned i = 0; i < named->len; i++) {
        const ChosenMetric *chosen = named->pdata[i];
        add_row(printing, chosen->shown, compute_report_find_metric(view->report, chosen->name));
    }
    begin_section(printing, NULL);
}

void page_per_kernel(View *view)
{
    g_autoptr(GPtrArray) named =
        view->options->page == PAGE_RAW ? page_raw_metrics(view) : g_ptr_array_ref(view->metrics);
    g_autoptr(GPtrArray) groups = group_launches(view);
    g_autoptr(Sheet) csv = view->is_csv ? sheet_new(view->out, true) : NULL;
    if (csv)
        sheet_headings(csv, HEADINGS("Kernel Name", "Block Size", "Grid Size", "Device", "CC",
                                     "Invocations", "Section Name", "Metric Name", "Metric Unit",
                                     "Minimum", "Maximum", "Average"));
    for (unsigned i = 0; i < groups->len; i++)
        print_group(&(Printing){view, groups->pdata[i], csv}, named);
}
