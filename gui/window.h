// The window: its tabs, menus and shortcuts.
#pragma once

#include "gui/tab.h"

#define APPLICATION_ID "io.asight.Viewer"

GtkWindow *window_new(GtkApplication *application, const ViewerSettings *settings);
// Shows the file's tab, opening it if it has none. `settings` is as for tab_new.
Tab *window_open(GtkWindow *window, const char *path, const ViewerSettings *settings);
// Whether any tab is.
bool window_is_busy(GtkWindow *window);

void shortcuts_show(GtkWindow *parent);
