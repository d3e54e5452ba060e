// The commands that steer a running session: start, stop, cancel, snapshot, shutdown and sessions.

#include "asys/mailbox.h"
#include "asys/profile_options.h"
#include "asys/session_commands.h"
#include "common/table.h"
#include "report/format.h"
#include "report/output.h"

#include <signal.h>

typedef struct {
    const char *session;
    const char *output;
    Request request;
} SteerOptions;

static char *find_only_session(GError **error)
{
    g_autoptr(GPtrArray) sessions = mailbox_list(error);
    if (!sessions)
        return NULL;
    if (sessions->len == 1)
        return g_strdup(((SessionFacts *)sessions->pdata[0])->name);
    if (sessions->len)
        fail_usage(error, "you have %u sessions; choose one of `asys sessions` with --session",
                   sessions->len);
    else
        fail(error, "you have no session on this machine; begin one with `asys launch`");
    return NULL;
}

static int steer(const Command *command, SteerOptions options, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    char **operands;
    if (!command_parse(command, argc, argv, &options, &operands, &error) ||
        (*operands &&
         !fail_usage(&error, "unexpected '%s'; name a session with --session", *operands)))
        return say_error(error);
    g_autofree char *name = options.session ? g_strdup(options.session) : find_only_session(&error);
    if (!name)
        return say_error(error);

    bool created = false;
    g_autofree char *output = NULL;
    if (options.output) {
        g_autofree char *claimed = output_claim(options.output, REPORT_SUFFIX, ".1" REPORT_SUFFIX,
                                                options.request.force, &created, &error);
        if (!claimed)
            return say_error(error);
        g_autofree char *here = g_get_current_dir();
        output =
            g_path_is_absolute(claimed) ? g_strdup(claimed) : g_build_filename(here, claimed, NULL);
    }
    options.request.output = output;
    g_autofree char *reply = mailbox_ask(name, &options.request, &error);
    if (!reply) {
        if (created)
            unlink(output);
        return say_error(error);
    }
    say("%s", reply);
    return 0;
}

static int run_start(int argc, char **argv)
{
    SteerOptions options = {.output = "report%i", .request.kind = REQUEST_START};
    return steer(&start_command, options, argc, argv);
}

static int run_stop(int argc, char **argv)
{
    return steer(&stop_command, (SteerOptions){.request.kind = REQUEST_STOP}, argc, argv);
}

static int run_cancel(int argc, char **argv)
{
    return steer(&cancel_command, (SteerOptions){.request.kind = REQUEST_CANCEL}, argc, argv);
}

static int run_snapshot(int argc, char **argv)
{
    return steer(&snapshot_command, (SteerOptions){.request.kind = REQUEST_SNAPSHOT}, argc, argv);
}

static int run_shutdown(int argc, char **argv)
{
    SteerOptions options = {.request = {REQUEST_SHUTDOWN, .kill_signal = SIGTERM}};
    return steer(&shutdown_command, options, argc, argv);
}

static int run_sessions(int argc, char **argv)
{
    static const char *const headings[] = {"Name", "State", "PID", "Command"};
    g_autoptr(GError) error = NULL;
    char **operands;
    if (!command_parse(&sessions_command, argc, argv, NULL, &operands, &error))
        return say_error(error);
    operands += !g_strcmp0(*operands, "list");
    if (*operands && !fail_usage(&error, "unexpected '%s'; see 'asys sessions --help'", *operands))
        return say_error(error);
    g_autoptr(GPtrArray) sessions = mailbox_list(&error);
    if (!sessions)
        return say_error(error);
    if (!sessions->len) {
        say("you have no session on this machine");
        return 0;
    }
    TableSink *table = table_printer_new(stdout, TABLE_COLUMN, DIALECT_NVIDIA);
    table->begin(table, headings, G_N_ELEMENTS(headings));
    for (unsigned i = 0; i < sessions->len; i++) {
        const SessionFacts *facts = sessions->pdata[i];
        g_autofree char *pid = g_strdup_printf("%d", facts->pid);
        table->row(table, (Cell[]){cell_text(facts->name), cell_text(facts->state), cell_text(pid),
                                   cell_text(facts->command)});
    }
    table_printer_finish(table);
    return 0;
}

#define FIELD(name) offsetof(SteerOptions, name)
// clang-format off
#define SESSION_ROW \
    {"session", 0, NULL, "NAME", "The session. Default: the only one that you have.", \
     option_text, FIELD(session), NULL}
#define OUTPUT_ROWS(fallback) \
    {"output", 'o', NULL, "NAME", "The report, named as for `asys profile`. Default: " fallback, \
     option_text, FIELD(output), NULL}, \
    {"force-overwrite", 'f', NULL, "BOOL", "Replace an existing report. Default: false.", \
     option_bool, FIELD(request.force), NULL}
// clang-format on

static bool parse_misplaced(const Option *option, const char *value, void *field, GError **error)
{
    return fail_usage(error, "belongs to `asys launch`, not to `asys start`");
}

// nsys takes these at its start.
#define OF_LAUNCH(name, letter, alias)                                                             \
    {                                                                                              \
        name, letter, alias, "VALUE", NULL, parse_misplaced                                        \
    }

const Command start_command = {
    .name = "start",
    .summary = "Begin recording in a session. What it traces was chosen at `asys launch`.",
    .operands = "",
    .options = (const Option[]){SESSION_ROW,
                                OUTPUT_ROWS("report%i."),
                                {"duration", 'd', NULL, "SECONDS",
                                 "Stop by itself after this long. The program runs on.",
                                 option_seconds, FIELD(request.duration), NULL},
                                OF_LAUNCH("sample", 's', NULL),
                                OF_LAUNCH("cpuctxsw", 0, NULL),
                                OF_LAUNCH("ppu-metrics-device", 0, "gpu-metrics-devices"),
                                OF_LAUNCH("gpu-metrics-device", 0, NULL),
                                OF_LAUNCH("ppu-metrics-frequency", 0, "gpu-metrics-frequency"),
                                OF_LAUNCH("nic-metrics", 0, NULL),
                                {0}},
    .examples = "  asys start --session train -o warm\n"
                "  asys start -d 10\n",
    .run = run_start,
};

const Command stop_command = {
    .name = "stop",
    .summary = "End a session's recording and write its report. The program runs on.",
    .operands = "",
    .options = (const Option[]){SESSION_ROW, OUTPUT_ROWS("the one given at the start."), {0}},
    .examples = "  asys stop --session train\n",
    .run = run_stop,
};

const Command cancel_command = {
    .name = "cancel",
    .summary = "End a session's recording and discard it. The program runs on.",
    .operands = "",
    .options = (const Option[]){SESSION_ROW, {0}},
    .examples = "  asys cancel --session train\n",
    .run = run_cancel,
};

const Command snapshot_command = {
    .name = "snapshot",
    .summary = "Write a report of what a session holds now, and go on recording.",
    .operands = "",
    .options =
        (const Option[]){SESSION_ROW, OUTPUT_ROWS("the session's next numbered report."), {0}},
    .examples = "  asys snapshot --session train -o now\n",
    .run = run_snapshot,
};

const Command shutdown_command = {
    .name = "shutdown",
    .summary = "End a session and its program. A recording in progress is written first.",
    .operands = "",
    .options = (const Option[]){SESSION_ROW,
                                {"kill", 0, NULL, "SIGNAL",
                                 "What the program's processes get: a signal, or none to let them "
                                 "run on. Default: sigterm.",
                                 profile_parse_signal, FIELD(request.kill_signal), NULL},
                                {0}},
    .examples = "  asys shutdown --session train\n"
                "  asys shutdown --kill none\n",
    .run = run_shutdown,
};

const Command sessions_command = {
    .name = "sessions",
    .summary = "List your sessions on this machine.",
    .operands = "[list]",
    .options = (const Option[]){{0}},
    .examples = "  asys sessions\n",
    .run = run_sessions,
};
