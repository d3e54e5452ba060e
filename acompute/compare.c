#include "acompute/compare.h"

#include "acompute/compare_page.h"
#include "acompute/gate.h"
#include "acompute/picker.h"
#include "acompute/print.h"
#include "common/options.h"

typedef struct {
    RunSettings filter;
    GPtrArray *conditions, *renames, *metric_words;
    bool shows_all, is_per_launch, is_csv;
    char **paths;
} Settings;

static void settings_clear(Settings *settings)
{
    g_clear_pointer(&settings->conditions, g_ptr_array_unref);
    g_clear_pointer(&settings->renames, g_ptr_array_unref);
    g_clear_pointer(&settings->metric_words, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)

// Template arguments have commas.
static bool option_rename(const Option *option, const char *value, void *field, GError **error)
{
    GPtrArray **list = field;
    if (!*list)
        *list = g_ptr_array_new();
    g_ptr_array_add(*list, (char *)value);
    return true;
}

#define FIELD(field) offsetof(Settings, field)

static const Option table[] = {
    {"fail-if", 0, NULL, "CONDITION,...",
     "Fail if any kernel meets this: METRIC>+5% is a rise of over 5%, METRIC>+0 any rise, "
     "METRIC<-10% a fall, and METRIC>64 a level. METRIC is as for --metrics, or launches. It may "
     "be "
     "repeated.",
     option_list, FIELD(conditions)},
    {"metrics", 0, NULL, "NAME,...",
     "Show these metrics, or those of regex:PATTERN. Default: the main ones that moved.",
     option_list, FIELD(metric_words)},
    {"all", 0, NULL, NULL, "Show every metric that moved.", option_flag, FIELD(shows_all)},
    {"per-launch", 0, NULL, NULL,
     "Average each kernel's counts over its launches, rather than adding them.", option_flag,
     FIELD(is_per_launch)},
    {"match", 0, NULL, "OLD=NEW", "Pair a kernel that was renamed. It may be repeated.",
     option_rename, FIELD(renames)},
    {"kernel-name", 'k', NULL, "NAME", "Only the kernel of this name, or those of regex:PATTERN.",
     option_text, FIELD(filter.kernel_name)},
    {"csv", 0, NULL, NULL, "Print a row for each kernel and metric, whether or not it moved.",
     option_flag, FIELD(is_csv)},
    {0},
};

static void print_more_help(FILE *out)
{
    fputs("\nShort names:\n", out);
    for (const MetricAlias *alias = metric_short_names; alias->name; alias++)
        fprintf(out, "  %-19s %s\n", alias->name, alias->metric);
    fputs(
        "\nExit status:\n"
        "  0  No threshold was crossed.\n"
        "  3  A threshold was crossed.\n"
        "  4  A threshold could not be judged: its metric is unavailable, or a run was cut short.\n"
        "  1  A report could not be read, or holds no such kernel.\n"
        "  2  The options are wrong.\n",
        out);
}

static const Command command = {
    .name = "compare",
    .summary = "Pair the kernels of two reports, and show what moved.",
    .operands = "OLD NEW",
    .options = table,
    .print_more_help = print_more_help,
    .examples = "  acu compare before.acurep after.acurep\n"
                "  acu compare main.acurep pr.acurep --fail-if 'bank_conflicts>+0,sectors>+2%'\n"
                "  acu compare a.acurep b.acurep --match gemm_naive=gemm_tiled --all\n",
};

static Side *load_side(const Settings *settings, ComputeReport *report, const char *path,
                       GError **error)
{
    g_auto(Picker) picker = {0};
    if (!picker_init(&picker, &settings->filter, error))
        return NULL;
    SideBuilder *builder = side_begin(report);
    for (const Launch *launch; (launch = picker_next(&picker, report));)
        side_add(builder, launch);
    g_autoptr(Side) side = side_finish(builder);
    if (!compute_report_check(report, error))
        return NULL;
    if (!side->summary->launch_count) {
        g_autofree char *why = picker_explain(&picker, report);
        fail(error, "%s: %s", path, why);
        return NULL;
    }
    const GPtrArray *notes = compute_report_notes(report);
    for (unsigned i = 0; i < notes->len; i++)
        print_whole(stderr, "acu: %s: %s", path, (char *)notes->pdata[i]);
    return g_steal_pointer(&side);
}

static void print_side(const char *label, const char *path, const Summary *summary)
{
    print_whole(stdout, "%s %s: %" G_GINT64_FORMAT " launch%s (%s)", label, path,
                summary->launch_count, summary->launch_count == 1 ? "" : "es", summary->device);
}

static bool compare(const Settings *settings, ComputeReport *const *reports, int *status,
                    GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, LAUNCHES_METRIC);
    for (int i = 0; i < 2; i++)
        g_ptr_array_extend(names, (GPtrArray *)compute_report_metrics(reports[i]), NULL, NULL);
    g_autoptr(GPtrArray) metrics = chosen_metrics_new();
    if (!metrics_choose_all(metrics, settings->metric_words, names, error))
        return false;
    bool is_gpu = compute_report_is_from_gpu(reports[1]);
    if (is_gpu)
        chosen_metrics_for_gpu(metrics);
    g_autoptr(GArray) conditions = gate_conditions(settings->conditions, names, is_gpu, error);
    g_autoptr(Side) old =
        conditions ? load_side(settings, reports[0], settings->paths[0], error) : NULL;
    g_autoptr(Side) new = old ? load_side(settings, reports[1], settings->paths[1], error) : NULL;
    g_auto(Comparison) comparison = {old, new, settings->is_per_launch};
    if (!new || !comparison_pair(&comparison, settings->renames, error))
        return false;

    if (settings->is_csv) {
        compare_print_csv(stdout, &comparison, metrics);
    } else {
        print_side("Old", settings->paths[0], old->summary);
        print_side("New", settings->paths[1], new->summary);
        compare_print_text(stdout, &comparison, metrics, settings->shows_all);
    }
    if (!print_close(stdout, "the standard output", error))
        return false;
    if (!g_str_equal(old->summary->device, new->summary->device))
        say("the reports are for different GPUs, which moves registers, occupancy and waves");
    if (comparison.matched < MIN(old->summary->kernels->len, new->summary->kernels->len))
        say("if a kernel was renamed, --match OLD=NEW pairs it");
    *status = gate_judge(&comparison, conditions);
    return true;
}

static bool open_and_compare(Settings *settings, int *status, GError **error)
{
    if (g_strv_length(settings->paths) != 2)
        return fail_usage(error, "compare takes two reports; see 'acu compare --help'");
    g_autoptr(ComputeReport) old = compute_report_open(settings->paths[0], error);
    g_autoptr(ComputeReport) new = old ? compute_report_open(settings->paths[1], error) : NULL;
    return new &&compare(settings, (ComputeReport *[]){old, new}, status, error);
}

int compare_main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(Settings) settings = {0};
    int status = 0;
    if (!command_parse(&command, argc, argv, &settings, &settings.paths, &error) ||
        !open_and_compare(&settings, &status, &error))
        return say_error(error);
    return status;
}
