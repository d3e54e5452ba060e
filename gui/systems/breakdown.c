#include "gui/systems/breakdown.h"

#include "gui/widgets.h"

#include <math.h>

enum {
    BAR_HEIGHT = 22,
    LANE_BAR_HEIGHT = 14,
    CHART_HEIGHT = 130,
    AXIS_WIDTH = 62,
    AXIS_HEIGHT = 18,
    WIDEST_STEP = 46,
    MOST_LANES = 8,
    MOST_KERNELS = 8,
};

// The commoner causes have hues of their own.
static GdkRGBA use_color(Use use)
{
    static const struct {
        Color color;
        double paleness;
    } colors[USE_COUNT] = {
        [USE_COMPUTE] = {COLOR_BLUE},
        [USE_COMMUNICATION] = {COLOR_PURPLE},
        [USE_COPY] = {COLOR_GREEN},
        [IDLE_DATA_LOADING] = {COLOR_VERMILION},
        [IDLE_LAUNCH_BOUND] = {COLOR_ORANGE},
        [IDLE_HOST_CODE] = {COLOR_YELLOW},
        [IDLE_SYNCHRONIZATION] = {COLOR_VERMILION, 0.5},
        [IDLE_BLOCKING_COPY] = {COLOR_GREEN, 0.55},
        [IDLE_GARBAGE_COLLECTION] = {COLOR_ORANGE, 0.55},
        [IDLE_ALLOCATION] = {COLOR_SKY},
        [IDLE_COMPILATION] = {COLOR_SKY, 0.55},
        [IDLE_OTHER_RANK] = {COLOR_PURPLE, 0.55},
        [IDLE_QUEUED] = {COLOR_GREY},
        [IDLE_PROFILER] = {COLOR_DIM_TEXT},
        [IDLE_UNKNOWN] = {COLOR_GREY, 0.5},
    };
    return color_mix(theme_color(colors[use].color), color_from_rgb(0xFFFFFF),
                     colors[use].paleness);
}

static void draw_split(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *data)
{
    const Split *split = data;
    double scale = (double)width / MAX(split_total(split), 1), x = 0;
    rounded_rectangle(cr, 0, 0, width, height, 4);
    cairo_clip(cr);
    for (Use use = 0; use < USE_COUNT; use++) {
        set_color(cr, use_color(use));
        cairo_rectangle(cr, round(x), 0, round(x + split->time[use] * scale) - round(x), height);
        cairo_fill(cr);
        x += split->time[use] * scale;
    }
}

static GtkWidget *split_bar_new(const Split *split, int height)
{
    GtkWidget *bar = canvas_new(height, draw_split, g_memdup2(split, sizeof *split), g_free);
    gtk_widget_set_valign(bar, GTK_ALIGN_CENTER);
    return bar;
}

static GtkWidget *figure_label(Figure figure, const char *style)
{
    GtkWidget *label = styled(label_new(figure.text, style), "numeric");
    g_object_set(label, "xalign", 1.0, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
    return label;
}

// The first cell takes the spare width.
static void add_line(GtkWidget *grid, GtkWidget *first, GtkWidget *second, GtkWidget *third)
{
    gtk_widget_set_hexpand(first, TRUE);
    gtk_grid_attach_next_to(GTK_GRID(grid), first, NULL, GTK_POS_BOTTOM, 1, 1);
    gtk_grid_attach_next_to(GTK_GRID(grid), second, first, GTK_POS_RIGHT, 1, 1);
    gtk_grid_attach_next_to(GTK_GRID(grid), third, second, GTK_POS_RIGHT, 1, 1);
}

static GtkWidget *legend_new(const Analysis *analysis)
{
    JobSteps job = steps_of_job(analysis);
    Split split = job.split;
    int64_t total = split_total(&split);
    GtkWidget *grid = facts_new();
    for (Use use = 0; use < USE_COUNT; use++) {
        if (split.time[use] <= total / 2000)
            continue;
        Split alone = {0};
        alone.time[use] = 1;
        GtkWidget *swatch = split_bar_new(&alone, 12);
        g_object_set(swatch, "hexpand", FALSE, "content-width", 12, NULL);
        const char *title = use_names[use].title;
        bool is_idle = use >= FIRST_IDLE && analysis_main_lane(analysis)->gpu >= 0;
        GtkWidget *name = is_idle ? label_printf(NULL, "Idle: %s", title)
                                  : label_printf(NULL, "%c%s", g_ascii_toupper(*title), title + 1);
        add_line(grid, row_of(8, swatch, name, NULL),
                 figure_label(units_time((double)split.time[use] / MAX(job.step_count, 1)), NULL),
                 figure_label(figure_share(split.time[use], total), "dim-label"));
    }
    GtkWidget *legend = column_of(12, split_bar_new(&split, BAR_HEIGHT), grid, NULL);
    // The figures need not add up to the median step above them.
    if (job.step_count > 1) {
        gtk_box_append(
            GTK_BOX(legend),
            label_printf("dim-label small", "The mean%s%s",
                         analysis_main_lane(analysis)->step_source ? " of the steady steps" : "",
                         job.lane_count > 1 ? " across the job" : ""));
    }
    return legend;
}

typedef struct {
    Systems *systems;
    const Lane *lane;
    GtkWidget *canvas;
} Chart;

// Where steps outnumber the pixels, a column shows the slowest of its steps.
static guint column_count(const Chart *chart)
{
    return MIN(chart->lane->steps->len,
               (guint)MAX(gtk_widget_get_width(chart->canvas) - AXIS_WIDTH, 2) / 2);
}

static double column_width(const Chart *chart)
{
    return MIN((double)MAX(gtk_widget_get_width(chart->canvas) - AXIS_WIDTH, 2) /
                   column_count(chart),
               WIDEST_STEP);
}

static const LaneStep *column_step(const Chart *chart, guint column)
{
    const GArray *steps = chart->lane->steps;
    const LaneStep *slowest = NULL;
    double each = (double)steps->len / column_count(chart);
    for (guint i = round(column * each); i < round((column + 1) * each); i++) {
        const LaneStep *step = &g_array_index(steps, LaneStep, i);
        if (!slowest || span_length(step->span) > span_length(slowest->span))
            slowest = step;
    }
    return slowest;
}

// Warm-up can take a hundred steps' time, and is cut off.
static double chart_top(const Lane *lane)
{
    int64_t slowest = 1;
    for (guint i = 0; i < lane->steps->len; i++) {
        const LaneStep *step = &g_array_index(lane->steps, LaneStep, i);
        if (step->kind != STEP_WARM_UP)
            slowest = MAX(slowest, span_length(step->span));
    }
    return MAX(MIN(slowest, 4.0 * lane->median_step), 1);
}

static void draw_steps(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *data)
{
    const Chart *chart = data;
    const GArray *steps = chart->lane->steps;
    double top = chart_top(chart->lane), floor_y = height - AXIS_HEIGHT, room = floor_y - 8;
    double each = column_width(chart), right = AXIS_WIDTH + each * column_count(chart);
    for (int line = 0; line <= 2; line++) {
        double y = round(floor_y - room * line / 2);
        set_color(cr, theme_color(COLOR_LINE));
        cairo_rectangle(cr, AXIS_WIDTH, y, width, 1);
        cairo_fill(cr);
        set_color(cr, theme_color(COLOR_DIM_TEXT));
        draw_text(cr, chart->canvas, line ? units_time(top * line / 2).text : "0", AXIS_WIDTH - 6,
                  y, 1, 0);
    }
    for (int end = 0; end <= (right - AXIS_WIDTH > 140); end++) {
        g_autofree char *text =
            g_strdup_printf("Step %" G_GINT64_FORMAT,
                            g_array_index(steps, LaneStep, end * (steps->len - 1)).number);
        draw_text(cr, chart->canvas, text, end ? right : AXIS_WIDTH, height - AXIS_HEIGHT / 2.0 + 2,
                  end, 0);
    }
    for (guint column = 0; column < column_count(chart); column++) {
        const LaneStep *step = column_step(chart, column);
        double x = round(AXIS_WIDTH + column * each), y = floor_y;
        double bar =
            round(AXIS_WIDTH + (column + 1) * each) - x - (each >= 4 ? ceil(each / 10) : 0);
        double scale = MIN(room / top, floor_y / MAX(span_length(step->span), 1));
        for (Use use = 0; use < USE_COUNT; use++) {
            set_color(cr, color_mix(use_color(use), theme_color(COLOR_BACKGROUND),
                                    step->kind == STEP_WARM_UP ? 0.6 : 0));
            cairo_rectangle(cr, x, round(y), bar,
                            round(y - step->split.time[use] * scale) - round(y));
            cairo_fill(cr);
            y -= step->split.time[use] * scale;
        }
        // A break says that the bar is taller than the chart.
        if (span_length(step->span) > top) {
            set_color(cr, theme_color(COLOR_BACKGROUND));
            cairo_rectangle(cr, x, 4, bar, 3);
            cairo_fill(cr);
        }
    }
}

static const LaneStep *step_at(const Chart *chart, double x)
{
    double column = (x - AXIS_WIDTH) / column_width(chart);
    return column >= 0 && column < column_count(chart) ? column_step(chart, column) : NULL;
}

static void step_clicked(Chart *chart, int count, double x)
{
    const LaneStep *step = step_at(chart, x);
    if (step)
        timeline_go_to_time(chart->systems, step->span, chart->lane->process);
}

static gboolean explain_step(Chart *chart, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
    const LaneStep *step = step_at(chart, x);
    if (!step)
        return FALSE;
    g_autofree char *text = g_strdup_printf(
        "Step %" G_GINT64_FORMAT "%s: %s, idle for %s\nClick to see it in the timeline",
        step->number, step->kind == STEP_WARM_UP ? " (warm-up)" : "",
        units_time(span_length(step->span)).text, units_time(split_idle(&step->split)).text);
    gtk_tooltip_set_text(tooltip, text);
    return TRUE;
}

static GtkWidget *steps_panel(Systems *systems, const Analysis *analysis)
{
    const Lane *lane = analysis_main_lane(analysis);
    Chart *chart = g_memdup2(&(Chart){systems, lane}, sizeof(Chart));
    GtkWidget *canvas = chart->canvas = canvas_new(CHART_HEIGHT, draw_steps, chart, g_free);
    g_object_set(canvas, "has-tooltip", TRUE, "vexpand", TRUE, NULL);
    g_signal_connect_swapped(canvas, "query-tooltip", G_CALLBACK(explain_step), chart);
    g_signal_connect_swapped(controller_add(canvas, gtk_gesture_click_new()), "released",
                             G_CALLBACK(step_clicked), chart);
    g_autofree char *title =
        g_strconcat("Each step", analysis->lanes->len > 1 ? " of " : NULL, lane->label, NULL);
    return panel_new(
        title,
        column_of(4, canvas, label_printf("dim-label small", "Steps follow %s", lane->step_source),
                  NULL));
}

static GtkWidget *kernels_panel(const Analysis *analysis)
{
    const Lane *lane = analysis_main_lane(analysis);
    GtkWidget *grid = facts_new();
    for (guint i = 0; i < MIN(lane->kernels->len, MOST_KERNELS); i++) {
        const Share *kernel = &g_array_index(lane->kernels, Share, i);
        add_line(grid, label_new(kernel->name, NULL),
                 figure_label(units_time((double)kernel->time / MAX(lane->steady_count, 1)), NULL),
                 figure_label(figure_share(kernel->time, split_total(&lane->split)), "dim-label"));
    }
    g_autofree char *title =
        g_strconcat(lane->step_source ? "Largest work of a step" : "Largest work",
                    analysis->lanes->len > 1 ? " of " : NULL, lane->label, NULL);
    return panel_new(title, grid);
}

static int compare_idleness(const void *left, const void *right)
{
    const Lane *a = *(Lane *const *)left, *b = *(Lane *const *)right;
    ORDER_BY((double)split_idle(&b->split) / MAX(b->steady_count, 1),
             (double)split_idle(&a->split) / MAX(a->steady_count, 1));
    return 0;
}

static GtkWidget *lanes_panel(const Analysis *analysis)
{
    g_autoptr(GPtrArray) lanes = g_ptr_array_new();
    for (guint i = 0; i < analysis->lanes->len; i++) {
        if (analysis_counts_lane(analysis, analysis->lanes->pdata[i]))
            g_ptr_array_add(lanes, analysis->lanes->pdata[i]);
    }
    if (lanes->len > MOST_LANES)
        g_ptr_array_sort(lanes, compare_idleness);
    GtkWidget *grid = facts_new();
    for (guint i = 0; i < MIN(lanes->len, MOST_LANES); i++) {
        const Lane *lane = lanes->pdata[i];
        GtkWidget *name = label_new(lane->label, NULL);
        add_line(grid, name, split_bar_new(&lane->split, LANE_BAR_HEIGHT),
                 figure_label(units_time(lane->median_step), NULL));
        g_object_set(name, "hexpand", FALSE, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
    }
    g_autofree char *title =
        lanes->len > MOST_LANES
            ? g_strdup_printf("The %d most idle of %u GPUs", MOST_LANES, lanes->len)
            : g_strdup("Each process and GPU");
    GtkWidget *panel = panel_new(title, grid);
    gtk_widget_set_visible(panel, lanes->len > 1);
    return panel;
}

GtkWidget *breakdown_new(Systems *systems, const Analysis *analysis)
{
    const Lane *lane = analysis_main_lane(analysis);
    GtkWidget *panels[3] = {
        panel_new(lane->step_source ? "Where a step's time goes" : "Where the time goes",
                  legend_new(analysis))};
    int count = 1;
    if (lane->step_source && lane->steps->len)
        panels[count++] = steps_panel(systems, analysis);
    if (lane->kernels->len)
        panels[count++] = kernels_panel(analysis);
    GtkWidget *grid = g_object_new(GTK_TYPE_GRID, "column-spacing", 12, "row-spacing", 12,
                                   "column-homogeneous", TRUE, "vexpand", FALSE, NULL);
    for (int i = 0; i < count; i++)
        gtk_grid_attach(GTK_GRID(grid), panels[i], i, 0, 1, 1);
    gtk_grid_attach(GTK_GRID(grid), lanes_panel(analysis), 0, 1, count, 1);
    return grid;
}
