#include "asys/compare.h"

#include "asys/analyze.h"
#include "asys/commands.h"
#include "report/stats/selection.h"

// As `acu compare`'s.
enum {
    STATUS_CROSSED = 3,
    STATUS_UNJUDGED = 4,
};

typedef struct {
    int is_json;
    GArray *gates;
    GArray *ranks; // int64_t: the old one, and the new one if it differs.
    double noise;
    uint64_t rows;
    StepSettings steps;
    bool quiet;
} Settings;

static const Choice formats[] = {{"text", NULL, false}, {"json", NULL, true}, {NULL}};

static bool option_gates(const Option *option, const char *value, void *field, GError **error)
{
    g_auto(GStrv) texts = g_strsplit(value, ",", -1);
    // An empty value, as from a variable that is not set, must not pass for no condition.
    for (size_t i = 0; i == 0 || texts[i]; i++) {
        if (!gates_parse(field, texts[0] ? texts[i] : "", error))
            return false;
    }
    return true;
}

static bool option_percent(const Option *option, const char *value, void *field, GError **error)
{
    char *end;
    double percent = g_ascii_strtod(value, &end);
    if (end == value || end[*end == '%'] || !(percent >= 0 && percent <= 100))
        return fail_usage(error, "'%s' is not a percentage from 0 to 100", value);
    *(double *)field = percent / 100;
    return true;
}

static bool option_ranks(const Option *option, const char *value, void *field, GError **error)
{
    GArray **ranks = field;
    g_clear_pointer(ranks, g_array_unref);
    return (selection_parse_ids(value, ranks, NULL) && *ranks && (*ranks)->len <= 2) ||
           fail_usage(error, "'%s' is not a rank, or two as in 0/3", value);
}

#define SETTING(field) offsetof(Settings, field)

static const Option options[] = {
    {"fail-if", 0, NULL, "CONDITION,...",
     "Exit with 3 if one holds, as in 'step>+5%', 'idle>+2ms', 'step>100ms', 'range:forward>+10%' "
     "or 'kernel:*gemm*>+10%'. A change must also be beyond the noise. 4 means that one could not "
     "be "
     "judged.",
     option_gates, SETTING(gates)},
    {"noise", 0, NULL, "PERCENT",
     "How much two runs of one program differ anyway; the default is 2. More is allowed where the "
     "steps vary.",
     option_percent, SETTING(noise)},
    {"rank", 0, NULL, "OLD[/NEW]",
     "Only this rank of each run. With two, the reports can be the same.", option_ranks,
     SETTING(ranks)},
    {"format", 'f', NULL, "FORMAT", "text (the default) or json.", option_choice, SETTING(is_json),
     formats},
    {"rows", 0, NULL, "N", "How many ranges and kernels the text lists; the default is 10.",
     option_count, SETTING(rows)},
    STEP_OPTIONS(SETTING(steps)),
    {"quiet", 'q', NULL, NULL, "Print no notes on stderr.", option_flag, SETTING(quiet)},
    {NULL},
};

static void say_all(const GPtrArray *lines)
{
    for (size_t i = 0; i < lines->len; i++)
        say("%s", (const char *)lines->pdata[i]);
}

static void say_notes(const Analysis *old, const Analysis *new)
{
    say_all(old->notes);
    say_all(new->notes);
    const Lane *before = analysis_main_lane(old), *after = analysis_main_lane(new);
    if (g_strcmp0(before->step_source, after->step_source) != 0)
        say("the two runs' steps were found in different ways; check that they mean the same");
    if ((before->gpu < 0) != (after->gpu < 0))
        say("only one of the runs has GPU work");
    if (*before->gpu_name && *after->gpu_name && !g_str_equal(before->gpu_name, after->gpu_name))
        say("the two runs were on different kinds of GPU");
}

static Analysis *analyze_side(Settings *settings, char **paths, size_t side, GError **error)
{
    AnalysisOptions analysis_options = step_settings_options(&settings->steps);
    if (settings->ranks)
        analysis_options.rank =
            &g_array_index(settings->ranks, int64_t, MIN(side, settings->ranks->len - 1));
    return analyze_files(&analysis_options, (char *[]){paths[side], NULL}, error);
}

static bool compare(Settings *settings, char **paths, int *status, GError **error)
{
    if (g_strv_length(paths) != 2)
        return fail_usage(error, "compare takes an old and a new report; join a job's ranks with "
                                 "'asys merge' first. See 'asys compare --help'");
    g_autoptr(Analysis) old = analyze_side(settings, paths, 0, error);
    g_autoptr(Analysis) new = old ? analyze_side(settings, paths, 1, error) : NULL;
    g_auto(Difference) difference = {0};
    if (!new || !difference_find(&difference, old, new, settings->noise, error))
        return false;
    if (!settings->quiet)
        say_notes(old, new);

    g_auto(GateOutcome) outcome = gates_judge(settings->gates, &difference);
    if (settings->is_json)
        difference_print_json(&difference, &outcome, stdout);
    else
        difference_print_text(&difference, paths, settings->rows, stdout);
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail_errno(error, "cannot write the output");
    if (!settings->quiet)
        say_all(outcome.remarks);
    say_all(outcome.unjudged);
    say_all(outcome.crossed);
    *status = outcome.crossed->len ? STATUS_CROSSED : outcome.unjudged->len ? STATUS_UNJUDGED : 0;
    return true;
}

static int run(int argc, char **argv)
{
    Settings settings = {.noise = 0.02, .rows = 10, .steps = STEP_SETTINGS_DEFAULT};
    g_autoptr(GError) error = NULL;
    char **paths;
    int status = 0;
    if (!command_parse(&compare_command, argc, argv, &settings, &paths, &error) ||
        !compare(&settings, paths, &status, &error))
        status = say_error(error);
    g_clear_pointer(&settings.gates, g_array_unref);
    g_clear_pointer(&settings.ranks, g_array_unref);
    return status;
}

const Command compare_command = {
    .name = "compare",
    .summary = "Say what changed in the step between two runs.",
    .operands = "OLD NEW",
    .options = options,
    .examples = "  asys compare yesterday.asysrep today.asysrep\n"
                "  asys compare --fail-if 'step>+5%' baseline.json.gz new.json.gz\n",
    .run = run,
};
