#include "acompute/show.h"

#include "acompute/pages.h"
#include "common/files.h"
#include "common/output_name.h"
#include "common/table_text.h"
#include "report/compute/amounts.h"
#include "report/compute/format.h"

enum {
    // Beyond this many, details that nobody asked for are of a few kernels' heaviest launches.
    MAX_UNASKED_LAUNCHES = 50,
    MAX_UNASKED_KERNELS = 15,
};

static bool open_output(FILE **file, char **path, const char *pattern, const char *const *taken,
                        GError **error)
{
    if (!pattern)
        return true;
    if (g_str_equal(pattern, "stdout") || g_str_equal(pattern, "stderr")) {
        *file = g_str_equal(pattern, "stdout") ? stdout : stderr;
        return true;
    }
    bool is_numbered = true;
    for (unsigned number = 1; !*path || (is_numbered && g_file_test(*path, G_FILE_TEST_EXISTS));) {
        g_free(*path);
        if (!(*path = output_name_expand(pattern, number++, &is_numbered, error)))
            return false;
    }
    if (g_file_test(*path, G_FILE_TEST_IS_REGULAR) &&
        (paths_name_one_file(*path, taken[0]) || paths_name_one_file(*path, taken[1])))
        return fail_usage(error, "%s is named twice, so one would overwrite the other", *path);
    *file = fopen(*path, is_numbered ? "wxe" : "we");
    return *file || fail_errno(error, "cannot write %s", *path);
}

bool outputs_open(Outputs *outputs, const Options *options, const char *report_path, GError **error)
{
    g_autofree char *log = NULL;
    g_autofree char *csv = NULL;
    return open_output(&outputs->log, &log, options->log_file, (const char *[]){report_path, NULL},
                       error) &&
           open_output(&outputs->csv, &csv, options->csv_file, (const char *[]){report_path, log},
                       error);
}

bool outputs_close(Outputs *outputs, const Options *options, GError **error)
{
    return (!outputs->csv || print_close(outputs->csv, options->csv_file, error)) &&
           (!outputs->log || print_close(outputs->log, options->log_file, error)) &&
           print_close(stdout, "the standard output", error);
}

FILE *outputs_for_page(const Outputs *outputs)
{
    return outputs->csv ? outputs->csv : outputs->log ? outputs->log : stdout;
}

// What was asked for when the report was made. Names that only a later version knows are left out.
static void choose_as_recorded(View *view)
{
    const char *sections_fact = compute_report_fact(view->report, FACT_SECTIONS);
    const char *metrics_fact = compute_report_fact(view->report, FACT_METRICS);
    g_auto(GStrv) section_names = g_strsplit(sections_fact ? sections_fact : "", ",", -1);
    g_auto(GStrv) metric_names = g_strsplit(metrics_fact ? metrics_fact : "", ",", -1);
    for (SectionId id = 0; id < SECTION_COUNT; id++) {
        if (g_strv_contains((const char *const *)section_names, sections[id].identifier))
            view->sections |= SECTION_BIT(id);
    }
    for (char **name = metric_names; *name; name++) {
        g_autofree char *plain = metric_unalias(*name);
        if (compute_report_find_metric(view->report, plain) != NO_METRIC)
            chosen_metrics_add(view->metrics, *name, plain);
    }
    if (!view->sections && !view->metrics->len)
        view->sections = sections_of_set(SET_DEFAULT);
}

static bool choose(View *view, GError **error)
{
    const Options *options = view->options;
    view->sections = options->set | options->sections;
    if (!metrics_choose_all(view->metrics, options->metric_words,
                            compute_report_metrics(view->report), error))
        return false;
    if (compute_report_is_from_gpu(view->report))
        chosen_metrics_for_gpu(view->metrics);
    if (!view->sections && !view->metrics->len)
        choose_as_recorded(view);
    SectionMask usual = sections_of_set(SET_DEFAULT);
    bool wants_all = (view->sections & usual) == usual || options->page == PAGE_SUMMARY;
    if (options->applies_rules)
        view->rules = options->rules ? options->rules
                      : wants_all    ? ALL_RULES
                                     : rules_of_sections(view->sections);
    return !options->import || picker_init(&view->picker, &options->run, error);
}

static Summary *summarise(View *view)
{
    SummaryBuilder *builder = summary_begin(view->report, view->rules);
    for (const Launch *launch = view_first(view); launch; launch = view_next(view))
        summary_add(builder, launch);
    return summary_finish(builder);
}

static void show_few_details(View *view, const Summary *summary)
{
    g_autoptr(GHashTable) heaviest = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < MIN(summary->kernels->len, MAX_UNASKED_KERNELS); i++) {
        const KernelSummary *kernel = summary->kernels->pdata[i];
        g_hash_table_add(heaviest, GSIZE_TO_POINTER(kernel->heaviest_launch));
    }
    view->only_launches = heaviest;
    page_details(view);
    view->only_launches = NULL;
    fprintf(view->out,
            "\nThese are the heaviest launches of %u kernel%s. --page details shows all %s.\n",
            g_hash_table_size(heaviest), plural_s(g_hash_table_size(heaviest)),
            amount_count((double)summary->launch_count).text);
}

// With no --page: details unless there is a report to read them in, and then the summary.
static void show_unasked(View *view, const Outputs *outputs)
{
    const Options *options = view->options;
    bool has_summary =
        view->rules == ALL_RULES && !options->is_quiet && (!view->is_csv || outputs->csv);
    g_autoptr(Summary) summary = has_summary ? summarise(view) : NULL;
    bool has_details = !options->output || view->is_csv;
    if (has_details && summary && summary->launch_count > MAX_UNASKED_LAUNCHES && !view->is_csv &&
        !view->metrics->len)
        show_few_details(view, summary);
    else if (has_details)
        page_details(view);
    if (!summary)
        return;
    // Under -o the standard output stays the program's own.
    view->out = outputs->log ? outputs->log : options->output ? stderr : stdout;
    view->is_csv = false;
    fputc('\n', view->out);
    page_summary(view, summary);
}

static bool show_page(View *view, const Outputs *outputs, GError **error)
{
    if (view->options->is_per_kernel) {
        page_per_kernel(view);
        return true;
    }
    switch ((PageId)view->options->page) {
    case PAGE_UNSPECIFIED:
        show_unasked(view, outputs);
        break;
    case PAGE_DETAILS:
        page_details(view);
        break;
    case PAGE_RAW:
        page_raw(view);
        break;
    case PAGE_SESSION:
        page_session(view);
        break;
    case PAGE_SOURCE:
        return page_source(view, error);
    case PAGE_SUMMARY: {
        g_autoptr(Summary) summary = summarise(view);
        page_summary(view, summary);
    }
    }
    return true;
}

static bool check_matches(View *view, GError **error)
{
    if (view_first(view) || !compute_report_check(view->report, NULL))
        return compute_report_check(view->report, error);
    g_autofree char *why = picker_explain(&view->picker, view->report);
    return fail(error, "%s", why);
}

bool show_report(const Options *options, ComputeReport *report, const Outputs *outputs,
                 GError **error)
{
    g_autoptr(GPtrArray) metrics = chosen_metrics_new();
    View view = {options, report, .out = outputs_for_page(outputs), .is_csv = options->is_csv,
                 .metrics = metrics};
    compute_report_search(report, options->source_folders);
    // A run has said these as it went.
    const GPtrArray *notes = compute_report_notes(report);
    for (unsigned i = 0; i < notes->len && options->import; i++) {
        g_autofree char *note = text_printable(notes->pdata[i]);
        say("%s", note);
    }
    bool is_shown = choose(&view, error) && check_matches(&view, error) &&
                    show_page(&view, outputs, error) && compute_report_check(report, error);
    picker_clear(&view.picker);
    return is_shown;
}
