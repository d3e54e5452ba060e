#include "acompute/pages.h"

#include <math.h>
#include <string.h>

enum {
    CODE_WIDTH = 92,
    THOUSAND = 1000,
};

const char *const launch_headings[] = {
    "ID",      "Process ID", "Process Name", "Host Name", "Kernel Name", "Kernel Mangled Name",
    "Context", "Stream",     "Block Size",   "Grid Size", "Device",      "CC",
    NULL,
};

const Launch *view_first(View *view)
{
    picker_rewind(&view->picker, view->report);
    return view_next(view);
}

const Launch *view_next(View *view)
{
    while (!ferror(view->out)) {
        const Launch *launch = picker_next(&view->picker, view->report);
        if (!launch || !view->only_launches ||
            g_hash_table_contains(view->only_launches, GSIZE_TO_POINTER(launch->id)))
            return launch;
    }
    return NULL;
}

char *describe_size(const int64_t *size)
{
    return g_strdup_printf("(%" G_GINT64_FORMAT ", %" G_GINT64_FORMAT ", %" G_GINT64_FORMAT ")",
                           size[0], size[1], size[2]);
}

void print_launch_heading(const View *view, const Launch *launch)
{
    g_autofree char *grid = describe_size(launch->grid);
    g_autofree char *block = describe_size(launch->block);
    fputc('\n', view->out);
    print_whole(view->out,
                "%s %sx%s, Context %" G_GINT64_FORMAT ", Stream %" G_GINT64_FORMAT
                ", Device %" G_GINT64_FORMAT ", CC %s",
                kernel_name_in(launch->kernel, view->options->printed_name), grid, block,
                launch->context, launch->stream, launch->device, launch->capability);
    print_whole(view->out,
                "Launch %" G_GINT64_FORMAT " of [%" G_GINT64_FORMAT "] %s@%s, back end %s, %s",
                launch->id, launch->pid, launch->process, launch->host, launch->backend,
                launch->device_name);
    if (launch->ranges)
        print_wrapped(view->out, "Ranges: ", "%s", launch->ranges);
    if (launch->problem)
        print_wrapped(view->out, "Incomplete: ", "%s", launch->problem);
}

void add_launch_cells(const View *view, Sheet *sheet, const Launch *launch)
{
    g_autofree char *grid = describe_size(launch->grid);
    g_autofree char *block = describe_size(launch->block);
    const Cell cells[] = {
        cell_integer(launch->id),
        cell_integer(launch->pid),
        cell_text(launch->process),
        cell_text(launch->host),
        cell_text(kernel_name_in(launch->kernel, view->options->printed_name)),
        cell_text(launch->kernel->mangled),
        cell_integer(launch->context),
        cell_integer(launch->stream),
        cell_text(block),
        cell_text(grid),
        cell_integer(launch->device),
        cell_text(launch->capability),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        sheet_cell(sheet, cells[i]);
}

const Value *launch_value(const Launch *launch, MetricId metric)
{
    static const Value absent;
    return metric == NO_METRIC ? &absent : &launch->values[metric];
}

const char *missing_reason(const Launch *launch, MetricId metric)
{
    const Value *value = launch_value(launch, metric);
    if (value->reason)
        return value->reason;
    bool is_builtin_metric = metric != NO_METRIC && metric < BUILTIN_METRIC_COUNT;
    if (is_builtin_metric && known_metrics[metric].scope == BUILTIN_BY_INSTRUCTION)
        return "it is given only by instruction, on the source page";
    if (!is_builtin_metric && g_str_equal(launch->backend, "builtin"))
        return "it needs a GPU";
    return value->is_present ? "the report gives no reason" : "it was not collected";
}

void add_value(Sheet *sheet, const Value *value)
{
    if (value->cell.type == CELL_REAL)
        sheet_number(sheet, value->cell.real);
    else
        sheet_cell(sheet, value->cell.type == CELL_MISSING ? cell_text("n/a") : value->cell);
}

// The unit in which `number` is under a thousand, or NULL to leave it as it is. Newly allocated.
static char *scale(const char *unit, double *number)
{
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const prefixes[] = {"", "K", "M", "G", "T", "P", NULL};
    bool is_time = g_str_equal(unit, "ns");
    if (!is_time && !g_str_has_prefix(unit, "byte") && !g_str_has_suffix(unit, "/s") &&
        !g_str_equal(unit, "hz"))
        return NULL;
    const char *const *step = is_time ? times : prefixes;
    if (!(*number >= THOUSAND))
        return NULL;
    for (; *number >= THOUSAND && step[1]; step++)
        *number /= THOUSAND;
    return g_strconcat(*step, is_time ? "" : unit, NULL);
}

void add_unit_and_value(const View *view, Sheet *sheet, MetricId metric, const Value *value)
{
    const char *unit = compute_report_unit(view->report, metric);
    double number = value_number(value);
    g_autofree char *scaled =
        view->is_csv || view->options->uses_base_units ? NULL : scale(unit, &number);
    sheet_text(sheet, scaled ? scaled : unit);
    if (scaled)
        sheet_cell(sheet, cell_real(number, 2));
    else
        add_value(sheet, value);
}

static void explain_value(const View *view, const Launch *launch, const ChosenMetric *chosen)
{
    MetricId metric = compute_report_find_metric(view->report, chosen->name);
    const Value *value = launch_value(launch, metric);
    const char *nearest =
        metric != NO_METRIC && metric < KNOWN_METRIC_COUNT ? known_metrics[metric].nearest : NULL;
    if (value->cell.type == CELL_MISSING)
        print_wrapped(view->out, " ", "%s is unavailable: %s%s%s", chosen->shown,
                      missing_reason(launch, metric), nearest ? "; the nearest is " : "",
                      nearest ? nearest : "");
    else if (value->assembled_from > 1)
        print_wrapped(view->out, " ", "%s is assembled from %u launches", chosen->shown,
                      value->assembled_from);
}

static void explain_missing(const View *view, const Launch *launch, const GPtrArray *metrics)
{
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < metrics->len; i++) {
        const char *name = ((ChosenMetric *)metrics->pdata[i])->name;
        MetricId metric = compute_report_find_metric(view->report, name);
        const char *reason = missing_reason(launch, metric);
        if (launch_value(launch, metric)->cell.type == CELL_MISSING &&
            g_hash_table_add(told, (char *)reason))
            print_wrapped(view->out, " ", "n/a, as for %s: %s", name, reason);
    }
}

void print_named_metrics(const View *view, const Launch *launch, const GPtrArray *metrics)
{
    Sheet *sheet = sheet_new(view->out, false);
    sheet_headings(sheet, HEADINGS("Metric Name", "Metric Unit", "Metric Value"));
    for (unsigned i = 0; i < metrics->len; i++) {
        const ChosenMetric *chosen = metrics->pdata[i];
        MetricId metric = compute_report_find_metric(view->report, chosen->name);
        sheet_text(sheet, chosen->shown);
        add_unit_and_value(view, sheet, metric, launch_value(launch, metric));
        sheet_end_row(sheet);
        for (unsigned j = 0; j < launch->parts->len; j++) {
            const ValuePart *part = &g_array_index(launch->parts, ValuePart, j);
            if (part->metric != metric)
                continue;
            g_autofree char *name = g_strconcat("  ", part->instance, NULL);
            sheet_text(sheet, name);
            add_unit_and_value(view, sheet, metric, &part->value);
            sheet_end_row(sheet);
        }
    }
    sheet_finish(sheet);
    if (metrics->len > view->metrics->len)
        explain_missing(view, launch, metrics);
    for (unsigned i = 0; i < view->metrics->len; i++)
        explain_value(view, launch, view->metrics->pdata[i]);
}

void print_advice_body(const View *view, const Advice *advice, const char *indent)
{
    const Where *where = &advice->where;
    const char *line = compute_report_source_line(view->report, where->file, where->line);
    const char *code = line ? line : where->instruction;
    if (code && *code) {
        g_autofree char *fitted = fit_code(code + strspn(code, " \t"), CODE_WIDTH);
        fprintf(view->out, "%s| %s\n", indent, fitted);
    }
    print_wrapped(view->out, indent, "%s", advice->evidence);
    if (advice->remedy)
        print_wrapped(view->out, indent, "Try: %s", advice->remedy);
}

void print_unchecked(FILE *out, const GPtrArray *advice, const char *lead)
{
    g_autoptr(GHashTable) causes = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < advice->len; i++) {
        const Advice *first = advice->pdata[i];
        if (first->kind != ADVICE_UNCHECKED || !g_hash_table_add(causes, first->evidence))
            continue;
        g_autoptr(GString) names = g_string_new(first->rule->name);
        for (unsigned j = i + 1; j < advice->len; j++) {
            const Advice *other = advice->pdata[j];
            if (other->kind == ADVICE_UNCHECKED && g_str_equal(other->evidence, first->evidence))
                g_string_append_printf(names, ", %s", other->rule->name);
        }
        print_wrapped(out, lead, "Not checked (%s): %s.", names->str, first->evidence);
    }
}
