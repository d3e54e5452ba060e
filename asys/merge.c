// `asys merge`: joins the reports and traces of many ranks into one.

#include "report/merge/merge.h"
#include "asys/commands.h"
#include "asys/import.h"
#include "common/table_text.h"
#include "report/write/state.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    MAX_LISTED = 16,
};

static const Option options[] = {
    {"output", 'o', NULL, "FILE", "The report. The default is merged.asysrep.", option_text,
     offsetof(ImportSettings, output)},
    {"force-overwrite", 'f', NULL, "BOOL", "Replace the report if it exists.", option_bool,
     offsetof(ImportSettings, overwrite)},
    {"quiet", 'q', NULL, NULL, "Print only errors and losses.", option_flag,
     offsetof(ImportSettings, quiet)},
    {NULL},
};

static bool check_inputs(char **inputs, const char *output, bool overwrite, GError **error)
{
    if (!inputs[0] || !inputs[1])
        return fail_usage(error, "merge takes two files or more; see 'asys merge --help'");
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **input = inputs; *input; input++) {
        struct stat status;
        if (stat(*input, &status) != 0)
            return fail_errno(error, "cannot open %s", *input);
        if (!g_hash_table_add(seen, g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev,
                                                    (uintmax_t)status.st_ino)))
            return fail_usage(error, "%s is given twice", *input);
    }
    return import_check_output(inputs, output, overwrite, error);
}

// Of many, those whose clocks are least certain.
static void print_sources(Database *db)
{
    sqlite3_stmt *rows = db_query(db,
                                  "SELECT format('%-12s %11s %17.6f %9.2f %11s', alignment, "
                                  "iif(collectives, collectives, ''), "
                                  "offset / 1e6, drift * 1e6, iif(error IS NULL, 'unknown', "
                                  "format('%.1f', error / 1e3))), path "
                                  "FROM (SELECT * FROM asight_sources ORDER BY error DESC NULLS "
                                  "FIRST, id LIMIT ?) ORDER BY id",
                                  DB_INT(MAX_LISTED));
    printf("%-12s %11s %17s %9s %11s  %s\n", "Aligned by", "Collectives", "Offset (ms)",
           "Drift ppm", "Error (us)", "File");
    while (db_step(db, rows)) {
        g_autofree char *path = text_printable((const char *)sqlite3_column_text(rows, 1));
        g_autofree char *figures = text_printable((const char *)sqlite3_column_text(rows, 0));
        printf("%s  %s\n", figures, path);
    }
    int64_t others = db_run(db, "SELECT count(*) - ? FROM asight_sources", DB_INT(MAX_LISTED));
    if (others > 0)
        printf("The other %" G_GINT64_FORMAT
               " have less error, and are in the table asight_sources.\n",
               others);
    fflush(stdout);
}

// Each imported trace waits in a nameless file.
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static bool merge(const ImportSettings *settings, char **inputs, GError **error)
{
    g_autofree char *output = import_output_path(settings, "merged");
    g_autofree char *folder = g_path_get_dirname(output);
    if (!check_inputs(inputs, output, settings->overwrite, error))
        return false;
    signal(SIGXFSZ, SIG_IGN);
    allow_many_files();
    g_autoptr(Import) import = import_new(folder, error);
    if (!import || !report_merge(inputs, import, folder, error) ||
        !import_publish(settings, import, output, error))
        return false;
    if (!settings->quiet)
        print_sources(import_writer(import)->db);
    return true;
}

static int run(int argc, char **argv)
{
    ImportSettings settings = {0};
    g_autoptr(GError) error = NULL;
    char **inputs;
    if (!command_parse(&merge_command, argc, argv, &settings, &inputs, &error) ||
        !merge(&settings, inputs, &error))
        return say_error(error);
    return 0;
}

const Command merge_command = {
    .name = "merge",
    .summary = "Join the reports or traces of many ranks and hosts into one, on one clock.",
    .operands = "FILE...",
    .options = options,
    .examples = "  asys merge -o job rank*.asysrep\n"
                "  asys merge -o job traces/*.pt.trace.json.gz\n",
    .run = run,
};
