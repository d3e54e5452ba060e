// The summary page: a screen or two, however many launches there were.

#include "acompute/pages.h"
#include "report/compute/amounts.h"

#include <math.h>

enum {
    MAX_KERNELS = 15,
    MAX_PROBLEMS = 8,

    LABEL_WIDTH = 40,
};

// The first problem of a kernel with this much of the work is shown before any kernel's second.
#define NOTABLE_SHARE 0.01

static const char *launches_word(int64_t count)
{
    return count == 1 ? "launch" : "launches";
}

static void print_opening(FILE *out, const Summary *summary)
{
    bool is_builtin = g_str_equal(summary->backend, "builtin");
    print_wrapped(
        out, "", "Summary of %s %s of %u kernel%s (%s).%s",
        amount_count((double)summary->launch_count).text, launches_word(summary->launch_count),
        summary->kernels->len, plural_s(summary->kernels->len), summary->device,
        is_builtin ? " No GPU time was measured: shares and gains are estimated from counts." : "");
    fputc('\n', out);
}

static char *describe_problem(const FoldedAdvice *folded)
{
    g_autofree char *where = where_describe(&folded->advice->where, false);
    return g_strconcat(folded->advice->title, where ? ", " : NULL, where, NULL);
}

static void print_kernels(FILE *out, const Summary *summary)
{
    Sheet *sheet = sheet_new(out, false);
    sheet_headings(sheet, HEADINGS(summary->is_timed ? "Time %" : "Work %", "Launches", "Kernel",
                                   "Limit", "Change first"));
    double rest = summary->weight;
    for (unsigned i = 0; i < MIN(summary->kernels->len, MAX_KERNELS); i++) {
        const KernelSummary *kernel = summary->kernels->pdata[i];
        g_autofree char *label = fit_code(kernel->kernel->label, LABEL_WIDTH);
        g_autofree char *problem =
            kernel->problems->len ? describe_problem(kernel->problems->pdata[0]) : NULL;
        sheet_cell(sheet, summary->is_weighed ? cell_real(100 * kernel->weight / summary->weight, 1)
                                              : cell_text(NULL));
        sheet_cell(sheet, cell_integer(kernel->launch_count));
        sheet_text(sheet, label);
        sheet_text(sheet, kernel->verdict ? kernel->verdict->title : "Not known");
        sheet_text(sheet, problem ? problem : "-");
        sheet_end_row(sheet);
        rest -= kernel->weight;
    }
    sheet_finish(sheet);
    if (summary->kernels->len > MAX_KERNELS)
        fprintf(out, " %u more, with %.1f%% together; --page summary --csv lists all.\n",
                summary->kernels->len - MAX_KERNELS, fabs(100 * rest / summary->weight));
}

static void print_problem(const View *view, unsigned rank, const FoldedAdvice *folded)
{
    const KernelSummary *kernel = folded->kernel;
    g_autofree char *label = fit_code(kernel->kernel->label, LABEL_WIDTH);
    g_autofree char *problem = describe_problem(folded);
    g_autofree char *some = folded->launch_count >= kernel->launch_count
                                ? g_strdup("")
                                : g_strdup_printf("; in %s of its %s launches",
                                                  amount_count((double)folded->launch_count).text,
                                                  amount_count((double)kernel->launch_count).text);
    fputc('\n', view->out);
    print_whole(view->out, "%u. %s: %s (gain %s%s)", rank, label, problem,
                amount_gain(folded_gain(folded)).text, some);
    print_advice_body(view, folded->advice, "   ");
}

static void print_problems(const View *view, const Summary *summary)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (unsigned i = 0; i < summary->kernels->len; i++) {
        const KernelSummary *kernel = summary->kernels->pdata[i];
        bool is_notable = kernel->weight >= NOTABLE_SHARE * summary->weight;
        for (unsigned j = 0; j < kernel->problems->len; j++)
            g_ptr_array_add(j == 0 && is_notable ? shown : others, kernel->problems->pdata[j]);
    }
    unsigned all = shown->len + others->len;
    g_ptr_array_sort(others, folded_by_saving);
    for (unsigned i = 0; i < others->len && shown->len < MAX_PROBLEMS; i++)
        g_ptr_array_add(shown, others->pdata[i]);
    g_ptr_array_sort(shown, folded_by_saving);

    if (all)
        fputs("\nWhat to change, best for the whole program first. A gain is a share of that "
              "kernel's time.\n",
              view->out);
    for (unsigned i = 0; i < MIN(shown->len, MAX_PROBLEMS); i++)
        print_problem(view, i + 1, shown->pdata[i]);
    if (all > MAX_PROBLEMS)
        fprintf(view->out, "\n%u more; -k NAME shows one kernel's.\n", all - MAX_PROBLEMS);
}

// Where the heaviest kernel has nothing wrong with it, what limits it is the thing to know.
static void print_verdict(const View *view, const KernelSummary *kernel)
{
    if (kernel->problems->len || !kernel->verdict)
        return;
    g_autofree char *label = fit_code(kernel->kernel->label, LABEL_WIDTH);
    g_autofree char *where = where_describe(&kernel->verdict->where, false);
    fputc('\n', view->out);
    print_whole(view->out, "The rules find no fault in %s. %s%s%s", label, kernel->verdict->title,
                where ? ", most at " : "", where ? where : "");
    print_advice_body(view, kernel->verdict, "   ");
}

static void add_csv_row(const View *view, Sheet *sheet, const Summary *summary,
                        const KernelSummary *kernel, const FoldedAdvice *folded)
{
    sheet_text(sheet, kernel_name_in(kernel->kernel, view->options->printed_name));
    sheet_cell(sheet, cell_integer(kernel->launch_count));
    sheet_number(sheet, summary->is_weighed ? 100 * kernel->weight / summary->weight : NAN);
    sheet_text(sheet, kernel->verdict ? kernel->verdict->title : NULL);
    if (folded) {
        const Advice *advice = folded->advice;
        sheet_text(sheet, advice->rule->name);
        sheet_text(sheet, advice->title);
        sheet_text(sheet, advice->where.file);
        sheet_number(sheet, advice->where.file ? (double)advice->where.line : NAN);
        sheet_number(sheet, round(100 * folded_gain(folded)));
        sheet_text(sheet, advice->evidence);
        sheet_text(sheet, advice->remedy);
    }
    sheet_end_row(sheet);
}

static void print_csv(const View *view, const Summary *summary)
{
    g_autoptr(Sheet) sheet = sheet_new(view->out, true);
    sheet_headings(sheet, HEADINGS("Kernel Name", "Launches", "Share (%)", "Limit", "Rule Name",
                                   "Problem", "File", "Line", "Gain (%)", "Evidence", "Remedy"));
    for (unsigned i = 0; i < summary->kernels->len; i++) {
        const KernelSummary *kernel = summary->kernels->pdata[i];
        for (unsigned j = 0; j < kernel->problems->len; j++)
            add_csv_row(view, sheet, summary, kernel, kernel->problems->pdata[j]);
        if (!kernel->problems->len)
            add_csv_row(view, sheet, summary, kernel, NULL);
    }
    print_unchecked(stderr, summary->unchecked, "acu: ");
}

void page_summary(View *view, const Summary *summary)
{
    if (view->is_csv) {
        print_csv(view, summary);
        return;
    }
    if (!summary->launch_count)
        return;
    print_opening(view->out, summary);
    print_kernels(view->out, summary);
    if (view->rules == ALL_RULES)
        print_verdict(view, summary->kernels->pdata[0]);
    print_problems(view, summary);
    bool is_debug = compute_report_has_debug_code(view->report);
    if (summary->unchecked->len || summary->incomplete_count || is_debug || summary->lacks_lines)
        fputc('\n', view->out);
    print_unchecked(view->out, summary->unchecked, "");
    if (summary->incomplete_count)
        fprintf(view->out, "Not checked: %s %s with incomplete counts.\n",
                amount_count((double)summary->incomplete_count).text,
                launches_word(summary->incomplete_count));
    if (is_debug)
        fputs("Code built with -G is not optimised, and its counts mislead. Build with -lineinfo "
              "instead.\n",
              view->out);
    else if (summary->lacks_lines)
        fprintf(view->out, "Build with -lineinfo to see source lines in place of %s.\n",
                g_str_equal(summary->backend, "gpu") ? "SASS" : "PTX");
}
