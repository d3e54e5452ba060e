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
};

void shortcuts_show(GtkWindow *parent)
{
    GtkWidget *groups = styled(row_of(36, NULL), "page"), *grid = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(shortcuts); i++) {
        GtkWidget *action = label_new(shortcuts[i].action, shortcuts[i].keys ? NULL : "heading");
        if (!shortcuts[i].keys) {
            grid = facts_new();
            gtk_box_append(GTK_BOX(groups), column_of(12, action, grid, NULL));
            continue;
        }
        GtkWidget *keys = gtk_shortcut_label_new(shortcuts[i].keys);
        gtk_grid_attach(GTK_GRID(grid), keys, 0, i, 1, 1);
        gtk_grid_attach(GTK_GRID(grid), action, 1, i, 1, 1);
    }
    GtkWindow *window = g_object_new(ADW_TYPE_WINDOW, "title", "Keyboard shortcuts", "modal", TRUE,
                                     "transient-for", parent, "resizable", FALSE, "content",
                                     column_of(0, adw_header_bar_new(), groups, NULL), NULL);
    shortcut_add(groups, "Escape", (void (*)(void *))gtk_window_close, window);
    gtk_window_present(window);
}
