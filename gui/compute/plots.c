// The pages with axes: the roofline, and the curves of occupancy.

#include "gui/compute/compute.h"

enum {
    ROOFLINE_HEIGHT = 470,
    CURVE_HEIGHT = 230,
    DOT_GRID = 4, // Launches that fall in one such square are drawn once.
    DOT_REACH = 9,
};

typedef struct {
    double least, most;
    double step; // Between ticks. 0 makes it logarithmic, with a tick at each power of ten.
    Figure (*name)(double value);
} Axis;

typedef struct {
    GtkWidget *widget;
    Axis x, y;
    double left, top, right, bottom;
} Plot;

static double along(const Axis *axis, double value)
{
    double share = axis->step ? (value - axis->least) / (axis->most - axis->least)
                              : log(value / axis->least) / log(axis->most / axis->least);
    return CLAMP(share, 0, 1);
}

static double plot_x(const Plot *plot, double value)
{
    return plot->left + along(&plot->x, value) * (plot->right - plot->left);
}

static double plot_y(const Plot *plot, double value)
{
    return plot->bottom - along(&plot->y, value) * (plot->bottom - plot->top);
}

static void stroke(cairo_t *cr, GdkRGBA color, double width, bool is_dashed)
{
    set_color(cr, color);
    cairo_set_line_width(cr, width);
    cairo_set_dash(cr, (const double[]){4, 4}, is_dashed ? 2 : 0, 0);
    cairo_stroke(cr);
    cairo_set_dash(cr, NULL, 0, 0);
}

static void trace_line(cairo_t *cr, double x, double y, double to_x, double to_y)
{
    cairo_move_to(cr, x, y);
    cairo_line_to(cr, to_x, to_y);
}

static double tick_at(const Axis *axis, int index)
{
    double value = axis->step ? axis->least + index * axis->step : axis->least * pow(10, index);
    return value <= axis->most * 1.001 ? value : NAN;
}

static void draw_axes(const Plot *plot, cairo_t *cr, const char *x_title)
{
    double value;
    for (int i = 0; !isnan(value = tick_at(&plot->x, i)); i++) {
        double x = round(plot_x(plot, value)) + 0.5;
        trace_line(cr, x, plot->top, x, plot->bottom);
        stroke(cr, theme_color(COLOR_LINE), 1, false);
        set_color(cr, theme_color(COLOR_DIM_TEXT));
        draw_text(cr, plot->widget, plot->x.name(value).text, x, plot->bottom + 14, 0.5, 0);
    }
    for (int i = 0; !isnan(value = tick_at(&plot->y, i)); i++) {
        double y = round(plot_y(plot, value)) + 0.5;
        trace_line(cr, plot->left, y, plot->right, y);
        stroke(cr, theme_color(COLOR_LINE), 1, false);
        set_color(cr, theme_color(COLOR_DIM_TEXT));
        draw_text(cr, plot->widget, plot->y.name(value).text, plot->left - 8, y, 1, 0);
    }
    draw_text(cr, plot->widget, x_title, (plot->left + plot->right) / 2, plot->bottom + 33, 0.5, 0);
}

// A hollow one stands for what was not measured.
static void draw_dot(cairo_t *cr, double x, double y, double radius, GdkRGBA color, bool is_hollow)
{
    cairo_arc(cr, x, y, radius, 0, 2 * G_PI);
    set_color(cr, is_hollow ? theme_color(COLOR_BACKGROUND) : color);
    cairo_fill_preserve(cr);
    stroke(cr, is_hollow ? color : theme_color(COLOR_BACKGROUND), is_hollow ? radius / 2.5 : 1,
           false);
}

static void draw_diamond(cairo_t *cr, double x, double y)
{
    trace_line(cr, x - 7, y, x, y - 7);
    cairo_line_to(cr, x + 7, y);
    cairo_line_to(cr, x, y + 7);
    cairo_close_path(cr);
    stroke(cr, theme_color(COLOR_TEXT), 1.5, false);
}

// The roofline

typedef struct {
    Compute *compute;
    Roofline now, old;
    Plot plot;
} RoofChart;

static const Color roof_colors[ROOF_COUNT] = {COLOR_BLUE, COLOR_VERMILION, COLOR_GREEN,
                                              COLOR_PURPLE};

static Figure name_intensity(double value)
{
    return units_real(value, (int)MAX(0, -round(log10(value))));
}

static Figure name_rate(double value)
{
    return units_scaled(value, "FLOP/s");
}

static Figure name_power(double value)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    int power = CLAMP((int)round(log10(value)), 0, 20);
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%.0f %sFLOP/s", pow(10, power % 3),
               prefixes[power / 3]);
    return figure;
}

static double rate_or_ceiling(const RoofPoint *point)
{
    return isnan(point->rate) ? point->ceiling : point->rate;
}

// Axes that hold every roof, the launch and the baseline, and the others within reason.
static void choose_axes(RoofChart *chart)
{
    double left = 0.1, right = 10, low = INFINITY, high = 1;
    for (int i = 0; i < 2 * ROOF_COUNT; i++) {
        const RoofPoint *point =
            &(i < ROOF_COUNT ? &chart->now : &chart->old)->points[i % ROOF_COUNT];
        left = fmin(left, point->intensity / 1.5);
        right = fmax(right, fmax(point->intensity * 2, 10 * point->peak / chart->now.bandwidth));
        low = fmin(low, rate_or_ceiling(point) / 1.5);
        high = fmax(high, 1.5 * fmax(point->peak, point->rate));
    }
    const GArray *rows = chart->compute->list->rows;
    for (unsigned i = 0; i < rows->len; i++) {
        const LaunchRow *row = &g_array_index(rows, LaunchRow, i);
        if (row->intensity > 1e-3 && row->rate > high * 1e-7) {
            left = fmin(left, row->intensity / 1.5);
            right = fmax(right, row->intensity * 1.5);
            low = fmin(low, row->rate / 1.5);
        }
    }
    left = pow(10, floor(log10(fmax(left, 1e-9))));
    low = CLAMP(fmin(low, left * chart->now.bandwidth), 1, high / 10);
    chart->plot.x = (Axis){left, fmin(right, 1e12), 0, name_intensity};
    chart->plot.y = (Axis){pow(10, floor(log10(low))), 1.5 * high, 0, name_power};
}

static void draw_roofs(const RoofChart *chart, cairo_t *cr)
{
    const Plot *plot = &chart->plot;
    double bandwidth = chart->now.bandwidth, highest = 0, labelled[ROOF_COUNT];
    for (int i = 0; i < ROOF_COUNT; i++) {
        const RoofPoint *point = &chart->now.points[i];
        labelled[i] = NAN;
        if (!(point->peak > 0))
            continue;
        bool is_used = point->intensity > 0;
        double y = round(plot_y(plot, point->peak)), label_right = plot->right - 8;
        trace_line(cr, plot_x(plot, point->peak / bandwidth), y, plot->right, y);
        stroke(cr, theme_color(is_used ? roof_colors[i] : COLOR_GREY), is_used ? 2 : 1, !is_used);
        // Roofs that are level, or nearly, have their names in a row.
        for (int before = 0; before < i; before++)
            label_right -= fabs(labelled[before] - y) < 15 ? 130 : 0;
        labelled[i] = y;
        g_autofree char *label = g_strdup_printf("%s %s", point->name, name_rate(point->peak).text);
        set_color(cr, theme_color(is_used ? COLOR_TEXT : COLOR_DIM_TEXT));
        draw_text(cr, plot->widget, label, label_right, y - 9, 1, 0);
        highest = fmax(highest, point->peak);
    }
    double start = fmax(plot->x.least, plot->y.least / bandwidth);
    double x = plot_x(plot, start), y = plot_y(plot, start * bandwidth);
    double to_x = plot_x(plot, highest / bandwidth), to_y = plot_y(plot, highest);
    trace_line(cr, x, y, to_x, to_y);
    stroke(cr, theme_color(COLOR_DIM_TEXT), 2, false);
    g_autofree char *label = g_strdup_printf("DRAM %s", units_scaled(bandwidth, "B/s").text);
    cairo_save(cr);
    cairo_translate(cr, x + 0.88 * (to_x - x), y + 0.88 * (to_y - y));
    cairo_rotate(cr, atan2(to_y - y, to_x - x));
    set_color(cr, theme_color(COLOR_TEXT));
    draw_text(cr, plot->widget, label, 0, -12, 0.5, 0);
    cairo_restore(cr);
}

static bool is_in_view(const Plot *plot, const LaunchRow *row)
{
    return row->intensity >= plot->x.least && row->intensity <= plot->x.most &&
           row->rate >= plot->y.least && row->rate <= plot->y.most;
}

static void draw_other_launches(const RoofChart *chart, cairo_t *cr, int width, int height)
{
    int columns = width / DOT_GRID + 1;
    g_autofree bool *is_drawn = g_new0(bool, (size_t)columns *(height / DOT_GRID + 1));
    const GArray *rows = chart->compute->list->rows;
    for (unsigned i = 0; i < rows->len; i++) {
        const LaunchRow *row = &g_array_index(rows, LaunchRow, i);
        if (!is_in_view(&chart->plot, row))
            continue;
        double x = plot_x(&chart->plot, row->intensity), y = plot_y(&chart->plot, row->rate);
        bool *square = &is_drawn[(int)y / DOT_GRID * columns + (int)x / DOT_GRID];
        if (!*square)
            draw_dot(cr, x, y, 4, theme_color(COLOR_GREY), isnan(row->duration));
        *square = true;
    }
}

static void draw_point(const RoofChart *chart, cairo_t *cr, int kind)
{
    const Plot *plot = &chart->plot;
    const RoofPoint *point = &chart->now.points[kind], *old = &chart->old.points[kind];
    double x = plot_x(plot, point->intensity), y = plot_y(plot, rate_or_ceiling(point));
    GdkRGBA color = theme_color(roof_colors[kind]);
    if (old->intensity > 0) {
        double old_x = plot_x(plot, old->intensity), old_y = plot_y(plot, rate_or_ceiling(old));
        if (point->intensity > 0)
            trace_line(cr, old_x, old_y, x, y);
        stroke(cr, theme_color(COLOR_DIM_TEXT), 1, false);
        draw_diamond(cr, old_x, old_y);
    }
    if (!(point->intensity > 0))
        return;
    trace_line(cr, x, y, x, isnan(point->rate) ? plot->bottom : plot_y(plot, point->ceiling));
    stroke(cr, color, 1.5, true);
    draw_dot(cr, x, y, 7, color, isnan(point->rate));
    g_autofree char *label =
        g_strdup_printf("%s %s%s", point->name, isnan(point->rate) ? "at most " : "",
                        name_rate(rate_or_ceiling(point)).text);
    bool is_at_right = x > plot->right - 190;
    set_color(cr, theme_color(COLOR_TEXT));
    draw_text(cr, plot->widget, label, x + (is_at_right ? -12 : 12), y + 13, is_at_right, 0);
}

static void draw_roofline(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *data)
{
    RoofChart *chart = data;
    Plot *plot = &chart->plot;
    *plot = (Plot){GTK_WIDGET(area), plot->x, plot->y, 92, 8, width - 28, height - 42};
    if (plot->right <= plot->left)
        return;
    draw_axes(plot, cr, "Operations for each byte of device memory");
    draw_roofs(chart, cr);
    draw_other_launches(chart, cr, width, height);
    for (int kind = 0; kind < ROOF_COUNT; kind++)
        draw_point(chart, cr, kind);
}

static const LaunchRow *launch_near(const RoofChart *chart, double x, double y)
{
    const LaunchRow *nearest = NULL;
    double least = DOT_REACH;
    const GArray *rows = chart->compute->list->rows;
    for (unsigned i = 0; i < rows->len; i++) {
        const LaunchRow *row = &g_array_index(rows, LaunchRow, i);
        double distance = !is_in_view(&chart->plot, row)
                              ? INFINITY
                              : hypot(plot_x(&chart->plot, row->intensity) - x,
                                      plot_y(&chart->plot, row->rate) - y);
        if (distance < least) {
            least = distance;
            nearest = row;
        }
    }
    return nearest;
}

static char *name_launch(const LaunchRow *row)
{
    g_autofree char *label = shown_text(row->kernel->label, LONGEST_LINE);
    return g_strdup_printf("%" G_GINT64_FORMAT " · %s", row->id, label);
}

static gboolean explain_dot(RoofChart *chart, int x, int y, gboolean by_keyboard, GtkTooltip *tip)
{
    const LaunchRow *row = launch_near(chart, x, y);
    g_autofree char *name = row ? name_launch(row) : NULL;
    gtk_tooltip_set_text(tip, name);
    return row != NULL;
}

static void dot_clicked(RoofChart *chart, int count, double x, double y)
{
    const LaunchRow *row = launch_near(chart, x, y);
    if (row)
        compute_select(chart->compute, row->id);
}

static void describe_dots(GtkWidget *widget, void *data)
{
    const RoofChart *chart = data;
    const GArray *rows = chart->compute->list->rows;
    for (unsigned i = 0; i < MIN(rows->len, 100); i++) {
        const LaunchRow *row = &g_array_index(rows, LaunchRow, i);
        g_autofree char *name = name_launch(row);
        if (is_in_view(&chart->plot, row))
            describe_item(widget, "dot", name,
                          (GdkRectangle){(int)plot_x(&chart->plot, row->intensity),
                                         (int)plot_y(&chart->plot, row->rate)});
    }
}

static GtkWidget *roof_chart_new(Compute *compute, Roofline now, Roofline old)
{
    RoofChart *chart = g_memdup2(&(RoofChart){compute, now, old}, sizeof(RoofChart));
    choose_axes(chart);
    GtkWidget *canvas = canvas_new(ROOFLINE_HEIGHT, draw_roofline, chart, g_free);
    GtkGesture *click = gtk_gesture_click_new();
    g_signal_connect_swapped(click, "released", G_CALLBACK(dot_clicked), chart);
    gtk_widget_add_controller(canvas, GTK_EVENT_CONTROLLER(click));
    gtk_widget_set_has_tooltip(canvas, TRUE);
    g_signal_connect_swapped(canvas, "query-tooltip", G_CALLBACK(explain_dot), chart);
    widget_set_describer(canvas, describe_dots, chart);
    return canvas;
}

static GtkWidget *roof_tile_new(const char *title, double now, double old, const char *unit,
                                bool is_assembled)
{
    Reading reading = {now, .why_not = isnan(now) ? "no time was measured" : NULL, .unit = unit,
                       .assembled_from = is_assembled ? 2 : 0};
    return reading_tile_new(title, reading, (Reading){old, .unit = unit},
                            change_between(old, now, unit, MORE_IS_BETTER));
}

static GtkWidget *roof_tiles_new(const Roofline *roofline, const Roofline *baseline)
{
    const RoofPoint *now = &roofline->points[roofline->main];
    const RoofPoint *old = &baseline->points[baseline->main];
    bool is_assembled = roofline->is_assembled;
    g_autofree char *title = g_strdup_printf("%s operations per byte", now->name);
    GtkWidget *tiles =
        row_of(12, roof_tile_new(title, now->intensity, old->intensity, "", is_assembled),
               roof_tile_new("Its roof", now->ceiling, old->ceiling, "flop/s", is_assembled),
               roof_tile_new("Achieved", now->rate, old->rate, "flop/s", is_assembled),
               roof_tile_new("Share of its roof", 100 * now->rate / now->ceiling,
                             100 * old->rate / old->ceiling, "%", is_assembled),
               NULL);
    gtk_box_set_homogeneous(GTK_BOX(tiles), TRUE);
    return tiles;
}

static const char *why_no_point(const Roofline *roofline)
{
    double operations = 0;
    for (int kind = 0; kind < ROOF_COUNT; kind++)
        operations += roofline->points[kind].operations;
    return operations == 0        ? "This launch does no floating-point arithmetic"
           : roofline->bytes == 0 ? "This launch moves nothing in device memory"
                                  : "This launch's operations or bytes are unavailable";
}

static void fill_roofline(Compute *compute, GtkBox *column)
{
    const HeldLaunch *held = compute->held, *baseline = compute_baseline();
    Roofline now = roofline_of(&held->launch),
             old = roofline_of(baseline ? &baseline->launch : NULL);
    const RoofPoint *point = &now.points[now.main];
    if (!(now.bandwidth > 0 && point->peak > 0)) {
        Reading missing = reading_of(held, now.bandwidth > 0 ? METRIC_PEAK_FP32 : METRIC_PEAK_DRAM);
        column_add(column, with_note(panel_new("Roofline", NULL),
                                     "The GPU's peak rates are unavailable: %s.",
                                     missing.why_not ? missing.why_not : "they are 0"));
    } else {
        bool has_point = point->intensity > 0;
        column_add(column, has_point ? roof_tiles_new(&now, &old) : NULL);
        GtkWidget *panel =
            panel_new(has_point ? NULL : why_no_point(&now), roof_chart_new(compute, now, old));
        with_note(panel, "%sGrey dots are the other launches: click one to show it.%s%s",
                  now.is_footprint && now.bytes >= 0
                      ? "No rate or traffic was measured, so a launch is drawn on its roof, at the "
                        "bytes of its footprint. "
                      : "",
                  baseline ? " A diamond is the baseline." : "",
                  now.is_assembled ? " * Assembled from several launches." : "");
        column_add(column, panel);
    }
    column_add(column, side_by_side(advice_panel_new(compute, SECTION_BIT(SECTION_ROOFLINE)),
                                    section_panel_new(held, SECTION_ROOFLINE)));
}

GtkWidget *roofline_page_new(void *compute)
{
    return filled_page_new(compute, fill_roofline);
}

// Occupancy

typedef struct {
    Varied varied;
    Curve now, old;
    double achieved;
    Plot plot;
} CurveChart;

static Figure name_count(double value)
{
    return units_real(value, 0);
}

static Figure name_percent(double value)
{
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%.0f%%", value);
    return figure;
}

static Figure name_kibibytes(double bytes)
{
    return figure_in_unit(bytes / 1024, "");
}

static const struct {
    const char *title, *axis;
    double step;
    Figure (*name)(double value);
} varieties[VARY_COUNT] = {
    [VARY_THREADS] = {"If the block's size changed", "Threads per block", 256, name_count},
    [VARY_REGISTERS] = {"If registers changed", "Registers per thread", 32, name_count},
    [VARY_SHARED] = {"If shared memory changed", "KiB per block", 32 << 10, name_kibibytes},
};

static void trace_curve(const Plot *plot, cairo_t *cr, const Curve *curve)
{
    for (unsigned i = 0; i < curve->points->len; i++) {
        const CurvePoint *point = &g_array_index(curve->points, CurvePoint, i);
        double y = plot_y(plot, point->percent);
        cairo_line_to(cr, plot_x(plot, i ? point[-1].amount : 0), y);
        cairo_line_to(cr, plot_x(plot, point->amount), y);
    }
}

static void draw_curve(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *data)
{
    CurveChart *chart = data;
    Plot *plot = &chart->plot;
    const GArray *points = chart->now.points;
    double last = g_array_index(points, CurvePoint, points->len - 1).amount;
    double step = varieties[chart->varied].step * (width < 300 ? 2 : 1);
    *plot = (Plot){GTK_WIDGET(area),
                   {0, last, step, varieties[chart->varied].name},
                   {0, 100, 25, name_percent},
                   42,
                   10,
                   width - 18,
                   height - 42};
    draw_axes(plot, cr, varieties[chart->varied].axis);

    GdkRGBA color = theme_color(COLOR_BLUE);
    cairo_move_to(cr, plot->left, plot->bottom);
    trace_curve(plot, cr, &chart->now);
    cairo_line_to(cr, plot->right, plot->bottom);
    set_color(cr, (GdkRGBA){color.red, color.green, color.blue, 0.12F});
    cairo_fill(cr);
    trace_curve(plot, cr, &chart->old);
    stroke(cr, theme_color(COLOR_GREY), 1.5, false);
    trace_curve(plot, cr, &chart->now);
    stroke(cr, color, 2, false);
    if (!isnan(chart->achieved)) {
        double y = plot_y(plot, chart->achieved);
        trace_line(cr, plot->left, y, plot->right, y);
        stroke(cr, theme_color(COLOR_GREEN), 1.5, true);
    }
    if (chart->old.points->len)
        draw_diamond(cr, plot_x(plot, chart->old.now.amount), plot_y(plot, chart->old.now.percent));
    draw_dot(cr, plot_x(plot, chart->now.now.amount), plot_y(plot, chart->now.now.percent), 6,
             theme_color(COLOR_ORANGE), false);
}

static char *name_point(const CurveChart *chart, CurvePoint point)
{
    return g_strdup_printf("%s: %s → %s", varieties[chart->varied].axis,
                           varieties[chart->varied].name(point.amount).text,
                           units_percent(point.percent).text);
}

static gboolean explain_curve(CurveChart *chart, int x, int y, gboolean by_keyboard,
                              GtkTooltip *tip)
{
    for (unsigned i = 0; i < chart->now.points->len; i++) {
        CurvePoint point = g_array_index(chart->now.points, CurvePoint, i);
        if (plot_x(&chart->plot, point.amount) < x)
            continue;
        g_autofree char *text = name_point(chart, point);
        gtk_tooltip_set_text(tip, text);
        return TRUE;
    }
    return FALSE;
}

static void describe_curve(GtkWidget *widget, void *data)
{
    const CurveChart *chart = data;
    g_autofree char *text = name_point(chart, chart->now.now);
    describe_item(widget, "curve", text,
                  (GdkRectangle){0, 0, gtk_widget_get_width(widget), CURVE_HEIGHT});
}

static void free_curve_chart(void *data)
{
    CurveChart *chart = data;
    g_array_unref(chart->now.points);
    g_array_unref(chart->old.points);
    g_free(chart);
}

static GtkWidget *curve_new(const HeldLaunch *held, Varied varied)
{
    CurveChart *chart = g_new(CurveChart, 1);
    *chart = (CurveChart){varied, occupancy_curve(held, varied),
                          occupancy_curve(compute_baseline(), varied),
                          reading_of(held, HARDWARE_ACHIEVED_OCCUPANCY).number};
    if (!chart->now.points->len) {
        free_curve_chart(chart);
        return NULL;
    }
    GtkWidget *canvas = canvas_new(CURVE_HEIGHT, draw_curve, chart, free_curve_chart);
    gtk_widget_set_has_tooltip(canvas, TRUE);
    g_signal_connect_swapped(canvas, "query-tooltip", G_CALLBACK(explain_curve), chart);
    widget_set_describer(canvas, describe_curve, chart);
    return column_of(8, label_new(varieties[varied].title, "heading"), canvas, NULL);
}

static GtkWidget *curves_new(const HeldLaunch *held)
{
    GtkWidget *curves = g_object_new(GTK_TYPE_BOX, "spacing", 18, "homogeneous", TRUE, NULL);
    for (Varied varied = 0; varied < VARY_COUNT; varied++)
        column_add(GTK_BOX(curves), curve_new(held, varied));
    GtkWidget *panel = panel_new(NULL, curves);
    const char *why_not = reading_of(held, METRIC_OCCUPANCY).why_not;
    if (!gtk_widget_get_first_child(curves))
        return with_note(panel, "The curves of occupancy are unavailable: %s.",
                         why_not ? why_not : "the multiprocessor's limits were not collected");
    return with_note(panel,
                     "Theoretical occupancy, with shared memory at its largest carve-out. The dot "
                     "is this launch.%s%s",
                     reading_of(held, HARDWARE_ACHIEVED_OCCUPANCY).why_not
                         ? ""
                         : " The dashed line is what it achieved.",
                     compute_baseline() ? " The grey curve and the diamond are the baseline." : "");
}

static void fill_occupancy(Compute *compute, GtkBox *column)
{
    const HeldLaunch *held = compute->held;
    GtkWidget *tiles =
        row_of(12, metric_tile_new(held, "Theoretical occupancy", METRIC_OCCUPANCY),
               metric_tile_new(held, "Achieved occupancy", HARDWARE_ACHIEVED_OCCUPANCY),
               metric_tile_new(held, "Threads per block", METRIC_BLOCK_SIZE),
               metric_tile_new(held, "Registers per thread", METRIC_REGISTERS),
               metric_tile_new(held, "Waves of blocks", METRIC_WAVES), NULL);
    gtk_box_set_homogeneous(GTK_BOX(tiles), TRUE);
    column_add(column, tiles);
    column_add(column, curves_new(held));
    column_add(column, advice_panel_new(compute, SECTION_BIT(SECTION_OCCUPANCY) |
                                                     SECTION_BIT(SECTION_LAUNCH)));
    column_add(column, side_by_side(bars_panel_new(held, BARS_BLOCK_LIMITS),
                                    section_panel_new(held, SECTION_OCCUPANCY)));
}

GtkWidget *occupancy_page_new(void *compute)
{
    return filled_page_new(compute, fill_occupancy);
}
