// The pages that are mostly tables: the launches, the details of one, and its raw metrics.

#include "gui/compute/compute.h"
#include "gui/data_table.h"
#include "report/compute/amounts.h"

enum {
    FINDINGS_WIDTH = 330,
    MOST_FINDINGS = 30,
    PANEL_ROWS = 4, // About how many rows a heading and a note are worth.
    BAR_PANEL_ROWS = 14,
};

// Launches

typedef struct {
    Compute *compute;
    DataTable *table;
    bool is_by_kernel;
    HeldLaunch *baseline; // That the table was made with.
} LaunchesPage;

static int64_t launch_in_row(const LaunchesPage *page, int row)
{
    const LaunchList *list = page->compute->list;
    return page->is_by_kernel
               ? ((KernelSummary *)list->summary->kernels->pdata[row])->heaviest_launch
               : g_array_index(list->rows, LaunchRow, row).id;
}

static void select_shown_launch(LaunchesPage *page)
{
    const LaunchList *list = page->compute->list;
    int row = launch_list_find(list, page->compute->wanted);
    const Kernel *kernel = g_array_index(list->rows, LaunchRow, row).kernel;
    for (unsigned i = 0; page->is_by_kernel && i < list->summary->kernels->len; i++) {
        if (((KernelSummary *)list->summary->kernels->pdata[i])->kernel == kernel)
            row = (int)i;
    }
    if (data_table_selected(page->table) != row)
        data_table_select(page->table, row);
}

static void fill_launches(LaunchesPage *page)
{
    const LaunchList *list = page->compute->list;
    held_launch_unref(page->baseline);
    page->baseline = held_launch_ref((HeldLaunch *)compute_baseline());
    data_table_set(page->table, page->is_by_kernel ? launch_list_kernel_sheet(list)
                                                   : launch_list_sheet(list, page->baseline));
}

static void show_launches(void *data)
{
    LaunchesPage *page = data;
    if (!data_table_sheet(page->table) || page->baseline != compute_baseline())
        fill_launches(page);
    select_shown_launch(page);
}

static void choose_grouping(void *data, int index)
{
    LaunchesPage *page = data;
    page->is_by_kernel = index;
    fill_launches(page);
    select_shown_launch(page);
}

static void launch_selected(DataTable *table, int row, LaunchesPage *page)
{
    compute_select(page->compute, launch_in_row(page, row));
}

static void launch_activated(DataTable *table, int row, LaunchesPage *page)
{
    compute_select(page->compute, launch_in_row(page, row));
    tab_show_page(page->compute->tab, "details");
}

static void finding_activated(Compute *compute, GtkListBoxRow *row)
{
    const FoldedAdvice *folded = compute->list->problems->pdata[gtk_list_box_row_get_index(row)];
    compute_show_source(compute, folded->kernel->heaviest_launch, &folded->advice->where);
}

static GtkWidget *finding_new(const FoldedAdvice *folded)
{
    g_autofree char *where = where_describe(&folded->advice->where, false);
    GtkWidget *title = paragraph_new(folded->advice->title, "heading");
    gtk_label_set_selectable(GTK_LABEL(title), FALSE);
    GtkWidget *place = label_printf("small dim-label", "%s%s%s", folded->kernel->kernel->label,
                                    where ? " · " : "", where ? where : "");
    gtk_label_set_ellipsize(GTK_LABEL(place), PANGO_ELLIPSIZE_MIDDLE);
    double gain = folded_gain(folded);
    GtkWidget *worth = isnan(gain) ? label_new("Its gain is unknown", "small dim-label")
                                   : label_printf("small accent", "Would save %s of the kernel",
                                                  amount_gain(gain).text);
    return styled(column_of(2, title, place, worth, NULL), "padded");
}

static GtkWidget *findings_new(Compute *compute)
{
    const GPtrArray *problems = compute->list->problems;
    const Summary *summary = compute->list->summary;
    GtkWidget *list = g_object_new(GTK_TYPE_LIST_BOX, "selection-mode", GTK_SELECTION_NONE,
                                   "visible", problems->len > 0, NULL);
    for (unsigned i = 0; i < MIN(problems->len, MOST_FINDINGS); i++)
        gtk_list_box_append(GTK_LIST_BOX(list), finding_new(problems->pdata[i]));
    g_signal_connect_swapped(list, "row-activated", G_CALLBACK(finding_activated), compute);
    GtkWidget *column = column_of(10, label_new("What to change first", "heading"),
                                  styled(list, "boxed-list"), NULL);
    if (!problems->len)
        with_note(column, "No rule found a problem.");
    if (problems->len > MOST_FINDINGS)
        with_note(column, "And %u more, in their launches' details.",
                  problems->len - MOST_FINDINGS);
    if (summary->is_weighed && !summary->is_timed)
        with_note(column, "No GPU time was measured: shares and gains are estimated from counts.");
    if (summary->unchecked->len)
        with_note(column, "%u rule%s lacked data for some launches. Their details say which.",
                  summary->unchecked->len, plural_s(summary->unchecked->len));
    const GPtrArray *notes = compute_report_notes(compute->file->report);
    for (unsigned i = MIN(notes->len, MOST_FINDINGS); i-- > 0;) {
        g_autofree char *note = g_strconcat("Note: ", notes->pdata[i], NULL);
        gtk_box_prepend(GTK_BOX(column), paragraph_new(note, "warning small"));
    }
    return g_object_new(GTK_TYPE_SCROLLED_WINDOW, "hscrollbar-policy", GTK_POLICY_NEVER, "child",
                        styled(column, "padded"), "width-request", FINDINGS_WIDTH, NULL);
}

static void free_launches_page(void *data)
{
    held_launch_unref(((LaunchesPage *)data)->baseline);
    g_free(data);
}

GtkWidget *launches_page_new(void *document)
{
    Compute *compute = document;
    DataTable *table = data_table_new();
    LaunchesPage *page = owned_by(GTK_WIDGET(table), g_new(LaunchesPage, 1), free_launches_page);
    *page = (LaunchesPage){compute, table};
    g_signal_connect(table, "row-selected", G_CALLBACK(launch_selected), page);
    g_signal_connect(table, "row-activated", G_CALLBACK(launch_activated), page);
    compute_watch(compute, GTK_WIDGET(table), show_launches, page);

    unsigned launches = compute->list->rows->len, kernels = compute->list->summary->kernels->len;
    GtkWidget *tools = row_of(
        10, choices_new((const char *[]){"By launch", "By kernel", NULL}, choose_grouping, page),
        data_table_search_new(table, "Filter"),
        label_printf("dim-label small", "%s launch%s of %s kernel%s", units_count(launches).text,
                     launches == 1 ? "" : "es", units_count(kernels).text, plural_s(kernels)),
        spacer_new(), data_table_buttons_new(table, "launches"), NULL);
    GtkWidget *halves = g_object_new(GTK_TYPE_PANED, "start-child",
                                     column_of(0, styled(tools, "tool-strip"), table, NULL),
                                     "end-child", findings_new(compute), "resize-end-child", FALSE,
                                     "shrink-start-child", FALSE, NULL);
    return launch_page_new(compute, halves, GTK_WIDGET(table));
}

// Details

static GtkWidget *tiles_new(const HeldLaunch *held)
{
    static const SectionItem measured[] = {
        {"Duration", HARDWARE_DURATION},
        {"Compute throughput", HARDWARE_SM_THROUGHPUT},
        {"Memory throughput", HARDWARE_MEMORY_THROUGHPUT},
        {"Achieved occupancy", HARDWARE_ACHIEVED_OCCUPANCY},
        {"Registers per thread", METRIC_REGISTERS},
        {0},
    };
    static const SectionItem counted[] = {
        {"PTX instructions", METRIC_INSTRUCTIONS},   {"Global sectors", METRIC_GLOBAL_SECTORS},
        {"Bank conflicts", METRIC_SHARED_CONFLICTS}, {"Theoretical occupancy", METRIC_OCCUPANCY},
        {"Registers per thread", METRIC_REGISTERS},  {0},
    };
    GtkWidget *tiles = g_object_new(GTK_TYPE_BOX, "spacing", 12, "homogeneous", TRUE, NULL);
    bool is_builtin = g_str_equal(held->launch.backend, "builtin");
    for (const SectionItem *item = is_builtin ? counted : measured; item->label; item++)
        gtk_box_append(GTK_BOX(tiles), metric_tile_new(held, item->label, item->metric));
    return tiles;
}

static GtkWidget *verdict_new(Compute *compute)
{
    const GPtrArray *advice = compute->held->advice;
    const Advice *first = advice->len ? advice->pdata[0] : NULL;
    return first && first->kind == ADVICE_VERDICT ? panel_new(NULL, advice_card_new(compute, first))
                                                  : NULL;
}

static GtkWidget *gone_problems_new(const HeldLaunch *held, const HeldLaunch *baseline)
{
    g_autoptr(GString) titles = g_string_new(NULL);
    for (unsigned i = 0; baseline && i < baseline->advice->len; i++) {
        const Advice *advice = baseline->advice->pdata[i];
        if (advice->kind == ADVICE_PROBLEM && held_launch_lacks_problem(held, advice) &&
            !strstr(titles->str, advice->title))
            g_string_append_printf(titles, "%s%s", titles->len ? " · " : "", advice->title);
    }
    return titles->len ? panel_new("Problems that only the baseline has",
                                   paragraph_new(titles->str, "accent"))
                       : NULL;
}

static GtkWidget *unchecked_new(const HeldLaunch *held)
{
    GtkWidget *facts = NULL;
    g_autoptr(GString) names = g_string_new(NULL);
    Advice **all = (Advice **)held->advice->pdata;
    for (unsigned i = 0; i < held->advice->len; i++) {
        if (all[i]->kind != ADVICE_UNCHECKED)
            continue;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", all[i]->rule->name);
        if (i + 1 < held->advice->len && g_str_equal(all[i]->evidence, all[i + 1]->evidence))
            continue;
        facts = facts ? facts : column_of(4, NULL);
        with_note(facts, "%s: %s.", names->str, all[i]->evidence);
        g_string_truncate(names, 0);
    }
    return facts ? panel_new("Rules that could not be checked", facts) : NULL;
}

static GtkWidget *identity_new(const Launch *launch)
{
    GtkWidget *facts = styled(facts_new(), "small");
    g_autofree char *process = g_strdup_printf("%s (%" G_GINT64_FORMAT ") on %s", launch->process,
                                               launch->pid, launch->host);
    g_autofree char *device =
        g_strdup_printf("%" G_GINT64_FORMAT ": %s, capability %s", launch->device,
                        launch->device_name, launch->capability);
    g_autofree char *stream = g_strdup_printf("%" G_GINT64_FORMAT " of context %" G_GINT64_FORMAT,
                                              launch->stream, launch->context);
    facts_add(facts, "Kernel", launch->kernel->name);
    facts_add(facts, "Process", process);
    facts_add(facts, "Device", device);
    facts_add(facts, "Stream", stream);
    if (launch->ranges)
        facts_add(facts, "Ranges", launch->ranges);
    return panel_new("Launch", facts);
}

typedef struct {
    GtkWidget *columns[2];
    int rows[2];
} Columns;

static void add_to_shorter(Columns *columns, GtkWidget *panel, int rows)
{
    int shorter = columns->rows[1] < columns->rows[0];
    column_add(GTK_BOX(columns->columns[shorter]), panel);
    columns->rows[shorter] += panel ? rows : 0;
}

static void fill_details(Compute *compute, GtkBox *column)
{
    // The other sections are on the pages of their charts.
    static const SectionId listed[] = {
        SECTION_SPEED_OF_LIGHT, SECTION_COMPUTE,    SECTION_LAUNCH, SECTION_MEMORY,
        SECTION_SCHEDULER,      SECTION_WARP_STATE, SECTION_SOURCE, SECTION_INSTRUCTIONS};
    const HeldLaunch *held = compute->held;
    GtkWidget *speeds = bars_panel_new(held, BARS_THROUGHPUT);
    column_add(column, tiles_new(held));
    column_add(column, side_by_side(verdict_new(compute),
                                    speeds ? speeds : bars_panel_new(held, BARS_DEMAND)));
    column_add(column, sheet_panel_new("Metrics asked for by name",
                                       named_metrics_sheet(held, compute_baseline())));
    column_add(column, gone_problems_new(held, compute_baseline()));
    column_add(column, advice_panel_new(compute, ~SECTION_BIT(SECTION_ROOFLINE)));

    Columns columns = {{column_of(12, NULL), column_of(12, NULL)}};
    for (BarKind kind = BARS_STALLS; kind <= BARS_OPCODES; kind++)
        add_to_shorter(&columns, bars_panel_new(held, kind), BAR_PANEL_ROWS);
    // Sections with nothing available come last.
    for (int wants_empty = 0; wants_empty < 2; wants_empty++) {
        for (size_t i = 0; i < G_N_ELEMENTS(listed); i++) {
            int rows = section_row_count(held, listed[i]);
            if ((rows == 0) == wants_empty)
                add_to_shorter(&columns, section_panel_new(held, listed[i]), rows + PANEL_ROWS);
        }
        if (!wants_empty)
            add_to_shorter(&columns, identity_new(&held->launch), 2 * PANEL_ROWS);
    }
    column_add(column, side_by_side(columns.columns[0], columns.columns[1]));
    column_add(column, unchecked_new(held));
}

GtkWidget *details_page_new(void *compute)
{
    return filled_page_new(compute, fill_details);
}

// Raw metrics

typedef struct {
    Compute *compute;
    DataTable *table;
} RawPage;

static void show_raw(void *data)
{
    RawPage *page = data;
    bool is_first = !data_table_sheet(page->table);
    data_table_set(page->table, raw_metrics_sheet(page->compute->held, compute_baseline()));
    if (is_first)
        data_table_sort(page->table, 0, false);
}

GtkWidget *raw_page_new(void *compute)
{
    DataTable *table = data_table_new();
    RawPage *page = owned_by(GTK_WIDGET(table), g_new(RawPage, 1), g_free);
    *page = (RawPage){compute, table};
    compute_watch(compute, GTK_WIDGET(table), show_raw, page);
    GtkWidget *search = data_table_search_new(table, "Search names and descriptions");
    gtk_widget_set_size_request(search, FINDINGS_WIDTH, -1);
    GtkWidget *tools =
        row_of(6, search, spacer_new(), data_table_buttons_new(table, "metrics"), NULL);
    return launch_page_new(compute, column_of(0, styled(tools, "tool-strip"), table, NULL),
                           GTK_WIDGET(table));
}
