#include "gui/tab.h"

#include "gui/widgets.h"
#include "report/compute/format.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    PROGRESS_PERIOD_MS = 100,
    PROGRESS_STEPS = 1000,
    APPLICATION_ID_OFFSET = 68, // In a SQLite file.
};

struct _Tab {
    AdwBin parent;
    char *path, *title;
    const ViewerSettings *settings;
    const DocumentKind *kind;
    void *document;
    GError *error;
    bool is_attached;

    GThreadPool *worker, *side_workers;
    int job_count;
    bool is_waiting;
    // Shared with the worker.
    int is_closed, progress;
    const char *stage;

    guint progress_timer;
    GtkWidget *progress_bar, *tools, *backend;
    GtkStack *pages;
};

G_DEFINE_TYPE(Tab, tab, ADW_TYPE_BIN)

typedef struct {
    Tab *tab;
    void (*work)(void *), (*done)(void *);
    void *data;
    GDestroyNotify free_data;
} Job;

static gboolean finish_job(void *data)
{
    g_autofree Job *job = data;
    job->tab->job_count--;
    if (!tab_is_closed(job->tab))
        job->done(job->data);
    if (job->free_data)
        job->free_data(job->data);
    g_object_unref(job->tab);
    return G_SOURCE_REMOVE;
}

static void run_job(void *data, void *unused)
{
    Job *job = data;
    if (!tab_is_closed(job->tab))
        job->work(job->data);
    g_idle_add_full(G_PRIORITY_DEFAULT, finish_job, job, NULL);
}

void tab_run(Tab *tab, void (*work)(void *data), void (*done)(void *data), void *data,
             GDestroyNotify free_data)
{
    Job job = {g_object_ref(tab), work, done, data, free_data};
    tab->job_count++;
    g_thread_pool_push(tab->worker, g_memdup2(&job, sizeof job), NULL);
}

void tab_run_beside(Tab *tab, void (*work)(void *data), void (*done)(void *data), void *data,
                    GDestroyNotify free_data)
{
    Job job = {g_object_ref(tab), work, done, data, free_data};
    tab->job_count++;
    g_thread_pool_push(tab->side_workers, g_memdup2(&job, sizeof job), NULL);
}

void tab_set_waiting(Tab *tab, bool is_waiting)
{
    tab->is_waiting = is_waiting;
}

bool tab_is_closed(Tab *tab)
{
    return g_atomic_int_get(&tab->is_closed);
}

bool tab_progress(Tab *tab, const char *stage, double share)
{
    g_atomic_pointer_set(&tab->stage, stage);
    g_atomic_int_set(&tab->progress, share < 0 ? -1 : (int)(share * PROGRESS_STEPS));
    return !tab_is_closed(tab);
}

static gboolean show_progress(void *data)
{
    Tab *tab = data;
    GtkProgressBar *bar = GTK_PROGRESS_BAR(tab->progress_bar);
    int progress = g_atomic_int_get(&tab->progress);
    gtk_progress_bar_set_text(bar, g_atomic_pointer_get(&tab->stage));
    if (progress < 0)
        gtk_progress_bar_pulse(bar);
    else
        gtk_progress_bar_set_fraction(bar, (double)progress / PROGRESS_STEPS);
    return G_SOURCE_CONTINUE;
}

static GtkWidget *loading_page(Tab *tab)
{
    tab->progress_bar = gtk_progress_bar_new();
    gtk_progress_bar_set_show_text(GTK_PROGRESS_BAR(tab->progress_bar), TRUE);
    gtk_widget_set_size_request(tab->progress_bar, 360, -1);
    show_progress(tab);
    tab->progress_timer = g_timeout_add(PROGRESS_PERIOD_MS, show_progress, tab);
    GtkWidget *cancel = gtk_button_new_with_label("Cancel");
    gtk_actionable_set_action_name(GTK_ACTIONABLE(cancel), "win.close-tab");
    gtk_widget_set_halign(cancel, GTK_ALIGN_CENTER);
    GtkWidget *box =
        column_of(18, label_new(tab->title, "title-3"), tab->progress_bar, cancel, NULL);
    gtk_widget_set_halign(gtk_widget_get_first_child(box), GTK_ALIGN_CENTER);
    gtk_widget_set_halign(box, GTK_ALIGN_CENTER);
    gtk_widget_set_valign(box, GTK_ALIGN_CENTER);
    return box;
}

static void show_error(Tab *tab)
{
    // The pages stay alive, since one of them may be what found the damage.
    GtkWidget *pages = adw_bin_get_child(ADW_BIN(tab));
    if (tab->is_attached)
        g_object_set_data_full(G_OBJECT(tab), "pages", g_object_ref(pages), g_object_unref);
    adw_bin_set_child(ADW_BIN(tab), notice_new("dialog-warning-symbolic", "Cannot show this file",
                                               tab->error->message));
}

void tab_fail(Tab *tab, const char *message)
{
    if (tab->error || tab_is_closed(tab))
        return;
    fail(&tab->error, "%s", message);
    show_error(tab);
}

static void build_visible_page(Tab *tab)
{
    GtkWidget *holder = gtk_stack_get_visible_child(tab->pages);
    if (!holder || tab_is_closed(tab) || adw_bin_get_child(ADW_BIN(holder)))
        return;
    const DocumentPage *page = g_object_get_data(G_OBJECT(holder), "page");
    adw_bin_set_child(ADW_BIN(holder), page->build(tab->document));
}

static GtkWidget *pages_with_switcher(Tab *tab)
{
    tab->pages = GTK_STACK(gtk_stack_new());
    gtk_stack_set_hhomogeneous(tab->pages, FALSE);
    gtk_stack_set_vhomogeneous(tab->pages, FALSE);
    gtk_widget_set_vexpand(GTK_WIDGET(tab->pages), TRUE);
    for (const DocumentPage *page = tab->kind->pages; page->name; page++) {
        GtkWidget *holder = adw_bin_new();
        g_object_set_data(G_OBJECT(holder), "page", (void *)page);
        gtk_stack_add_titled(tab->pages, holder, page->name, page->title);
    }
    GtkWidget *switcher = gtk_stack_switcher_new();
    gtk_stack_switcher_set_stack(GTK_STACK_SWITCHER(switcher), tab->pages);
    gtk_widget_remove_css_class(switcher, "linked");
    gtk_widget_set_hexpand(switcher, FALSE);
    tab->tools = row_of(6, spacer_new(), NULL);
    tab->backend = label_new("", "chip");
    gtk_label_set_ellipsize(GTK_LABEL(tab->backend), PANGO_ELLIPSIZE_NONE);
    gtk_widget_set_valign(tab->backend, GTK_ALIGN_CENTER);
    gtk_widget_set_visible(tab->backend, FALSE);
    GtkWidget *strip = styled(row_of(12, switcher, tab->tools, tab->backend, NULL), "page-strip");
    return column_of(0, strip, tab->pages, NULL);
}

void tab_refuse(Tab *tab, const char *message)
{
    // The other files of the command line may be those that it was meant for.
    g_autofree char *text = g_strdup_printf("%s: %s", tab->title, message);
    if (!tab->settings->screenshot)
        toast(GTK_WIDGET(tab), text);
    else if (!tab->error)
        fail_usage(&tab->error, "%s", text);
}

static void apply_settings(Tab *tab, const ViewerSettings *settings)
{
    if (settings->page && !tab_show_page(tab, settings->page)) {
        g_autoptr(GString) message = g_string_new(NULL);
        g_string_printf(message, "there is no page '%s'; this report has", settings->page);
        for (const DocumentPage *page = tab->kind->pages; page->name; page++)
            g_string_append_printf(message, " %s%s", page->name, page[1].name ? "," : "");
        tab_refuse(tab, message->str);
    }
    if (settings->has_range && tab->kind->show_time)
        tab->kind->show_time(tab->document, settings->range);
    else if (settings->has_range)
        tab_refuse(tab, "--range needs a timeline, and this report has none");
}

static void show_document(void *data)
{
    Tab *tab = data;
    g_clear_handle_id(&tab->progress_timer, g_source_remove);
    if (!tab->document) {
        show_error(tab);
        return;
    }
    adw_bin_set_child(ADW_BIN(tab), pages_with_switcher(tab));
    tab->is_attached = true;
    if (tab->kind->attach)
        tab->kind->attach(tab->document);
    if (tab->settings)
        apply_settings(tab, tab->settings);
    g_signal_connect_swapped(tab->pages, "notify::visible-child", G_CALLBACK(build_visible_page),
                             tab);
    build_visible_page(tab);
}

static bool is_compute_report(const char *path)
{
    uint32_t id = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_read = fd >= 0 && pread(fd, &id, sizeof id, APPLICATION_ID_OFFSET) == sizeof id;
    if (fd >= 0)
        close(fd);
    return (is_read && GUINT32_FROM_BE(id) == COMPUTE_APPLICATION_ID) ||
           g_str_has_suffix(path, COMPUTE_SUFFIX) || g_str_has_suffix(path, ".ncu-rep");
}

static void load_document(void *data)
{
    Tab *tab = data;
    tab->kind = is_compute_report(tab->path) ? &compute_document : &systems_document;
    tab->document = tab->kind->load(tab, tab->path, &tab->error);
}

Tab *tab_new(const char *path, const ViewerSettings *settings)
{
    Tab *tab = g_object_new(tab_get_type(), NULL);
    tab->path = g_strdup(path);
    tab->title = g_filename_display_basename(path);
    tab->settings = settings;
    tab_progress(tab, "Opening", -1);
    adw_bin_set_child(ADW_BIN(tab), loading_page(tab));
    tab_run(tab, load_document, show_document, tab, NULL);
    return tab;
}

void tab_close(Tab *tab)
{
    if (!tab_is_closed(tab) && tab->is_attached && tab->kind->close)
        tab->kind->close(tab->document);
    g_atomic_int_set(&tab->is_closed, true);
    g_clear_handle_id(&tab->progress_timer, g_source_remove);
}

static void tab_dispose(GObject *object)
{
    tab_close(ASIGHT_TAB(object));
    g_object_set_data(object, "pages", NULL);
    G_OBJECT_CLASS(tab_parent_class)->dispose(object);
}

static void tab_finalize(GObject *object)
{
    Tab *tab = ASIGHT_TAB(object);
    g_thread_pool_free(tab->worker, FALSE, TRUE);
    g_thread_pool_free(tab->side_workers, FALSE, TRUE);
    if (tab->document)
        tab->kind->free(tab->document);

    g_clear_error(&tab->error);
    g_free(tab->path);
    g_free(tab->title);
    G_OBJECT_CLASS(tab_parent_class)->finalize(object);
}

static void tab_class_init(TabClass *class)
{
    G_OBJECT_CLASS(class)->dispose = tab_dispose;
    G_OBJECT_CLASS(class)->finalize = tab_finalize;
}

static void tab_init(Tab *tab)
{
    tab->worker = g_thread_pool_new(run_job, NULL, 1, FALSE, NULL);
    tab->side_workers = g_thread_pool_new(run_job, NULL, -1, FALSE, NULL);
}

bool tab_is_busy(Tab *tab)
{
    return tab->job_count > 0 || tab->is_waiting;
}

const GError *tab_error(Tab *tab)
{
    return tab->progress_timer ? NULL : tab->error;
}

bool tab_show_page(Tab *tab, const char *name)
{
    GtkWidget *holder = gtk_stack_get_child_by_name(tab->pages, name);
    if (holder)
        gtk_stack_set_visible_child(tab->pages, holder);
    return holder;
}

void tab_show_nth_page(Tab *tab, int index)
{
    for (int i = 0; tab->is_attached && tab->kind->pages[i].name; i++) {
        if (i == index)
            tab_show_page(tab, tab->kind->pages[i].name);
    }
}

void tab_add_tool(Tab *tab, GtkWidget *widget)
{
    gtk_box_append(GTK_BOX(tab->tools), widget);
}

void tab_set_backend(Tab *tab, const char *backend)
{
    static const struct {
        const char *backend, *text, *tooltip, *style;
    } chips[] = {
        {"gpu", "GPU", "Recorded on a GPU", "good"},
        {"builtin", "Built-in device · CPU times",
         "The built-in device ran the kernels on the CPU, and a GPU's times would differ", "warn"},
        {"none", "CPU only", "No GPU was traced", "plain"},
        {"imported", "Imported", "Another tool recorded it", "plain"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(chips); i++) {
        if (g_strcmp0(backend, chips[i].backend) != 0)
            continue;
        label_set(tab->backend, chips[i].text);
        gtk_widget_set_tooltip_text(tab->backend, chips[i].tooltip);
        gtk_widget_set_css_classes(tab->backend, (const char *[]){"chip", chips[i].style, NULL});
        gtk_widget_set_visible(tab->backend, TRUE);
    }
}

const char *tab_path(Tab *tab)
{
    return tab->path;
}

const char *tab_title(Tab *tab)
{
    return tab->title;
}

void *tab_document(Tab *tab, const DocumentKind *kind)
{
    return tab->is_attached && tab->kind == kind ? tab->document : NULL;
}

GPtrArray *tab_siblings(Tab *tab)
{
    GPtrArray *tabs = g_ptr_array_new_with_free_func(g_object_unref);
    AdwTabView *view = ADW_TAB_VIEW(gtk_widget_get_ancestor(GTK_WIDGET(tab), ADW_TYPE_TAB_VIEW));
    for (int i = 0; view && i < adw_tab_view_get_n_pages(view); i++) {
        AdwTabPage *page = adw_tab_view_get_nth_page(view, i);
        g_ptr_array_add(tabs, g_object_ref(adw_tab_page_get_child(page)));
    }
    return tabs;
}
