// An analysis for a terminal, and the tables of ppu_gaps and ppu_time_util.
#include "asys/analyze.h"

#include "asys/overview_text.h"
#include "report/stats/events.h"

enum {
    BAR_WIDTH = 40,
    LISTED_LANES = 16,
    LISTED_FRAMES = 6,
    PATH_ROWS = 10,
};

// A cause with less of the step is left to the JSON.
#define SHOWN_SHARE 0.005

static void print_text(FILE *out, const char *label, char *text)
{
    print_paragraph(out, label, text);
    g_free(text);
}

static void print_use(FILE *out, const Lane *lane, int indent, const char *title, int64_t time)
{
    double whole = (double)split_total(&lane->split);
    g_autofree char *bar =
        g_strnfill(whole > 0 ? (size_t)(BAR_WIDTH * (double)time / whole + 0.5) : 0, '#');
    print_line(out, "%9s%*s%-*s %9s %7s  %s", "", indent, "", 26 - indent, title,
               figure_time((double)time / (double)lane->steady_count).text,
               figure_share((double)time, whole).text, bar);
}

static int compare_uses(const void *left, const void *right, void *data)
{
    const Split *split = data;
    ORDER_BY(split->time[*(const Use *)right], split->time[*(const Use *)left]);
    return 0;
}

static void print_split(const Analysis *analysis, const Lane *lane, FILE *out)
{
    g_autofree char *steps = describe_steps(lane);
    bool has_others = analysis->lanes->len > 1;
    print_text(out, lane->step_source ? "Step" : "Run",
               g_strconcat(has_others ? lane->label : "", has_others ? ": " : "", steps, NULL));
    for (Use use = 0; use < FIRST_IDLE && lane->gpu != NO_ID; use++)
        print_use(out, lane, 0, use_names[use].title, lane->split.time[use]);
    if (lane->gpu != NO_ID)
        print_use(out, lane, 0, "idle", split_idle(&lane->split));
    g_autoptr(GArray) causes = g_array_new(FALSE, FALSE, sizeof(Use));
    for (Use use = FIRST_IDLE; use < USE_COUNT; use++) {
        if ((double)lane->split.time[use] > SHOWN_SHARE * (double)split_total(&lane->split))
            g_array_append_val(causes, use);
    }
    g_array_sort_with_data(causes, compare_uses, (void *)&lane->split);
    for (size_t i = 0; i < causes->len; i++) {
        Use use = g_array_index(causes, Use, i);
        print_use(out, lane, lane->gpu == NO_ID ? 0 : 2, use_names[use].title,
                  lane->split.time[use]);
    }
}

static void print_lane(const Lane *lane, FILE *out)
{
    double steps = (double)lane->steady_count;
    fprintf(out, "%9s", "");
    print_fitted(out, lane->label, 20);
    print_line(out, " %7s %9s %9s %9s %9s %9s", figure_count(lane->steady_count).text,
               figure_time((double)split_total(&lane->split) / steps).text,
               figure_time((double)lane->split.time[USE_COMPUTE] / steps).text,
               figure_time((double)lane->split.time[USE_COMMUNICATION] / steps).text,
               figure_time((double)lane->split.time[USE_COPY] / steps).text,
               figure_time((double)split_idle(&lane->split) / steps).text);
}

static void print_lanes(const Analysis *analysis, FILE *out)
{
    const GPtrArray *lanes = analysis->lanes;
    fputc('\n', out);
    print_line(out, "%-29s %7s %9s %9s %9s %9s %9s", "Ranks", "Steps", "Mean", "Compute", "Comm.",
               "Copies", "Idle");
    size_t shown = 0;
    for (size_t i = 0; i < lanes->len; i++) {
        if (i < LISTED_LANES || lanes->pdata[i] == analysis_main_lane(analysis)) {
            print_lane(lanes->pdata[i], out);
            shown++;
        }
    }
    if (shown < lanes->len)
        print_line(out, "%9sand %s more; -f json has all", "",
                   figure_count((int64_t)(lanes->len - shown)).text);
}

static void print_finding(const Analysis *analysis, const Finding *finding, size_t number,
                          FILE *out)
{
    g_autofree char *label = g_strdup_printf("%zu.", number), *stake = describe_stake(finding);
    fputc('\n', out);
    print_text(out, label, g_strdup_printf("%s (%s): %s", finding->title, finding->rule, stake));
    for (size_t i = 0; i < finding->evidence->len; i++)
        print_paragraph(out, "", finding->evidence->pdata[i]);
    print_text(out, "  Worst", describe_place(analysis, finding));
    for (size_t i = 0; i < MIN(finding->stack->len, LISTED_FRAMES); i++)
        print_line(out, "%-9s%s", i ? "" : "  Stack", (const char *)finding->stack->pdata[i]);
    print_paragraph(out, "  Try", finding->advice);
}

static void print_path(const CriticalPath *path, FILE *out)
{
    double length = (double)span_length(path->step->span);
    int64_t on_host = 0;
    for (size_t i = 0; i < path->segments->len; i++) {
        const PathSegment *segment = &g_array_index(path->segments, PathSegment, i);
        on_host += segment->is_on_host ? span_length(segment->span) : 0;
    }
    g_autofree char *step = g_strdup_printf("step %" G_GINT64_FORMAT, path->step->number);
    fputc('\n', out);
    print_text(out, "Path",
               g_strdup_printf("The critical path of %s takes %s, of which %s is on the host.",
                               path->lane->step_source ? step : "the run", figure_time(length).text,
                               figure_share((double)on_host, length).text));
    g_autoptr(GArray) rows = path_rows(path, PATH_ROWS);
    for (size_t i = 0; i < rows->len; i++) {
        const PathRow *row = &g_array_index(rows, PathRow, i);
        const PathSegment *segment = &row->longest;
        bool is_named = *segment->name && (!*segment->range || row->count == 1);
        print_line(out, "%9s%-4s %9s %6s  %-23s %s%s%s", "", segment->is_on_host ? "host" : "GPU",
                   figure_time((double)row->time).text,
                   figure_share((double)row->time, length).text, use_names[segment->use].title,
                   segment->range, is_named && *segment->range ? ": " : "",
                   is_named ? segment->name : "");
    }
}

static void print_gaps(const AnalysisView *view, TableFormat format, FILE *out)
{
    static const char *const headings[] = {"Duration (ns)", "Start (ns)", "PID",
                                           "Device ID",     "Cause",      "Range"};
    // Scripts expect the vendor's columns.
    bool is_for_people = format == TABLE_COLUMN || format == TABLE_BOXED;
    TableSink *table = table_printer_new(out, format, DIALECT_PPU);
    table->begin(table, headings, is_for_people ? 6 : 4);
    const GArray *gaps = view->analysis->gaps;
    for (size_t i = 0; i < gaps->len; i++) {
        const Gap *gap = &g_array_index(gaps, Gap, i);
        if (span_length(gap->span) >= view->shortest_gap)
            table->row(table,
                       (Cell[]){cell_integer(span_length(gap->span)), cell_integer(gap->span.start),
                                cell_integer(pid_of(gap->lane->process)),
                                cell_integer(gap->lane->gpu), cell_text(use_names[gap->cause].key),
                                cell_text(gap->range)});
    }
    table_printer_finish(table);
    int64_t longest = gaps->len ? span_length(g_array_index(gaps, Gap, 0).span) : 0;
    if (is_for_people && longest && longest < view->shortest_gap)
        fprintf(out, "The longest gap lasts %s. ppu_gaps:gap=MS lists shorter ones.\n",
                figure_time((double)longest).text);
}

typedef struct {
    Stretch stretch;
    const Lane *lane;
} LowUse;

static int compare_low_use(const void *left, const void *right)
{
    const Stretch *a = left, *b = right;
    ORDER_BY(a->share, b->share);
    ORDER_BY(span_length(b->span), span_length(a->span));
    return 0;
}

static void print_low_use(const AnalysisView *view, TableFormat format, FILE *out)
{
    static const char *const headings[] = {"In-Use (%)", "Duration (ns)", "Start (ns)", "PID",
                                           "Device ID"};
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(LowUse));
    for (size_t i = 0; i < view->analysis->lanes->len; i++) {
        const Lane *lane = view->analysis->lanes->pdata[i];
        for (size_t j = 0; j < lane->low_use->len; j++)
            g_array_append_vals(rows, &(LowUse){g_array_index(lane->low_use, Stretch, j), lane}, 1);
    }
    g_array_sort(rows, compare_low_use);
    TableSink *table = table_printer_new(out, format, DIALECT_PPU);
    table->begin(table, headings, G_N_ELEMENTS(headings));
    for (size_t i = 0; i < MIN(rows->len, view->low_use_rows); i++) {
        const LowUse *row = &g_array_index(rows, LowUse, i);
        table->row(table, (Cell[]){cell_real(100 * row->stretch.share, 1),
                                   cell_integer(span_length(row->stretch.span)),
                                   cell_integer(row->stretch.span.start),
                                   cell_integer(pid_of(row->lane->process)),
                                   cell_integer(row->lane->gpu)});
    }
    table_printer_finish(table);
}

void analysis_print_tables(const AnalysisView *view, TableFormat format, FILE *out)
{
    bool has_titles = format == TABLE_COLUMN || format == TABLE_BOXED;
    if (view->lists_gaps) {
        if (has_titles)
            fprintf(out, "\n ** Idle gaps of %s or more (ppu_gaps):\n\n",
                    figure_time((double)view->shortest_gap).text);
        print_gaps(view, format, out);
    }
    if (view->lists_low_use) {
        if (has_titles)
            fputs("\n ** Stretches of low use (ppu_time_util):\n\n", out);
        else if (view->lists_gaps)
            fputc('\n', out);
        print_low_use(view, format, out);
    }
}

static bool lacks_stacks(const AnalysisView *view)
{
    for (size_t i = 0; i < view->findings->len; i++) {
        const Finding *finding = view->findings->pdata[i];
        if (finding->stack->len)
            return false;
    }
    return view->findings->len && !view->analysis->has_stacks;
}

void analysis_print_text(const AnalysisView *view, FILE *out)
{
    const Analysis *analysis = view->analysis;
    const Lane *lane = analysis_main_lane(analysis);
    print_text(out, "Report", describe_job(view));
    if (lane && !view->has_chosen_rules) {
        print_split(analysis, lane, out);
        if (analysis->lanes->len > 1)
            print_lanes(analysis, out);
    }
    for (size_t i = 0; i < view->findings->len; i++)
        print_finding(analysis, view->findings->pdata[i], i + 1, out);
    if (!view->findings->len && !view->lists_gaps && !view->lists_low_use)
        fputs(lane ? "\nNo rule found a problem.\n" : "\nThere is nothing to analyse.\n", out);
    if (analysis->path.lane && !view->has_chosen_rules)
        print_path(&analysis->path, out);
    analysis_print_tables(view, TABLE_COLUMN, out);

    g_autoptr(GPtrArray) unchecked = describe_unchecked(view);
    if (unchecked->len || lacks_stacks(view))
        fputc('\n', out);
    for (size_t i = 0; i < unchecked->len; i++)
        print_paragraph(out, "Skipped", unchecked->pdata[i]);
    if (lacks_stacks(view))
        print_paragraph(out, "Stacks",
                        "None were recorded. Add --python-backtrace hggc and "
                        "--python-sampling true, or --hggcbacktrace all and -s process-tree.");
}
