// The window that lists the keys. docs/viewer.md has them too.

#include "gui/widgets.h"
#include "gui/window.h"

// A row with no keys begins a group.
static const struct {
    const char *keys, *action;
} shortcuts[] = {
    {NULL, "Everywhere"},
    {"<Control>o", "Open reports"},
    {"<Control>w", "Close the tab"},
    {"<Control>Tab", "Next tab"},
    {"<Control>1...9", "Go to a page"},
    {"<Control>f", "Search or filter"},
    {"<Control>c", "Copy the selected rows"},
    {"F10", "Menu"},
    {"F1", "These shortcuts"},
    {"<Control>q", "Quit"},
    {NULL, "Kernels"},
    {"<Alt>Up <Alt>Down", "Previous, next launch"},
    {"<Control>l", "Choose a launch"},
    {"<Control>b", "Set the baseline"},
    {"<Control><Shift>b", "Clear the baseline"},
    {"F4", "Next hottest line"},
    {"<Shift>F4", "Hotter line"},
    {NULL, "Moving about a timeline"},
    {"w s", "Zoom in, out"},
    {"a d", "Pan left, right"},
    {"z", "Zoom to the selection"},
    {"Home", "Show the whole run"},
    {"<Alt>Left <Alt>Right", "Back, forward"},
    {"F3 <Shift>F3", "Next, previous match"},
    {"Up Down", "Choose a row"},
    {"Page_Up Page_Down", "Scroll the rows"},
    {"space", "Space folds or unfolds the row"},
    {"p", "Pin the row"},
    {NULL, "Selecting in a timeline"},
    {"Left Right", "Previous, next event of the row"},
    {"l", "Follow the event's link"},
    {"t", "Select the event's time, or the view's"},
    {"m", "Add a mark"},
    {"k", "Name launches by kernel or by function"},
    {"<Control>c", "Copy the event's details"},
    {"<Control><Shift>c", "Copy the kernel's acu command"},
    {"Menu", "More actions"},
    {"Escape", "Select nothing"},
};

void shortcuts_show(GtkWindow *parent)
{
    GtkWidget *groups = g_object_new(GTK_TYPE_GRID, "column-spacing", 48, "row-spacing", 20, NULL);
    GtkWidget *grid = NULL;
    styled(groups, "page small");
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(shortcuts); i++) {
        GtkWidget *action = label_new(shortcuts[i].action, shortcuts[i].keys ? NULL : "heading");
        gtk_label_set_ellipsize(GTK_LABEL(action), PANGO_ELLIPSIZE_NONE);
        if (!shortcuts[i].keys) {
            grid = facts_new();
            gtk_grid_attach(GTK_GRID(groups), column_of(8, action, grid, NULL), count % 2,
                            count / 2, 1, 1);
            count++;
            continue;
        }
        GtkWidget *keys = gtk_shortcut_label_new(shortcuts[i].keys);
        gtk_grid_attach(GTK_GRID(grid), keys, 0, i, 1, 1);
        gtk_grid_attach(GTK_GRID(grid), action, 1, i, 1, 1);
    }
    GtkWidget *scroller =
        g_object_new(GTK_TYPE_SCROLLED_WINDOW, "child", groups, "propagate-natural-width", TRUE,
                     "propagate-natural-height", TRUE, "vexpand", TRUE, NULL);
    GtkWindow *window =
        g_object_new(ADW_TYPE_WINDOW, "title", "Keyboard shortcuts", "modal", TRUE, "transient-for",
                     parent, "content", column_of(0, adw_header_bar_new(), scroller, NULL), NULL);
    shortcut_add(groups, "Escape", (void (*)(void *))gtk_window_close, window);
    gtk_window_present(window);
}
