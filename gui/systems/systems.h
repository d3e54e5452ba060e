// What the pages of a timeline report share.
#pragma once

#include "gui/document.h"
#include "gui/theme.h"
#include "report/stats/selection.h"
#include "report/view/outline.h"

typedef struct TimelinePage TimelinePage;
typedef struct EventsPage EventsPage;
typedef struct Task Task;

typedef struct {
    Tab *tab;
    Survey *survey;
    Outline *outline;
    GHashTable *meta; // asight_meta, as texts.

    // What the pages are about.
    bool has_selection;
    Span selection;
    GPtrArray *threads; // Track: those chosen. Empty for all.

    Span first_view;        // Of the timeline.
    TimelinePage *timeline; // These two are NULL until first shown.
    EventsPage *events;

    // The rest are private.
    GPtrArray *tasks, *watchers, *pages;
    GtkWidget *selection_chip, *selection_label, *threads_label;
} Systems;

// Work on the report, off the UI thread. `done` runs on the UI thread, unless the task was
// cancelled or met damage, and `free_data` runs either way.
typedef struct {
    void (*work)(Scanner *scanner, void *data);
    void (*done)(void *data);
    GDestroyNotify free_data;
} TaskKind;

// *slot holds the task until it ends. One that it held before is cancelled.
void task_start(Systems *systems, Task **slot, const TaskKind *kind, void *data);
void task_cancel(Task **slot);

// Frees a page's state with the document.
void systems_own(Systems *systems, void *page, GDestroyNotify free);

// NULL selects no time, so that the pages are about the whole run.
void systems_select(Systems *systems, const Span *time);
Span systems_time(const Systems *systems);
// Calls refresh(data) whenever `widget` is shown and the time or the threads have changed.
void systems_watch(Systems *systems, GtkWidget *widget, void (*refresh)(void *data), void *data);
bool systems_includes(const Systems *systems, const Track *track);

// The chosen time and threads, for a task to keep.
typedef struct {
    Span time;
    Selection selection;
} Scope;
void scope_init(Scope *scope, const Systems *systems);
void scope_clear(Scope *scope);

// A page's content, or in its place a spinner or a notice.
// `focus` gets the keys when the page is turned to. With NULL, the first part that can take them
// does.
GtkWidget *pane_new(GtkWidget *content, GtkWidget *focus);
void pane_show_content(GtkWidget *pane);
void pane_show_spinner(GtkWidget *pane);
void pane_show_notice(GtkWidget *pane, const char *title, const char *text);
// A search entry that completes from earlier searches. Enter remembers its text.
GtkWidget *search_entry_new(const char *placeholder, void (*changed)(void *data, const char *text),
                            void *data);
// Its items are never markup.
GtkWidget *menu_of(GPtrArray *texts, guint chosen, GCallback changed, void *data);

GdkRGBA entry_color(const Entry *entry);
// A small square of that colour.
GtkWidget *swatch_new(const Entry *entry);
// Returns the controller.
void *controller_add(GtkWidget *widget, void *controller);

GtkWidget *overview_page_new(void *document);
GtkWidget *timeline_page_new(void *document);
GtkWidget *events_page_new(void *document);
GtkWidget *functions_page_new(void *document);
GtkWidget *stats_page_new(void *document);

// Each turns to its page. The process may be NO_ID.
void timeline_go_to_entry(Systems *systems, const Entry *entry);
void timeline_go_to_time(Systems *systems, Span time, int64_t process);
void events_go_to_row(Systems *systems, const Row *row);
