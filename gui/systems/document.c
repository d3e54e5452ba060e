// A report of asys, or a trace that it can import: loading it, its tasks, and the selection.

#include "gui/systems/systems.h"
#include "gui/widgets.h"
#include "report/view/units.h"

enum {
    MOST_LISTED_THREADS = 500
};

struct Task {
    Systems *systems;
    Task **slot;
    const TaskKind *kind;
    void *data;
    atomic_bool is_cancelled;
    GError *damage;
};

static void run_task(void *data)
{
    Task *task = data;
    g_autoptr(Scanner) scanner = scanner_new(task->systems->survey, &task->is_cancelled);
    task->kind->work(scanner, task->data);
    report_check(scanner_report(scanner), &task->damage);
}

static void finish_task(void *data)
{
    Task *task = data;
    if (task->is_cancelled)
        return;
    *task->slot = NULL;
    if (task->damage)
        tab_fail(task->systems->tab, task->damage->message);
    else
        task->kind->done(task->data);
}

static void free_task(void *data)
{
    g_autofree Task *task = data;
    g_ptr_array_remove_fast(task->systems->tasks, task);
    task->kind->free_data(task->data);
    g_clear_error(&task->damage);
}

void task_cancel(Task **slot)
{
    if (*slot)
        (*slot)->is_cancelled = true;
    *slot = NULL;
}

void task_start(Systems *systems, Task **slot, const TaskKind *kind, void *data)
{
    task_cancel(slot);
    *slot = g_memdup2(&(Task){systems, slot, kind, data}, sizeof(Task));
    g_ptr_array_add(systems->tasks, *slot);
    tab_run_beside(systems->tab, run_task, finish_task, *slot, free_task);
}

typedef struct {
    GtkWidget *widget;
    void (*refresh)(void *data);
    void *data;
    bool is_stale;
} Watcher;

static void refresh_if_stale(Watcher *watcher)
{
    if (watcher->is_stale && gtk_widget_get_mapped(watcher->widget)) {
        watcher->is_stale = false;
        watcher->refresh(watcher->data);
    }
}

void systems_watch(Systems *systems, GtkWidget *widget, void (*refresh)(void *data), void *data)
{
    Watcher *watcher = g_memdup2(&(Watcher){widget, refresh, data, true}, sizeof(Watcher));
    g_ptr_array_add(systems->watchers, watcher);
    g_signal_connect_data(widget, "map", G_CALLBACK(refresh_if_stale), watcher, NULL,
                          G_CONNECT_SWAPPED | G_CONNECT_AFTER);
}

static void tell_watchers(Systems *systems)
{
    for (guint i = 0; i < systems->watchers->len; i++) {
        ((Watcher *)systems->watchers->pdata[i])->is_stale = true;
        refresh_if_stale(systems->watchers->pdata[i]);
    }
}

void systems_select(Systems *systems, const Span *time)
{
    if (!time && !systems->has_selection)
        return;
    systems->has_selection = time;
    gtk_widget_set_visible(systems->selection_chip, systems->has_selection);
    if (time) {
        systems->selection = *time;
        g_autofree char *text =
            g_strdup_printf("%s from %s", units_time(span_length(*time)).text,
                            units_instant(time->start, span_length(*time) / 10).text);
        label_set(systems->selection_label, text);
    }
    tell_watchers(systems);
}

Span systems_time(const Systems *systems)
{
    return systems->has_selection ? systems->selection : systems->survey->extent;
}

bool systems_includes(const Systems *systems, const Track *track)
{
    for (guint i = 0; i < systems->threads->len; i++) {
        const Track *thread = systems->threads->pdata[i];
        if (thread == track || (track->tid == NO_ID && thread->process == track->process))
            return true;
    }
    return !systems->threads->len;
}

void scope_init(Scope *scope, const Systems *systems)
{
    *scope = (Scope){systems_time(systems), {systems->has_selection ? &scope->time : NULL}};
    if (!systems->threads->len)
        return;
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(int64_t));
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    bool has_whole_processes = true;
    for (guint i = 0; i < systems->threads->len; i++) {
        const Track *thread = systems->threads->pdata[i];
        g_array_append_val(processes, thread->process->id);
        g_array_append_val(tids, thread->tid);
        for (guint n = 0; n < thread->process->threads->len; n++)
            has_whole_processes &= systems_includes(systems, thread->process->threads->pdata[n]);
    }
    scope->selection.processes = processes;
    // Choosing threads leaves out the work whose launch was not recorded.
    if (has_whole_processes)
        g_array_unref(tids);
    else
        scope->selection.tids = tids;
}

void scope_clear(Scope *scope)
{
    g_clear_pointer(&scope->selection.processes, g_array_unref);
    g_clear_pointer(&scope->selection.tids, g_array_unref);
}

static void thread_toggled(GtkCheckButton *button, Systems *systems)
{
    Track *thread = g_object_get_data(G_OBJECT(button), "thread");
    if (gtk_check_button_get_active(button))
        g_ptr_array_add(systems->threads, thread);
    else
        g_ptr_array_remove(systems->threads, thread);
    guint count = systems->threads->len;
    g_autofree char *text = count == 1 ? title_of_track(systems->threads->pdata[0])
                            : count    ? g_strdup_printf("%u threads", count)
                                       : g_strdup("All threads");
    label_set(systems->threads_label, text);
    tell_watchers(systems);
}

static void process_toggled(GtkCheckButton *button, GtkWidget *threads)
{
    for (GtkWidget *child = gtk_widget_get_first_child(threads); child;
         child = gtk_widget_get_next_sibling(child))
        gtk_check_button_set_active(GTK_CHECK_BUTTON(child), gtk_check_button_get_active(button));
}

// Takes the title.
static GtkWidget *check_box_new(char *title)
{
    g_autofree char *shown = shown_text(title, 60);
    g_free(title);
    return gtk_check_button_new_with_label(shown);
}

static void list_threads(GtkMenuButton *button, void *data)
{
    Systems *systems = data;
    if (gtk_menu_button_get_popover(button))
        return;
    GtkWidget *list =
        column_of(0, label_new("For Events, Functions and Stats", "dim-label padded"), NULL);
    for (guint i = 0, count = 0; i < systems->survey->processes->len; i++) {
        const Process *process = systems->survey->processes->pdata[i];
        GtkWidget *threads = column_of(0, NULL), *all = check_box_new(title_of_process(process));
        gtk_widget_set_margin_start(threads, 22);
        gtk_widget_set_visible(threads, (count += process->threads->len) <= MOST_LISTED_THREADS);
        g_signal_connect(all, "toggled", G_CALLBACK(process_toggled), threads);
        for (guint n = 0; n < process->threads->len; n++) {
            GtkWidget *box = check_box_new(title_of_track(process->threads->pdata[n]));
            g_object_set_data(G_OBJECT(box), "thread", process->threads->pdata[n]);
            g_signal_connect(box, "toggled", G_CALLBACK(thread_toggled), systems);
            gtk_box_append(GTK_BOX(threads), box);
        }
        gtk_widget_set_visible(all, process->threads->len > 0);
        gtk_box_append(GTK_BOX(list), column_of(0, all, threads, NULL));
    }
    GtkWidget *scroller =
        g_object_new(GTK_TYPE_SCROLLED_WINDOW, "child", list, "hscrollbar-policy", GTK_POLICY_NEVER,
                     "propagate-natural-height", TRUE, "propagate-natural-width", TRUE,
                     "max-content-height", 480, NULL);
    gtk_menu_button_set_popover(button, g_object_new(GTK_TYPE_POPOVER, "child", scroller, NULL));
}

static void select_nothing(Systems *systems)
{
    systems_select(systems, NULL);
}

static void attach(void *document)
{
    Systems *systems = document;
    const char *backend = g_hash_table_lookup(systems->meta, "backend");
    bool is_imported = g_hash_table_contains(systems->meta, "imported_from");
    tab_set_backend(systems->tab, !backend && is_imported ? "imported" : backend);
    systems->selection_label = label_new("", "numeric");
    systems->selection_chip =
        styled(row_of(2, systems->selection_label,
                      icon_button_new("window-close-symbolic", "Select no time",
                                      G_CALLBACK(select_nothing), systems),
                      NULL),
               "selection-chip");
    gtk_widget_set_visible(systems->selection_chip, FALSE);
    tab_add_tool(systems->tab, systems->selection_chip);

    systems->threads_label = label_new("All threads", NULL);
    GtkWidget *threads = g_object_new(GTK_TYPE_MENU_BUTTON, "child", systems->threads_label,
                                      "always-show-arrow", TRUE, "has-frame", FALSE, NULL);
    gtk_menu_button_set_create_popup_func(GTK_MENU_BUTTON(threads), list_threads, systems, NULL);
    tab_add_tool(systems->tab, threads);
}

static void show_time(void *document, Span time)
{
    Systems *systems = document;
    Span extent = systems->survey->extent;
    time = (Span){MAX(time.start, extent.start), MIN(time.end, extent.end)};
    if (time.start < time.end) {
        systems->first_view = time;
        systems_select(systems, &time);
        return;
    }
    g_autofree char *message = g_strdup_printf(
        "--range is outside the report, which runs from %s to %s",
        units_instant(extent.start, 1000).text, units_instant(extent.end, 1000).text);
    tab_refuse(systems->tab, message);
}

static void close_systems(void *document)
{
    Systems *systems = document;
    for (guint i = 0; i < systems->tasks->len; i++)
        ((Task *)systems->tasks->pdata[i])->is_cancelled = true;
}

static void free_systems(void *document)
{
    g_autofree Systems *systems = document;
    g_ptr_array_unref(systems->pages);
    g_clear_pointer(&systems->outline, outline_free);
    survey_free(systems->survey);
    g_hash_table_unref(systems->meta);
    g_ptr_array_unref(systems->threads);
    g_ptr_array_unref(systems->tasks);
    g_ptr_array_unref(systems->watchers);
}

typedef struct {
    void *page;
    GDestroyNotify free;
} OwnedPage;

static void free_page(void *data)
{
    g_autofree OwnedPage *owned = data;
    owned->free(owned->page);
}

void systems_own(Systems *systems, void *page, GDestroyNotify free)
{
    g_ptr_array_add(systems->pages, g_memdup2(&(OwnedPage){page, free}, sizeof(OwnedPage)));
}

static bool show_progress(void *tab, const char *stage, double share)
{
    return tab_progress(tab, stage, share);
}

static bool read_outline(Systems *systems, GError **error)
{
    g_autoptr(Scanner) scanner = scanner_new(systems->survey, NULL);
    Report *report = scanner_report(scanner);
    tab_progress(systems->tab, "Laying out the rows", -1);
    systems->outline = outline_new(scanner);
    g_autoptr(Rows) rows = report_select(report, "SELECT name, value FROM meta");
    while (report_next(report, rows)) {
        g_hash_table_insert(systems->meta, (char *)report_text(report, rows, 0),
                            (char *)report_text(report, rows, 1));
    }
    return report_check(report, error);
}

static void *load(Tab *tab, const char *path, GError **error)
{
    Survey *survey = survey_open(path, show_progress, tab, error);
    if (!survey)
        return NULL;
    Systems *systems = g_new(Systems, 1);
    *systems = (Systems){
        .tab = tab,
        .survey = survey,
        .meta = g_hash_table_new(g_str_hash, g_str_equal),
        .threads = g_ptr_array_new(),
        .first_view = survey->extent,
        .tasks = g_ptr_array_new(),
        .watchers = g_ptr_array_new_with_free_func(g_free),
        .pages = g_ptr_array_new_with_free_func(free_page),
    };
    if (!read_outline(systems, error))
        g_clear_pointer(&systems, free_systems);
    return systems;
}

static const DocumentPage pages[] = {
    {"overview", "Overview", overview_page_new}, {"timeline", "Timeline", timeline_page_new},
    {"events", "Events", events_page_new},       {"functions", "Functions", functions_page_new},
    {"stats", "Stats", stats_page_new},          {0},
};

const DocumentKind systems_document = {
    .load = load,
    .free = free_systems,
    .attach = attach,
    .close = close_systems,
    .show_time = show_time,
    .pages = pages,
};
