// The first page: what was lost, where a step's time goes, the findings, and facts about the run.

#include "gui/systems/breakdown.h"
#include "gui/widgets.h"
#include "report/stats/health.h"

enum {
    PAGE_WIDTH = 1240,
    // The analysis reads every event, and holds many.
    MOST_EVENTS_ANALYSED_UNASKED = 2000 * 1000,
    MOST_LISTED_GPUS = 16,
    MOST_NAMED_LANES = 6,
    MOST_STACK_FRAMES = 4,
};

typedef struct {
    Systems *systems;
    GtkWidget *warnings, *tiles, *results, *facts, *notes, *analyse_selection;
    Analysis *analysis;

    Task *facts_task, *analysis_task;
} OverviewPage;

static const char *meta(const OverviewPage *page, const char *name)
{
    return g_hash_table_lookup(page->systems->meta, name);
}

static void show_tiles(OverviewPage *page)
{
    const Survey *survey = page->systems->survey;
    const Lane *lane = page->analysis ? analysis_main_lane(page->analysis) : NULL;
    GtkBox *tiles = GTK_BOX(page->tiles);
    box_clear(page->tiles);
    if (!survey->event_count)
        return;
    if (lane && lane->step_source) {
        g_autofree char *note =
            g_strdup_printf("of %s steady step%s", units_count(lane->steady_count).text,
                            lane->steady_count == 1 ? "" : "s");
        gtk_box_append(tiles, tile_new("Median step", units_time(lane->median_step).text, note));
    }
    if (lane && lane->gpu >= 0) {
        Split split = steps_of_job(page->analysis).split;
        int64_t total = split_total(&split);
        gtk_box_append(
            tiles,
            tile_new("GPU busy", figure_share(total - split_idle(&split), total).text,
                     lane->step_source ? "of those steps" : "from its first work to its last"));
    }
    gtk_box_append(tiles, tile_new("Recorded", units_time(span_length(survey->extent)).text,
                                   "from the first event to the last"));
    guint count = survey->processes->len;
    g_autofree char *note = g_strdup_printf("in %u process%s", count, count == 1 ? "" : "es");
    gtk_box_append(tiles, tile_new("Events", units_count(survey->event_count).text, note));
}

static void show_finding(GtkWidget *button, OverviewPage *page)
{
    const Finding *finding = g_object_get_data(G_OBJECT(button), "finding");
    const Lane *lane = finding->lanes->len ? finding->lanes->pdata[0] : NULL;
    timeline_go_to_time(page->systems, finding->span, lane ? lane->process : NO_ID);
}

static char *join_some(const GPtrArray *items, guint limit, const char *separator, bool are_lanes)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(items->len, limit); i++) {
        g_string_append_printf(text, "%s%s", i ? separator : "",
                               are_lanes ? ((const Lane *)items->pdata[i])->label
                                         : (const char *)items->pdata[i]);
    }
    if (items->len > limit)
        g_string_append_printf(text, "%s…", separator);
    return g_string_free(text, FALSE);
}

static GtkWidget *finding_panel(OverviewPage *page, const Finding *finding, guint number)
{
    g_autofree char *title = g_strdup_printf("%u. %s", number, finding->title);
    GtkWidget *heading = row_of(10, paragraph_new(title, "heading"), NULL);
    gtk_widget_set_hexpand(gtk_widget_get_first_child(heading), TRUE);
    if (finding->time_per_step > 0) {
        const Lane *lane = finding->lanes->len ? finding->lanes->pdata[0] : NULL;
        GtkWidget *stake = label_printf(
            "chip warn numeric", "%s%s · %s", units_time(finding->time_per_step).text,
            lane && lane->step_source ? " a step" : "", units_percent(100 * finding->share).text);
        g_object_set(stake, "ellipsize", PANGO_ELLIPSIZE_NONE, "valign", GTK_ALIGN_CENTER, NULL);
        gtk_box_append(GTK_BOX(heading), stake);
    }
    if (span_length(finding->span) > 0) {
        GtkWidget *button = g_object_new(GTK_TYPE_BUTTON, "label", "Show in the timeline", "valign",
                                         GTK_ALIGN_CENTER, NULL);
        g_object_set_data(G_OBJECT(button), "finding", (void *)finding);
        g_signal_connect(button, "clicked", G_CALLBACK(show_finding), page);
        gtk_box_append(GTK_BOX(heading), button);
    }
    g_autofree char *evidence = join_some(finding->evidence, G_MAXUINT, " ", false);
    g_autofree char *lanes = join_some(finding->lanes, MOST_NAMED_LANES, ", ", true);
    g_autofree char *stack = join_some(finding->stack, MOST_STACK_FRAMES, " ← ", false);
    const char *const facts[][2] = {
        {"Evidence", evidence},    {"On", page->analysis->lanes->len > 1 ? lanes : ""},
        {"Range", finding->range}, {"Stack", stack},
        {"Try", finding->advice},
    };
    GtkWidget *grid = facts_new();
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        if (facts[i][1] && *facts[i][1])
            facts_add(grid, facts[i][0], facts[i][1]);
    }
    return panel_new(NULL, column_of(6, heading, grid, NULL));
}

static void add_findings(OverviewPage *page)
{
    const Analysis *analysis = page->analysis;
    GtkBox *results = GTK_BOX(page->results);
    for (guint i = 0; i < analysis->findings->len; i++)
        gtk_box_append(results, finding_panel(page, analysis->findings->pdata[i], i + 1));
    if (!analysis->findings->len)
        gtk_box_append(
            results, panel_new("Findings", paragraph_new("No rule found anything to mend.", NULL)));
    if (!analysis->unchecked->len)
        return;
    GtkWidget *grid = styled(facts_new(), "small padded");
    for (guint i = 0; i < analysis->unchecked->len; i++) {
        const Unchecked *unchecked = &g_array_index(analysis->unchecked, Unchecked, i);
        facts_add(grid, unchecked->rule, unchecked->reason);
    }
    g_autofree char *title =
        g_strdup_printf("Rules that lacked their data: %u", analysis->unchecked->len);
    gtk_box_append(results, g_object_new(GTK_TYPE_EXPANDER, "label", title, "child", grid, NULL));
}

typedef struct {
    OverviewPage *page;
    Scope scope;
    Analysis *analysis;
    Health health;
    GPtrArray *gpus, *notes;
    GError *error;
} Job;

static void job_free(void *data)
{
    g_autofree Job *job = data;
    scope_clear(&job->scope);
    g_clear_pointer(&job->analysis, analysis_free);
    g_clear_pointer(&job->gpus, g_ptr_array_unref);
    g_clear_pointer(&job->notes, g_ptr_array_unref);
    health_clear(&job->health);
    g_clear_error(&job->error);
}

static bool mentions_any(const char *text, const GPtrArray *sentences)
{
    bool has_one = false;
    for (guint i = 0; i < sentences->len; i++)
        has_one |= strstr(text, sentences->pdata[i]) != NULL;
    return has_one;
}

static void run_analysis(Scanner *scanner, void *data)
{
    Job *job = data;
    job->analysis = analysis_of(scanner, job->scope.selection.time, &job->error);
    // The page has the report's own notes already.
    g_auto(Health) health = health_read(scanner_report(scanner));
    const char *caveat = health_time_caveat(scanner_report(scanner));

    job->notes = g_ptr_array_new();
    for (guint i = 0; job->analysis && i < job->analysis->notes->len; i++) {
        char *note = job->analysis->notes->pdata[i];
        if (!mentions_any(note, health.warnings) && !mentions_any(note, health.notes) &&
            !(caveat && strstr(note, caveat)))
            g_ptr_array_add(job->notes, note);
    }
}

static void analyse_all(OverviewPage *page);

static void show_offer(OverviewPage *page, const char *text)
{
    GtkWidget *paragraph = paragraph_new(text, NULL);
    GtkWidget *button = text_button_new("Analyse the whole run", G_CALLBACK(analyse_all), page);
    gtk_widget_set_hexpand(paragraph, TRUE);
    gtk_widget_set_valign(button, GTK_ALIGN_CENTER);
    gtk_box_append(GTK_BOX(page->results), panel_new(NULL, row_of(12, paragraph, button, NULL)));
}

static void show_analysis(void *data)
{
    Job *job = data;
    OverviewPage *page = job->page;
    box_clear(page->results);
    page->analysis = g_steal_pointer(&job->analysis);
    show_tiles(page);
    if (job->scope.selection.time) {
        g_autofree char *text = g_strdup_printf("This is about %s to %s only.",
                                                units_instant(job->scope.time.start, 1000).text,
                                                units_instant(job->scope.time.end, 1000).text);
        show_offer(page, text);
    }
    if (job->error) {
        gtk_box_append(GTK_BOX(page->results),
                       panel_new("No analysis", paragraph_new(job->error->message, NULL)));
    } else if (analysis_main_lane(page->analysis)) {
        gtk_box_append(GTK_BOX(page->results), breakdown_new(page->systems, page->analysis));
        add_findings(page);
    }
    for (guint i = 0; i < job->notes->len; i++)
        gtk_box_append(GTK_BOX(page->results), paragraph_new(job->notes->pdata[i], "dim-label"));
}

static void analyse(OverviewPage *page, bool is_narrowed)
{
    static const TaskKind kind = {run_analysis, show_analysis, job_free};
    Job *job = g_memdup2(&(Job){page}, sizeof(Job));
    if (is_narrowed)
        scope_init(&job->scope, page->systems);
    box_clear(page->results);
    g_clear_pointer(&page->analysis, analysis_free);
    show_tiles(page);
    GtkWidget *spinner = g_object_new(GTK_TYPE_SPINNER, "spinning", TRUE, NULL);
    gtk_box_append(
        GTK_BOX(page->results),
        panel_new(NULL, row_of(10, spinner, label_new("Analysing the steps…", NULL), NULL)));
    task_start(page->systems, &page->analysis_task, &kind, job);
}

static void analyse_all(OverviewPage *page)
{
    analyse(page, false);
}

static void analyse_selection(OverviewPage *page)
{
    analyse(page, true);
}

static void read_facts(Scanner *scanner, void *data)
{
    Job *job = data;
    Report *report = scanner_report(scanner);
    job->health = health_read(report);
    const char *caveat = health_time_caveat(report);
    if (caveat)
        g_ptr_array_add(job->health.warnings, g_strdup(caveat));
    job->gpus = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Rows) rows =
        report_select(report,
                      "SELECT count(*), coalesce(name, 'Unnamed') || coalesce(', compute ' || "
                      "nullif(computeMajor, 0) || '.' || "
                      "computeMinor, '') || coalesce(', ' || nullif(smCount, 0) || ' SMs', '') || "
                      "coalesce(', ' || (nullif(totalMemory, 0) / 1000000000) || ' GB', '') FROM "
                      "gpus GROUP BY 2 LIMIT %d",
                      MOST_LISTED_GPUS);
    while (report_next(report, rows))
        g_ptr_array_add(job->gpus, g_strdup_printf("%s × %s", report_text(report, rows, 0),
                                                   report_text(report, rows, 1)));
}

static void add_sentences(GtkWidget *panel, const GPtrArray *sentences)
{
    gtk_widget_set_visible(panel, sentences->len > 0);
    for (guint i = 0; i < sentences->len; i++) {
        char *sentence = sentences->pdata[i];
        // They are written to follow a command's name.
        if (g_str_has_prefix(sentence, "lost ") || g_str_has_prefix(sentence, "the "))
            sentence[0] = g_ascii_toupper(sentence[0]);
        gtk_box_append(GTK_BOX(panel), paragraph_new(sentence, NULL));
    }
}

static void add_start_time(OverviewPage *page)
{
    const char *utc = meta(page, "start_utc_ns");
    int64_t seconds = utc ? g_ascii_strtoll(utc, NULL, 10) / 1000000000 : 0;
    g_autoptr(GDateTime) time = seconds > 0 ? g_date_time_new_from_unix_local(seconds) : NULL;
    g_autofree char *text = time ? g_date_time_format(time, "%F %T %Z") : NULL;
    if (text)
        facts_add(page->facts, "Started", text);
}

static void show_facts(void *data)
{
    static const char *const facts[][2] = {
        {"Command", "command"},
        {"Host", "host"},
        {"Exit status", "exit_status"},
        {"Back end", "backend"},
        {"Imported from", "imported_from"},
        {"World size", "world_size"},
        {"NCCL", "nccl_version"},
        {"CUPTI", "cupti_version"},
        {"Asight", "product_version"},
    };
    Job *job = data;
    OverviewPage *page = job->page;
    add_sentences(page->warnings, job->health.warnings);
    add_sentences(page->notes, job->health.notes);
    facts_add(page->facts, "File", page->systems->survey->path);
    add_start_time(page);
    for (guint i = 0; i < job->gpus->len; i++)
        facts_add(page->facts, i ? "" : "GPUs", job->gpus->pdata[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        if (meta(page, facts[i][1]) && *meta(page, facts[i][1]))
            facts_add(page->facts, facts[i][0], meta(page, facts[i][1]));
    }
}

static void selection_changed(void *data)
{
    OverviewPage *page = data;
    gtk_widget_set_visible(page->analyse_selection, page->systems->has_selection);
}

static void page_free(void *data)
{
    g_autofree OverviewPage *page = data;
    g_clear_pointer(&page->analysis, analysis_free);
}

GtkWidget *overview_page_new(void *document)
{
    static const TaskKind kind = {read_facts, show_facts, job_free};
    Systems *systems = document;
    OverviewPage *page = g_new(OverviewPage, 1);
    *page = (OverviewPage){
        .systems = systems,
        .warnings =
            styled(panel_new(NULL, label_new("Read this first", "heading warning")), "caution"),
        .tiles = g_object_new(GTK_TYPE_BOX, "spacing", 12, "homogeneous", TRUE, NULL),
        .results = column_of(12, NULL),
        .facts = facts_new(),
        .notes = panel_new(NULL, label_new("Notes", "heading")),
        .analyse_selection =
            text_button_new("Analyse the selected time", G_CALLBACK(analyse_selection), page),
    };
    systems_own(systems, page, page_free);
    gtk_widget_set_visible(page->warnings, FALSE);
    gtk_widget_set_visible(page->notes, FALSE);
    gtk_widget_set_halign(page->analyse_selection, GTK_ALIGN_END);
    task_start(systems, &page->facts_task, &kind, g_memdup2(&(Job){page}, sizeof(Job)));
    if (systems->has_selection || systems->survey->event_count <= MOST_EVENTS_ANALYSED_UNASKED) {
        analyse(page, systems->has_selection);
    } else {
        show_tiles(page);
        show_offer(
            page,
            "The step breakdown and the findings read every event, which for a report of this "
            "size takes time and memory. To analyse a part, select it in the timeline.");
    }
    GtkWidget *column =
        column_of(12, page->analyse_selection, page->warnings, page->tiles, page->results,
                  panel_new("The run", page->facts), page->notes, NULL);
    systems_watch(systems, column, selection_changed, page);
    GtkWidget *scroller = scrolled_page_new(column, PAGE_WIDTH);
    g_signal_connect(scroller, "map", G_CALLBACK(take_focus_soon), NULL);
    return scroller;
}
