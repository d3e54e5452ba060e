// Named places in time. They are kept with the user's state, and never in the report.

#include "gui/state.h"
#include "gui/systems/timeline.h"
#include "gui/widgets.h"
#include "report/view/units.h"

// It comes from what the report holds, so that marks follow a report that is moved or copied.
static char *list_name(const Systems *systems)
{
    const char *start = g_hash_table_lookup(systems->meta, "start_utc_ns");
    g_autofree char *identity = g_strdup_printf(
        "%s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT, start ? start : "",
        systems->survey->extent.start, systems->survey->extent.end, systems->survey->event_count);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    return g_strdup_printf("marks/%.32s", digest);
}

static void mark_clear(void *mark)
{
    g_free(((Mark *)mark)->name);
}

static int compare_marks(const void *left, const void *right)
{
    ORDER_BY(((const Mark *)left)->time, ((const Mark *)right)->time);
    return 0;
}

void marks_load(TimelinePage *page)
{
    g_clear_pointer(&page->marks, g_array_unref);
    page->marks = g_array_new(FALSE, FALSE, sizeof(Mark));
    g_array_set_clear_func(page->marks, mark_clear);
    g_autofree char *name = list_name(page->systems);
    g_auto(GStrv) lines = state_list(name);
    for (char **line = lines; *line; line++) {
        char *rest;
        int64_t time = g_ascii_strtoll(*line, &rest, 10);
        if (*rest == ' ' && span_contains(ALL_TIME, (Span){time, time}))
            g_array_append_vals(page->marks, &(Mark){time, g_strdup(rest + 1)}, 1);
    }
    g_array_sort(page->marks, compare_marks);
}

// Edits the saved list, which another window may have added to.
static void change_marks(TimelinePage *page, Mark mark, bool adds)
{
    g_autofree char *name = list_name(page->systems);
    g_autofree char *changed = g_strdup_printf("%" G_GINT64_FORMAT " %s", mark.time, mark.name);
    g_auto(GStrv) old = state_list(name);
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    for (char **line = old; *line; line++) {
        if (!g_str_equal(*line, changed))
            g_ptr_array_add(lines, *line);
    }
    if (adds)
        g_ptr_array_add(lines, changed);
    g_ptr_array_add(lines, NULL);
    g_autoptr(GError) error = NULL;
    if (!state_set_list(name, (const char *const *)lines->pdata, &error))
        toast(page->canvas, error->message);
    marks_load(page);
    gtk_widget_queue_draw(page->canvas);
}

static gboolean remove_popover(void *popover)
{
    if (gtk_widget_get_parent(popover))
        gtk_widget_unparent(popover);
    return G_SOURCE_REMOVE;
}

static void popover_closed(GtkWidget *popover, GtkWidget *canvas)
{
    gtk_widget_grab_focus(canvas);
    // One of its buttons may still be handling the click.
    g_idle_add_full(G_PRIORITY_HIGH, remove_popover, g_object_ref(popover), g_object_unref);
}

void timeline_pop_up(TimelinePage *page, GtkWidget *popover, double x, double y)
{
    gtk_widget_set_parent(popover, page->canvas);
    gtk_popover_set_has_arrow(GTK_POPOVER(popover), FALSE);
    gtk_popover_set_pointing_to(GTK_POPOVER(popover), &(GdkRectangle){x, y, 1, 1});
    g_signal_connect(popover, "closed", G_CALLBACK(popover_closed), page->canvas);
    g_signal_connect_object(page->canvas, "unrealize", G_CALLBACK(remove_popover), popover,
                            G_CONNECT_SWAPPED);
    gtk_popover_popup(GTK_POPOVER(popover));
}

static void close_popover_of(GtkWidget *widget)
{
    gtk_popover_popdown(GTK_POPOVER(gtk_widget_get_ancestor(widget, GTK_TYPE_POPOVER)));
}

static void name_given(GtkWidget *entry, TimelinePage *page)
{
    const char *name = gtk_editable_get_text(GTK_EDITABLE(entry));
    change_marks(page, (Mark){page->mark_time, *name ? (char *)name : "Mark"}, true);
    close_popover_of(entry);
}

void marks_ask_name(TimelinePage *page, int64_t time)
{
    if (!page->frame)
        return;
    page->mark_time = time;
    GtkWidget *entry = g_object_new(GTK_TYPE_ENTRY, "placeholder-text", "Name the mark", NULL);
    g_signal_connect(entry, "activate", G_CALLBACK(name_given), page);
    double x = CLAMP(viewport_x(&page->frame->view, time), 0, page->frame->view.width - 1);
    timeline_pop_up(page, g_object_new(GTK_TYPE_POPOVER, "child", entry, NULL),
                    page->heading_width + x, ROWS_TOP);
}

static const Mark *mark_of(GtkWidget *button, const TimelinePage *page)
{
    guint index =
        GPOINTER_TO_UINT(g_object_get_data(G_OBJECT(gtk_widget_get_parent(button)), "index"));
    return &g_array_index(page->marks, Mark, index);
}

static void go_to_mark(GtkWidget *button, TimelinePage *page)
{
    int64_t length = span_length(page->view), start = mark_of(button, page)->time - length / 2;
    timeline_move(page, (Span){start, start + length}, true);
    close_popover_of(button);
    gtk_widget_grab_focus(page->canvas);
}

static void remove_mark(GtkWidget *button, TimelinePage *page)
{
    change_marks(page, *mark_of(button, page), false);
    close_popover_of(button);
}

static void list_marks(GtkMenuButton *button, void *data)
{
    TimelinePage *page = data;
    box_clear(page->marks_list);
    for (guint i = 0; i < page->marks->len; i++) {
        const Mark *mark = &g_array_index(page->marks, Mark, i);
        GtkWidget *name = label_new(mark->name, NULL);
        g_object_set(name, "hexpand", TRUE, "max-width-chars", 40, NULL);
        GtkWidget *text = row_of(
            12, name, label_new(units_instant(mark->time, 1000).text, "dim-label numeric"), NULL);
        GtkWidget *go = g_object_new(GTK_TYPE_BUTTON, "child", text, "has-frame", FALSE, NULL);
        GtkWidget *remove =
            g_object_new(GTK_TYPE_BUTTON, "icon-name", "user-trash-symbolic", "has-frame", FALSE,
                         "tooltip-text", "Remove the mark", NULL);
        g_signal_connect(go, "clicked", G_CALLBACK(go_to_mark), page);
        g_signal_connect(remove, "clicked", G_CALLBACK(remove_mark), page);
        GtkWidget *line = row_of(0, go, remove, NULL);
        g_object_set_data(G_OBJECT(line), "index", GUINT_TO_POINTER(i));
        gtk_box_append(GTK_BOX(page->marks_list), line);
    }
    if (!page->marks->len)
        gtk_box_append(GTK_BOX(page->marks_list),
                       label_new("Press M in the timeline to add a mark", "dim-label padded"));
}

GtkWidget *marks_button_new(TimelinePage *page)
{
    page->marks_list = styled(column_of(0, NULL), "menu-list");
    GtkWidget *scroller =
        g_object_new(GTK_TYPE_SCROLLED_WINDOW, "child", page->marks_list, "hscrollbar-policy",
                     GTK_POLICY_NEVER, "propagate-natural-height", TRUE, "propagate-natural-width",
                     TRUE, "max-content-height", 480, NULL);
    GtkWidget *popover = g_object_new(GTK_TYPE_POPOVER, "child", scroller, NULL);
    GtkWidget *button = g_object_new(GTK_TYPE_MENU_BUTTON, "label", "Marks", "popover", popover,
                                     "has-frame", FALSE, NULL);
    gtk_menu_button_set_create_popup_func(GTK_MENU_BUTTON(button), list_marks, page, NULL);
    return button;
}
