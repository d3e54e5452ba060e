// What the pages of a kernel report share.
#pragma once

#include "gui/document.h"
#include "gui/theme.h"
#include "gui/widgets.h"
#include "report/compute/topology.h"
#include "report/view/kernel_charts.h"
#include "report/view/kernel_list.h"

#include <math.h>

// Once it has loaded, only the tab's jobs may query the report.
typedef struct {
    Tab *tab;
    KernelFile *file;
    LaunchList *list;
    Topology topology;
    HeldLaunch *held; // The launch that the pages show.
    int64_t wanted;   // The one that they will show once it has been read.
    bool is_reading;
    Where goal; // What the source page is to select next, if it names an instruction.
    GPtrArray *watchers;
} Compute;

// document.c

// Shared by all tabs, so that one report can be set against another. May be NULL.
const HeldLaunch *compute_baseline(void);
void compute_select(Compute *compute, int64_t id);
void compute_show_source(Compute *compute, int64_t id, const Where *where);
void compute_find_sources(Compute *compute, const char *folder);
// Calls show(data) whenever `widget` is on the screen and the launch or the baseline has changed.
void compute_watch(Compute *compute, GtkWidget *widget, void (*show)(void *data), void *data);
// Puts the bar that chooses the launch and the baseline above `content`. Whenever the page is
// shown, the keyboard goes to `focus` or into it.
GtkWidget *launch_page_new(Compute *compute, GtkWidget *content, GtkWidget *focus);
// Such a page that scrolls, and whose column is emptied and filled again at each change.
GtkWidget *filled_page_new(Compute *compute, void (*fill)(Compute *compute, GtkBox *column));

// parts.c

// Frees `data` with the widget, and returns it.
void *owned_by(GtkWidget *widget, void *data, GDestroyNotify destroy);
GtkWidget *side_by_side(GtkWidget *left, GtkWidget *right);
// Adds small print to a panel, and returns the panel.
GtkWidget *with_note(GtkWidget *panel, const char *format, ...) G_GNUC_PRINTF(2, 3);
GtkWidget *change_label_new(Change change);
GdkRGBA change_color(Change change);
GdkRGBA stall_color(StallFamily family);
GtkWidget *reading_tile_new(const char *title, Reading now, Reading old, Change change);
GtkWidget *metric_tile_new(const HeldLaunch *held, const char *title, MetricId metric);
// Takes the bars, which must not be empty.
GtkWidget *bars_new(Bars bars, bool are_stalls);
// NULL if the launch has no such bars.
GtkWidget *bars_panel_new(const HeldLaunch *held, BarKind kind);
int section_row_count(const HeldLaunch *held, SectionId section); // Those that are available.
GtkWidget *section_panel_new(const HeldLaunch *held, SectionId section);
// A short sheet, whole. Takes it.
GtkWidget *sheet_panel_new(const char *title, Sheet *sheet);
// With `compute`, it shows the blamed line and leads to it.
GtkWidget *advice_card_new(Compute *compute, const Advice *advice);
// The problems and notes of the rules for those sections. NULL if there are none.
GtkWidget *advice_panel_new(Compute *compute, SectionMask mask);
// Accepts a NULL child.
void column_add(GtkBox *column, GtkWidget *child);

GtkWidget *launches_page_new(void *document);
GtkWidget *details_page_new(void *compute);
GtkWidget *raw_page_new(void *compute);
GtkWidget *roofline_page_new(void *compute);
GtkWidget *occupancy_page_new(void *compute);
GtkWidget *memory_page_new(void *compute);
GtkWidget *topology_page_new(void *compute);
GtkWidget *source_page_new(void *compute);
