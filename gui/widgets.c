#include "gui/widgets.h"

#include "common/table_text.h"

char *shown_text(const char *text, int limit)
{
    GString *shown = g_string_new(NULL);
    text_append_printable(shown, text ? text : "", limit, "…");
    return g_string_free(shown, FALSE);
}

GtkWidget *styled(GtkWidget *widget, const char *style)
{
    g_auto(GStrv) classes = g_strsplit(style ? style : "", " ", -1);
    for (char **class = classes; *class; class ++)
        gtk_widget_add_css_class(widget, *class);
    return widget;
}

void label_set(GtkWidget *label, const char *text)
{
    bool wraps = gtk_label_get_wrap(GTK_LABEL(label));
    g_autofree char *shown = shown_text(text, wraps ? LONGEST_PARAGRAPH : LONGEST_LINE);
    // Finding how narrow a long word can be made takes Pango seconds.
    if (wraps)
        gtk_label_set_width_chars(GTK_LABEL(label), strlen(shown) > LONGEST_LINE / 2 ? 24 : -1);
    gtk_label_set_text(GTK_LABEL(label), shown);
}

GtkWidget *label_new(const char *text, const char *style)
{
    GtkWidget *label =
        g_object_new(GTK_TYPE_LABEL, "xalign", 0.0, "ellipsize", PANGO_ELLIPSIZE_END, NULL);
    label_set(label, text);
    return styled(label, style);
}

GtkWidget *label_printf(const char *style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return label_new(text, style);
}

GtkWidget *paragraph_new(const char *text, const char *style)
{
    GtkWidget *label = g_object_new(GTK_TYPE_LABEL, "xalign", 0.0, "wrap", TRUE, "wrap-mode",
                                    PANGO_WRAP_WORD_CHAR, "selectable", TRUE, NULL);
    // A hyphen would pass for part of a name.
    g_autoptr(PangoAttrList) attributes = pango_attr_list_new();
    pango_attr_list_insert(attributes, pango_attr_insert_hyphens_new(FALSE));
    gtk_label_set_attributes(GTK_LABEL(label), attributes);
    gtk_widget_set_focusable(label, FALSE);
    label_set(label, text);
    return styled(label, style);
}

static GtkWidget *box_of(GtkOrientation orientation, int spacing, va_list children)
{
    GtkWidget *box = gtk_box_new(orientation, spacing);
    for (GtkWidget *child; (child = va_arg(children, GtkWidget *));)
        gtk_box_append(GTK_BOX(box), child);
    return box;
}

GtkWidget *row_of(int spacing, ...)
{
    va_list children;
    va_start(children, spacing);
    GtkWidget *box = box_of(GTK_ORIENTATION_HORIZONTAL, spacing, children);
    va_end(children);
    return box;
}

GtkWidget *column_of(int spacing, ...)
{
    va_list children;
    va_start(children, spacing);
    GtkWidget *box = box_of(GTK_ORIENTATION_VERTICAL, spacing, children);
    va_end(children);
    return box;
}

GtkWidget *spacer_new(void)
{
    return g_object_new(ADW_TYPE_BIN, "hexpand", TRUE, NULL);
}

void box_clear(GtkWidget *box)
{
    for (GtkWidget *child; (child = gtk_widget_get_first_child(box));)
        gtk_box_remove(GTK_BOX(box), child);
}

GtkWidget *panel_new(const char *title, GtkWidget *child)
{
    GtkWidget *panel = styled(column_of(10, child, NULL), "panel");
    if (title)
        gtk_box_prepend(GTK_BOX(panel), label_new(title, "heading"));
    return panel;
}

GtkWidget *tile_new(const char *title, const char *figure, const char *note)
{
    GtkWidget *tile =
        column_of(2, label_new(title, "dim-label small"), label_new(figure, "figure numeric"),
                  label_new(note, "dim-label small"), NULL);
    gtk_widget_set_hexpand(tile, TRUE);
    return styled(tile, "panel");
}

GtkWidget *scrolled_page_new(GtkWidget *child, int max_width)
{
    GtkWidget *clamp = g_object_new(ADW_TYPE_CLAMP, "maximum-size", max_width,
                                    "tightening-threshold", max_width, NULL);
    adw_clamp_set_child(ADW_CLAMP(clamp), styled(child, "page"));
    return g_object_new(GTK_TYPE_SCROLLED_WINDOW, "hscrollbar-policy", GTK_POLICY_NEVER, "child",
                        clamp, "vexpand", TRUE, NULL);
}

GtkWidget *notice_new(const char *icon, const char *title, const char *text)
{
    GtkWidget *paragraph = paragraph_new(text, NULL);
    g_object_set(paragraph, "xalign", 0.5, "justify", GTK_JUSTIFY_CENTER, "max-width-chars", 80,
                 "halign", GTK_ALIGN_CENTER, NULL);
    GtkWidget *page = g_object_new(ADW_TYPE_STATUS_PAGE, "icon-name", icon, "title", title, "child",
                                   paragraph, "vexpand", TRUE, "hexpand", TRUE, NULL);
    return styled(page, "compact");
}

GtkWidget *facts_new(void)
{
    return g_object_new(GTK_TYPE_GRID, "column-spacing", 16, "row-spacing", 4, NULL);
}

void facts_add(GtkWidget *facts, const char *name, const char *value)
{
    GtkWidget *heading = label_new(name, "dim-label"), *text = paragraph_new(value, "numeric");
    g_object_set(heading, "yalign", 0.0, "width-chars", (int)MIN(strlen(name), 14), NULL);
    gtk_widget_set_hexpand(text, TRUE);
    gtk_grid_attach_next_to(GTK_GRID(facts), heading, NULL, GTK_POS_BOTTOM, 1, 1);
    gtk_grid_attach_next_to(GTK_GRID(facts), text, heading, GTK_POS_RIGHT, 1, 1);
}

GtkWidget *icon_button_new(const char *icon, const char *tooltip, GCallback clicked, void *data)
{
    GtkWidget *button = styled(gtk_button_new_from_icon_name(icon), "flat");
    gtk_widget_set_tooltip_text(button, tooltip);
    gtk_widget_set_focus_on_click(button, FALSE);
    gtk_accessible_update_property(GTK_ACCESSIBLE(button), GTK_ACCESSIBLE_PROPERTY_LABEL, tooltip,
                                   -1);
    g_signal_connect_swapped(button, "clicked", clicked, data);
    return button;
}

GtkWidget *text_button_new(const char *text, GCallback clicked, void *data)
{
    g_autofree char *shown = shown_text(text, LONGEST_LINE);
    GtkWidget *button = gtk_button_new_with_label(shown);
    g_signal_connect_swapped(button, "clicked", clicked, data);
    return button;
}

typedef struct {
    GCallback run;
    void *data;
    int index;
} Handler;

static void choice_toggled(GtkToggleButton *button, Handler *handler)
{
    if (gtk_toggle_button_get_active(button))
        ((void (*)(void *, int))handler->run)(handler->data, handler->index);
}

GtkWidget *choices_new(const char *const *titles, void (*chosen)(void *data, int index), void *data)
{
    GtkWidget *box = styled(row_of(0, NULL), "choices");
    for (int i = 0; titles[i]; i++) {
        GtkWidget *button = g_object_new(GTK_TYPE_TOGGLE_BUTTON, "label", titles[i], "active", !i,
                                         "group", gtk_widget_get_first_child(box), NULL);
        Handler *handler = g_memdup2(&(Handler){G_CALLBACK(chosen), data, i}, sizeof(Handler));
        g_object_set_data_full(G_OBJECT(button), "handler", handler, g_free);
        g_signal_connect(button, "toggled", G_CALLBACK(choice_toggled), handler);
        gtk_box_append(GTK_BOX(box), button);
    }
    return box;
}

void choices_set(GtkWidget *choices, int index)
{
    GtkWidget *button = gtk_widget_get_first_child(choices);
    while (index-- > 0)
        button = gtk_widget_get_next_sibling(button);
    gtk_toggle_button_set_active(GTK_TOGGLE_BUTTON(button), TRUE);
}

static gboolean run_shortcut(GtkWidget *widget, GVariant *arguments, void *data)
{
    const Handler *handler = data;
    if (!gtk_widget_get_mapped(widget))
        return FALSE;
    ((void (*)(void *))handler->run)(handler->data);
    return TRUE;
}

void shortcut_add(GtkWidget *widget, const char *keys, void (*run)(void *data), void *data)
{
    Handler *handler = g_memdup2(&(Handler){G_CALLBACK(run), data}, sizeof(Handler));
    GtkShortcutController *controller = GTK_SHORTCUT_CONTROLLER(gtk_shortcut_controller_new());
    gtk_shortcut_controller_set_scope(controller, GTK_SHORTCUT_SCOPE_GLOBAL);
    // Tables have their own uses for some of these.
    if (strstr(keys, "<Control>") || strstr(keys, "<Alt>"))
        gtk_event_controller_set_propagation_phase(GTK_EVENT_CONTROLLER(controller),
                                                   GTK_PHASE_CAPTURE);
    gtk_shortcut_controller_add_shortcut(
        controller, gtk_shortcut_new(gtk_shortcut_trigger_parse_string(keys),
                                     gtk_callback_action_new(run_shortcut, handler, g_free)));
    gtk_widget_add_controller(widget, GTK_EVENT_CONTROLLER(controller));
}

static void focus_entry(void *entry)
{
    gtk_widget_grab_focus(entry);
}

void shortcut_add_search(GtkWidget *entry)
{
    shortcut_add(entry, "<Control>f", focus_entry, entry);
}

static gboolean take_focus(void *widget)
{
    if (gtk_widget_get_mapped(widget) && !gtk_widget_grab_focus(widget))
        gtk_widget_child_focus(widget, GTK_DIR_TAB_FORWARD);
    return G_SOURCE_REMOVE;
}

// Later, since the stack of pages moves the focus too.
void take_focus_soon(GtkWidget *widget)
{
    g_idle_add_full(G_PRIORITY_HIGH, take_focus, g_object_ref(widget), g_object_unref);
}

void toast(GtkWidget *widget, const char *text)
{
    GtkWidget *overlay = gtk_widget_get_ancestor(widget, ADW_TYPE_TOAST_OVERLAY);
    if (!overlay)
        return;
    g_autofree char *shown = shown_text(text, LONGEST_LINE);
    g_autofree char *markup = g_markup_escape_text(shown, -1);
    AdwToast *message = adw_toast_new(markup);
    adw_toast_set_timeout(message, 3);
    adw_toast_set_priority(message, ADW_TOAST_PRIORITY_HIGH);
    adw_toast_overlay_add_toast(ADW_TOAST_OVERLAY(overlay), message);
}

void copy_text(GtkWidget *widget, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    gdk_clipboard_set_text(gtk_widget_get_clipboard(widget), valid);
    toast(widget, "Copied");
}

void widget_set_describer(GtkWidget *widget, Describer *describer, void *data)
{
    Handler *handler = g_memdup2(&(Handler){G_CALLBACK(describer), data}, sizeof(Handler));
    g_object_set_data_full(G_OBJECT(widget), "describer", handler, g_free);
}

// From a widget's coordinates to those of its window's surface, through any popovers.
static void move_to_window(GtkWidget *widget, double *x, double *y)
{
    GtkNative *native = gtk_widget_get_native(widget);
    double left, top;
    gtk_widget_translate_coordinates(widget, GTK_WIDGET(native), *x, *y, x, y);
    gtk_native_get_surface_transform(native, &left, &top);
    for (GdkSurface *surface = gtk_native_get_surface(native); GDK_IS_POPUP(surface);
         surface = gdk_popup_get_parent(GDK_POPUP(surface))) {
        left += gdk_popup_get_position_x(GDK_POPUP(surface));
        top += gdk_popup_get_position_y(GDK_POPUP(surface));
    }
    *x += left;
    *y += top;
}

void describe_item(GtkWidget *widget, const char *kind, const char *text, GdkRectangle place)
{
    double x = place.x, y = place.y;
    move_to_window(widget, &x, &y);
    g_autoptr(GString) quoted = g_string_new(NULL);
    text_append_json(quoted, text);
    printf("[\"%s\", %s, %d, %d, %d, %d]\n", kind, quoted->str, (int)x, (int)y, place.width,
           place.height);
}

void describe_tree(GtkWidget *widget)
{
    if (!gtk_widget_get_mapped(widget))
        return;
    GdkRectangle whole = {0, 0, gtk_widget_get_width(widget), gtk_widget_get_height(widget)};
    const Handler *handler = g_object_get_data(G_OBJECT(widget), "describer");
    if (handler)
        ((Describer *)handler->run)(widget, handler->data);
    else if (GTK_IS_LABEL(widget))
        describe_item(widget, "label", gtk_label_get_text(GTK_LABEL(widget)), whole);
    else if (GTK_IS_TEXT(widget))
        describe_item(widget, "entry", gtk_editable_get_text(GTK_EDITABLE(widget)), whole);
    else if (GTK_IS_TREE_VIEW(widget) && gtk_widget_get_ancestor(widget, GTK_TYPE_ENTRY))
        describe_item(widget, "completions", "", whole);
    if (gtk_widget_get_tooltip_text(widget))
        describe_item(widget, "tooltip", gtk_widget_get_tooltip_text(widget), whole);
    for (GtkWidget *child = gtk_widget_get_first_child(widget); child;
         child = gtk_widget_get_next_sibling(child))
        describe_tree(child);
}
