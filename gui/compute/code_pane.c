#include "gui/compute/code_pane.h"

#include <string.h>

enum {
    ROW_HEIGHT = 20,
    HEADER_HEIGHT = 38,
    MARKER_WIDTH = 18,
    GUTTER_WIDTH = MARKER_WIDTH + 46,
    MAP_WIDTH = 16,
    COLUMN_WIDTH = 90,
    SAMPLES_WIDTH = 118,
    STALL_BAR_WIDTH = 52,
    CHANGE_WIDTH = 66,
    NARROWEST_LINE = 410,
    NARROWEST_INSTRUCTION = 240,
    WHEEL_ROWS = 3,
    SIDEWAYS_STEP = 60,
    WIDEST_SHIFT = 3000,
    TAB_WIDTH = 4,
};

struct CodePane {
    GtkWidget *canvas;
    CodePaneHandlers handlers;
    Code *code;
    MeasureId heat;
    int selected;
    bool must_reveal; // The selection, once the height is known.
    double top;       // In rows.
    double shift;     // Of the code, in pixels.
    bool is_dragging_map;
};

typedef struct {
    MeasureId measure;
    bool is_change;
    double x, width;
} Column;

typedef struct {
    Column columns[MEASURE_COUNT + 1];
    int count;
    double code_end, width, height; // `width` is without the map.
    double least_code_end;
} Layout;

static int row_count(const CodePane *pane)
{
    return pane->code ? (int)pane->code->rows->len : 0;
}

static double rows_in_view(const CodePane *pane)
{
    return MAX(gtk_widget_get_height(pane->canvas) - HEADER_HEIGHT, ROW_HEIGHT) /
           (double)ROW_HEIGHT;
}

static void scroll_to(CodePane *pane, double top)
{
    pane->top = MAX(MIN(top, row_count(pane) + 0.5 - rows_in_view(pane)), 0);
    gtk_widget_queue_draw(pane->canvas);
}

static void reveal_selection(CodePane *pane)
{
    double row = pane->selected, view = rows_in_view(pane);
    bool is_near = row > pane->top - 2 && row < pane->top + view + 1;
    scroll_to(pane, is_near ? CLAMP(pane->top, row + 1 - view, row) : floor(row - view / 2));
}

static void add_column(Layout *layout, MeasureId measure, bool is_change)
{
    double width = is_change                    ? CHANGE_WIDTH
                   : measure == MEASURE_SAMPLES ? SAMPLES_WIDTH
                                                : COLUMN_WIDTH;
    if (layout->count && !is_change && layout->code_end - width < layout->least_code_end)
        return;
    layout->columns[layout->count++] = (Column){measure, is_change, 0, width};
    layout->code_end -= width;
}

// The column of the heat comes first, and then as many others as leave room for the code.
static Layout lay_out(const CodePane *pane)
{
    double width = gtk_widget_get_width(pane->canvas) - MAP_WIDTH;
    Layout layout = {.code_end = width, width, gtk_widget_get_height(pane->canvas)};
    const Code *code = pane->code;
    if (!code)
        return layout;
    layout.least_code_end =
        GUTTER_WIDTH +
        (g_str_equal(code->language, "CUDA") ? NARROWEST_LINE : NARROWEST_INSTRUCTION);
    if (code->has[pane->heat])
        add_column(&layout, pane->heat, false);
    if (layout.count && code->is_compared)
        add_column(&layout, pane->heat, true);
    for (MeasureId measure = 0; measure < MEASURE_COUNT; measure++) {
        if (measure != pane->heat && code->total.of[measure] > 0)
            add_column(&layout, measure, false);
    }
    double x = layout.code_end;
    for (int i = 0; i < layout.count; i++) {
        layout.columns[i].x = x;
        x += layout.columns[i].width;
    }
    return layout;
}

static void fill_rectangle(cairo_t *cr, GdkRGBA color, double x, double y, double width,
                           double height)
{
    set_color(cr, color);
    cairo_rectangle(cr, x, y, width, height);
    cairo_fill(cr);
}

// Text

static char *shown_code(const char *text)
{
    g_autoptr(GString) expanded = g_string_new(NULL);
    for (; *text && expanded->len < 4 * (size_t)LONGEST_LINE; text++) {
        g_string_append_c(expanded, *text == '\t' ? ' ' : *text);
        while (*text == '\t' && expanded->len % TAB_WIDTH)
            g_string_append_c(expanded, ' ');
    }
    return shown_text(expanded->str, LONGEST_LINE);
}

// The groups of each pattern are a comment, a literal and a keyword or opcode.
static GRegex *syntax_of(const Code *code)
{
    static const char *const patterns[] = {
        "(//.*|/\\*.*?(?:\\*/|$)|^\\s*\\*(?: .*|/|$))|(\"(?:\\\\.|[^\"])*\"|\\b\\d[\\w.]*)|"
        "(^\\s*#\\s*\\w+|\\b(?:__\\w+__|auto|bool|break|case|char|class|const|constexpr|continue|"
        "def|do|double|else|extern|float|for|if|inline|int|long|namespace|return|short|sizeof|"
        "static|struct|switch|template|typename|unsigned|using|void|volatile|while)\\b)",
        "(^\\s*@\\S+)|((?<![\\w.%$])-?\\d[\\w.]*)|(\\G\\s*[A-Za-z][\\w.:]*(?= |;|$))",
    };
    static GRegex *syntaxes[2];
    int index = !g_str_equal(code->language, "CUDA");
    if (!syntaxes[index])
        syntaxes[index] = g_regex_new(patterns[index], 0, 0, NULL);
    return syntaxes[index];
}

static void draw_code(const CodePane *pane, cairo_t *cr, const CodeRow *row, double middle)
{
    static const Color colors[] = {COLOR_DIM_TEXT, COLOR_GREEN, COLOR_ACCENT};
    g_autofree char *text = shown_code(row->text);
    g_autoptr(PangoAttrList) attributes = pango_attr_list_new();
    pango_attr_list_insert(attributes, pango_attr_family_new("monospace"));
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(syntax_of(pane->code), text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int group = g_match_info_get_match_count(match) - 1, start, end;
        g_match_info_fetch_pos(match, group, &start, &end);
        GdkRGBA color = color_mix(theme_color(colors[group - 1]), theme_color(COLOR_TEXT), 0.15);
        PangoAttribute *attribute = pango_attr_foreground_new(
            color.red * G_MAXUINT16, color.green * G_MAXUINT16, color.blue * G_MAXUINT16);
        attribute->start_index = start;
        attribute->end_index = end;
        pango_attr_list_insert(attributes, attribute);
    }
    g_autoptr(PangoLayout) layout = gtk_widget_create_pango_layout(pane->canvas, text);
    pango_layout_set_attributes(layout, attributes);
    int height;
    pango_layout_get_pixel_size(layout, NULL, &height);
    set_color(cr, theme_color(COLOR_TEXT));
    cairo_move_to(cr, GUTTER_WIDTH + 8 - pane->shift, round(middle - height / 2.0));
    pango_cairo_show_layout(cr, layout);
    cairo_new_path(cr);
}

Figure code_row_number(const Code *code, const CodeRow *row)
{
    Figure figure = {0};
    if (g_str_equal(code->language, "SASS"))
        g_snprintf(figure.text, sizeof figure.text, "%04" G_GINT64_MODIFIER "x", row->number);
    else if (row->number)
        g_snprintf(figure.text, sizeof figure.text, "%" G_GINT64_FORMAT, row->number);
    return figure;
}

// Rows

static double share_of_most(const Code *code, const CodeRow *row, MeasureId measure)
{
    return row->tally && row->tally->of[measure] > 0
               ? row->tally->of[measure] / code->most.of[measure]
               : 0;
}

static Change cell_change(const CodeRow *row, MeasureId measure)
{
    if (!row->old)
        return (Change){{"new"}};
    return row->old->of[measure] + row->tally->of[measure] > 0
               ? change_between(row->old->of[measure], row->tally->of[measure], "", LESS_IS_BETTER)
               : (Change){0};
}

static Figure cell_figure(const CodeRow *row, const Column *column)
{
    double value = row->tally->of[column->measure];
    return column->is_change ? cell_change(row, column->measure).figure
           : value >= 1e6    ? units_scaled(value, "")
           : value > 0       ? units_real(value, 0)
                             : (Figure){0};
}

static void draw_stalls(cairo_t *cr, const Code *code, const CodeRow *row, double x, double y)
{
    double scale = STALL_BAR_WIDTH / code->most.of[MEASURE_SAMPLES];
    for (StallFamily family = 0; family < STALL_FAMILY_COUNT; family++) {
        double width = MIN(row->tally->stalls[family] * scale, STALL_BAR_WIDTH);
        fill_rectangle(cr, stall_color(family), x + 4, y + 4, width, ROW_HEIGHT - 8);
        x += width;
    }
}

static void draw_cell(const CodePane *pane, cairo_t *cr, const CodeRow *row, const Column *column,
                      double y)
{
    double share = share_of_most(pane->code, row, column->measure);
    bool has_bar = !column->is_change && share > 0;
    if (has_bar && column->measure == MEASURE_SAMPLES) {
        draw_stalls(cr, pane->code, row, column->x, y);
    } else if (has_bar) {
        GdkRGBA color = theme_color(column->measure == pane->heat ? COLOR_VERMILION : COLOR_GREY);
        color.alpha = 0.3F;
        fill_rectangle(cr, color, column->x + 3, y + 2, ceil(share * (column->width - 6)),
                       ROW_HEIGHT - 4);
    }
    set_color(cr, column->is_change ? change_color(cell_change(row, column->measure))
                                    : theme_color(COLOR_TEXT));
    draw_text(cr, pane->canvas, cell_figure(row, column).text, column->x + column->width - 7,
              y + ROW_HEIGHT / 2.0, 1, 0);
}

// A triangle for a problem, and a dot for other advice.
static void draw_marker(const CodePane *pane, cairo_t *cr, const Advice *advice, double middle)
{
    double x = MARKER_WIDTH / 2.0 + 2;
    if (advice->kind != ADVICE_PROBLEM) {
        set_color(cr, theme_color(COLOR_ACCENT));
        cairo_arc(cr, x, middle, 3.5, 0, 2 * G_PI);
        cairo_fill(cr);
        return;
    }
    GdkRGBA fill = theme_color(COLOR_YELLOW), ink = color_for_text_on(fill);
    cairo_move_to(cr, x, middle - 6.5);
    cairo_line_to(cr, x + 7.5, middle + 6.5);
    cairo_line_to(cr, x - 7.5, middle + 6.5);
    cairo_close_path(cr);
    set_color(cr, fill);
    cairo_fill_preserve(cr);
    set_color(cr, ink);
    cairo_set_line_width(cr, 1);
    cairo_stroke(cr);
    fill_rectangle(cr, ink, x - 1, middle - 2, 2, 4);
    fill_rectangle(cr, ink, x - 1, middle + 3, 2, 2);
}

static bool is_linked(const CodePane *pane, int index)
{
    int place = pane->selected == NO_ROW ? NO_PLACE : code_row(pane->code, pane->selected)->place;
    return place != NO_PLACE && code_row(pane->code, index)->place == place &&
           code_row(pane->code, index)->file;
}

static void draw_row(const CodePane *pane, cairo_t *cr, const Layout *layout, int index, double y)
{
    const CodeRow *row = code_row(pane->code, index);
    double middle = y + ROW_HEIGHT / 2.0;
    bool is_selected = index == pane->selected;
    GdkRGBA ground = theme_color(row->kind == ROW_CODE ? COLOR_BACKGROUND : COLOR_SURFACE);
    double tint = is_selected ? 0.24 : is_linked(pane, index) ? 0.11 : 0;
    fill_rectangle(cr, color_mix(ground, theme_color(COLOR_ACCENT), tint), 0, y, layout->width,
                   ROW_HEIGHT);
    if (row->kind != ROW_CODE) {
        g_autofree char *gap = g_strdup_printf("⋯ %s lines", units_count(row->number).text);
        set_color(cr, theme_color(row->kind == ROW_GAP ? COLOR_DIM_TEXT : COLOR_TEXT));
        draw_text(cr, pane->canvas, row->kind == ROW_GAP ? gap : row->text,
                  row->kind == ROW_GAP ? GUTTER_WIDTH + 8 : 8, middle, 0,
                  MAX(layout->width - 16, 1));
        return;
    }
    double heat = code_heat(pane->code, row, pane->heat);
    if (heat > 0)
        fill_rectangle(cr, theme_heat(heat), 0, y, GUTTER_WIDTH, ROW_HEIGHT);
    set_color(cr, theme_color(row->tally ? COLOR_TEXT : COLOR_DIM_TEXT));
    draw_text(cr, pane->canvas, code_row_number(pane->code, row).text, GUTTER_WIDTH - 6, middle, 1,
              0);
    if (row->advice)
        draw_marker(pane, cr, row->advice, middle);
    cairo_save(cr);
    cairo_rectangle(cr, GUTTER_WIDTH, y, layout->code_end - GUTTER_WIDTH - 4, ROW_HEIGHT);
    cairo_clip(cr);
    draw_code(pane, cr, row, middle);
    cairo_restore(cr);
    for (int i = 0; row->tally && i < layout->count; i++)
        draw_cell(pane, cr, row, &layout->columns[i], y);
    if (is_selected && gtk_widget_is_focus(pane->canvas)) {
        set_color(cr, theme_color(COLOR_ACCENT));
        cairo_set_line_width(cr, 1);
        cairo_rectangle(cr, 0.5, y + 0.5, layout->width - 1, ROW_HEIGHT - 1);
        cairo_stroke(cr);
    }
}

static void draw_header(const CodePane *pane, cairo_t *cr, const Layout *layout)
{
    fill_rectangle(cr, theme_color(COLOR_SURFACE), 0, 0, layout->width + MAP_WIDTH, HEADER_HEIGHT);
    fill_rectangle(cr, theme_color(COLOR_LINE), 0, HEADER_HEIGHT - 1, layout->width + MAP_WIDTH, 1);
    set_color(cr, theme_color(COLOR_TEXT));
    const CodeRow *first = code_row(pane->code, MIN((int)pane->top, row_count(pane) - 1));
    g_autofree char *name = first->file && g_str_equal(pane->code->language, "CUDA")
                                ? g_path_get_basename(first->file)
                                : NULL;
    const char *language = name && g_str_has_suffix(name, ".py") ? "Python" : pane->code->language;
    double x = 22 + draw_text(cr, pane->canvas, language, 10, HEADER_HEIGHT / 2.0, 0, 0);
    set_color(cr, theme_color(COLOR_DIM_TEXT));
    draw_text(cr, pane->canvas, name, x, HEADER_HEIGHT / 2.0, 0, MAX(layout->code_end - x, 1));
    for (const Column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        const char *const *heading = column->is_change ? (const char *[]){"From", "Baseline"}
                                                       : measure_names[column->measure].heading;
        fill_rectangle(cr, theme_color(COLOR_LINE), column->x, 0, 1, layout->height);
        set_color(cr, theme_color(column->measure == pane->heat ? COLOR_TEXT : COLOR_DIM_TEXT));
        for (int line = 0; line < 2; line++)
            draw_text(cr, pane->canvas, heading[line], column->x + column->width - 5,
                      11 + 14 * line, 1, 0);
    }
}

static double map_scale(const CodePane *pane)
{
    return rows_in_view(pane) * ROW_HEIGHT / MAX(row_count(pane), rows_in_view(pane));
}

// Each pixel shows the hottest of its rows, so that no line is lost in a long file.
static void draw_map(const CodePane *pane, cairo_t *cr, const Layout *layout)
{
    double x = layout->width, scale = map_scale(pane), heat = 0;
    bool has_problem = false, has_link = false;
    fill_rectangle(cr, theme_color(COLOR_BACKGROUND), x, HEADER_HEIGHT, MAP_WIDTH, layout->height);
    fill_rectangle(cr, theme_color(COLOR_LINE), x, HEADER_HEIGHT, 1, layout->height);
    for (int index = 0; index < row_count(pane); index++) {
        const CodeRow *row = code_row(pane->code, index);
        heat = fmax(heat, code_heat(pane->code, row, pane->heat));
        has_problem |= row->advice && row->advice->kind == ADVICE_PROBLEM;
        has_link |= index == pane->selected || is_linked(pane, index);
        double y = floor(index * scale), height = floor((index + 1) * scale) - y;
        if (!height && index + 1 < row_count(pane))
            continue;
        y += HEADER_HEIGHT;
        if (heat > 0)
            fill_rectangle(cr, theme_heat(heat), x + 1, y, MAP_WIDTH, MAX(height, 1));
        if (has_link)
            fill_rectangle(cr, theme_color(COLOR_ACCENT), x + 1, y - 1, 3, height + 1);
        if (has_problem)
            fill_rectangle(cr, theme_color(COLOR_TEXT), x + MAP_WIDTH - 5, y + height / 2 - 3, 4,
                           4);
        heat = has_problem = has_link = false;
    }
    if (row_count(pane) <= rows_in_view(pane))
        return;
    GdkRGBA thumb = theme_color(COLOR_DIM_TEXT);
    rounded_rectangle(cr, x + 1.5, HEADER_HEIGHT + round(pane->top * scale) + 0.5, MAP_WIDTH - 2,
                      MAX(round(rows_in_view(pane) * scale) - 1, 6), 3);
    set_color(cr, (GdkRGBA){thumb.red, thumb.green, thumb.blue, 0.1F});
    cairo_fill_preserve(cr);
    set_color(cr, (GdkRGBA){thumb.red, thumb.green, thumb.blue, 0.7F});
    cairo_set_line_width(cr, 1);
    cairo_stroke(cr);
}

static double row_y(const CodePane *pane, int index)
{
    return HEADER_HEIGHT + index * (double)ROW_HEIGHT - round(pane->top * ROW_HEIGHT);
}

static void draw_pane(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *data)
{
    CodePane *pane = data;
    fill_rectangle(cr, theme_color(COLOR_BACKGROUND), 0, 0, width, height);
    if (!row_count(pane))
        return;
    Layout layout = lay_out(pane);
    for (int i = (int)pane->top; i < row_count(pane) && row_y(pane, i) < height; i++)
        draw_row(pane, cr, &layout, i, row_y(pane, i));
    draw_map(pane, cr, &layout);
    draw_header(pane, cr, &layout);
}

// Input

static int row_at(const CodePane *pane, double y)
{
    int row = (int)(pane->top + (y - HEADER_HEIGHT) / ROW_HEIGHT);
    return y >= HEADER_HEIGHT && row < row_count(pane) ? row : NO_ROW;
}

static void choose(CodePane *pane, int row)
{
    if (row_count(pane))
        pane->handlers.row_chosen(pane->handlers.data, pane, CLAMP(row, 0, row_count(pane) - 1));
}

static void centre_on_map(CodePane *pane, double y)
{
    scroll_to(pane, (y - HEADER_HEIGHT) / map_scale(pane) - rows_in_view(pane) / 2);
}

static void pressed(CodePane *pane, double x, double y)
{
    Layout layout = lay_out(pane);
    gtk_widget_grab_focus(pane->canvas);
    pane->is_dragging_map = x >= layout.width;
    if (pane->is_dragging_map)
        centre_on_map(pane, y);
    else if (row_at(pane, y) != NO_ROW)
        choose(pane, row_at(pane, y));
    for (int i = 0; y < HEADER_HEIGHT && i < layout.count; i++) {
        if (x >= layout.columns[i].x && x < layout.columns[i].x + layout.columns[i].width)
            pane->handlers.measure_chosen(pane->handlers.data, layout.columns[i].measure);
    }
}

static void dragged(CodePane *pane, double across, double down, GtkGestureDrag *drag)
{
    double y;
    gtk_gesture_drag_get_start_point(drag, NULL, &y);
    if (pane->is_dragging_map)
        centre_on_map(pane, y + down);
}

static void shift_by(CodePane *pane, double steps)
{
    pane->shift = round(CLAMP(pane->shift + steps * SIDEWAYS_STEP, 0, WIDEST_SHIFT));
    gtk_widget_queue_draw(pane->canvas);
}

static gboolean scrolled(CodePane *pane, double across, double down, GtkEventController *wheel)
{
    bool is_turned = gtk_event_controller_get_current_event_state(wheel) & GDK_SHIFT_MASK;
    shift_by(pane, is_turned ? down : across);
    scroll_to(pane, pane->top + (is_turned ? 0 : down * WHEEL_ROWS));
    return TRUE;
}

static gboolean key_pressed(CodePane *pane, guint key, guint hardware, GdkModifierType held)
{
    int page = MAX((int)rows_in_view(pane) - 1, 1), row = pane->selected;
    bool copies = key == GDK_KEY_c && held & GDK_CONTROL_MASK && row != NO_ROW;
    if (copies)
        copy_text(pane->canvas, code_row(pane->code, row)->text);
    if (held & (GDK_CONTROL_MASK | GDK_ALT_MASK))
        return copies;
    if (key == GDK_KEY_Up || key == GDK_KEY_Down)
        choose(pane, row + (key == GDK_KEY_Up ? -1 : 1));
    else if (key == GDK_KEY_Page_Up || key == GDK_KEY_Page_Down)
        choose(pane, row + (key == GDK_KEY_Page_Up ? -page : page));
    else if (key == GDK_KEY_Home || key == GDK_KEY_End)
        choose(pane, key == GDK_KEY_Home ? 0 : row_count(pane));
    else if (key == GDK_KEY_Left || key == GDK_KEY_Right)
        shift_by(pane, key == GDK_KEY_Left ? -1 : 1);
    else
        return FALSE;
    return TRUE;
}

static void resized(CodePane *pane)
{
    if (pane->must_reveal)
        pane->top = floor(pane->selected - rows_in_view(pane) / 2);
    pane->must_reveal = false;
    scroll_to(pane, pane->top);
}

static gboolean explain_row(CodePane *pane, int x, int y, gboolean by_keyboard, GtkTooltip *tip)
{
    int index = row_at(pane, y);
    const Advice *advice = index == NO_ROW ? NULL : code_row(pane->code, index)->advice;
    gtk_tooltip_set_text(tip, advice ? advice->title : NULL);
    return advice && x < GUTTER_WIDTH;
}

static void describe_rows(GtkWidget *widget, void *data)
{
    const CodePane *pane = data;
    Layout layout = lay_out(pane);
    for (int i = 0; i < layout.count; i++) {
        const Column *column = &layout.columns[i];
        describe_item(widget, "column",
                      column->is_change ? "From Baseline" : measure_names[column->measure].title,
                      (GdkRectangle){(int)column->x, 0, (int)column->width, HEADER_HEIGHT});
    }
    for (int i = (int)pane->top; i < row_count(pane) && row_y(pane, i) < layout.height; i++) {
        const CodeRow *row = code_row(pane->code, i);
        g_autofree char *kind = g_strconcat(pane->code->language,
                                            i == pane->selected  ? " selected"
                                            : is_linked(pane, i) ? " linked"
                                                                 : "",
                                            NULL);
        g_autoptr(GString) text = g_string_new(row->advice ? "! " : "");
        g_string_append(text, row->text + strspn(row->text, " \t"));
        for (int n = 0; row->tally && n < layout.count; n++)
            g_string_append_printf(text, " | %s", cell_figure(row, &layout.columns[n]).text);
        describe_item(widget, kind, text->str,
                      (GdkRectangle){0, (int)row_y(pane, i), (int)layout.code_end, ROW_HEIGHT});
    }
}

static void free_pane(void *data)
{
    code_free(((CodePane *)data)->code);
    g_free(data);
}

static void add_controller(CodePane *pane, void *controller, const char *signal, GCallback handler)
{
    g_signal_connect_swapped(controller, signal, handler, pane);
    gtk_widget_add_controller(pane->canvas, controller);
}

CodePane *code_pane_new(CodePaneHandlers handlers)
{
    CodePane *pane = g_new(CodePane, 1);
    *pane = (CodePane){canvas_new(5 * ROW_HEIGHT, draw_pane, pane, free_pane), handlers,
                       .selected = NO_ROW};
    g_object_set(pane->canvas, "focusable", TRUE, "has-tooltip", TRUE, "vexpand", TRUE, NULL);
    GtkGesture *drag = gtk_gesture_drag_new();
    g_signal_connect_swapped(drag, "drag-update", G_CALLBACK(dragged), pane);
    add_controller(pane, drag, "drag-begin", G_CALLBACK(pressed));
    add_controller(pane, gtk_event_controller_scroll_new(GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES),
                   "scroll", G_CALLBACK(scrolled));
    add_controller(pane, gtk_event_controller_key_new(), "key-pressed", G_CALLBACK(key_pressed));
    g_signal_connect_swapped(pane->canvas, "resize", G_CALLBACK(resized), pane);
    g_signal_connect_swapped(pane->canvas, "query-tooltip", G_CALLBACK(explain_row), pane);
    g_signal_connect(pane->canvas, "notify::has-focus", G_CALLBACK(gtk_widget_queue_draw), NULL);
    widget_set_describer(pane->canvas, describe_rows, pane);
    return pane;
}

GtkWidget *code_pane_widget(const CodePane *pane)
{
    return pane->canvas;
}

void code_pane_set(CodePane *pane, Code *code)
{
    code_free(pane->code);
    pane->code = code;
    pane->selected = NO_ROW;
    scroll_to(pane, pane->top);
}

const Code *code_pane_code(const CodePane *pane)
{
    return pane->code;
}

void code_pane_set_heat(CodePane *pane, MeasureId measure)
{
    pane->heat = measure;
    gtk_widget_queue_draw(pane->canvas);
}

void code_pane_select(CodePane *pane, int row)
{
    pane->selected = row;
    pane->must_reveal = !gtk_widget_get_height(pane->canvas);
    if (row != NO_ROW && !pane->must_reveal)
        reveal_selection(pane);
    gtk_widget_queue_draw(pane->canvas);
}

int code_pane_selected(const CodePane *pane)
{
    return pane->selected;
}
