#include "asys/overview.h"

#include "asys/overview_host.h"
#include "asys/overview_metrics.h"
#include "asys/overview_text.h"
#include "common/table_text.h"
#include "report/stats/groups.h"
#include "report/stats/health.h"
#include "report/stats/overview.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

// Together these fit a screen of 40 lines.
enum {
    MAX_GPUS = 8,
    MAX_RANGES = 10,
    MAX_KERNELS = 8,
    MAX_COPIES = 3,
    MAX_CALLS = 3,
    MAX_UNFINISHED = 3,
    MAX_OPEN_RANGES = 6,
};

enum {
    NAME_WIDTH = 56,
    RANGE_WIDTH = 34,
    QUOTED_WIDTH = 40,
    BAR_WIDTH = 20
};

static void append_meta(GString *out, Report *report, const char *name, const char *label)
{
    g_autofree char *value = report_meta(report, name);
    if (value && *value)
        g_string_append_printf(out, ", %s %s", label, value);
}

static void print_run(FILE *out, Report *report, const Overview *overview, bool has_host_events)
{
    g_autofree char *command = report_meta(report, "command");
    g_autofree char *duration = report_meta(report, "duration_ns");
    g_autofree char *file = g_path_get_basename(report_path(report));
    g_autoptr(GString) facts = g_string_new(file);
    g_autofree char *kept_since = report_meta(report, "kept_since_ns");
    double skipped = kept_since ? g_ascii_strtod(kept_since, NULL) : 0;
    if (duration && skipped > 0)
        g_string_append_printf(facts, ", %s from %s into the run",
                               figure_time(g_ascii_strtod(duration, NULL) - skipped).text,
                               figure_time(skipped).text);
    else if (duration)
        g_string_append_printf(facts, ", %s", figure_time(g_ascii_strtod(duration, NULL)).text);
    else if (overview->process_count)
        g_string_append_printf(facts, ", %s",
                               figure_time((double)span_length(overview->extent)).text);
    append_meta(facts, report, "backend", "back end");
    append_meta(facts, report, "exit_status", "exit status");
    append_meta(facts, report, "host", "on");
    if (command)
        print_line(out, "Command  %s", command);
    print_line(out, "Report   %s", facts->str);
    const char *caveat = health_time_caveat(report);
    if (caveat)
        print_paragraph(out, "Times", caveat);

    g_autoptr(GString) counts = g_string_new(NULL);
    append_count(counts, overview->kernels.total.count, "kernel", "kernels");
    append_count(counts, overview->memory.total.count, "copy or memset", "copies and memsets");
    append_count(counts, overview->calls.total.count, "API call", "API calls");
    append_count(counts, overview->range_count, "range", "ranges");
    append_count(counts, overview->process_count, "process", "processes");
    if (counts->len || !has_host_events)
        print_paragraph(out, "Events",
                        counts->len ? counts->str : "none: no GPU work, API calls or ranges");
}

static void append_quoted(GString *out, const char *name)
{
    g_string_append_c(out, '\'');
    text_append_printable(out, name, QUOTED_WIDTH, "...");
    g_string_append_c(out, '\'');
}

static void print_steps(FILE *out, const Steps *steps)
{
    print_line(out, "Step     %s median; 80%% take %s to %s; the slowest %s",
               figure_time(steps->median).text, figure_time((double)steps->tenth).text,
               figure_time((double)steps->ninetieth).text,
               figure_time((double)steps->slowest).text);
    g_autoptr(GString) source = g_string_new(NULL);
    append_count(source, steps->steady->len, "step", "steps");
    bool is_one_range = steps->first_range == steps->last_range;
    g_string_append(source, steps->lie_between ? " from one "
                            : is_one_range     ? " of the range "
                                               : " from ");
    append_quoted(source, steps->first_range);
    if (steps->lie_between)
        g_string_append(source, " to the next");
    if (!is_one_range)
        append_quoted(g_string_append(source, " to "), steps->last_range);
    if (steps->thread_count > 1)
        g_string_append_printf(source, " on %" PRId64 " threads", steps->thread_count);
    if (steps->warm_up_count)
        g_string_append_printf(source, ", after %" PRId64 " of warm-up (%s)", steps->warm_up_count,
                               figure_time((double)steps->warm_up_time).text);
    print_paragraph(out, "", source->str);
}

static void print_gpu(FILE *out, const GpuUse *gpu)
{
    double share = gpu->window ? (double)gpu->busy / (double)gpu->window : 0;
    double period = gpu->mean_step > 0 ? gpu->mean_step : (double)gpu->window;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '.', BAR_WIDTH);
    memset(bar, '#', lround(share * BAR_WIDTH));
    print_line(out, "GPU %-4" PRId64 " %s %s busy: %s working, %s idle%s%s%s", gpu->id, bar,
               figure_share(share, 1).text, figure_time(share * period).text,
               figure_time((1 - share) * period).text, gpu->mean_step > 0 ? " a step" : "",
               *gpu->name ? "; " : "", gpu->name);
}

static void print_pace(FILE *out, const Overview *overview)
{
    const GArray *gpus = overview->gpus;
    if (overview->steps || gpus->len)
        fputc('\n', out);
    if (overview->steps)
        print_steps(out, overview->steps);
    for (size_t i = 0; i < MIN(gpus->len, MAX_GPUS); i++)
        print_gpu(out, &g_array_index(gpus, GpuUse, i));
    if (gpus->len > MAX_GPUS)
        print_line(out, "         and %u more GPUs", gpus->len - MAX_GPUS);
}

static double gpu_time(const Overview *overview)
{
    return (double)overview->kernels.total.time + (double)overview->memory.total.time;
}

// Lists give up lines to the GPUs after the second.
static size_t lines_for(const Overview *overview, size_t most)
{
    return most - (CLAMP(overview->gpus->len, 2, MAX_GPUS) - 1) / 2;
}

static void print_range_gpu_time(FILE *out, const Overview *overview, const RangeNode *node)
{
    double time = (double)node->gpu_time, count = node->durations->len;
    fprintf(out, " %9s %9s %6s", count ? figure_time(time / count).text : "-",
            figure_time(time).text, figure_share(time, gpu_time(overview)).text);
    if (node->is_captured)
        fputs(" graph", out);
    else if (node->inferred_gpu_time)
        fputs(" *", out);
}

static void print_range(FILE *out, const Overview *overview, const RangeNode *node)
{
    g_autofree char *name = g_strdup_printf("%*s%s", 2 * node->depth, "", node->name);
    print_fitted(out, name, RANGE_WIDTH);
    if (node->durations->len)
        fprintf(out, " %9s %11s %10s", figure_count(node->durations->len).text,
                figure_time(values_median(node->durations)).text,
                figure_time((double)node->cpu_time).text);
    else
        fprintf(out, " %9s %11s %10s", "-", "-", "-");
    if (node->gpu_time)
        print_range_gpu_time(out, overview, node);
    fputc('\n', out);
}

static void print_ranges(FILE *out, const Overview *overview)
{
    g_autoptr(GPtrArray) outline =
        range_tree_outline(overview->ranges, lines_for(overview, MAX_RANGES));
    if (!outline->len)
        return;
    fprintf(out, "\n%-*s %9s %11s %10s", RANGE_WIDTH, "Ranges", "Count", "CPU median", "CPU total");
    if (overview->gpus->len)
        fprintf(out, " %9s %9s %6s", "GPU mean", "GPU total", "Share");
    fputc('\n', out);
    for (size_t i = 0; i < outline->len; i++)
        print_range(out, overview, outline->pdata[i]);

    const RangeNode *root = overview->ranges->root;
    double outside = gpu_time(overview) - (double)root->gpu_time;
    if (outside > 0)
        fprintf(out, "%-*s %9s %11s %10s %9s %9s %6s\n", RANGE_WIDTH, "  (in no range)", "", "", "",
                "", figure_time(outside).text, figure_share(outside, gpu_time(overview)).text);
    if (root->inferred_gpu_time)
        print_line(
            out,
            "  * includes inferred work: %s that other threads launched while the range was open",
            figure_time((double)root->inferred_gpu_time).text);
}

static void print_heading(FILE *out, const char *title, const Tallies *tallies, size_t shown,
                          const char *middle)
{
    g_autofree char *heading =
        shown < tallies->by_name->len
            ? g_strdup_printf("%s (top %zu of %u)", title, shown, tallies->by_name->len)
            : g_strdup(title);
    fprintf(out, "\n%-*s %10s %9s %9s %6s\n", NAME_WIDTH, heading, "Count", middle, "GPU total",
            "Share");
}

static void print_tally(FILE *out, const Tally *tally, const char *name, Figure middle,
                        double whole)
{
    fputs("  ", out);
    print_fitted(out, name, NAME_WIDTH - 2);
    fprintf(out, " %10s %9s %9s %6s\n", figure_count(tally->count).text, middle.text,
            figure_time((double)tally->time).text, figure_share((double)tally->time, whole).text);
}

static void print_kernels(FILE *out, const Overview *overview)
{
    const Tallies *kernels = &overview->kernels;
    size_t shown = MIN(kernels->by_name->len, lines_for(overview, MAX_KERNELS));
    if (shown)
        print_heading(out, "Kernels", kernels, shown, "GPU mean");
    for (size_t i = 0; i < shown; i++) {
        const Tally *tally = &g_array_index(kernels->by_name, Tally, i);
        Figure mean = figure_time((double)tally->time / (double)tally->count);
        print_tally(out, tally, tally->name, mean, gpu_time(overview));
    }
}

static void print_memory(FILE *out, const Overview *overview)
{
    const Tallies *memory = &overview->memory;
    size_t shown = MIN(memory->by_name->len, MAX_COPIES);
    if (shown)
        print_heading(out, "Memory", memory, shown, "Size");
    for (size_t i = 0; i < shown; i++) {
        const Tally *tally = &g_array_index(memory->by_name, Tally, i);
        const char *operation = tally->name + strlen("[CUDA ");
        g_autofree char *name = g_strndup(operation, strcspn(operation, "]"));
        print_tally(out, tally, name, figure_bytes((double)tally->bytes), gpu_time(overview));
    }
}

static void print_calls(FILE *out, const Tallies *calls)
{
    if (!calls->total.count)
        return;
    g_autoptr(GString) text = g_string_new(figure_time((double)calls->total.time).text);
    for (size_t i = 0; i < MIN(calls->by_name->len, MAX_CALLS); i++) {
        const Tally *tally = &g_array_index(calls->by_name, Tally, i);
        g_string_append(text, i ? ", " : ": ");
        text_append_printable(text, tally->name, QUOTED_WIDTH, "...");
        g_string_append_printf(text, " %.0f%%",
                               100 * (double)tally->time / (double)MAX(calls->total.time, 1));
    }
    fputc('\n', out);
    print_paragraph(out, "API time", text->str);
}

static void append_open_ranges(GString *out, const Range *range, int limit)
{
    if (range->container && limit > 1) {
        append_open_ranges(out, range->container, limit - 1);
        g_string_append(out, " > ");
    }
    text_append_printable(out, range->text, QUOTED_WIDTH, "...");
}

static void print_unfinished(FILE *out, const Unfinished *work)
{
    g_autoptr(GString) text = g_string_new(NULL);
    text_append_printable(text, work->name, NAME_WIDTH, "...");
    g_string_append_printf(text, " never finished in process %" PRId64, pid_of(work->process));
    if (work->launch.name) {
        text_append_printable(g_string_append(text, "; "), work->launch.name, QUOTED_WIDTH, "...");
        g_string_append_printf(text, " launched it at %s on thread %" PRId64,
                               figure_time((double)work->launch.span.start).text,
                               tid_of(work->launch.thread));
    }
    if (work->owners.inferred) {
        append_open_ranges(g_string_append(text, ", in "), work->owners.inferred, MAX_OPEN_RANGES);
        g_string_append(text, " (inferred)");
    }
    if (work->owners.own)
        append_open_ranges(g_string_append(text, ", in "), work->owners.own, MAX_OPEN_RANGES);
    print_paragraph(out, "Warning", text->str);
}

static void print_problems(FILE *out, const Overview *overview, const Health *health)
{
    const GArray *unfinished = overview->unfinished;
    int64_t impossible = overview->query->notes.impossible_times;
    if (health->warnings->len || health->notes->len || unfinished->len || impossible)
        fputc('\n', out);
    for (size_t i = 0; i < MIN(unfinished->len, MAX_UNFINISHED); i++)
        print_unfinished(out, &g_array_index(unfinished, Unfinished, i));
    if (unfinished->len > MAX_UNFINISHED)
        print_line(out, "Warning  %u more never finished; the table asight_unfinished has them all",
                   unfinished->len - MAX_UNFINISHED);
    for (size_t i = 0; i < health->warnings->len; i++)
        print_paragraph(out, "Warning", health->warnings->pdata[i]);
    if (impossible)
        print_line(out, "Warning  events left out for impossible times: %" PRId64, impossible);
    for (size_t i = 0; i + health->stack_count < health->notes->len; i++)
        print_paragraph(out, "Note", health->notes->pdata[i]);
    if (health->stack_count)
        print_line(out,
                   "Note     `asys stats -r diagnostics -f tsv` has each thread's native stack.");
}

static bool print_overview(Report *report, const Selection *selection, const Health *health,
                           FILE *out, GError **error)
{
    g_autoptr(Overview) overview = overview_new(report, selection, error);
    if (!overview)
        return false;
    g_auto(HostLines) host = host_lines_read(overview);
    print_run(out, report, overview, !host_lines_are_empty(&host));
    print_pace(out, overview);
    print_ranges(out, overview);
    print_kernels(out, overview);
    print_memory(out, overview);
    print_calls(out, &overview->calls);
    host_lines_print(out, &host);
    metric_lines_print(out, overview);
    print_problems(out, overview, health);
    return report_check(report, error);
}

bool overview_print(Report *report, const Selection *selection, FILE *out, GError **error)
{
    g_auto(Health) health = health_read(report);
    return print_overview(report, selection, &health, out, error);
}

static bool goes_where_stderr_does(FILE *out)
{
    struct stat ours, theirs;
    return fstat(fileno(out), &ours) == 0 && fstat(fileno(stderr), &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

bool overview_print_after_run(const char *path, FILE *out, GError **error)
{
    g_autoptr(Report) report = report_open(path, error);
    if (!report)
        return false;
    g_auto(Health) health = health_read(report);
    if (goes_where_stderr_does(out)) {
        g_ptr_array_set_size(health.warnings, 0);
        g_ptr_array_set_size(health.notes, 0);
    }
    return print_overview(report, &(Selection){0}, &health, out, error);
}
