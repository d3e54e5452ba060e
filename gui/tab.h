// What the window needs of a tab.
#pragma once

#include "gui/document.h"
#include "gui/options.h"

// Starts loading at once. `settings` may be NULL, and must otherwise outlive the tab.
Tab *tab_new(const char *path, const ViewerSettings *settings);
void tab_close(Tab *tab);
// Whether it is loading or has jobs.
bool tab_is_busy(Tab *tab);
// NULL unless it shows an error.
const GError *tab_error(Tab *tab);
void tab_show_nth_page(Tab *tab, int index);
