// How a kind of report plugs into the window. Each open file is a document in a Tab of its own.
#pragma once

#include "common/error.h"
#include "report/stats/spans.h"

#include <adwaita.h>

G_DECLARE_FINAL_TYPE(Tab, tab, ASIGHT, TAB, AdwBin)

typedef struct {
    const char *name; // As --page takes it.
    const char *title;
    // Called when the page is first shown. The widget's "map" signal tells of later showings.
    GtkWidget *(*build)(void *document);
} DocumentPage;

typedef struct {
    // Runs off the UI thread, and so may touch no widget. It should call tab_progress often.
    void *(*load)(Tab *tab, const char *path, GError **error);
    // Called on the UI thread, after the tab's widgets have gone and its jobs have ended.
    void (*free)(void *document);
    // Optional. Called on the UI thread once it is loaded, before any page is built.
    void (*attach)(void *document);
    // Optional. Called when the tab is closed, to end its jobs early.
    void (*close)(void *document);
    // Optional, for --range.
    void (*show_time)(void *document, Span time);
    const DocumentPage *pages; // Ends with a NULL name. The first is shown first.
} DocumentKind;

extern const DocumentKind systems_document;
extern const DocumentKind compute_document;

// For any thread. `share` is from 0 to 1, or negative if unknown, and `stage` is a constant text.
// Returns false once the tab has been closed, and the work should then end.
bool tab_progress(Tab *tab, const char *stage, double share);
bool tab_is_closed(Tab *tab);

// The rest are for the UI thread.

// Runs work(data) on another thread, then done(data) on this one unless the tab has been closed,
// and then free_data(data) if that is given. A tab's jobs run one at a time, in order.
// --screenshot waits for them.
void tab_run(Tab *tab, void (*work)(void *data), void (*done)(void *data), void *data,
             GDestroyNotify free_data);

// The same, but it starts at once, beside the tab's other jobs.
void tab_run_beside(Tab *tab, void (*work)(void *data), void (*done)(void *data), void *data,
                    GDestroyNotify free_data);
// Makes --screenshot wait for work that is not a job.
void tab_set_waiting(Tab *tab, bool is_waiting);

// False if the document has no such page.
bool tab_show_page(Tab *tab, const char *name);
// Puts a widget beside the page switcher, where every page has it.
void tab_add_tool(Tab *tab, GtkWidget *widget);
// Shows which back end ran: "gpu", "builtin", "none" or "imported". NULL shows nothing.
void tab_set_backend(Tab *tab, const char *backend);
// Says that the command line asked for what cannot be shown. It fails a --screenshot.
void tab_refuse(Tab *tab, const char *message);
// Replaces the pages with a message, as when damage is found late.
void tab_fail(Tab *tab, const char *message);

const char *tab_path(Tab *tab);
const char *tab_title(Tab *tab);
// NULL unless it has loaded a document of that kind.
void *tab_document(Tab *tab, const DocumentKind *kind);
// The window's tabs, this one among them. The array holds a reference to each, and a reference to a
// tab keeps its document alive after it is closed.
GPtrArray *tab_siblings(Tab *tab);
