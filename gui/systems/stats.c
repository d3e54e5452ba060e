// The reports of `asys stats` over the selection, alone or beside another tab's.

#include "gui/data_table.h"
#include "gui/systems/systems.h"
#include "gui/widgets.h"
#include "report/view/stats_sheet.h"
#include "report/view/steps_sheet.h"

enum {
    MOST_ROWS = 50000,
    LIST_WIDTH = 330,
};

#define FIRST_REPORT "cuda_gpu_kern_sum"

typedef struct {
    Systems *systems;
    GtkWidget *pane, *note, *baseline_holder, *base_names;
    DataTable *table;
    const StatsReport *report; // NULL for the steps.
    GPtrArray *others;         // Tab: those that can be the baseline.
    Tab *baseline;             // One of them, or NULL.
    GWeakRef last_baseline;
    bool was_comparing;
    Task *task;
} StatsPage;

typedef struct {
    StatsPage *page;
    StatsRequest request;
    Scope scope, baseline_scope;
    Tab *baseline_tab; // A reference, which keeps its survey open.
    Survey *baseline;
    Sheet *sheet;
    StatsOutcome outcome;
    GError *error;
} Running;

static void run_steps(Scanner *scanner, Running *job)
{
    g_autoptr(Analysis) own = analysis_of(scanner, job->scope.selection.time, &job->error);
    if (!own || !job->baseline) {
        job->sheet = own ? steps_sheet(own) : NULL;
        return;
    }
    g_autoptr(Scanner) other = scanner_new(job->baseline, scanner_cancel_flag(scanner));
    g_autoptr(Analysis) baseline =
        analysis_of(other, job->baseline_scope.selection.time, &job->error);
    job->sheet = baseline ? steps_sheet_compare(baseline, own, &job->error) : NULL;
}

static void run_report(Scanner *scanner, void *data)
{
    Running *job = data;
    if (!job->request.report) {
        run_steps(scanner, job);
        return;
    }
    job->request.selection = job->scope.selection;
    job->sheet = stats_sheet(scanner_report(scanner), &job->request, &job->outcome, &job->error);
    if (!job->sheet || !job->baseline)
        return;
    g_autoptr(Sheet) own = g_steal_pointer(&job->sheet);
    g_autoptr(Scanner) other = scanner_new(job->baseline, scanner_cancel_flag(scanner));
    StatsOutcome outcome;
    job->request.selection = job->baseline_scope.selection;
    g_autoptr(Sheet) baseline =
        stats_sheet(scanner_report(other), &job->request, &outcome, &job->error);
    if (baseline && !(job->sheet = stats_sheet_compare(baseline, own)))
        fail(&job->error,
             "This report has no totals to compare. Choose a summary, or no baseline.");
}

static void show_report(void *data)
{
    Running *job = data;
    StatsPage *page = job->page;
    if (job->error) {
        pane_show_notice(page->pane, "No table", job->error->message);
        return;
    }
    int count = job->sheet->row_count;
    g_autoptr(GString) note =
        g_string_new(job->outcome.row_count == MOST_ROWS ? "Only the first " : "");
    g_string_append_printf(note, "%s row%s", units_count(count).text, count == 1 ? "" : "s");
    if (job->outcome.notes.impossible_times) {
        g_string_append_printf(note, ", without %s events with impossible times",
                               units_count(job->outcome.notes.impossible_times).text);
    }
    label_set(page->note, note->str);
    data_table_set(page->table, g_steal_pointer(&job->sheet));
    if (count)
        pane_show_content(page->pane);
    else
        pane_show_notice(page->pane, "No rows",
                         "The selected time and threads have nothing for this report.");
}

static void running_free(void *data)
{
    g_autofree Running *job = data;
    scope_clear(&job->scope);
    scope_clear(&job->baseline_scope);
    g_clear_object(&job->baseline_tab);
    g_clear_error(&job->error);
    sheet_free(job->sheet);
}

static void refresh(void *data)
{
    static const TaskKind kind = {run_report, show_report, running_free};
    StatsPage *page = data;
    bool is_base = gtk_check_button_get_active(GTK_CHECK_BUTTON(page->base_names));
    Running *job = g_new(Running, 1);
    *job = (Running){
        page,
        {page->report, .naming = is_base ? NAMING_BASE : NAMING_DEMANGLED, .max_rows = MOST_ROWS}};
    scope_init(&job->scope, page->systems);
    if (page->baseline) {
        const Systems *other = tab_document(page->baseline, &systems_document);
        job->baseline_tab = g_object_ref(page->baseline);
        job->baseline = other->survey;
        scope_init(&job->baseline_scope, other);
    }
    label_set(page->note, "");
    pane_show_spinner(page->pane);
    task_start(page->systems, &page->task, &kind, job);
}

static void baseline_chosen(StatsPage *page, GParamSpec *property, GtkDropDown *menu)
{
    guint index = gtk_drop_down_get_selected(menu);
    page->baseline = index ? page->others->pdata[index - 1] : NULL;
    refresh(page);
}

// Other tabs are held only while this page is shown, so that two tabs never hold each other.
static void release_baselines(StatsPage *page)
{
    g_weak_ref_set(&page->last_baseline, page->baseline);
    page->was_comparing = page->baseline;
    page->baseline = NULL;
    g_ptr_array_set_size(page->others, 0);
}

static void list_baselines(StatsPage *page)
{
    g_autoptr(GPtrArray) tabs = tab_siblings(page->systems->tab);
    g_autoptr(GPtrArray) titles = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Tab) last = g_weak_ref_get(&page->last_baseline);
    guint chosen = 0;
    g_ptr_array_add(titles, g_strdup("No baseline"));
    for (guint i = 0; i < tabs->len; i++) {
        Tab *tab = tabs->pdata[i];
        if (tab == page->systems->tab || !tab_document(tab, &systems_document))
            continue;
        g_ptr_array_add(page->others, g_object_ref(tab));
        g_ptr_array_add(titles, g_strconcat("Compare with ", tab_title(tab), NULL));
        chosen = tab == last ? page->others->len : chosen;
    }
    page->baseline = chosen ? last : NULL;
    GtkWidget *menu = menu_of(titles, chosen, G_CALLBACK(baseline_chosen), page);
    gtk_widget_set_sensitive(menu, page->others->len > 0);
    gtk_widget_set_tooltip_text(
        page->baseline_holder,
        "Compare with a report that is open in another tab, over its own selection");
    adw_bin_set_child(ADW_BIN(page->baseline_holder), menu);
    // The baseline's selection may have changed, or its tab have been closed.
    if (page->was_comparing)
        refresh(page);
}

static void report_chosen(StatsPage *page, int row)
{
    page->report = row ? &stats_reports[row - 1] : NULL;
    refresh(page);
}

static GtkWidget *report_list_new(StatsPage *page)
{
    Sheet *sheet = sheet_new((SheetColumn[]){{"Report", SHOW_NAME}, {"Name", SHOW_HIDDEN}}, 2);
    sheet_add(sheet, (Cell[]){cell_text("All steps, by use of time"), cell_text(NULL)});
    for (const StatsReport *report = stats_reports; report->name; report++)
        sheet_add(sheet, (Cell[]){cell_text(report->title), cell_text(report->name)});
    DataTable *list = data_table_new();
    data_table_set(list, sheet);
    data_table_sort(list, 0, false);
    data_table_select(list, page->report - stats_reports + 1);
    g_signal_connect_swapped(list, "row-selected", G_CALLBACK(report_chosen), page);
    return GTK_WIDGET(list);
}

static void filter_changed(void *page, const char *text)
{
    data_table_filter(((StatsPage *)page)->table, text);
}

static void page_free(void *data)
{
    g_autofree StatsPage *page = data;
    g_weak_ref_clear(&page->last_baseline);
    g_ptr_array_unref(page->others);
}

GtkWidget *stats_page_new(void *document)
{
    Systems *systems = document;
    StatsPage *page = g_new(StatsPage, 1);
    *page = (StatsPage){systems,
                        .note = label_new("", "dim-label numeric"),
                        .baseline_holder = adw_bin_new(),
                        .base_names = gtk_check_button_new_with_label("Base names"),
                        .table = data_table_new(),
                        .report = stats_report_find(FIRST_REPORT),
                        .others = g_ptr_array_new_with_free_func(g_object_unref)};
    g_weak_ref_init(&page->last_baseline, NULL);
    systems_own(systems, page, page_free);
    page->pane = pane_new(GTK_WIDGET(page->table), NULL);
    systems_watch(systems, page->pane, refresh, page);
    g_signal_connect_swapped(page->baseline_holder, "map", G_CALLBACK(list_baselines), page);
    g_signal_connect_swapped(page->baseline_holder, "unmap", G_CALLBACK(release_baselines), page);
    gtk_widget_set_tooltip_text(page->base_names, "Add up the instances of each template");
    g_signal_connect_swapped(page->base_names, "toggled", G_CALLBACK(refresh), page);
    GtkWidget *tools = row_of(8, page->baseline_holder, page->base_names, page->note, spacer_new(),
                              search_entry_new("Filter by name", filter_changed, page),
                              data_table_buttons_new(page->table, "stats"), NULL);
    return g_object_new(GTK_TYPE_PANED, "start-child", report_list_new(page), "end-child",
                        column_of(0, styled(tools, "tool-strip"), page->pane, NULL), "position",
                        LIST_WIDTH, "resize-start-child", FALSE, "shrink-end-child", FALSE, NULL);
}
