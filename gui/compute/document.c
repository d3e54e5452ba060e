// A report of acu: which of its launches is shown, and which is the baseline.

#include "gui/compute/compute.h"
#include "gui/data_table.h"

enum {
    PAGE_WIDTH = 1320,
    PICKER_WIDTH = 480,
    PICKER_HEIGHT = 420,
};

typedef struct {
    GtkWidget *widget;
    void (*show)(void *data);
    void *data;
    bool is_stale;
} Watcher;

static HeldLaunch *baseline;
static GList *documents;

const HeldLaunch *compute_baseline(void)
{
    return baseline;
}

static void refresh(Watcher *watcher)
{
    if (!watcher->is_stale || !gtk_widget_get_mapped(watcher->widget))
        return;
    watcher->is_stale = false;
    watcher->show(watcher->data);
}

void compute_watch(Compute *compute, GtkWidget *widget, void (*show)(void *data), void *data)
{
    Watcher *watcher = g_memdup2(&(Watcher){widget, show, data, true}, sizeof(Watcher));
    g_ptr_array_add(compute->watchers, watcher);
    g_signal_connect_data(widget, "map", G_CALLBACK(refresh), watcher, NULL,
                          G_CONNECT_SWAPPED | G_CONNECT_AFTER);
}

static void tell_watchers(Compute *compute)
{
    for (unsigned i = 0; i < compute->watchers->len && !tab_is_closed(compute->tab); i++) {
        Watcher *watcher = compute->watchers->pdata[i];
        watcher->is_stale = true;
        refresh(watcher);
    }
}

static void set_baseline(HeldLaunch *held)
{
    held_launch_unref(baseline);
    baseline = held_launch_ref(held);
    for (GList *document = documents; document; document = document->next)
        tell_watchers(document->data);
}

// Selecting

typedef struct {
    Compute *compute;
    int64_t id;
    char *folder; // To search for sources, or NULL.
    HeldLaunch *held;
    GError *error;
} Fetch;

static void fetch_launch(void *data)
{
    Fetch *fetch = data;
    if (fetch->folder)
        kernel_file_search(fetch->compute->file, fetch->folder);
    fetch->held = held_launch_read(fetch->compute->file, fetch->id, &fetch->error);
}

static void show_fetched(void *data)
{
    Fetch *fetch = data;
    Compute *compute = fetch->compute;
    compute->is_reading = false;
    if (!fetch->held) {
        tab_fail(compute->tab, fetch->error->message);
    } else if (fetch->id != compute->wanted) {
        compute_select(compute, compute->wanted);
    } else {
        held_launch_unref(compute->held);
        compute->held = g_steal_pointer(&fetch->held);
        tab_set_backend(compute->tab, compute->held->launch.backend);
        tell_watchers(compute);
        if (fetch->folder && held_launch_missing_sources(compute->held))
            toast(GTK_WIDGET(compute->tab),
                  "Some files are not there, have changed, or were missing when acu ran");
    }
}

static void free_fetch(void *data)
{
    Fetch *fetch = data;
    held_launch_unref(fetch->held);
    g_free(fetch->folder);
    g_clear_error(&fetch->error);
    g_free(fetch);
}

static void fetch_wanted(Compute *compute, const char *folder)
{
    Fetch fetch = {compute, compute->wanted, g_strdup(folder)};
    compute->is_reading = true;
    tab_run(compute->tab, fetch_launch, show_fetched, g_memdup2(&fetch, sizeof fetch), free_fetch);
}

void compute_find_sources(Compute *compute, const char *folder)
{
    fetch_wanted(compute, folder);
}

// One is read at a time, so that holding down an arrow key queues no work.
void compute_select(Compute *compute, int64_t id)
{
    compute->wanted = id;
    if (!compute->is_reading && id != compute->held->launch.id)
        fetch_wanted(compute, NULL);
}

void compute_show_source(Compute *compute, int64_t id, const Where *where)
{
    compute->goal = *where;
    compute_select(compute, id);
    tab_show_page(compute->tab, where->instruction ? "source" : "details");
}

// The bar above each page

typedef struct {
    Compute *compute;
    GtkWidget *previous, *next, *picker, *name, *facts, *problem;
    GtkWidget *chip, *set, *clear;
    DataTable *table;
} LaunchBar;

static int64_t id_at(const Compute *compute, int row)
{
    return g_array_index(compute->list->rows, LaunchRow, row).id;
}

static void step(Compute *compute, int direction)
{
    int row = launch_list_find(compute->list, compute->wanted) + direction;
    if (row >= 0 && row < (int)compute->list->rows->len)
        compute_select(compute, id_at(compute, row));
}

static void step_back(void *compute)
{
    step(compute, -1);
}

static void step_on(void *compute)
{
    step(compute, 1);
}

static bool shows_baseline(const Compute *compute)
{
    return baseline && baseline->file == compute->file &&
           baseline->launch.id == compute->held->launch.id;
}

static void toggle_baseline(void *data)
{
    Compute *compute = data;
    set_baseline(shows_baseline(compute) ? NULL : compute->held);
}

static void clear_baseline(void *unused)
{
    set_baseline(NULL);
}

static void pick(DataTable *table, int row, LaunchBar *bar)
{
    gtk_menu_button_popdown(GTK_MENU_BUTTON(bar->picker));
    compute_select(bar->compute, id_at(bar->compute, row));
}

static void pick_first(LaunchBar *bar)
{
    const GArray *rows = data_table_rows(bar->table);
    if (rows->len)
        pick(bar->table, g_array_index(rows, int, 0), bar);
}

static void preview(DataTable *table, int row, LaunchBar *bar)
{
    compute_select(bar->compute, id_at(bar->compute, row));
}

static void prepare_picker(GtkMenuButton *button, void *data)
{
    LaunchBar *bar = data;
    if (!bar->table) {
        bar->table = data_table_new();
        data_table_set(bar->table, launch_list_brief_sheet(bar->compute->list));
        GtkWidget *search = data_table_search_new(bar->table, "Find a kernel");
        g_signal_connect(bar->table, "row-selected", G_CALLBACK(preview), bar);
        g_signal_connect(bar->table, "row-activated", G_CALLBACK(pick), bar);
        g_signal_connect_swapped(search, "activate", G_CALLBACK(pick_first), bar);
        g_signal_connect_swapped(search, "stop-search", G_CALLBACK(gtk_menu_button_popdown),
                                 button);
        GtkWidget *content = column_of(6, search, bar->table, NULL);
        gtk_widget_set_size_request(content, PICKER_WIDTH, PICKER_HEIGHT);
        gtk_menu_button_set_popover(button,
                                    g_object_new(GTK_TYPE_POPOVER, "child", content, "has-arrow",
                                                 FALSE, "halign", GTK_ALIGN_START, NULL));
    }
    data_table_select(bar->table, launch_list_find(bar->compute->list, bar->compute->wanted));
}

static void show_baseline(LaunchBar *bar)
{
    const Compute *compute = bar->compute;
    gtk_widget_set_visible(bar->chip, baseline != NULL);
    gtk_widget_set_visible(bar->clear, baseline != NULL);
    gtk_widget_set_sensitive(bar->set, !shows_baseline(compute));
    if (!baseline)
        return;
    bool is_foreign = baseline->file != compute->file;
    g_autofree char *text = g_strdup_printf(
        "Baseline: %s%s%" G_GINT64_FORMAT " · %s", is_foreign ? baseline->file->title : "",
        is_foreign ? ", " : "", baseline->launch.id, baseline->launch.kernel->label);
    label_set(bar->chip, text);
}

static void show_bar(void *data)
{
    LaunchBar *bar = data;
    const Launch *launch = &bar->compute->held->launch;
    unsigned row = launch_list_find(bar->compute->list, launch->id);
    gtk_widget_set_sensitive(bar->previous, row > 0);
    gtk_widget_set_sensitive(bar->next, row + 1 < bar->compute->list->rows->len);
    g_autofree char *name =
        g_strdup_printf("%" G_GINT64_FORMAT " · %s", launch->id, launch->kernel->label);
    g_autofree char *facts =
        g_strdup_printf("grid %s · block %s · %s", figure_of_shape(launch->grid).text,
                        figure_of_shape(launch->block).text, launch->device_name);
    g_autofree char *problem =
        g_strconcat("This launch's values are incomplete: ", launch->problem, NULL);
    label_set(bar->name, name);
    label_set(bar->facts, facts);
    label_set(bar->problem, problem);
    gtk_widget_set_visible(bar->problem, launch->problem != NULL);
    show_baseline(bar);
}

GtkWidget *launch_page_new(Compute *compute, GtkWidget *content, GtkWidget *focus)
{
    LaunchBar *bar = owned_by(content, g_new(LaunchBar, 1), g_free);
    *bar = (LaunchBar){
        .compute = compute,
        .previous = icon_button_new("go-up-symbolic", "Previous launch (Alt+Up)",
                                    G_CALLBACK(step_back), compute),
        .next = icon_button_new("go-down-symbolic", "Next launch (Alt+Down)", G_CALLBACK(step_on),
                                compute),
        .picker = styled(gtk_menu_button_new(), "flat"),
        .name = label_new("", "heading"),
        .facts = label_new("", "dim-label small numeric"),
        .problem = paragraph_new("", "warning tool-strip"),
        .chip = label_new("", "chip good"),
        .set = text_button_new("Set as baseline", G_CALLBACK(toggle_baseline), compute),
        .clear = icon_button_new("window-close-symbolic", "Clear the baseline (Ctrl+Shift+B)",
                                 G_CALLBACK(clear_baseline), NULL),
    };
    g_object_set(bar->picker, "child", bar->name, "always-show-arrow", TRUE, "tooltip-text",
                 "Choose a launch (Ctrl+L)", NULL);
    gtk_menu_button_set_create_popup_func(GTK_MENU_BUTTON(bar->picker), prepare_picker, bar, NULL);
    gtk_widget_set_tooltip_text(bar->set,
                                "Every page of every tab then shows differences (Ctrl+B)");
    gtk_widget_set_valign(bar->chip, GTK_ALIGN_CENTER);
    GtkWidget *strip = row_of(6, row_of(0, bar->previous, bar->next, NULL), bar->picker, bar->facts,
                              spacer_new(), bar->chip, bar->clear, bar->set, NULL);
    shortcut_add(strip, "<Alt>Up", step_back, compute);
    shortcut_add(strip, "<Alt>Down", step_on, compute);
    shortcut_add(strip, "<Control>b", toggle_baseline, compute);
    shortcut_add(strip, "<Control><Shift>b", clear_baseline, NULL);
    shortcut_add(strip, "<Control>l", (void (*)(void *))gtk_menu_button_popup, bar->picker);
    compute_watch(compute, strip, show_bar, bar);
    g_signal_connect(focus, "map", G_CALLBACK(take_focus_soon), NULL);
    return column_of(0, styled(strip, "tool-strip"), bar->problem, content, NULL);
}

typedef struct {
    Compute *compute;
    GtkWidget *column;
    void (*fill)(Compute *compute, GtkBox *column);
} Filling;

static void refill(void *data)
{
    Filling *filling = data;
    box_clear(filling->column);
    filling->fill(filling->compute, GTK_BOX(filling->column));
}

GtkWidget *filled_page_new(Compute *compute, void (*fill)(Compute *compute, GtkBox *column))
{
    GtkWidget *column = column_of(12, NULL);
    Filling *filling = owned_by(column, g_new(Filling, 1), g_free);
    *filling = (Filling){compute, column, fill};
    compute_watch(compute, column, refill, filling);
    GtkWidget *scrolled = scrolled_page_new(column, PAGE_WIDTH);
    return launch_page_new(compute, scrolled, scrolled);
}

// The document

static void free_compute(void *document)
{
    Compute *compute = document;
    g_ptr_array_unref(compute->watchers);
    held_launch_unref(compute->held);
    topology_clear(&compute->topology);
    launch_list_free(compute->list);
    kernel_file_unref(compute->file);
    g_free(compute);
}

static bool note_progress(void *tab, size_t launches)
{
    return tab_progress(tab, "Reading the launches and applying the rules", -1);
}

static bool read_report(Compute *compute, const char *path, GError **error)
{
    if (!(compute->file = kernel_file_open(path, error)) ||
        !(compute->list =
              launch_list_read(compute->file->report, note_progress, compute->tab, error)))
        return false;
    if (!compute->list->rows->len)
        return fail(error, "%s has no launches", path);
    compute->topology = topology_read(compute->file->report);
    const KernelSummary *heaviest = compute->list->summary->kernels->pdata[0];
    compute->wanted = heaviest->heaviest_launch;
    compute->held = held_launch_read(compute->file, compute->wanted, error);
    return compute->held;
}

static void *load(Tab *tab, const char *path, GError **error)
{
    Compute *compute = g_new(Compute, 1);
    *compute = (Compute){tab, .watchers = g_ptr_array_new_with_free_func(g_free)};
    if (read_report(compute, path, error))
        return compute;
    free_compute(compute);
    return NULL;
}

static void attach(void *document)
{
    Compute *compute = document;
    documents = g_list_prepend(documents, compute);
    tab_set_backend(compute->tab, compute->held->launch.backend);
}

static void detach(void *document)
{
    documents = g_list_remove(documents, document);
    free_compute(document);
}

const DocumentKind compute_document = {
    .load = load,
    .free = detach,
    .attach = attach,
    .pages =
        (const DocumentPage[]){
            {"launches", "Launches", launches_page_new},
            {"details", "Details", details_page_new},
            {"source", "Source", source_page_new},
            {"memory", "Memory", memory_page_new},
            {"roofline", "Roofline", roofline_page_new},
            {"occupancy", "Occupancy", occupancy_page_new},
            {"raw", "Raw", raw_page_new},
            {"topology", "Topology", topology_page_new},
            {0},
        },
};
