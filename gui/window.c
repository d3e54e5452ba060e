#include "gui/window.h"

#include "common/files.h"
#include "common/version.h"
#include "gui/state.h"
#include "gui/theme.h"
#include "gui/widgets.h"

enum {
    DEFAULT_WIDTH = 1440,
    DEFAULT_HEIGHT = 900,
    MOST_RECENT_SHOWN = 8,
    CLOSED_TAB_MS = 500,
};

typedef struct {
    GtkWindow *window;
    AdwTabView *tabs;
    GtkStack *content; // The tabs, or the welcome when there are none.
    GtkWidget *welcome_recents;
} Window;

static const char *const theme_names[] = {"system", "light", "dark", NULL};

static Window *window_of(void *widget)
{
    return g_object_get_data(G_OBJECT(gtk_widget_get_root(widget)), "window");
}

static Tab *nth_tab(Window *self, int index)
{
    return ASIGHT_TAB(adw_tab_page_get_child(adw_tab_view_get_nth_page(self->tabs, index)));
}

bool window_is_busy(GtkWindow *window)
{
    Window *self = window_of(window);
    for (int i = 0; i < adw_tab_view_get_n_pages(self->tabs); i++) {
        if (tab_is_busy(nth_tab(self, i)))
            return true;
    }
    return false;
}

Tab *window_open(GtkWindow *window, const char *path, const ViewerSettings *settings)
{
    Window *self = window_of(window);
    for (int i = 0; i < adw_tab_view_get_n_pages(self->tabs); i++) {
        Tab *tab = nth_tab(self, i);
        if (paths_name_one_file(tab_path(tab), path) && !tab_error(tab)) {
            adw_tab_view_set_selected_page(self->tabs, adw_tab_view_get_nth_page(self->tabs, i));
            return tab;
        }
    }
    Tab *tab = tab_new(path, settings);
    AdwTabPage *page = adw_tab_view_append(self->tabs, GTK_WIDGET(tab));
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *shown = shown_text(absolute, LONGEST_LINE);
    g_autofree char *tooltip = g_markup_escape_text(shown, -1);
    adw_tab_page_set_title(page, tab_title(tab));
    adw_tab_page_set_tooltip(page, tooltip);
    adw_tab_view_set_selected_page(self->tabs, page);
    state_remember("recent", absolute);
    return tab;
}

static void open_file(Window *self, GFile *file)
{
    if (g_file_peek_path(file))
        window_open(self->window, g_file_peek_path(file), NULL);
    else
        toast(GTK_WIDGET(self->tabs), "Only local files can be opened");
}

static void open_recent(GtkWidget *button)
{
    GtkWindow *window = window_of(button)->window;
    g_autofree char *path = g_strdup(g_object_get_data(G_OBJECT(button), "path"));
    GtkWidget *popover = gtk_widget_get_ancestor(button, GTK_TYPE_POPOVER);
    if (popover)
        gtk_popover_popdown(GTK_POPOVER(popover));
    window_open(window, path, NULL);
}

static void list_recents(GtkWidget *box)
{
    box_clear(box);
    g_auto(GStrv) paths = state_list("recent");
    for (int i = 0, count = 0; paths[i] && count < MOST_RECENT_SHOWN; i++) {
        if (!g_file_test(paths[i], G_FILE_TEST_IS_REGULAR))
            continue;
        g_autofree char *name = g_path_get_basename(paths[i]);
        g_autofree char *folder = g_path_get_dirname(paths[i]);
        GtkWidget *place = label_new(folder, "dim-label caption");
        g_object_set(place, "ellipsize", PANGO_ELLIPSIZE_START, "max-width-chars", 50, NULL);
        GtkWidget *button = styled(gtk_button_new(), "flat");
        gtk_button_set_child(GTK_BUTTON(button), column_of(0, label_new(name, NULL), place, NULL));
        g_object_set_data_full(G_OBJECT(button), "path", g_strdup(paths[i]), g_free);
        g_signal_connect(button, "clicked", G_CALLBACK(open_recent), NULL);
        gtk_box_append(GTK_BOX(box), button);
        count++;
    }
    if (!gtk_widget_get_first_child(box) && gtk_widget_get_ancestor(box, GTK_TYPE_POPOVER))
        gtk_box_append(GTK_BOX(box), label_new("No recent files", "dim-label padded"));
}

static void files_chosen(GtkFileChooserNative *chooser, int response, Window *self)
{
    g_autoptr(GListModel) files = gtk_file_chooser_get_files(GTK_FILE_CHOOSER(chooser));
    for (guint i = 0; response == GTK_RESPONSE_ACCEPT && i < g_list_model_get_n_items(files); i++) {
        g_autoptr(GFile) file = g_list_model_get_item(files, i);
        open_file(self, file);
    }
    g_object_unref(chooser);
}

static void add_filter(GtkFileChooser *chooser, const char *name, const char *const *patterns)
{
    g_autoptr(GtkFileFilter) filter = gtk_file_filter_new();
    gtk_file_filter_set_name(filter, name);
    for (; *patterns; patterns++)
        gtk_file_filter_add_pattern(filter, *patterns);
    gtk_file_chooser_add_filter(chooser, filter);
}

static void choose_files(GSimpleAction *action, GVariant *parameter, void *data)
{
    Window *self = data;
    GtkFileChooserNative *native = gtk_file_chooser_native_new(
        "Open reports", self->window, GTK_FILE_CHOOSER_ACTION_OPEN, NULL, NULL);
    GtkFileChooser *chooser = GTK_FILE_CHOOSER(native);
    gtk_file_chooser_set_select_multiple(chooser, TRUE);
    add_filter(chooser, "Reports and traces",
               (const char *[]){"*.asysrep", "*.acurep", "*.sqlite", "*.json", "*.json.gz", NULL});
    add_filter(chooser, "All files", (const char *[]){"*", NULL});
    gtk_native_dialog_set_modal(GTK_NATIVE_DIALOG(native), TRUE);
    g_signal_connect(native, "response", G_CALLBACK(files_chosen), self);
    gtk_native_dialog_show(GTK_NATIVE_DIALOG(native));
}

static gboolean files_dropped(Window *self, const GValue *value)
{
    for (GSList *file = g_value_get_boxed(value); file; file = file->next)
        open_file(self, file->data);
    return TRUE;
}

static void close_tab(GSimpleAction *action, GVariant *parameter, void *data)
{
    Window *self = data;
    AdwTabPage *page = adw_tab_view_get_selected_page(self->tabs);
    // Keys would go to a widget of the closed tab until the next frame.
    gtk_window_set_focus(self->window, NULL);
    if (page)
        adw_tab_view_close_page(self->tabs, page);
}

static void show_page(GSimpleAction *action, GVariant *parameter, void *data)
{
    AdwTabPage *page = adw_tab_view_get_selected_page(((Window *)data)->tabs);
    if (page)
        tab_show_nth_page(ASIGHT_TAB(adw_tab_page_get_child(page)), g_variant_get_int32(parameter));
}

static void apply_theme(GSimpleAction *action, const char *name)
{
    for (Theme theme = 0; theme_names[theme]; theme++) {
        if (g_strcmp0(name, theme_names[theme]) == 0) {
            theme_choose(theme);
            g_simple_action_set_state(action, g_variant_new_string(name));
        }
    }
}

static void choose_theme(GSimpleAction *action, GVariant *parameter, void *data)
{
    const char *name = g_variant_get_string(parameter, NULL);
    apply_theme(action, name);
    state_set_list("theme", (const char *[]){name, NULL}, NULL);
}

static void show_shortcuts(GSimpleAction *action, GVariant *parameter, void *data)
{
    shortcuts_show(((Window *)data)->window);
}

static void show_about(GSimpleAction *action, GVariant *parameter, void *data)
{
    gtk_show_about_dialog(((Window *)data)->window, "program-name", "Asight", "version",
                          ASIGHT_VERSION, "comments", "Timelines and kernel counters",
                          "logo-icon-name", APPLICATION_ID, NULL);
}

static void add_actions(Window *self, GtkApplication *application, const ViewerSettings *settings)
{
    static const GActionEntry actions[] = {
        {"open", choose_files},        {"close-tab", close_tab},
        {"page", show_page, "i"},      {"theme", choose_theme, "s", "'system'"},
        {"shortcuts", show_shortcuts}, {"about", show_about},
    };
    static const char *const keys[][4] = {
        {"win.open", "<Control>o"},
        {"win.close-tab", "<Control>w"},
        {"win.shortcuts", "<Control>question", "F1"},
        {"window.close", "<Control>q"},
    };
    GActionMap *map = G_ACTION_MAP(self->window);
    g_action_map_add_action_entries(map, actions, G_N_ELEMENTS(actions), self);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        gtk_application_set_accels_for_action(application, keys[i][0], keys[i] + 1);
    for (int page = 0; page < 9; page++) {
        g_autofree char *action = g_strdup_printf("win.page(%d)", page);
        g_autofree char *key = g_strdup_printf("<Control>%d", page + 1);
        gtk_application_set_accels_for_action(application, action, (const char *[]){key, NULL});
    }
    g_auto(GStrv) saved = state_list("theme");
    apply_theme(G_SIMPLE_ACTION(g_action_map_lookup_action(map, "theme")),
                settings->theme < 0 ? saved[0] : theme_names[settings->theme]);
}

static GtkWidget *main_menu(void)
{
    g_autoptr(GMenu) menu = g_menu_new(), themes = g_menu_new(), help = g_menu_new();
    g_menu_append(themes, "Follow the system", "win.theme::system");
    g_menu_append(themes, "Light", "win.theme::light");
    g_menu_append(themes, "Dark", "win.theme::dark");
    g_menu_append(help, "Keyboard shortcuts", "win.shortcuts");
    g_menu_append(help, "About Asight", "win.about");
    g_menu_append_section(menu, NULL, G_MENU_MODEL(themes));
    g_menu_append_section(menu, NULL, G_MENU_MODEL(help));
    return g_object_new(GTK_TYPE_MENU_BUTTON, "icon-name", "open-menu-symbolic", "menu-model", menu,
                        "primary", TRUE, "tooltip-text", "Menu", NULL);
}

static GtkWidget *header_new(Window *self)
{
    GtkWidget *recents = column_of(0, NULL);
    GtkWidget *popover = g_object_new(GTK_TYPE_POPOVER, "child", recents, NULL);
    g_signal_connect_swapped(popover, "show", G_CALLBACK(list_recents), recents);
    GtkWidget *open = g_object_new(ADW_TYPE_SPLIT_BUTTON, "label", "Open", "action-name",
                                   "win.open", "popover", popover, NULL);
    GtkWidget *bar = g_object_new(ADW_TYPE_TAB_BAR, "view", self->tabs, "autohide", FALSE,
                                  "expand-tabs", FALSE, "hexpand", TRUE, NULL);
    GtkWidget *header = adw_header_bar_new();
    adw_header_bar_pack_start(ADW_HEADER_BAR(header), open);
    adw_header_bar_set_title_widget(ADW_HEADER_BAR(header), styled(bar, "inline small"));
    adw_header_bar_pack_end(ADW_HEADER_BAR(header), main_menu());
    return header;
}

static GtkWidget *welcome_new(Window *self)
{
    GtkWidget *open = g_object_new(GTK_TYPE_BUTTON, "label", "Open a report…", "action-name",
                                   "win.open", "halign", GTK_ALIGN_CENTER, NULL);
    self->welcome_recents = column_of(0, NULL);
    gtk_widget_set_halign(self->welcome_recents, GTK_ALIGN_CENTER);
    return g_object_new(
        ADW_TYPE_STATUS_PAGE, "icon-name", APPLICATION_ID, "title", "Asight", "description",
        "Drop a report here, or a trace from torch.profiler or nsys.", "child",
        column_of(24, styled(open, "pill suggested-action"), self->welcome_recents, NULL), NULL);
}

static void tab_chosen(Window *self)
{
    AdwTabPage *page = adw_tab_view_get_selected_page(self->tabs);
    g_autofree char *title =
        page ? g_strconcat(adw_tab_page_get_title(page), " – Asight", NULL) : g_strdup("Asight");
    gtk_window_set_title(self->window, title);
    if (!page)
        list_recents(self->welcome_recents);
    gtk_stack_set_visible_child_name(self->content, page ? "tabs" : "welcome");
}

static gboolean let_go(void *tab)
{
    return G_SOURCE_REMOVE;
}

// GTK holds on to the widget that had the focus for a frame more, and it needs its document.
static void tab_detached(AdwTabView *tabs, AdwTabPage *page)
{
    Tab *tab = ASIGHT_TAB(adw_tab_page_get_child(page));
    tab_close(tab);
    g_timeout_add_full(G_PRIORITY_LOW, CLOSED_TAB_MS, let_go, g_object_ref(tab), g_object_unref);
}

static gboolean window_closing(Window *self)
{
    g_signal_handlers_disconnect_by_data(self->tabs, self);
    return FALSE;
}

GtkWindow *window_new(GtkApplication *application, const ViewerSettings *settings)
{
    Window *self = g_new0(Window, 1);
    self->window = GTK_WINDOW(adw_application_window_new(application));
    g_object_set_data_full(G_OBJECT(self->window), "window", self, g_free);
    add_actions(self, application, settings);
    if (!gdk_display_is_composited(gdk_display_get_default()))
        styled(GTK_WIDGET(self->window), "opaque");

    self->tabs = adw_tab_view_new();
    self->content = g_object_new(GTK_TYPE_STACK, "vexpand", TRUE, "hhomogeneous", FALSE,
                                 "vhomogeneous", FALSE, NULL);
    gtk_stack_add_named(self->content, welcome_new(self), "welcome");
    gtk_stack_add_named(self->content, GTK_WIDGET(self->tabs), "tabs");
    GtkWidget *toasts = g_object_new(ADW_TYPE_TOAST_OVERLAY, "child", self->content, NULL);
    adw_application_window_set_content(ADW_APPLICATION_WINDOW(self->window),
                                       column_of(0, header_new(self), toasts, NULL));
    g_signal_connect_swapped(self->tabs, "notify::selected-page", G_CALLBACK(tab_chosen), self);
    g_signal_connect(self->tabs, "page-detached", G_CALLBACK(tab_detached), NULL);
    g_signal_connect_swapped(self->window, "close-request", G_CALLBACK(window_closing), self);
    tab_chosen(self);

    GtkDropTarget *target = gtk_drop_target_new(GDK_TYPE_FILE_LIST, GDK_ACTION_COPY);
    g_signal_connect_swapped(target, "drop", G_CALLBACK(files_dropped), self);
    gtk_widget_add_controller(GTK_WIDGET(self->window), GTK_EVENT_CONTROLLER(target));

    WindowSize size =
        settings->size.width ? settings->size : (WindowSize){DEFAULT_WIDTH, DEFAULT_HEIGHT};
    gtk_window_set_default_size(self->window, size.width, size.height);
    // A default size is cut to fit the screen.
    if (settings->screenshot)
        gtk_widget_set_size_request(GTK_WIDGET(self->window), size.width, size.height);
    return self->window;
}
