#include "asys/analyze.h"

#include "asys/commands.h"
#include "common/files.h"
#include "report/analysis/rules.h"
#include "report/stats/selection.h"

#include <math.h>
#include <string.h>

// The table formats have TableFormat's numbers.
enum {
    FORMAT_BY_NAME = -2,
    FORMAT_JSON = TABLE_JSON,
    FORMAT_TEXT,
    FORMAT_HTML,
};

static const Choice formats[] = {
    {"text", NULL, FORMAT_TEXT},
    {"json", NULL, FORMAT_JSON},
    {"html", NULL, FORMAT_HTML},
    {"csv", NULL, TABLE_CSV},
    {"tsv", NULL, TABLE_TSV},
    {"column", NULL, TABLE_COLUMN},
    {"table", NULL, TABLE_BOXED},
    {"hdoc", "htable", CHOICE_NOT_BUILT},
    {NULL},
};

typedef struct {
    GPtrArray *rules;
    int format;
    const char *output;
    StepSettings steps;
    uint64_t path_step, rank;
    bool overwrite, quiet, force_export, list_rules;
} Settings;

// What --rule asks for.
typedef struct {
    GHashTable *names; // Empty for all.
    double gap, gap_rows, threshold, chunks, low_use_rows;
} Choices;

static const struct {
    const char *rule, *name;
    size_t offset;
    double least, most;
    bool is_whole;
} rule_options[] = {
    {"ppu_gaps", "gap", offsetof(Choices, gap), 0, 1e9},
    {"ppu_gaps", "rows", offsetof(Choices, gap_rows), 1, 1e7, true},
    {"ppu_time_util", "threshold", offsetof(Choices, threshold), 0.1, 100},
    {"ppu_time_util", "chunks", offsetof(Choices, chunks), 1, 1e5, true},
    {"ppu_time_util", "rows", offsetof(Choices, low_use_rows), 1, 1e7, true},
};

bool option_time_filter(const Option *option, const char *value, void *field, GError **error)
{
    return selection_parse_time(value, field, error);
}

#define SETTING(field) offsetof(Settings, field)

static const Option options[] = {
    {"rule", 'r', "report", "NAME[:OPTION...],...",
     "Only these rules. ppu_gaps then lists the gaps of gap=MS (500) or more. ppu_time_util cuts "
     "the run into chunks=N (30), and lists where the GPU is in use under threshold=PERCENT (50). "
     "Both "
     "take rows=N (50).",
     option_list, SETTING(rules)},
    {"format", 'f', NULL, "FORMAT",
     "text, json or html; the default goes by the output's suffix. csv, tsv, column and table give "
     "only the lists of those two rules.",
     option_choice, SETTING(format), formats},
    {"output", 'o', NULL, "FILE", "Write here. - or % is the console, the default.", option_text,
     SETTING(output)},
    {"force-overwrite", 0, NULL, "BOOL", "Replace an output file that exists.", option_bool,
     SETTING(overwrite)},
    STEP_OPTIONS(SETTING(steps)),
    {"rank", 0, NULL, "RANK", "Only this rank of a job.", option_count, SETTING(rank)},
    {"path-step", 0, NULL, "NUMBER",
     "Give the critical path of this step, and not of a median one.", option_count,
     SETTING(path_step)},
    {"force-export", 0, NULL, "BOOL", "Accepted for nsys scripts. A report needs no export.",
     option_bool, SETTING(force_export)},
    {"quiet", 'q', NULL, NULL, "Print no notes on stderr.", option_flag, SETTING(quiet)},
    {"help-rules", 0, NULL, NULL, "List the rules.", option_flag, SETTING(list_rules)},
    {"filter-hgtx", .alias = "filter-nvtx", .value = "NAME"},
    {"timeunit", .value = "UNIT"},
    {"sqlite", .value = "FILE"},
    {NULL},
};

static void print_rules(FILE *out)
{
    fputs("\nRules:\n", out);
    for (const Rule *rule = analysis_rules; rule->name; rule++)
        fprintf(out, "  %-20s %s\n", rule->name, rule->summary);
}

AnalysisOptions step_settings_options(StepSettings *settings)
{
    settings->warm_up_count = (int64_t)MIN(settings->warm_up, INT64_MAX);
    bool has_time = !span_contains(settings->time, ALL_TIME);
    return (AnalysisOptions){has_time ? &settings->time : NULL, settings->range,
                             settings->warm_up == NOT_GIVEN ? NULL : &settings->warm_up_count};
}

Analysis *analyze_files(const AnalysisOptions *analysis_options, char *const *paths, GError **error)
{
    g_autoptr(Analysis) analysis = analysis_new(analysis_options);
    for (; *paths; paths++) {
        g_autoptr(Report) report = report_open(*paths, error);
        if (!report || !analysis_add(analysis, report, error))
            return NULL;
    }
    if (analysis_options->rank && !analysis->lanes->len) {
        fail(error, "--rank: no process with work or steps has the rank %" G_GINT64_FORMAT,
             *analysis_options->rank);
        return NULL;
    }
    analysis_finish(analysis);
    return g_steal_pointer(&analysis);
}

static bool parse_rule_option(const Rule *rule, const char *text, Choices *choices, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rule_options); i++) {
        size_t length = strlen(rule_options[i].name);
        if (!g_str_equal(rule->name, rule_options[i].rule) ||
            !g_str_has_prefix(text, rule_options[i].name) || text[length] != '=')
            continue;
        char *end;
        double value = g_ascii_strtod(text + length + 1, &end);
        if (*end || end == text + length + 1 ||
            !(value >= rule_options[i].least && value <= rule_options[i].most) ||
            (rule_options[i].is_whole && value != floor(value)))
            return fail_usage(error, "--rule: '%s' needs a%s number from %g to %.0f", text,
                              rule_options[i].is_whole ? " whole" : "", rule_options[i].least,
                              rule_options[i].most);
        G_STRUCT_MEMBER(double, choices, rule_options[i].offset) = value;
        return true;
    }
    return fail_usage(error, "--rule: %s has no option '%s'; see 'asys analyze --help'", rule->name,
                      text);
}

static bool parse_rule(const char *text, Choices *choices, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    bool is_all = g_str_equal(text, "all"), is_known = false;
    for (const Rule *rule = analysis_rules; parts[0] && rule->name; rule++) {
        if (!is_all && !g_str_equal(parts[0], rule->name) && g_strcmp0(parts[0], rule->alias) != 0)
            continue;
        is_known = true;
        g_hash_table_add(choices->names, (char *)rule->name);
        for (char **option = parts + 1; *option; option++) {
            if (!parse_rule_option(rule, *option, choices, error))
                return false;
        }
    }
    return is_known ||
           fail_usage(error, "--rule: unknown rule '%s'; see 'asys analyze --help-rules'", text);
}

static bool is_chosen(const Choices *choices, const char *rule)
{
    return !g_hash_table_size(choices->names) || g_hash_table_contains(choices->names, rule);
}

static int format_of(const Settings *settings)
{
    int format = FORMAT_TEXT;
    const char *suffix = settings->output ? strrchr(settings->output, '.') : NULL;
    if (settings->format != FORMAT_BY_NAME)
        return settings->format;
    return suffix && choice_find(formats, suffix + 1, &format, NULL) ? format : FORMAT_TEXT;
}

static bool check_output(const Settings *settings, char *const *paths, GError **error)
{
    const char *output = settings->output;
    if (!output)
        return true;
    if (g_str_equal(output, ".") || output[0] == '@')
        return fail_usage(error, "--output: '%s' is not available here; give a file's name",
                          output);
    for (; *paths; paths++) {
        if (paths_name_one_file(*paths, output))
            return fail(error, "%s is an input; write to another file", output);
    }
    if (!settings->overwrite && g_file_test(output, G_FILE_TEST_IS_REGULAR))
        return fail(error, "%s exists; add --force-overwrite=true to replace it", output);
    return true;
}

static bool print_view(const AnalysisView *view, const Settings *settings, GError **error)
{
    const char *name = settings->output ? settings->output : "the output";
    FILE *out = settings->output ? fopen(settings->output, "we") : stdout;
    if (!out)
        return fail_errno(error, "cannot write %s", name);
    int format = format_of(settings);
    if (format == FORMAT_TEXT)
        analysis_print_text(view, out);
    else if (format == FORMAT_JSON)
        analysis_print_json(view, out);
    else if (format == FORMAT_HTML)
        analysis_print_html(view, out);
    else
        analysis_print_tables(view, format, out);
    bool is_written = fflush(out) == 0 && !ferror(out);
    is_written &= out == stdout || fclose(out) == 0;
    if (is_written && settings->output && !settings->quiet)
        say("wrote %s", name);
    return is_written || fail_errno(error, "cannot write %s", name);
}

static bool show(const Analysis *analysis, AnalysisView view, const Choices *choices,
                 const Settings *settings, GError **error)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    g_autoptr(GArray) unchecked = g_array_new(FALSE, FALSE, sizeof(Unchecked));
    for (size_t i = 0; i < analysis->findings->len; i++) {
        if (is_chosen(choices, ((Finding *)analysis->findings->pdata[i])->rule))
            g_ptr_array_add(findings, analysis->findings->pdata[i]);
    }
    for (size_t i = 0; i < analysis->unchecked->len; i++) {
        if (is_chosen(choices, g_array_index(analysis->unchecked, Unchecked, i).rule))
            g_array_append_val(unchecked, g_array_index(analysis->unchecked, Unchecked, i));
    }
    for (size_t i = 0; i < analysis->notes->len && !settings->quiet; i++)
        say("%s", (const char *)analysis->notes->pdata[i]);
    view.analysis = analysis;
    view.findings = findings;
    view.unchecked = unchecked;
    return print_view(&view, settings, error);
}

static bool analyze(Settings *settings, char **paths, GError **error)
{
    if (!paths[0])
        return fail_usage(
            error, "analyze takes a report, or one for each rank; see 'asys analyze --help'");
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    Choices choices = {names, .gap = 500, .gap_rows = 50, .low_use_rows = 50};
    for (size_t i = 0; settings->rules && i < settings->rules->len; i++) {
        if (!parse_rule(settings->rules->pdata[i], &choices, error))
            return false;
    }
    AnalysisView view = {
        .paths = paths,
        .has_chosen_rules = settings->rules,
        .lists_gaps = g_hash_table_contains(names, "ppu_gaps"),
        .lists_low_use = g_hash_table_contains(names, "ppu_time_util"),
        .shortest_gap = llround(choices.gap * 1e6),
        .low_use_rows = (size_t)choices.low_use_rows,
    };
    if (format_of(settings) < FORMAT_JSON && !view.lists_gaps && !view.lists_low_use)
        return fail_usage(
            error, "--format: only --rule ppu_gaps and ppu_time_util have a list to give as %s",
            choice_name(formats, format_of(settings)));
    if (!check_output(settings, paths, error))
        return false;

    int64_t path_step = (int64_t)MIN(settings->path_step, INT64_MAX);
    int64_t rank = (int64_t)MIN(settings->rank, INT64_MAX);
    AnalysisOptions analysis_options = step_settings_options(&settings->steps);
    analysis_options.path_step = settings->path_step == NOT_GIVEN ? NULL : &path_step;
    analysis_options.rank = settings->rank == NOT_GIVEN ? NULL : &rank;
    analysis_options.gap_count = (size_t)choices.gap_rows;
    analysis_options.use_chunks = (int)choices.chunks;
    analysis_options.use_threshold = choices.threshold;
    g_autoptr(Analysis) analysis = analyze_files(&analysis_options, paths, error);
    if (analysis && analysis_options.path_step && !analysis->path.lane)
        return fail(error,
                    "--path-step: no GPU has a step numbered %" G_GINT64_FORMAT
                    " with a path; -f json lists the steps",
                    path_step);
    return analysis && show(analysis, view, &choices, settings, error);
}

static int run(int argc, char **argv)
{
    Settings settings = {.format = FORMAT_BY_NAME,
                         .steps = STEP_SETTINGS_DEFAULT,
                         .path_step = NOT_GIVEN,
                         .rank = NOT_GIVEN};
    g_autoptr(GError) error = NULL;
    char **paths;
    bool is_parsed = command_parse(&analyze_command, argc, argv, &settings, &paths, &error);
    G_GNUC_UNUSED g_autoptr(GPtrArray) rules = settings.rules;
    if (!g_strcmp0(settings.output, "-") || !g_strcmp0(settings.output, "%"))
        settings.output = NULL;
    if (is_parsed && settings.list_rules) {
        print_rules(stdout);
        return 0;
    }
    return is_parsed && analyze(&settings, paths, &error) ? 0 : say_error(error);
}

const Command analyze_command = {
    .name = "analyze",
    .summary = "Say why the step is slow, and which rank is late.",
    .operands = "REPORT...",
    .options = options,
    .examples = "  asys analyze report1.asysrep\n"
                "  asys analyze -o why.html worker0.pt.trace.json.gz\n"
                "  asys analyze -f json rank*.asysrep\n"
                "  asys analyze -r ppu_gaps:gap=20 -f csv report1.asysrep\n",
    .print_more_help = print_rules,
    .run = run,
};
