// What the viewer remembers between runs, in $XDG_STATE_HOME/asight: the theme, recent files,
// searches, and each report's marks. Reports are never written.
#pragma once

#include <glib.h>

// Makes every list start empty, and keeps none, so that a screenshot shows no one's habits.
void state_disable(void);
// A list that was never set is empty.
GStrv state_list(const char *name);
// Returns FALSE, with the cause, if it could not be saved.
gboolean state_set_list(const char *name, const char *const *items, GError **error);
// Puts an item first in a list of recent ones.
void state_remember(const char *name, const char *item);
