#include "acompute/compare_page.h"

#include "acompute/print.h"
#include "report/compute/amounts.h"

#include <math.h>

enum {
    MAX_NAMED_UNCHANGED = 20
};

#define LEAST_TOLD_CHANGE 0.02

static const SectionItem main_metrics[] = {
    {"Duration", HARDWARE_DURATION},
    {"PTX instructions", METRIC_INSTRUCTIONS},
    {"Instructions", HARDWARE_INSTRUCTIONS},
    {"Compute throughput", HARDWARE_SM_THROUGHPUT},
    {"Memory throughput", HARDWARE_MEMORY_THROUGHPUT},
    {"Active lanes", METRIC_LANES_PER_INSTRUCTION},
    {"Divergent branches", METRIC_DIVERGENT_BRANCHES},
    {"Divergent SASS branches", HARDWARE_DIVERGENT_BRANCHES},
    {"FP32 operations", METRIC_FLOPS_FP32},
    {"FP64 instructions", METRIC_CLASS_FP64},
    {"Tensor operations", METRIC_TENSOR_OPS},
    {"Global load sectors", METRIC_GLOBAL_LD_SECTORS},
    {"Global store sectors", METRIC_GLOBAL_ST_SECTORS},
    {"Global atomic sectors", METRIC_GLOBAL_ATOM_SECTORS},
    {"Global reduction sectors", METRIC_GLOBAL_RED_SECTORS},
    {"Footprint read", METRIC_FOOTPRINT_READ},
    {"Footprint written", METRIC_FOOTPRINT_WRITTEN},
    {"DRAM read", HARDWARE_DRAM_READ},
    {"DRAM written", HARDWARE_DRAM_WRITTEN},
    {"Shared wavefronts", METRIC_SHARED_WAVEFRONTS},
    {"Bank conflicts", METRIC_SHARED_CONFLICTS},
    {"Local bytes loaded", METRIC_LOCAL_LD_BYTES},
    {"Grid size", METRIC_GRID_SIZE},
    {"Block size", METRIC_BLOCK_SIZE},
    {"Registers", METRIC_REGISTERS},
    {"Spilled", METRIC_SPILLED},
    {"Static shared memory", METRIC_STATIC_SHARED},
    {"Dynamic shared memory", METRIC_DYNAMIC_SHARED},
    {"Theoretical occupancy", METRIC_OCCUPANCY},
    {"Achieved occupancy", HARDWARE_ACHIEVED_OCCUPANCY},
    {0},
};

const char *pair_label(const Pair *pair)
{
    const KernelSummary *kernel = pair->new ? pair->new : pair->old;
    return kernel ? kernel->kernel->label : "all kernels";
}

const char *comparison_unit(const Comparison *comparison, const char *metric)
{
    const ComputeReport *report = comparison->new->report;
    if (compute_report_find_metric(report, metric) == NO_METRIC)
        report = comparison->old->report;
    return compute_report_unit(report, compute_report_find_metric(report, metric));
}

static double percent_change(Movement movement)
{
    return movement_is_change(movement) || isnan(movement.old)
               ? 100 * (movement.new - movement.old) / fabs(movement.old)
               : 0;
}

char *describe_change(Movement movement)
{
    double percent = percent_change(movement);
    if (isnan(percent) || percent == 0)
        return g_strdup("");
    return isinf(percent) ? g_strdup("from 0")
                          : g_strdup_printf("%+.*f%%", fabs(percent) < 1 ? 3 : 1, percent);
}

// How long the CPU took is never the same twice, and says nothing.
static GPtrArray *list_all(const Comparison *comparison)
{
    GPtrArray *list = chosen_metrics_new();
    chosen_metrics_add(list, LAUNCHES_METRIC, LAUNCHES_METRIC);
    const Side *sides[] = {comparison->new, comparison->old};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        const GPtrArray *names = compute_report_metrics(sides[i]->report);
        for (MetricId id = 0; id < (MetricId)names->len; id++) {
            bool is_of_launch =
                id >= KNOWN_METRIC_COUNT || known_metrics[id].scope != BUILTIN_BY_INSTRUCTION;
            if (compute_report_has_metric(sides[i]->report, id) && is_of_launch &&
                id != METRIC_CPU_TIME)
                chosen_metrics_add(list, names->pdata[id], names->pdata[id]);
        }
    }
    return list;
}

static GPtrArray *list_main(void)
{
    GPtrArray *list = chosen_metrics_new();
    chosen_metrics_add(list, "Launches", LAUNCHES_METRIC);
    for (const SectionItem *item = main_metrics; item->label; item++)
        chosen_metrics_add(list, item->label, known_metrics[item->metric].name);
    return list;
}

static bool has_moved(const Comparison *comparison, const Pair *pair, const ChosenMetric *metric)
{
    Movement movement = comparison_move(comparison, pair, metric->name);
    return !movement.why_not && movement_is_change(movement);
}

static unsigned count_moved(const Comparison *comparison, const Pair *pair, const GPtrArray *list)
{
    unsigned count = 0;
    for (unsigned i = 0; i < list->len; i++)
        count += has_moved(comparison, pair, list->pdata[i]);
    return count;
}

static void add_side(Sheet *sheet, const KernelSummary *kernel, double value)
{
    if (kernel && isnan(value))
        sheet_text(sheet, "n/a");
    else
        sheet_number(sheet, value);
}

static void print_table(FILE *out, const Comparison *comparison, const Pair *pair,
                        const GPtrArray *list, bool only_moved)
{
    g_autoptr(Sheet) sheet = sheet_new(out, false);
    sheet_headings(sheet, HEADINGS("Metric", "Unit", "Old", "New", "Change"));
    for (unsigned i = 0; i < list->len; i++) {
        const ChosenMetric *metric = list->pdata[i];
        if (only_moved && !has_moved(comparison, pair, metric))
            continue;
        Movement movement = comparison_move(comparison, pair, metric->name);
        g_autofree char *change = describe_change(movement);
        sheet_text(sheet, metric->shown);
        sheet_text(sheet, comparison_unit(comparison, metric->name));
        add_side(sheet, pair->old, movement.old);
        add_side(sheet, pair->new, movement.new);
        sheet_text(sheet, change);
        sheet_end_row(sheet);
    }
}

// An edit moves lines, so problems are told apart by their titles alone.
static bool has_problem(const KernelSummary *kernel, const char *title)
{
    for (unsigned i = 0; kernel && i < kernel->problems->len; i++) {
        if (g_str_equal(((FoldedAdvice *)kernel->problems->pdata[i])->advice->title, title))
            return true;
    }
    return false;
}

static bool could_check(const Side *side, const Rule *rule)
{
    for (unsigned i = 0; i < side->summary->unchecked->len; i++) {
        if (((Advice *)side->summary->unchecked->pdata[i])->rule == rule)
            return false;
    }
    return !side->summary->incomplete_count;
}

// How much a grid's shape costs varies with the work, but only a new shape mends or breaks it.
static bool is_about_same_shape(const Comparison *comparison, const Pair *pair,
                                const Advice *advice)
{
    return advice->rule->sections == SECTION_BIT(SECTION_LAUNCH) && pair->old &&
           !movement_is_change(
               comparison_move(comparison, pair, known_metrics[METRIC_GRID_SIZE].name)) &&
           !movement_is_change(
               comparison_move(comparison, pair, known_metrics[METRIC_BLOCK_SIZE].name));
}

static void print_problem(FILE *out, const char *lead, const Advice *advice)
{
    g_autofree char *where = where_describe(&advice->where, false);
    print_wrapped(out, lead, "%s%s%s", advice->title, where ? ", " : "", where ? where : "");
}

static void print_problems(FILE *out, const Comparison *comparison, const Pair *pair)
{
    for (unsigned i = 0; pair->old && pair->new &&i < pair->old->problems->len; i++) {
        const Advice *advice = ((FoldedAdvice *)pair->old->problems->pdata[i])->advice;
        if (!has_problem(pair->new, advice->title) && could_check(comparison->new, advice->rule) &&
            !is_about_same_shape(comparison, pair, advice))
            print_problem(out, " Fixed: ", advice);
    }
    for (unsigned i = 0; pair->new &&i < pair->new->problems->len; i++) {
        const Advice *advice = ((FoldedAdvice *)pair->new->problems->pdata[i])->advice;
        bool is_new = could_check(comparison->old, advice->rule) &&
                      !is_about_same_shape(comparison, pair, advice);
        print_problem(out,
                      has_problem(pair->old, advice->title) ? " Still: "
                      : is_new                              ? " New:   "
                                                            : " Has:   ",
                      advice);
    }
}

// " (about 40% less work)", or "" where the two cannot be weighed alike.
static char *describe_weights(const Comparison *comparison, double old, double new)
{
    const Summary *one = comparison->old->summary, *other = comparison->new->summary;
    if (!one->is_weighed || !other->is_weighed || one->is_timed != other->is_timed ||
        !g_str_equal(one->device, other->device) || fabs(new / old - 1) < LEAST_TOLD_CHANGE)
        return g_strdup("");
    return g_strdup_printf(": %s%s%% %s %s", one->is_timed ? "" : "an estimated ",
                           amount_count(100 * fabs(new / old - 1)).text,
                           new < old ? "less" : "more", one->is_timed ? "time" : "work");
}

static void print_heading(FILE *out, const Comparison *comparison, const Pair *pair)
{
    fputc('\n', out);
    if (!pair->old || !pair->new) {
        print_whole(out, "%s: only in the %s report", pair_label(pair), pair->new ? "new" : "old");
        return;
    }
    double old = pair->old->weight, new = pair->new->weight;
    if (comparison->is_per_launch) {
        old /= (double)pair->old->launch_count;
        new /= (double)pair->new->launch_count;
    }
    g_autofree char *weights = describe_weights(comparison, old, new);
    const char *was = pair->old->kernel->label;
    if (g_str_equal(was, pair_label(pair)))
        print_whole(out, "%s%s", was, weights);
    else
        print_whole(out, "%s, which was %s%s", pair_label(pair), was, weights);
}

void compare_print_text(FILE *out, const Comparison *comparison, const GPtrArray *metrics,
                        bool shows_all)
{
    g_autoptr(GPtrArray) all = list_all(comparison);
    g_autoptr(GPtrArray) main = list_main();
    g_autoptr(GString) unchanged = g_string_new(NULL);
    unsigned unchanged_count = 0;
    for (unsigned i = 0; i < comparison->pairs->len; i++) {
        const Pair *pair = &g_array_index(comparison->pairs, Pair, i);
        bool is_matched = pair->old && pair->new;
        if (is_matched && !metrics->len && !count_moved(comparison, pair, all)) {
            if (unchanged_count++ < MAX_NAMED_UNCHANGED)
                g_string_append_printf(unchanged, "%s%s", unchanged->len ? ", " : "",
                                       pair_label(pair));
            continue;
        }
        print_heading(out, comparison, pair);
        if (metrics->len)
            print_table(out, comparison, pair, metrics, false);
        else if (is_matched)
            print_table(out, comparison, pair,
                        shows_all || !count_moved(comparison, pair, main) ? all : main, true);
        print_problems(out, comparison, pair);
    }
    if (unchanged_count > MAX_NAMED_UNCHANGED)
        g_string_append_printf(unchanged, " and %u more", unchanged_count - MAX_NAMED_UNCHANGED);
    if (unchanged_count) {
        fputc('\n', out);
        print_wrapped(out, "Unchanged: ", "%s", unchanged->str);
    }
    g_autofree char *weights = describe_weights(comparison, comparison->old->summary->weight,
                                                comparison->new->summary->weight);
    if (*weights && comparison->pairs->len > 1 && !comparison->is_per_launch)
        fprintf(out, "\nAll kernels%s\n", weights);
}

void compare_print_csv(FILE *out, const Comparison *comparison, const GPtrArray *metrics)
{
    g_autoptr(GPtrArray) all = metrics->len ? NULL : list_all(comparison);
    const GPtrArray *list = all ? all : metrics;
    g_autoptr(Sheet) sheet = sheet_new(out, true);
    sheet_headings(sheet, HEADINGS("Old Kernel", "New Kernel", "Metric Name", "Metric Unit", "Old",
                                   "New", "Change (%)"));
    for (unsigned i = 0; i < comparison->pairs->len; i++) {
        const Pair *pair = &g_array_index(comparison->pairs, Pair, i);
        for (unsigned j = 0; j < list->len; j++) {
            const ChosenMetric *metric = list->pdata[j];
            Movement movement = comparison_move(comparison, pair, metric->name);
            sheet_text(sheet, pair->old ? pair->old->kernel->name : NULL);
            sheet_text(sheet, pair->new ? pair->new->kernel->name : NULL);
            sheet_text(sheet, metric->shown);
            sheet_text(sheet, comparison_unit(comparison, metric->name));
            add_side(sheet, pair->old, movement.old);
            add_side(sheet, pair->new, movement.new);
            sheet_number(sheet, percent_change(movement));
            sheet_end_row(sheet);
        }
    }
}
