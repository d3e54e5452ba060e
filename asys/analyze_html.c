// An analysis as one page, with its charts in SVG. It has no script and fetches nothing.
#include "asys/analyze.h"

#include "asys/overview_text.h"
#include "common/table_text.h"

#include <math.h>

enum {
    CHART_WIDTH = 960,
    AXIS_WIDTH = 64,
    COLUMNS_HEIGHT = 180,
    MAX_COLUMNS = 224,
    PATH_ROWS = 15,
    LISTED_GAPS = 10,
};

// Work is in cool colours, and idle time in warm ones and greys.
static const char *const colours[USE_COUNT] = {
    [USE_COMPUTE] = "#3b78c4",
    [USE_COMMUNICATION] = "#7d5bc6",
    [USE_COPY] = "#2aa79b",
    [IDLE_DATA_LOADING] = "#e8743b",
    [IDLE_LAUNCH_BOUND] = "#efc050",
    [IDLE_HOST_CODE] = "#a9714b",
    [IDLE_SYNCHRONIZATION] = "#d64550",
    [IDLE_BLOCKING_COPY] = "#8fd3c8",
    [IDLE_GARBAGE_COLLECTION] = "#8aa43a",
    [IDLE_ALLOCATION] = "#e58fb9",
    [IDLE_COMPILATION] = "#a23b72",
    [IDLE_OTHER_RANK] = "#bfaee8",
    [IDLE_QUEUED] = "#b4bac3",
    [IDLE_PROFILER] = "#5d6673",
    [IDLE_UNKNOWN] = "#868e99",
};

static const char style[] =
    ":root{color-scheme:light "
    "dark;--text:#1d232b;--dim:#5d6673;--page:#fff;--card:#f4f6f9;--line:#d9dee5}"
    "@media(prefers-color-scheme:dark){:root{--text:#e4e8ee;--dim:#9aa4b2;--page:#15181d;--card:#"
    "20252d;"
    "--line:#363d48}}"
    "body{font:15px/1.5 "
    "system-ui,sans-serif;color:var(--text);background:var(--page);max-width:960px;"
    "margin:2em auto;padding:0 1em;overflow-wrap:anywhere}"
    "h1{font-size:1.4em;margin-bottom:0}h2{font-size:1.15em;margin:1.8em 0 "
    ".5em}h3{font-size:1em;margin:0}"
    "p{margin:.35em 0}.dim,th{color:var(--dim)}svg{width:100%;display:block;margin:.5em 0}"
    "svg text{font-size:12px;fill:var(--dim)}svg line{stroke:var(--line)}"
    "section{background:var(--card);border-left:4px solid #e8743b;border-radius:4px;padding:.7em "
    "1em;"
    "margin:.8em 0}.stake{float:right;font-weight:600;margin-left:1em}pre{margin:.4em "
    "0;white-space:pre-wrap}"
    "code,pre{font-size:13px}table{border-collapse:collapse;width:100%}"
    "td,th{text-align:left;font-weight:400;padding:.2em .6em .2em 0;border-bottom:1px solid "
    "var(--line)}"
    ".number{text-align:right;white-space:nowrap;padding-right:1.5em}.word{white-space:nowrap}"
    ".key{display:inline-block;margin-right:1.3em}"
    "i{display:inline-block;width:.75em;height:.75em;border-radius:2px;margin-right:.4em}";

// As fprintf, but every string that it puts in stays text.
G_GNUC_PRINTF(2, 3)
static void put(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    fprintf(out, "%s", markup);
}

// For text of the user's, which need not be UTF-8.
static void put_text(FILE *out, const char *before, const char *text, const char *after)
{
    g_autofree char *printable = text_printable(text);
    g_autofree char *markup = g_markup_escape_text(printable, -1);
    fprintf(out, "%s%s%s", before, markup, after);
}

static void put_made_text(FILE *out, const char *before, char *text, const char *after)
{
    put_text(out, before, text, after);
    g_free(text);
}

static void put_box(FILE *out, double x, double y, double width, double height, Use use,
                    const char *owner, double time)
{
    put(out, "<rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' fill='%s'>", x, y, width, height,
        colours[use]);
    put_text(out, "<title>", owner, *owner ? ": " : "");
    put(out, "%s, %s</title></rect>\n", use_names[use].title, figure_time(time).text);
}

static void open_chart(FILE *out, int height, const char *description)
{
    put(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s'>\n", CHART_WIDTH, height,
        description);
}

static void put_split(FILE *out, const Lane *lane)
{
    double whole = (double)split_total(&lane->split), steps = (double)lane->steady_count, x = 0;
    open_chart(out, 34, "What the time goes to");
    for (Use use = 0; use < USE_COUNT && whole > 0; use++) {
        double width = CHART_WIDTH * (double)lane->split.time[use] / whole;
        if (width > 0)
            put_box(out, x, 0, width, 34, use, "", (double)lane->split.time[use] / steps);
        x += width;
    }
    fputs("</svg>\n<p>", out);
    for (Use use = 0; use < USE_COUNT; use++) {
        double time = (double)lane->split.time[use];
        if (time > whole / 1000)
            put(out,
                "<span class='key'><i style='background:%s'></i>%s%s %s <span "
                "class='dim'>%s</span></span>\n",
                colours[use], use >= FIRST_IDLE && lane->gpu != -1 ? "idle: " : "",
                use_names[use].title, figure_time(time / steps).text,
                figure_share(time, whole).text);
    }
    fputs("</p>\n", out);
}

typedef struct {
    char label[48];
    double time[USE_COUNT], total, prominence;
    bool is_left_out;
} Column;

static Column make_column(const Split *split, int64_t count)
{
    Column column = {.total = (double)split_total(split) / (double)count};
    column.prominence = column.total;
    for (Use use = 0; use < USE_COUNT; use++)
        column.time[use] = (double)split->time[use] / (double)count;
    return column;
}

// Where there are too many for the width, the most prominent of each few stands for them.
static void thin_out(GArray *columns)
{
    Column *all = (Column *)columns->data;
    size_t each = (columns->len + MAX_COLUMNS - 1) / MAX_COLUMNS, kept = 0;
    for (size_t first = 0; first < columns->len; first += each) {
        size_t best = first;
        for (size_t i = first; i < MIN(first + each, columns->len); i++)
            best = all[i].prominence > all[best].prominence ? i : best;
        all[kept++] = all[best];
    }
    g_array_set_size(columns, kept);
}

static void put_column(FILE *out, const Column *column, double x, double width, double top)
{
    double y = COLUMNS_HEIGHT + 10;
    fputs(column->is_left_out ? "<g opacity='.35'>" : "<g>", out);
    for (Use use = 0; use < USE_COUNT; use++) {
        double height = MIN(COLUMNS_HEIGHT * column->time[use] / top, y - 10);
        y -= height;
        if (height >= 0.1)
            put_box(out, x, y, width, height, use, column->label, column->time[use]);
    }
    fputs("</g>\n", out);
}

static void put_columns(FILE *out, GArray *columns, const char *description)
{
    thin_out(columns);
    const Column *all = (const Column *)columns->data;
    double tallest = 1;
    for (size_t i = 0; i < columns->len; i++)
        tallest = all[i].is_left_out ? tallest : MAX(tallest, all[i].total);
    double tick = pow(10, floor(log10(tallest / 2)));
    tick *= tallest > 10 * tick ? 5 : tallest > 5 * tick ? 2 : 1;
    double top = ceil(tallest / tick) * tick;
    open_chart(out, COLUMNS_HEIGHT + 32, description);
    for (int i = 0; i <= (int)round(top / tick); i++) {
        double y = 10 + COLUMNS_HEIGHT * (1 - i * tick / top);
        put(out,
            "<line x1='%d' x2='%d' y1='%.1f' y2='%.1f'/><text x='%d' y='%.1f' "
            "text-anchor='end'>%s</text>\n",
            AXIS_WIDTH, CHART_WIDTH, y, y, AXIS_WIDTH - 6, y + 4,
            i ? figure_time(i * tick).text : "0");
    }
    double pitch = MIN((double)(CHART_WIDTH - AXIS_WIDTH) / columns->len, 110);
    size_t label_every = (size_t)ceil(110 / pitch);
    for (size_t i = 0; i < columns->len; i++) {
        double x = AXIS_WIDTH + (double)i * pitch;
        put_column(out, &all[i], x + pitch * 0.08, pitch * 0.84, top);
        if (i % label_every == 0 && x < CHART_WIDTH - 50) {
            put(out, "<text x='%.1f' y='%d' ", x + pitch / 2, COLUMNS_HEIGHT + 27);
            put_text(out, "text-anchor='middle'>", all[i].label, "</text>\n");
        }
    }
    fputs("</svg>\n", out);
}

static void put_steps(FILE *out, const Lane *lane)
{
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));
    for (size_t i = 0; i < lane->steps->len; i++) {
        const LaneStep *step = &g_array_index(lane->steps, LaneStep, i);
        Column column = make_column(&step->split, 1);
        g_snprintf(column.label, sizeof column.label, "step %" G_GINT64_FORMAT, step->number);
        column.is_left_out = step->kind == STEP_WARM_UP;
        g_array_append_val(columns, column);
    }
    fputs("<h2>Each step</h2>\n", out);
    put_columns(out, columns, "What each step goes to");
    if (lane->steady_count < lane->steps->len)
        fputs("<p class='dim'>Warm-up is pale, and cut at the top.</p>\n", out);
    if (columns->len < lane->steps->len)
        fputs("<p class='dim'>Each column is the slowest of several steps.</p>\n", out);
}

static void put_lanes(FILE *out, const Analysis *analysis)
{
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        const Lane *lane = analysis->lanes->pdata[i];
        Column column = make_column(&lane->split, lane->steady_count);
        g_strlcpy(column.label, lane->label, sizeof column.label);
        // Ranks keep time, so the one to show of several is the one that waits least.
        column.prominence =
            column.total - column.time[USE_COMMUNICATION] - column.time[IDLE_OTHER_RANK];
        g_array_append_val(columns, column);
    }
    fputs("<h2>Each rank's mean step</h2>\n", out);
    put_columns(out, columns, "What the step goes to on each rank");
    if (columns->len < analysis->lanes->len)
        fputs("<p class='dim'>Each column is the rank that waits least of several.</p>\n", out);
}

static void put_finding(FILE *out, const Analysis *analysis, const Finding *finding, size_t number)
{
    put_made_text(out, "<section><span class='stake'>", describe_stake(finding), "</span>");
    fprintf(out, "<h3>%zu. ", number);
    put_text(out, "", finding->title, "");
    put(out, " <code class='dim'>%s</code></h3>\n", finding->rule);
    for (size_t i = 0; i < finding->evidence->len; i++)
        put_text(out, "<p>", finding->evidence->pdata[i], "</p>\n");
    put_made_text(out, "<p class='dim'>Worst at ", describe_place(analysis, finding), "</p>\n");
    for (size_t i = 0; i < finding->stack->len; i++)
        put_text(out, i ? "" : "<details open><summary class='dim'>Stack</summary><pre>",
                 finding->stack->pdata[i],
                 i + 1 < finding->stack->len ? "\n" : "</pre></details>\n");
    put_text(out, "<p><b>Try:</b> ", finding->advice, "</p></section>\n");
}

// Segments too thin to see are drawn with the next.
static void put_path_chart(FILE *out, const CriticalPath *path)
{
    Span whole = path->step->span;
    double scale = (CHART_WIDTH - AXIS_WIDTH) / (double)MAX(span_length(whole), 1);
    open_chart(out, 60, "The critical path, on the host and on the GPU");
    fputs("<text y='18'>Host</text><text y='48'>GPU</text>\n", out);
    int64_t start = whole.start;
    const PathSegment *longest = NULL;
    for (size_t i = 0; i < path->segments->len; i++) {
        const PathSegment *segment = &g_array_index(path->segments, PathSegment, i);
        if (!longest || span_length(segment->span) > span_length(longest->span))
            longest = segment;
        double width = (double)(segment->span.end - start) * scale;
        if (width < 0.5)
            continue;
        put_box(out, AXIS_WIDTH + (double)(start - whole.start) * scale,
                longest->is_on_host ? 0 : 30, width, 28, longest->use, longest->range,
                (double)span_length(longest->span));
        start = segment->span.end;
        longest = NULL;
    }
    fputs("</svg>\n", out);
}

static void put_use_cell(FILE *out, Use use)
{
    put(out, "<td class='word'><i style='background:%s'></i>%s</td>", colours[use],
        use_names[use].title);
}

static void put_path(FILE *out, const CriticalPath *path)
{
    if (path->lane->step_source)
        fprintf(out, "<h2>The critical path of step %" G_GINT64_FORMAT "</h2>\n",
                path->step->number);
    else
        fputs("<h2>The critical path</h2>\n", out);
    put_path_chart(out, path);
    fputs("<table><tr><th>On</th><th class='number'>Time</th><th "
          "class='number'>Share</th><th>For</th>"
          "<th>Range</th><th>Longest work</th></tr>\n",
          out);
    g_autoptr(GArray) rows = path_rows(path, PATH_ROWS);
    for (size_t i = 0; i < rows->len; i++) {
        const PathRow *row = &g_array_index(rows, PathRow, i);
        put(out, "<tr><td class='word'>%s</td><td class='number'>%s</td><td class='number'>%s</td>",
            row->longest.is_on_host ? "host" : "GPU", figure_time((double)row->time).text,
            figure_share((double)row->time, (double)span_length(path->step->span)).text);
        put_use_cell(out, row->longest.use);
        put_text(out, "<td>", row->longest.range, "</td>");
        put_text(out, "<td>", row->longest.name, "</td></tr>\n");
    }
    fputs("</table>\n", out);
}

static void put_gaps(FILE *out, const GArray *gaps)
{
    fputs("<h2>The longest idle gaps, with the warm-up's</h2>\n<table><tr><th "
          "class='number'>Length</th>"
          "<th class='number'>Start</th><th>On</th><th>Cause</th><th>Range</th></tr>\n",
          out);
    for (size_t i = 0; i < MIN(gaps->len, LISTED_GAPS); i++) {
        const Gap *gap = &g_array_index(gaps, Gap, i);
        put(out,
            "<tr><td class='number'>%s</td><td class='number'>%.6f s</td><td class='word'>%s</td>",
            figure_time((double)span_length(gap->span)).text, (double)gap->span.start / 1e9,
            gap->lane->label);
        put_use_cell(out, gap->cause);
        put_text(out, "<td>", gap->range, "</td></tr>\n");
    }
    fputs("</table>\n", out);
}

static void put_list(FILE *out, const char *heading, const GPtrArray *lines)
{
    if (lines->len)
        put(out, "<h2>%s</h2>\n", heading);
    for (size_t i = 0; i < lines->len; i++)
        put_text(out, "<p class='dim'>", lines->pdata[i], "</p>\n");
}

void analysis_print_html(const AnalysisView *view, FILE *out)
{
    const Analysis *analysis = view->analysis;
    const Lane *lane = analysis_main_lane(analysis);
    put_text(out,
             "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'/>"
             "<meta name='viewport' content='width=device-width,initial-scale=1'/><title>",
             view->paths[0], "</title>\n");
    fprintf(out, "<style>%s</style></head><body>\n", style);
    put_made_text(out, "<h1>", describe_job(view), "</h1>\n");
    if (lane) {
        put(out, "<p class='dim'>%s: ",
            analysis->lanes->len > 1 ? lane->label
            : lane->step_source      ? "Step"
                                     : "Run");
        put_made_text(out, "", describe_steps(lane), "</p>\n");
        put_split(out, lane);
    }
    fputs("<h2>Findings</h2>\n", out);
    for (size_t i = 0; i < view->findings->len; i++)
        put_finding(out, analysis, view->findings->pdata[i], i + 1);
    if (!view->findings->len)
        fputs(lane ? "<p>No rule found a problem.</p>\n" : "<p>There is nothing to analyse.</p>\n",
              out);
    if (lane && lane->step_source)
        put_steps(out, lane);
    if (analysis->lanes->len > 1)
        put_lanes(out, analysis);
    if (analysis->path.lane)
        put_path(out, &analysis->path);
    if (analysis->gaps->len)
        put_gaps(out, analysis->gaps);
    g_autoptr(GPtrArray) unchecked = describe_unchecked(view);
    put_list(out, "Rules that lack data", unchecked);
    put_list(out, "Notes", analysis->notes);
    fputs("</body></html>\n", out);
}
