// The source page: counts by line and by instruction.

#include "acompute/pages.h"
#include "report/compute/amounts.h"
#include "report/compute/stalls.h"

#include <math.h>
#include <string.h>

enum {
    SOURCE_WIDTH = 100,
    MAX_GAP = 3, // A run of lines with no code is shown only up to this length.
};

typedef enum {
    COLUMN_SUM,
    COLUMN_EXCESS, // Over `other`.
    COLUMN_RATIO,  // To `other`.
    COLUMN_OWN,    // Of one instruction, with no sum.
    COLUMN_STALL,
} ColumnKind;

typedef struct {
    const char *heading;
    ColumnKind kind;
    MetricId metric, other;
} Column;

// The text page has those that are not all 0.
static const Column usual_columns[] = {
    {"Samples", COLUMN_SUM, HARDWARE_SAMPLES},
    {"Main Stall", COLUMN_STALL, HARDWARE_SAMPLES},
    {"Executed", COLUMN_SUM, METRIC_INSTRUCTIONS},
    {"Lanes", COLUMN_RATIO, METRIC_THREAD_INSTRUCTIONS, METRIC_INSTRUCTIONS},
    {"Divergent", COLUMN_SUM, METRIC_DIVERGENT_BRANCHES},
    {"Sectors", COLUMN_SUM, METRIC_GLOBAL_SECTORS},
    {"Excess", COLUMN_EXCESS, METRIC_GLOBAL_SECTORS, METRIC_GLOBAL_IDEAL},
    {"Wavefronts", COLUMN_SUM, METRIC_SHARED_WAVEFRONTS},
    {"Conflicts", COLUMN_EXCESS, METRIC_SHARED_WAVEFRONTS, METRIC_SHARED_IDEAL},
    {"FP64", COLUMN_SUM, METRIC_CLASS_FP64},
};

typedef struct {
    View *view;
    const Launch *launch;
    Sheet *sheet;
    GArray *columns;
    bool is_bare; // This code did not run as such, so it has no counts.
    int shown;    // SHOW_ flags.
} Page;

typedef const Instruction *const *Run; // Of instructions.

static double total(Run run, unsigned count, MetricId metric)
{
    double sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += instruction_count(run[i], metric);
    return sum;
}

static double column_value(const Column *column, Run run, unsigned count, bool is_line)
{
    double sum = total(run, count, column->metric);
    switch (column->kind) {
    case COLUMN_EXCESS:
        return sum - total(run, count, column->other);
    case COLUMN_RATIO:
        return sum / total(run, count, column->other);
    case COLUMN_OWN:
        return !is_line && instruction_find(*run, column->metric) ? sum : NAN;
    default:
        return sum;
    }
}

static void add_stall(Sheet *sheet, Run run, unsigned count)
{
    double share;
    const Stall *stall = stall_commonest(run, count, &share);
    g_autofree char *text = stall ? g_strdup_printf("%s %.0f%%", stall->label, 100 * share) : NULL;
    sheet_text(sheet, text);
}

static void add_counts(Page *page, Run run, unsigned count, bool is_line)
{
    for (unsigned i = 0; i < page->columns->len; i++) {
        const Column *column = &g_array_index(page->columns, Column, i);
        double value = column_value(column, run, count, is_line);
        if (column->kind == COLUMN_STALL)
            add_stall(page->sheet, run, count);
        else if (column->kind == COLUMN_RATIO && isfinite(value))
            sheet_cell(page->sheet, cell_real(value, 1));
        else
            sheet_number(page->sheet, value || page->view->is_csv ? value : NAN);
    }
}

static void add_csv_row(Page *page, Run run, unsigned count, bool is_line)
{
    const View *view = page->view;
    const Instruction *first = *run;
    sheet_cell(page->sheet, cell_integer(page->launch->id));
    sheet_text(page->sheet, kernel_name_in(page->launch->kernel, view->options->printed_name));
    sheet_text(page->sheet, first->file);
    sheet_number(page->sheet, first->file ? (double)first->line : NAN);
    sheet_text(page->sheet, compute_report_source_line(view->report, first->file, first->line));
    sheet_cell(page->sheet, is_line ? cell_text(NULL) : cell_integer(first->address));
    sheet_text(page->sheet, is_line ? NULL : first->text);
    add_counts(page, run, count, is_line);
    sheet_end_row(page->sheet);
}

static void add_text_row(Page *page, Cell number, Run run, unsigned count, bool is_line,
                         const char *code)
{
    g_autofree char *fitted = fit_code(code ? code : "", SOURCE_WIDTH);
    sheet_cell(page->sheet, number);
    add_counts(page, run, count, is_line);
    sheet_text(page->sheet, fitted);
    sheet_end_row(page->sheet);
}

static void begin_table(Page *page, const char *first, const char *last)
{
    page->sheet = sheet_new(page->view->out, false);
    sheet_heading(page->sheet, first);
    for (unsigned i = 0; i < page->columns->len; i++)
        sheet_heading(page->sheet, g_array_index(page->columns, Column, i).heading);
    sheet_heading(page->sheet, last);
}

static void end_table(Page *page)
{
    g_clear_pointer(&page->sheet, sheet_finish);
}

static void print_instructions(Page *page, Run run, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (i == 0 || run[i]->function != run[i - 1]->function) {
            end_table(page);
            fputc('\n', page->view->out);
            if (run[i]->function != page->launch->kernel->name)
                print_whole(page->view->out, " Function: %s", run[i]->function);
            begin_table(page, "Address", run[i]->language);
        }
        g_autofree char *offset = g_strdup_printf("%04" G_GINT64_MODIFIER "x", run[i]->address);
        bool is_ptx = g_str_equal(run[i]->language, "PTX");
        add_text_row(page, is_ptx ? cell_integer(run[i]->address) : cell_text(offset), &run[i], 1,
                     false, run[i]->text);
    }
    end_table(page);
}

static void begin_file(Page *page, const char *file)
{
    const View *view = page->view;
    const char *why_not = NULL;
    end_table(page);
    fputc('\n', view->out);
    if (!file)
        fputs(" With no source line\n", view->out);
    else if (compute_report_source(view->report, file, &why_not))
        print_whole(view->out, " File: %s", file);
    else
        print_whole(view->out, " File: %s, which %s (see --import-source)", file, why_not);
    begin_table(page, "Line", "Source");
}

static void print_line(Page *page, Run run, unsigned count, const Instruction *previous)
{
    ComputeReport *report = page->view->report;
    const Instruction *first = *run;
    const char *code = compute_report_source_line(report, first->file, first->line);
    if (!previous || previous->file != first->file)
        begin_file(page, first->file);
    else if (code && first->line - previous->line > MAX_GAP + 1)
        add_text_row(page, cell_text(NULL), run, 0, true, "...");
    else
        for (int64_t line = previous->line + 1; code && line < first->line; line++)
            add_text_row(page, cell_integer(line), run, 0, true,
                         compute_report_source_line(report, first->file, line));
    add_text_row(page, first->file ? cell_integer(first->line) : cell_text(NULL), run, count, true,
                 code);
    for (unsigned i = 0; i < count && page->shown != SHOW_LINES; i++) {
        g_autofree char *indented = g_strconcat("            ", run[i]->text, NULL);
        add_text_row(page, cell_text(NULL), &run[i], 1, false, indented);
    }
}

// Files come in the order of their names, and what has no line comes last.
static int by_line(const void *left, const void *right)
{
    const Instruction *one = *(Run)left, *other = *(Run)right;
    if (one->file != other->file)
        return one->file && other->file ? strcmp(one->file, other->file) : one->file ? -1 : 1;
    return (one->line > other->line) - (one->line < other->line);
}

static void show_lines(Page *page, GPtrArray *instructions)
{
    g_ptr_array_sort(instructions, by_line);
    Run all = (Run)instructions->pdata;
    for (unsigned start = 0, end; start < instructions->len; start = end) {
        for (end = start; end < instructions->len && all[end]->place == all[start]->place;)
            end++;
        if (!page->view->is_csv) {
            print_line(page, all + start, end - start, start ? all[start - 1] : NULL);
            continue;
        }
        add_csv_row(page, all + start, end - start, true);
        for (unsigned i = start; i < end && page->shown != SHOW_LINES; i++)
            add_csv_row(page, all + i, 1, false);
    }
    if (!page->view->is_csv)
        end_table(page);
}

static void add_column(GArray *columns, const char *heading, MetricId metric)
{
    bool is_own =
        metric < KNOWN_METRIC_COUNT && known_metrics[metric].scope == BUILTIN_BY_INSTRUCTION;
    g_array_append_val(columns, ((Column){heading, is_own ? COLUMN_OWN : COLUMN_SUM, metric}));
}

// Those that were asked for by name. If none was, CSV has all that the report has.
static GArray *named_columns(const View *view)
{
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(Column));
    g_autoptr(GArray) used = compute_report_instruction_metrics(view->report);
    const GPtrArray *names = compute_report_metrics(view->report);
    g_autofree bool *exists = g_new0(bool, names->len);
    for (unsigned i = 0; i < used->len; i++)
        exists[g_array_index(used, MetricId, i)] = true;
    // A count that is 0 everywhere has no rows.
    for (MetricId id = 0; id < BUILTIN_METRIC_COUNT && exists[METRIC_INSTRUCTIONS]; id++)
        exists[id] |= known_metrics[id].scope != BUILTIN_BY_LAUNCH;

    for (unsigned i = 0; i < view->metrics->len; i++) {
        const ChosenMetric *chosen = view->metrics->pdata[i];
        MetricId metric = compute_report_find_metric(view->report, chosen->name);
        if (metric != NO_METRIC && exists[metric])
            add_column(columns, chosen->shown, metric);
        else if (view->options->metric_words)
            say("%s is not counted by instruction, so the source page leaves it out",
                chosen->shown);
    }
    bool wants_all = view->is_csv && !columns->len;
    for (MetricId id = 0; id < (MetricId)names->len && wants_all; id++) {
        if (exists[id])
            add_column(columns, names->pdata[id], id);
    }
    return columns;
}

static void show_launch(Page *page, const Listing *listing)
{
    const View *view = page->view;
    g_autoptr(GPtrArray) instructions = g_ptr_array_new();
    bool has_lines = false;
    for (unsigned i = 0; i < listing->count; i++) {
        g_ptr_array_add(instructions, (Instruction *)&listing->instructions[i]);
        has_lines |= listing->instructions[i].file != NULL;
    }
    Run all = (Run)instructions->pdata;
    int asked = view->options->source_view;
    page->shown = page->is_bare && !has_lines ? SHOW_PTX
                  : asked                     ? asked
                  : has_lines                 ? SHOW_LINES
                                              : SHOW_PTX;

    bool uses_usual = !page->columns->len && !view->is_csv;
    for (size_t i = 0; i < G_N_ELEMENTS(usual_columns) && uses_usual; i++) {
        if (column_value(&usual_columns[i], all, listing->count, true) > 0)
            g_array_append_val(page->columns, usual_columns[i]);
    }
    if (!view->is_csv) {
        print_launch_heading(view, page->launch);
        const char *why_not = page->launch->values[METRIC_GLOBAL_SECTORS].reason;
        if (!listing->count)
            print_wrapped(view->out, "", "The report has none of its instructions%s%s.",
                          why_not ? ": " : "", why_not ? why_not : "");
        else if (!has_lines && !page->is_bare)
            fputs("It has no line information; build it with -lineinfo.\n", view->out);
    }
    if (page->shown & SHOW_LINES)
        show_lines(page, instructions);
    else if (!view->is_csv)
        print_instructions(page, all, listing->count);
    else
        for (unsigned i = 0; i < listing->count; i++)
            add_csv_row(page, all + i, 1, false);
    if (uses_usual)
        g_array_set_size(page->columns, 0);
}

static const Listing *bare_listing(const View *view, const Launch *launch)
{
    return launch_is_from_gpu(launch) ? compute_report_ptx(view->report, launch)
                                      : compute_report_sass(view->report, launch->kernel);
}

bool page_source(View *view, GError **error)
{
    const Launch *launch = view_first(view);
    // A GPU runs SASS, and the built-in device PTX.
    bool is_gpu = launch && launch_is_from_gpu(launch);
    bool is_bare = launch && view->options->source_view & (is_gpu ? SHOW_PTX : SHOW_SASS);
    if (is_bare && !bare_listing(view, launch)->count)
        return fail(error, "there is no %s for launch %" G_GINT64_FORMAT ": %s",
                    is_gpu ? "PTX" : "SASS", launch->id,
                    is_gpu ? "a cubin holds it only when built with -lineinfo. --print-source sass "
                             "shows the SASS"
                           : "that takes nvdisasm and a cubin for the GPU when profiling. "
                             "--print-source ptx shows the PTX");
    g_autoptr(GArray) columns =
        is_bare ? g_array_new(FALSE, FALSE, sizeof(Column)) : named_columns(view);
    g_autoptr(Sheet) csv = view->is_csv ? sheet_new(view->out, true) : NULL;
    if (csv) {
        sheet_headings(
            csv, HEADINGS("ID", "Kernel Name", "File", "Line", "Source", "Address", "Instruction"));
        for (unsigned i = 0; i < columns->len; i++)
            sheet_heading(csv, g_array_index(columns, Column, i).heading);
    }
    for (; launch; launch = view_next(view))
        show_launch(&(Page){view, launch, csv, columns, is_bare},
                    is_bare ? bare_listing(view, launch)
                            : compute_report_listing(view->report, launch));
    return true;
}
