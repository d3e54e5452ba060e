#include "asys/commands.h"
#include "common/files.h"
#include "report/export/sqlite.h"
#include "report/export/timeline.h"
#include "report/import/native.h"
#include "report/stats/folded.h"
#include "report/stats/health.h"

#include <signal.h>
#include <string.h>

enum {
    TYPE_SQLITE,
    TYPE_PERFETTO,
    TYPE_CHROME,
    TYPE_FOLDED,
    NOT_CHOSEN = -2,
};

typedef struct {
    int type, schema, stacks;
    const char *time, *range;
    const char *output;
    bool by_rank, overwrite, quiet;
} Settings;

static const Choice types[] = {
    {"sqlite", NULL, TYPE_SQLITE},
    {"perfetto", NULL, TYPE_PERFETTO},
    {"chrome", NULL, TYPE_CHROME},
    {"folded", NULL, TYPE_FOLDED},
    {NULL},
};

static const Choice schemas[] = {
    {"ppu", NULL, EXPORT_SCHEMA_PPU},
    {"nsys", NULL, EXPORT_SCHEMA_NSYS},
    {NULL},
};

static const Choice stack_sources[] = {
    {"cpu", NULL, STACKS_OF_CPU_SAMPLES},
    {"python", NULL, STACKS_OF_PYTHON_SAMPLES},
    {"osrt", NULL, STACKS_OF_OS_CALLS},
    {"hggc", "cuda", STACKS_OF_GPU_CALLS},
    {NULL},
};

#define SETTING(field) offsetof(Settings, field)

static const Option options[] = {
    {"type", 't', NULL, "TYPE",
     "sqlite, the default; perfetto, for its viewer; chrome, which is JSON as torch.profiler "
     "writes it; or folded, which has stacks for a flame graph.",
     option_choice, SETTING(type), types},
    {"schema", 0, NULL, "NAMES", "Whose table names to use: ppu (the default) or nsys.",
     option_choice, SETTING(schema), schemas},
    {"stacks", 0, NULL, "EVENTS",
     "Whose stacks are folded: cpu or python samples, by count; or osrt or hggc (or cuda) calls, "
     "by nanoseconds. The default is the first of these that the report has.",
     option_choice, SETTING(stacks), stack_sources},
    {"filter-time", 0, NULL, "[START]/[END]",
     "Fold only the events of this time, as in asys stats.", option_text, SETTING(time)},
    {"filter-hgtx", 0, "filter-nvtx", "NAME[@DOMAIN][/INDEX]",
     "Fold only the events during a range, as in asys stats.", option_text, SETTING(range)},
    {"by-rank", 0, NULL, NULL, "Write a timeline for each rank, as NAME.rankN.json or .pftrace.",
     option_flag, SETTING(by_rank)},
    {"output", 'o', NULL, "FILE",
     "The default is the report's name, ending in .sqlite, .pftrace, .json or .folded. A timeline "
     "whose name ends in .gz is compressed. For all but sqlite, - is stdout.",
     option_text, SETTING(output)},
    {"force-overwrite", 'f', NULL, "BOOL", "Replace the output if it exists.", option_bool,
     SETTING(overwrite)},
    {"quiet", 'q', NULL, NULL, "Print no notes on stderr.", option_flag, SETTING(quiet)},
    {NULL},
};

static char *default_output(const char *input, int type)
{
    g_autofree char *stem = report_path_stem(input);
    const char *suffix = type == TYPE_PERFETTO ? "pftrace"
                         : type == TYPE_CHROME ? "json"
                                               : choice_name(types, type);
    return g_strdup_printf("%s.%s", stem, suffix);
}

static GString *fold(const Settings *settings, Report *report, GError **error)
{
    Span time = ALL_TIME;
    if (settings->time && !selection_parse_time(settings->time, &time, error)) {
        g_prefix_error(error, "--filter-time: ");
        return NULL;
    }
    g_autoptr(Query) query = query_new(report, &(Selection){&time, settings->range}, error);
    for (const Choice *source = stack_sources; query && source->name; source++) {
        if (settings->stacks != NOT_CHOSEN && settings->stacks != source->value)
            continue;
        g_autoptr(GString) text = folded_stacks(query, source->value);
        if (!report_check(report, error))
            return NULL;
        if (!text->len)
            continue;
        if (settings->stacks == NOT_CHOSEN && source != stack_sources && !settings->quiet)
            say("there are no CPU samples, so this is as with --stacks %s", source->name);
        return g_steal_pointer(&text);
    }
    if (query)
        fail(error,
             "%s has no such stacks; asys profile records them with --sample, --python-sampling, "
             "--trace osrt or --hggcbacktrace",
             report_path(report));
    return NULL;
}

static bool export_folded(const Settings *settings, Report *report, const char *output,
                          GError **error)
{
    bool is_stdout = g_str_equal(output, "-");
    g_autoptr(GString) text = fold(settings, report, error);
    if (!text)
        return false;
    if (!is_stdout)
        return g_file_set_contents(output, text->str, (gssize)text->len, error);
    return (fputs(text->str, stdout) >= 0 && fflush(stdout) == 0) ||
           fail_errno(error, "cannot write the output");
}

static bool check_output(const Settings *settings, const char *input, const char *output,
                         GError **error)
{
    if (settings->type != TYPE_SQLITE && g_str_equal(output, "-"))
        return true;
    if (paths_name_one_file(input, output))
        return fail(error, "%s is the report itself; choose another output", output);
    if (!g_file_test(output, G_FILE_TEST_EXISTS))
        return true;
    if (!g_file_test(output, G_FILE_TEST_IS_REGULAR))
        return fail(error, "cannot write %s: it is not a file", output);
    return settings->overwrite ||
           fail(error, "%s exists; add --force-overwrite=true to replace it", output);
}

static bool export_one(const Settings *settings, Report *report, int64_t rank, const char *output,
                       GError **error)
{
    bool is_written =
        settings->type == TYPE_SQLITE
            ? report_export_sqlite(report, settings->schema, output, error)
        : settings->type == TYPE_FOLDED
            ? export_folded(settings, report, output, error)
            : report_export_timeline(
                  report, settings->type == TYPE_CHROME ? TIMELINE_CHROME : TIMELINE_PERFETTO, rank,
                  output, error);
    if (is_written && !settings->quiet && !g_str_equal(output, "-"))
        say("wrote %s", output);
    return is_written;
}

static char *rank_output(const char *output, int64_t rank)
{
    g_autofree char *plain =
        g_strndup(output, strlen(output) - 3 * g_str_has_suffix(output, ".gz"));
    g_autofree char *stem = report_path_stem(plain);
    return g_strdup_printf("%s.rank%" G_GINT64_FORMAT "%s", stem, rank, output + strlen(stem));
}

static bool export_ranks(const Settings *settings, const char *input, Report *report,
                         const char *output, GError **error)
{
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int64_t));
    int64_t left_out = 0;
    g_autoptr(Rows) rows = report_select(
        report, "SELECT coalesce(rank, -1), count(*) FROM main.asight_processes WHERE globalPid IN "
                "(SELECT globalPid FROM main.asight_tracks) GROUP BY 1");
    while (report_next(report, rows)) {
        int64_t rank = sqlite3_column_int64(rows, 0);
        g_autofree char *path = rank_output(output, rank);
        if (rank < 0)
            left_out = sqlite3_column_int64(rows, 1);
        else if (check_output(settings, input, path, error))
            g_array_append_val(ranks, rank);
        else
            return false;
    }
    if (!ranks->len)
        return report_check(report, error) &&
               fail(error, "no process in %s has a rank; leave out --by-rank", input);
    if (left_out)
        say("left out: processes that have no rank (%" G_GINT64_FORMAT ")", left_out);
    for (unsigned i = 0; i < ranks->len; i++) {
        g_autofree char *path = rank_output(output, g_array_index(ranks, int64_t, i));
        if (!export_one(settings, report, g_array_index(ranks, int64_t, i), path, error))
            return false;
    }
    return true;
}

static bool is_timeline(const Settings *settings)
{
    return settings->type == TYPE_PERFETTO || settings->type == TYPE_CHROME;
}

static bool check_settings(const Settings *settings, char **operands, GError **error)
{
    if (g_strv_length(operands) != 1)
        return fail_usage(error, "export takes one report; see 'asys export --help'");
    if (settings->type != TYPE_FOLDED &&
        (settings->stacks != NOT_CHOSEN || settings->time || settings->range))
        return fail_usage(error, "--stacks and the filters need --type folded");
    if (settings->by_rank && !is_timeline(settings))
        return fail_usage(error, "--by-rank needs --type perfetto or chrome");
    if (settings->by_rank && g_strcmp0(settings->output, "-") == 0)
        return fail_usage(error, "--by-rank writes several files, so its output cannot be -");
    return true;
}

static Report *open_input(const Settings *settings, const char *input, GError **error)
{
    if (!is_timeline(settings))
        return report_open(input, error);
    g_autoptr(NativeFile) file = native_file_new(input, g_get_tmp_dir(), error);
    return file ? native_file_open(file, error) : NULL;
}

static bool export_report(const Settings *settings, const char *input, GError **error)
{
    g_autofree char *output =
        settings->output ? g_strdup(settings->output) : default_output(input, settings->type);
    if (!settings->by_rank && !check_output(settings, input, output, error))
        return false;
    g_autoptr(Report) report = open_input(settings, input, error);
    if (!report || !(settings->by_rank ? export_ranks(settings, input, report, output, error)
                                       : export_one(settings, report, EVERY_RANK, output, error)))
        return false;
    g_auto(Health) health = health_read(report);
    for (size_t i = 0; !settings->quiet && i < health.warnings->len; i++)
        say("%s", (const char *)health.warnings->pdata[i]);
    return true;
}

static int run(int argc, char **argv)
{
    Settings settings = {.schema = EXPORT_SCHEMA_PPU, .stacks = NOT_CHOSEN};
    g_autoptr(GError) error = NULL;
    char **operands;
    if (!command_parse(&export_command, argc, argv, &settings, &operands, &error) ||
        !check_settings(&settings, operands, &error))
        return say_error(error);
    signal(SIGXFSZ, SIG_IGN);
    return export_report(&settings, *operands, &error) ? 0 : say_error(error);
}

const Command export_command = {
    .name = "export",
    .summary =
        "Write a report for Perfetto, as Chrome JSON, as plain SQLite tables, or as folded stacks.",
    .operands = "REPORT",
    .options = options,
    .examples = "  asys export -t perfetto report1.asysrep\n"
                "  asys export -t chrome --by-rank -o traces/job.json.gz job.asysrep\n"
                "  asys export -t sqlite report1.asysrep\n"
                "  asys export -t sqlite --schema nsys -o run.sqlite report1.asysrep\n"
                "  asys export -t folded -o - report1.asysrep | flamegraph.pl >cpu.svg\n",
    .run = run,
};
