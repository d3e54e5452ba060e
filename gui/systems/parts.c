// Small things that several of the pages use.

#include "gui/state.h"
#include "gui/systems/systems.h"
#include "gui/widgets.h"

enum {
    COPY_TO_DEVICE = 1,
    COPY_TO_HOST = 2,
    PYTHON_WAITS_FOR_GIL = 2,
    PYTHON_BLOCKED = 4,
    TYPING_PAUSE_MS = 200,
    MOST_SHOWN_CHARACTERS = 90,
};

// A page that is turned to takes the keys once it has its answer, unless the user is typing by
// then.
static void offer_focus(GtkStack *pane)
{
    GtkWidget *shown = gtk_stack_get_visible_child(pane);
    bool is_content = shown == gtk_stack_get_child_by_name(pane, "content");
    if (!gtk_widget_get_mapped(shown) ||
        (!is_content && GTK_IS_SPINNER(adw_bin_get_child(ADW_BIN(shown)))))
        return;
    if (g_object_steal_data(G_OBJECT(pane), "wants-focus") && is_content &&
        !GTK_IS_TEXT(gtk_root_get_focus(gtk_widget_get_root(shown))))
        take_focus_soon(g_object_get_data(G_OBJECT(pane), "focus"));
}

static gboolean offer_focus_once(void *pane)
{
    offer_focus(pane);
    return G_SOURCE_REMOVE;
}

static void pane_shown(GtkStack *pane)
{
    g_object_set_data(G_OBJECT(pane), "wants-focus", pane);
    g_idle_add_full(G_PRIORITY_HIGH, offer_focus_once, g_object_ref(pane), g_object_unref);
}

GtkWidget *pane_new(GtkWidget *content, GtkWidget *focus)
{
    GtkStack *pane = g_object_new(GTK_TYPE_STACK, "vexpand", TRUE, NULL);
    gtk_stack_add_named(pane, content, "content");
    gtk_stack_add_named(pane, adw_bin_new(), "other");
    g_object_set_data(G_OBJECT(pane), "focus", focus ? focus : content);
    g_signal_connect(pane, "map", G_CALLBACK(pane_shown), NULL);
    return GTK_WIDGET(pane);
}

static void pane_show(GtkWidget *pane, GtkWidget *other)
{
    adw_bin_set_child(ADW_BIN(gtk_stack_get_child_by_name(GTK_STACK(pane), "other")), other);
    gtk_stack_set_visible_child_name(GTK_STACK(pane), other ? "other" : "content");
    offer_focus(GTK_STACK(pane));
}

void pane_show_content(GtkWidget *pane)
{
    pane_show(pane, NULL);
}

void pane_show_spinner(GtkWidget *pane)
{
    pane_show(pane, g_object_new(GTK_TYPE_SPINNER, "spinning", TRUE, "width-request", 32,
                                 "height-request", 32, "halign", GTK_ALIGN_CENTER, "valign",
                                 GTK_ALIGN_CENTER, NULL));
}

void pane_show_notice(GtkWidget *pane, const char *title, const char *text)
{
    pane_show(pane, notice_new("edit-find-symbolic", title, text));
}

typedef struct {
    GtkWidget *entry;
    GtkListStore *history;
    void (*changed)(void *data, const char *text);
    void *data;
    guint timer;
} SearchEntry;

static gboolean tell_text(void *data)
{
    SearchEntry *search = data;
    search->timer = 0;
    search->changed(search->data, gtk_editable_get_text(GTK_EDITABLE(search->entry)));
    return G_SOURCE_REMOVE;
}

static void stop_timer(SearchEntry *search)
{
    g_clear_handle_id(&search->timer, g_source_remove);
}

static void text_changed(SearchEntry *search)
{
    stop_timer(search);
    bool has_text = gtk_entry_get_text_length(GTK_ENTRY(search->entry));
    gtk_entry_set_icon_from_icon_name(GTK_ENTRY(search->entry), GTK_ENTRY_ICON_SECONDARY,
                                      has_text ? "edit-clear-symbolic" : NULL);
    search->timer = g_timeout_add(has_text ? TYPING_PAUSE_MS : 0, tell_text, search);
}

static void flush_text(SearchEntry *search)
{
    if (search->timer) {
        stop_timer(search);
        tell_text(search);
    }
}

static void load_history(SearchEntry *search)
{
    gtk_list_store_clear(search->history);
    g_auto(GStrv) searches = state_list("searches");
    for (char **text = searches; *text; text++) {
        if (g_utf8_validate(*text, -1, NULL))
            gtk_list_store_insert_with_values(search->history, NULL, -1, 0, *text, -1);
    }
}

static void remember_text(SearchEntry *search)
{
    flush_text(search);
    const char *text = gtk_editable_get_text(GTK_EDITABLE(search->entry));
    if (*text)
        state_remember("searches", text);
    load_history(search);
}

static void clear_text(GtkEditable *entry, GtkEntryIconPosition icon)
{
    if (icon == GTK_ENTRY_ICON_SECONDARY)
        gtk_editable_set_text(entry, "");
}

GtkWidget *search_entry_new(const char *placeholder, void (*changed)(void *data, const char *text),
                            void *data)
{
    g_autoptr(GtkListStore) history = gtk_list_store_new(1, G_TYPE_STRING);
    g_autoptr(GtkEntryCompletion) completion =
        g_object_new(GTK_TYPE_ENTRY_COMPLETION, "model", history, NULL);
    gtk_entry_completion_set_text_column(completion, 0);
    GtkWidget *entry =
        g_object_new(GTK_TYPE_ENTRY, "placeholder-text", placeholder, "primary-icon-name",
                     "edit-find-symbolic", "completion", completion, "max-width-chars", 30, NULL);
    SearchEntry *search = g_memdup2(&(SearchEntry){entry, history, changed, data}, sizeof *search);
    g_object_set_data_full(G_OBJECT(entry), "search", search, g_free);
    g_signal_connect_swapped(entry, "changed", G_CALLBACK(text_changed), search);
    g_signal_connect_swapped(entry, "activate", G_CALLBACK(remember_text), search);
    g_signal_connect_swapped(entry, "map", G_CALLBACK(load_history), search);
    g_signal_connect_swapped(entry, "unrealize", G_CALLBACK(stop_timer), search);
    g_signal_connect(entry, "icon-press", G_CALLBACK(clear_text), NULL);
    shortcut_add_search(entry);
    return entry;
}

GtkWidget *menu_of(GPtrArray *texts, guint chosen, GCallback changed, void *data)
{
    GtkStringList *list = gtk_string_list_new(NULL);
    for (guint i = 0; i < texts->len; i++)
        gtk_string_list_take(list, shown_text(texts->pdata[i], MOST_SHOWN_CHARACTERS));
    GtkWidget *menu = gtk_drop_down_new(
        G_LIST_MODEL(list), gtk_property_expression_new(GTK_TYPE_STRING_OBJECT, NULL, "string"));
    gtk_drop_down_set_selected(GTK_DROP_DOWN(menu), chosen);
    g_signal_connect_swapped(menu, "notify::selected", changed, data);
    return menu;
}

static GdkRGBA softened(Color color, double share)
{
    return color_mix(theme_color(color), theme_color(COLOR_BACKGROUND), share);
}

// Every bit of the hash counts.
static unsigned pick(const Entry *entry, unsigned count)
{
    return (entry->name->hash * 2654435761U >> 12) % count;
}

static GdkRGBA color_by_name(const Entry *entry)
{
    unsigned choice = pick(entry, 2 * (COLOR_GREY - COLOR_BLUE));
    return color_pastel(choice / 2, choice % 2);
}

static GdkRGBA color_of_call(const Entry *entry)
{
    const char *name = entry->name->text;
    if (strstr(name, "Synchronize"))
        return softened(COLOR_VERMILION, 0.15);
    if (strstr(name, "Launch"))
        return softened(COLOR_SKY, 0.1);
    if (strstr(name, "Memcpy") || strstr(name, "Memset"))
        return softened(COLOR_GREEN, 0.25);
    return softened(strstr(name, "lloc") || strstr(name, "Free") ? COLOR_ORANGE : COLOR_GREY, 0.2);
}

GdkRGBA entry_color(const Entry *entry)
{
    // Programs ask for pure colours, which glare.
    if (entry->color)
        return color_mix(color_from_rgb(entry->color), color_from_rgb(0xD8DCE4), 0.3);
    switch (entry->series->table) {
    case TABLE_KERNELS:
        if (entry->part == PART_COLLECTIVE)
            return theme_color(COLOR_PURPLE);
        return color_mix(theme_color(COLOR_BLUE), theme_color(COLOR_SKY), pick(entry, 5) / 4.0);
    case TABLE_GRAPHS:
        return theme_color(COLOR_BLUE);
    case TABLE_COPIES:
        return theme_color(entry->variant == COPY_TO_DEVICE ? COLOR_GREEN
                           : entry->variant == COPY_TO_HOST ? COLOR_ORANGE
                                                            : COLOR_YELLOW);
    case TABLE_COLLECTIVES:
        return theme_color(COLOR_PURPLE);
    case TABLE_CALLS:
        return color_of_call(entry);
    case TABLE_CPU_SLICES:
        // The gap after a slice has the complement of its id.
        if (entry->id >= 0)
            return softened(COLOR_GREEN, 0.15);
        return entry->variant == SLICE_THEN_BLOCKED ? softened(COLOR_GREY, 0.75)
                                                    : theme_color(COLOR_ORANGE);
    case TABLE_PYTHON_SAMPLES:
        if (entry->variant & PYTHON_WAITS_FOR_GIL)
            return softened(COLOR_VERMILION, 0.15);
        return entry->variant == PYTHON_BLOCKED ? softened(COLOR_GREY, 0.6) : color_by_name(entry);
    case TABLE_OVERHEADS:
        return softened(COLOR_VERMILION, 0.4);
    case TABLE_MEMSETS:
    case TABLE_SYNCS:
    case TABLE_OS_CALLS:
        return softened(COLOR_GREY, 0.35);
    default:
        return color_by_name(entry);
    }
}

static void draw_swatch(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *entry)
{
    set_color(cr, entry_color(entry));
    rounded_rectangle(cr, 0, (height - width) / 2.0, width, width, 3);
    cairo_fill(cr);
}

GtkWidget *swatch_new(const Entry *entry)
{
    GtkWidget *swatch = canvas_new(12, draw_swatch, g_memdup2(entry, sizeof *entry), g_free);
    g_object_set(swatch, "hexpand", FALSE, "content-width", 12, NULL);
    return swatch;
}

void *controller_add(GtkWidget *widget, void *controller)
{
    gtk_widget_add_controller(widget, controller);
    return controller;
}
