// The pointer and the keys in the timeline.

#include "gui/systems/timeline.h"
#include "gui/widgets.h"
#include "report/view/units.h"

#include <math.h>

enum {
    DRAG_THRESHOLD = 4,
    DIVIDER_REACH = 3,
    SNAP_REACH = 5,
    NARROWEST_HEADING = 120,
    PIXELS_PER_NOTCH = 54,
    PANNED_PART = 6,
};

// The tarball may meet a GTK from before 4.8.
#pragma weak gtk_event_controller_scroll_get_unit

#define ZOOM_PER_NOTCH 1.3
#define ZOOM_PER_KEY 1.5

typedef enum {
    DRAG_PAN,
    DRAG_MEASURE,
    DRAG_MINIMAP,
    DRAG_DIVIDER,
    DRAG_NOTHING,
} DragKind;

typedef struct {
    TimelinePage *page;
    DragKind kind;
    bool has_moved;
    double x, y, scroll, pinch;
    Span view;

} Input;

static int64_t time_at(const TimelinePage *page, double x)
{
    Viewport view = {page->view, MAX(gtk_widget_get_width(page->canvas) - page->heading_width, 1)};
    return viewport_time(&view, CLAMP(x - page->heading_width, 0, view.width));
}

static bool points_at_events(const TimelinePage *page)
{
    return page->has_pointer && page->pointer_x >= page->heading_width;
}

static int64_t focus_time(const TimelinePage *page)
{
    if (points_at_events(page))
        return time_at(page, page->pointer_x);
    int64_t middle = page->entry.span.start + span_length(page->entry.span) / 2;
    return page->entry.series && middle > page->view.start && middle < page->view.end
               ? middle
               : page->view.start + span_length(page->view) / 2;
}

// A measurement takes the edge of an event that is near.
static int64_t snapped_time(const TimelinePage *page, double x, double y)
{
    const Block *block = timeline_block_at(page, x, y);
    for (int edge = 0; block && edge < 2; edge++) {
        int64_t time = edge ? block->box->span.end : block->box->span.start;
        if (fabs(viewport_x(&page->frame->view, time) + page->heading_width - x) <= SNAP_REACH)
            return time;
    }
    return time_at(page, x);
}

static void pan(TimelinePage *page, Span from, double share)
{
    int64_t shift = span_length(from) * CLAMP(share, -1, 1);
    timeline_move(page, (Span){from.start + shift, from.end + shift}, false);
}

static void scroll_by(TimelinePage *page, double pixels)
{
    gtk_adjustment_set_value(page->scroll, gtk_adjustment_get_value(page->scroll) + pixels);
}

static void centre_on_minimap(TimelinePage *page, double x)
{
    Viewport minimap = timeline_minimap_view(page);
    int64_t start = viewport_time(&minimap, CLAMP(x - page->heading_width, 0, minimap.width)) -
                    span_length(page->view) / 2;
    timeline_move(page, (Span){start, start + span_length(page->view)}, false);
}

static bool is_on_divider(const TimelinePage *page, double x)
{
    return fabs(x - page->heading_width + DIVIDER_REACH) <= DIVIDER_REACH;
}

static void drag_began(GtkEventController *gesture, double x, double y, Input *input)
{
    TimelinePage *page = input->page;
    bool has_shift = gtk_event_controller_get_current_event_state(gesture) & GDK_SHIFT_MASK;
    *input = (Input){
        page, DRAG_PAN, false, x, y, gtk_adjustment_get_value(page->scroll), .view = page->view};
    gtk_widget_grab_focus(page->canvas);
    if (is_on_divider(page, x)) {
        input->kind = DRAG_DIVIDER;
    } else if (x >= page->heading_width && y < MINIMAP_HEIGHT) {
        input->kind = DRAG_MINIMAP;
        centre_on_minimap(page, x);
    } else if (x >= page->heading_width && (y < ROWS_TOP || has_shift)) {
        input->kind = DRAG_MEASURE;
        input->view.start = snapped_time(page, x, y);
    }
}

static void drag_moved(Input *input, double right, double down)
{
    TimelinePage *page = input->page;
    int width = gtk_widget_get_width(page->canvas);
    input->has_moved |= hypot(right, down) >= DRAG_THRESHOLD;
    if (!input->has_moved || input->kind == DRAG_NOTHING)
        return;
    if (input->kind == DRAG_DIVIDER) {
        page->heading_width = CLAMP(input->x + right, NARROWEST_HEADING, width / 2.0);
    } else if (input->kind == DRAG_MINIMAP) {
        centre_on_minimap(page, input->x + right);
    } else if (input->kind == DRAG_MEASURE) {
        int64_t from = input->view.start,
                to = snapped_time(page, input->x + right, input->y + down);
        page->measure = (Span){MIN(from, to), MAX(from, to)};
        page->is_measuring = true;
    } else {
        if (input->x >= page->heading_width)
            pan(page, input->view, -right / MAX(width - page->heading_width, 1));
        gtk_adjustment_set_value(page->scroll, input->scroll - down);
    }
    gtk_widget_queue_draw(page->canvas);
}

static void toggle_fold(TimelinePage *page)
{
    if (page->row)
        page->row->is_folded = !page->row->is_folded;
    gtk_widget_queue_draw(page->canvas);
}

static void toggle_pin(TimelinePage *page)
{
    if (page->row)
        page->row->is_pinned = !page->row->is_pinned;
    gtk_widget_queue_draw(page->canvas);
}

static void choose_at(TimelinePage *page, double x, double y)
{
    const PlacedRow *placed = page->frame ? frame_row_at(page->frame, y - ROWS_TOP) : NULL;
    const Block *block = timeline_block_at(page, x, y);
    page->row = placed ? placed->row : NULL;
    if (x >= page->heading_width)
        timeline_select(page, block ? &block->box->entry : NULL);
    gtk_widget_queue_draw(page->canvas);
}

static void drag_ended(Input *input)
{
    TimelinePage *page = input->page;
    if (input->kind == DRAG_MEASURE) {
        bool has_time = page->is_measuring && span_length(page->measure) > 0;
        page->is_measuring = false;
        systems_select(page->systems, has_time ? &page->measure : NULL);
    } else if (input->kind == DRAG_PAN && !input->has_moved) {
        choose_at(page, input->x, input->y);
        if (input->x < PIN_WIDTH)
            toggle_pin(page);
        else if (input->x < page->heading_width ||
                 (page->row && page->row->kind == ROW_GROUP && page->row->is_folded))
            toggle_fold(page);
    }
}

static void clicked(Input *input, int count, double x, double y)
{
    const Block *block = timeline_block_at(input->page, x, y);
    if (count != 2 || !block)
        return;
    // The drag that this press begins is not to choose again in the new view.
    input->kind = DRAG_NOTHING;
    timeline_zoom_to(input->page, block->box->span);
}

static gboolean scrolled(GtkEventController *controller, double right, double down, Input *input)
{
    TimelinePage *page = input->page;
    GdkModifierType keys = gtk_event_controller_get_current_event_state(controller);
#if GTK_CHECK_VERSION(4, 8, 0)
    // From this version on, a touchpad under Wayland counts in pixels.
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    if (gtk_event_controller_scroll_get_unit &&
        gtk_event_controller_scroll_get_unit(GTK_EVENT_CONTROLLER_SCROLL(controller)) ==
            GDK_SCROLL_UNIT_SURFACE) {
        right /= LANE_HEIGHT;
        down /= LANE_HEIGHT;
    }
    G_GNUC_END_IGNORE_DEPRECATIONS
#endif
    if (!points_at_events(page) || keys & GDK_SHIFT_MASK)
        scroll_by(page, (down ? down : right) * PIXELS_PER_NOTCH);
    else if (fabs(right) > fabs(down))
        pan(page, page->view, right / (2 * PANNED_PART));
    else
        timeline_zoom(page, pow(ZOOM_PER_NOTCH, down), focus_time(page));
    return TRUE;
}

static void pinch_began(Input *input)
{
    input->pinch = 1;
}

static void pinched(Input *input, double scale)
{
    if (scale > 0)
        timeline_zoom(input->page, input->pinch / scale, focus_time(input->page));
    input->pinch = scale;
}

static void pointer_moved(TimelinePage *page, double x, double y)
{
    // Only the headings show where the pointer is.
    bool was_on_heading = page->has_pointer && page->pointer_x < page->heading_width;
    if (was_on_heading || x < page->heading_width)
        gtk_widget_queue_draw(page->canvas);
    page->has_pointer = true;
    page->pointer_x = x;
    page->pointer_y = y;
    bool is_on_ruler = x >= page->heading_width && y >= MINIMAP_HEIGHT && y < ROWS_TOP;
    gtk_widget_set_cursor_from_name(page->canvas, is_on_divider(page, x) ? "col-resize"
                                                  : is_on_ruler          ? "text"
                                                                         : NULL);
}

static void pointer_left(TimelinePage *page)
{
    page->has_pointer = false;
    gtk_widget_queue_draw(page->canvas);
}

static char *explain_block(const Block *block, const Row *row)
{
    const Box *box = block->box;
    g_autofree char *name = shown_text(box->entry.name->text, LONGEST_LINE / 2);
    if (box->count > 1) {
        return g_strdup_printf("%s events in %s, such as\n%s", units_count(box->count).text,
                               units_time(span_length(box->span)).text, name);
    }
    bool is_projected = g_array_index(row->taps, Tap, 0).feed->source.projected;
    g_autofree char *kernel =
        box->entry.kernel ? shown_text(box->entry.kernel->label, LONGEST_LINE / 2) : NULL;
    return g_strdup_printf("%s%s%s\n%s%s", name, kernel ? ": " : "", kernel ? kernel : "",
                           units_time(span_length(box->entry.span)).text,
                           is_projected ? " on the CPU" : "");
}

static char *explain_place(const TimelinePage *page, int x, int y)
{
    const PlacedRow *placed = page->frame ? frame_row_at(page->frame, y - ROWS_TOP) : NULL;
    if (!placed)
        return NULL;
    const Row *row = placed->row;
    g_autofree char *title = shown_text(row->title, LONGEST_LINE);
    if (x < PIN_WIDTH)
        return g_strdup(row->is_pinned ? "Unpin" : "Pin to the top");
    if (x < page->heading_width) {
        const char *note =
            row->kind == ROW_CURVE ? "\nThe figure is its highest value in view"
            : row->has_share ? "\nThe figure is its share of the selected time, or of the whole run"
                             : "";
        return g_strconcat(title, note, NULL);
    }
    const Block *block = timeline_block_at(page, x, y);
    if (block)
        return explain_block(block, row);
    x -= page->heading_width;
    if (!placed->levels || x >= page->frame->view.width || isnan(placed->levels[x].high))
        return NULL;
    if (row->kind == ROW_GROUP)
        return g_strdup_printf("About %.0f%% busy", 100 * placed->levels[x].high);
    const Curve *curve = g_array_index(row->taps, Tap, 0).feed->source.curve;
    return g_strdup_printf("%s: %s", title, curve_figure(curve, placed->levels[x].high).text);
}

static gboolean explain(TimelinePage *page, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
    g_autofree char *text = by_keyboard ? NULL : explain_place(page, x, y);
    gtk_tooltip_set_text(tooltip, text);
    return text != NULL;
}

static void select_time(TimelinePage *page)
{
    bool has_event = page->entry.series && span_length(page->entry.span);
    systems_select(page->systems, has_event ? &page->entry.span : &page->view);
}

static void list_row(TimelinePage *page)
{
    events_go_to_row(page->systems, page->row);
}

static void mark_here(TimelinePage *page)
{
    marks_ask_name(page, page->mark_time);
}

static void toggle_launch_names(TimelinePage *page)
{
    page->names_kernels = !page->names_kernels;
    gtk_widget_queue_draw(page->canvas);
}

static void run_menu_item(GtkWidget *button, TimelinePage *page)
{
    void (*action)(TimelinePage *) = g_object_get_data(G_OBJECT(button), "action");
    gtk_popover_popdown(GTK_POPOVER(gtk_widget_get_ancestor(button, GTK_TYPE_POPOVER)));
    action(page);
}

static void show_menu(TimelinePage *page, double x, double y)
{
    bool has_event = page->entry.series, has_row = page->row;
    const struct {
        bool applies;
        const char *text;
        void (*action)(TimelinePage *page);
    } items[] = {
        {has_event, "Select its time", select_time},
        {has_event, "Copy its details", timeline_copy_details},
        {has_event && page->entry.series->table == TABLE_KERNELS, "Copy its acu command",
         timeline_copy_command},
        {has_row && page->row->kind != ROW_CURVE, "List the row's events", list_row},
        {has_row, has_row && page->row->is_pinned ? "Unpin the row" : "Pin the row", toggle_pin},
        {true, "Add a mark here", mark_here},
        {true,
         page->names_kernels ? "Name launches by their function" : "Name launches by their kernel",
         toggle_launch_names},
    };
    GtkWidget *list = styled(column_of(0, NULL), "menu-list");
    for (size_t i = 0; i < G_N_ELEMENTS(items); i++) {
        if (!items[i].applies)
            continue;
        GtkWidget *button = g_object_new(GTK_TYPE_BUTTON, "child", label_new(items[i].text, NULL),
                                         "has-frame", FALSE, NULL);
        g_object_set_data(G_OBJECT(button), "action", items[i].action);
        g_signal_connect(button, "clicked", G_CALLBACK(run_menu_item), page);
        gtk_box_append(GTK_BOX(list), button);
    }
    page->mark_time = time_at(page, x);
    timeline_pop_up(page, g_object_new(GTK_TYPE_POPOVER, "child", list, NULL), x, y);
}

static void menu_clicked(TimelinePage *page, int count, double x, double y)
{
    choose_at(page, x, y);
    show_menu(page, x, y);
}

static void move_among_rows(TimelinePage *page, int step)
{
    const GPtrArray *rows = page->systems->outline->rows;
    for (int i = page->row ? (int)page->row->index + step : 0; i >= 0 && i < (int)rows->len;
         i += step) {
        if (((Row *)rows->pdata[i])->is_shown) {
            page->row = rows->pdata[i];
            break;
        }
    }
    page->wants_row = true;
    gtk_widget_queue_draw(page->canvas);
}

static void select_nothing(TimelinePage *page)
{
    if (page->entry.series)
        timeline_select(page, NULL);
    else
        systems_select(page->systems, NULL);
}

static bool move_by_key(TimelinePage *page, guint key)
{
    if (key == GDK_KEY_w || key == GDK_KEY_plus || key == GDK_KEY_equal)
        timeline_zoom(page, 1 / ZOOM_PER_KEY, focus_time(page));
    else if (key == GDK_KEY_s || key == GDK_KEY_minus)
        timeline_zoom(page, ZOOM_PER_KEY, focus_time(page));
    else if (key == GDK_KEY_a || key == GDK_KEY_d)
        pan(page, page->view, (key == GDK_KEY_a ? -1.0 : 1.0) / PANNED_PART);
    else if (key == GDK_KEY_Up || key == GDK_KEY_Down)
        move_among_rows(page, key == GDK_KEY_Up ? -1 : 1);
    else if (key == GDK_KEY_Left || key == GDK_KEY_Right)
        timeline_step(page, key == GDK_KEY_Left);
    else if (key == GDK_KEY_Page_Up || key == GDK_KEY_Page_Down)
        scroll_by(page, (key == GDK_KEY_Page_Up ? -1 : 1) *
                            gtk_adjustment_get_page_increment(page->scroll));
    else
        return false;
    return true;
}

static void mark_at_focus(TimelinePage *page)
{
    marks_ask_name(page, page->entry.series ? page->entry.span.start : focus_time(page));
}

static void show_menu_in_middle(TimelinePage *page)
{
    show_menu(page, (gtk_widget_get_width(page->canvas) + page->heading_width) / 2.0, ROWS_TOP);
}

static gboolean key_pressed(TimelinePage *page, guint key, guint code, GdkModifierType keys)
{
    static const struct {
        guint key;
        GdkModifierType keys;
        void (*action)(TimelinePage *page);
    } bindings[] = {
        {GDK_KEY_z, 0, timeline_zoom_to_selection},
        {GDK_KEY_Home, 0, timeline_show_all},
        {GDK_KEY_space, 0, toggle_fold},
        {GDK_KEY_p, 0, toggle_pin},
        {GDK_KEY_l, 0, timeline_follow_link},
        {GDK_KEY_t, 0, select_time},
        {GDK_KEY_m, 0, mark_at_focus},
        {GDK_KEY_k, 0, toggle_launch_names},
        {GDK_KEY_Menu, 0, show_menu_in_middle},
        {GDK_KEY_Escape, 0, select_nothing},
        {GDK_KEY_c, GDK_CONTROL_MASK, timeline_copy_details},
        {GDK_KEY_c, GDK_CONTROL_MASK | GDK_SHIFT_MASK, timeline_copy_command},
    };
    // Keys in a popover of the canvas come here too.
    if (!gtk_widget_is_focus(page->canvas))
        return FALSE;
    key = gdk_keyval_to_lower(key);
    keys &= GDK_CONTROL_MASK | GDK_ALT_MASK | GDK_SHIFT_MASK;
    for (size_t i = 0; i < G_N_ELEMENTS(bindings); i++) {
        if (bindings[i].key == key && bindings[i].keys == keys) {
            bindings[i].action(page);
            return TRUE;
        }
    }
    return !(keys & ~GDK_SHIFT_MASK) && move_by_key(page, key);
}

void timeline_listen(TimelinePage *page)
{
    GtkWidget *canvas = page->canvas;
    Input *input = g_memdup2(&(Input){page}, sizeof(Input));
    g_object_set_data_full(G_OBJECT(canvas), "input", input, g_free);
    g_object_set(canvas, "focusable", TRUE, "has-tooltip", TRUE, NULL);
    g_signal_connect_swapped(canvas, "query-tooltip", G_CALLBACK(explain), page);

    g_signal_connect_swapped(controller_add(canvas, gtk_gesture_click_new()), "pressed",
                             G_CALLBACK(clicked), input);
    GtkGesture *drag = controller_add(canvas, gtk_gesture_drag_new());
    g_signal_connect(drag, "drag-begin", G_CALLBACK(drag_began), input);
    g_signal_connect_swapped(drag, "drag-update", G_CALLBACK(drag_moved), input);
    g_signal_connect_swapped(drag, "drag-end", G_CALLBACK(drag_ended), input);
    GtkGestureSingle *menu = controller_add(canvas, gtk_gesture_click_new());
    gtk_gesture_single_set_button(menu, GDK_BUTTON_SECONDARY);
    g_signal_connect_swapped(menu, "released", G_CALLBACK(menu_clicked), page);
    GtkGesture *pinch = controller_add(canvas, gtk_gesture_zoom_new());
    g_signal_connect_swapped(pinch, "begin", G_CALLBACK(pinch_began), input);
    g_signal_connect_swapped(pinch, "scale-changed", G_CALLBACK(pinched), input);
    g_signal_connect(controller_add(canvas, gtk_event_controller_scroll_new(
                                                GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES)),
                     "scroll", G_CALLBACK(scrolled), input);
    GtkEventController *motion = controller_add(canvas, gtk_event_controller_motion_new());
    g_signal_connect_swapped(motion, "enter", G_CALLBACK(pointer_moved), page);
    g_signal_connect_swapped(motion, "motion", G_CALLBACK(pointer_moved), page);
    g_signal_connect_swapped(motion, "leave", G_CALLBACK(pointer_left), page);
    g_signal_connect_swapped(controller_add(canvas, gtk_event_controller_key_new()), "key-pressed",
                             G_CALLBACK(key_pressed), page);
}
