#include "asys/profile_options.h"

#include "asys/commands.h"
#include "asys/mailbox.h"
#include "asys/session_commands.h"

#include <signal.h>
#include <string.h>

enum {
    SET_KERNEL_ACTIVITY = 1 << 0,
    SET_MEMORY_ACTIVITY = 1 << 1,
    SET_KERNEL_API = 1 << 2,
    SET_MEMORY_API = 1 << 3,
    SET_WAITS = 1 << 4,
    SET_OTHER_API = 1 << 5,
    SET_DEFAULT = SET_OTHER_API - 1,
    SET_ALL = SET_DEFAULT | SET_OTHER_API,
};

enum {
    MEBIBYTE = 1024 * 1024,
    DEFAULT_SPOOL_MEBIBYTES = 1024,
    MIN_SPOOL_MEBIBYTES = 2,
    DEFAULT_GRACE_SECONDS = 3,
    DEFAULT_STALL_SECONDS = 60,
    DEFAULT_SLOW_STEP_FACTOR = 5,
    DEFAULT_SNAPSHOTS_KEPT = 10,
    NOT_GIVEN = -1,
};

static const Choice trace_choices[] = {
    {"hggc", "cuda", TRACE_GPU},
    {"hgtx", "nvtx", TRACE_RANGES},
    {"none", NULL, 0},
    {"osrt", NULL, TRACE_OS_CALLS},
    {"pccl", "nccl", TRACE_COLLECTIVES},
    {"acblas", "cublas", TRACE_BLAS},
    {"acdnn", "cudnn", TRACE_DNN},
    {0},
};

static const Choice set_choices[] = {
    {"kernel-activity", NULL, SET_KERNEL_ACTIVITY},
    {"memory-activity", NULL, SET_MEMORY_ACTIVITY},
    {"kernel-api", NULL, SET_KERNEL_API},
    {"memory-api", NULL, SET_MEMORY_API},
    {"default-set", NULL, SET_DEFAULT},
    {"all", NULL, SET_ALL},
    {0},
};

static const Choice trigger_choices[] = {
    {"none", NULL, TRIGGER_NONE},
    {"hggcProfilerApi", "cudaProfilerApi", TRIGGER_PROFILER_API},
    {"hgtx", "nvtx", TRIGGER_RANGE},
    {0},
};

static const Choice graph_choices[] = {{"node", NULL, false}, {"graph", NULL, true}, {0}};
static const Choice wait_choices[] = {{"primary", NULL, false}, {"all", NULL, true}, {0}};
static const Choice export_choices[] = {{"none", NULL, false}, {"sqlite", NULL, true}, {0}};

static bool parse_flags(const Option *option, const char *value, void *field, GError **error)
{
    g_auto(GStrv) words = g_strsplit(*value ? value : " ", ",", -1);
    int flags = 0;
    for (char **word = words; *word; word++) {
        int flag;
        if (!choice_find(option->data, g_strstrip(*word), &flag, error))
            return false;
        flags |= flag;
    }
    *(int *)field = flags;
    return true;
}

bool profile_parse_signal(const Option *option, const char *value, void *field, GError **error)
{
    const char *name = g_ascii_strncasecmp(value, "sig", 3) == 0 ? value + 3 : value;
    guint64 number = 0;
    g_ascii_string_to_unsigned(value, 10, 1, SIGRTMAX, &number, NULL);
    for (int known = 1; known < SIGRTMIN; known++) {
        if (sigabbrev_np(known) && g_ascii_strcasecmp(name, sigabbrev_np(known)) == 0)
            number = known;
    }
    *(int *)field = (int)number;
    return number || g_ascii_strcasecmp(value, "none") == 0 ||
           fail_usage(error, "takes none or a signal, such as sigterm or 9, not '%s'", value);
}

static bool parse_range_end(const Option *option, const char *value, void *field, GError **error)
{
    static const struct {
        const char *name;
        RangeEnd end;
    } endings[] = {
        {"none", {.limit = 1}},
        {"stop", {.closes = true, .limit = 1}},
        {"stop-shutdown", {.closes = true, .shuts_down = true, .limit = 1}},
        {"repeat", {.closes = true, .report_per_window = true}},
        {"repeat-shutdown", {.closes = true, .shuts_down = true, .report_per_window = true}},
        {"merge", {.closes = true}},
    };
    g_auto(GStrv) parts = g_strsplit(value, ":", 2);
    for (size_t i = 0; *parts && i < G_N_ELEMENTS(endings); i++) {
        RangeEnd end = endings[i].end;
        guint64 count = end.limit;
        if (!g_str_equal(parts[0], endings[i].name) ||
            (parts[1] && (end.limit ||
                          !g_ascii_string_to_unsigned(parts[1], 10, 1, INT32_MAX, &count, NULL))) ||
            (end.shuts_down && !count))
            continue;
        end.limit = count;
        *(RangeEnd *)field = end;
        return true;
    }
    return fail_usage(error,
                      "'%s' is not one of none, stop, stop-shutdown, repeat[:N], "
                      "repeat-shutdown:N, merge[:N]",
                      value);
}

// A piece with no = belongs to the value before it, as in CUDA_VISIBLE_DEVICES=0,1.
static bool parse_variables(const Option *option, const char *value, void *field, GError **error)
{
    GPtrArray *variables = *(GPtrArray **)field;
    g_auto(GStrv) pieces = g_regex_split_simple(",(?=[A-Za-z_]\\w*=)", value, G_REGEX_RAW, 0);
    if (!*pieces || !strchr(*pieces, '=') || **pieces == '=')
        return fail_usage(error, "takes NAME=VALUE pairs, not '%s'", value);
    for (char **piece = pieces; *piece; piece++)
        g_ptr_array_add(variables, g_strdup(*piece));
    return true;
}

static bool parse_mebibytes(const Option *option, const char *value, void *field, GError **error)
{
    guint64 count;
    if (!g_ascii_string_to_unsigned(value, 10, MIN_SPOOL_MEBIBYTES, UINT32_MAX, &count, NULL))
        return fail_usage(error, "takes a whole number of MiB, at least %d, not '%s'",
                          MIN_SPOOL_MEBIBYTES, value);
    *(uint64_t *)field = count * MEBIBYTE;
    return true;
}

static bool parse_session(const Option *option, const char *value, void *field, GError **error)
{
    return mailbox_check_name(value, error) && option_text(option, value, field, error);
}

static bool parse_span(const Option *option, const char *value, void *field, GError **error)
{
    return option_seconds(option, value, field, error) &&
           (*(int64_t *)field || fail_usage(error, "takes more than 0 seconds"));
}

static bool parse_rotation(const Option *option, const char *value, void *field, GError **error)
{
    return g_ascii_string_to_unsigned(value, 10, 1, INT32_MAX, field, NULL) ||
           fail_usage(error, "takes a number of reports, at least 1, not '%s'", value);
}

static bool parse_factor(const Option *option, const char *value, void *field, GError **error)
{
    char *end;
    *(double *)field = g_ascii_strtod(value, &end);
    return (!*end && *(double *)field > 1) ||
           fail_usage(error, "takes a number above 1, not '%s'", value);
}

static bool parse_misplaced(const Option *option, const char *value, void *field, GError **error)
{
    return fail_usage(error, "belongs to %s, not to `asys launch`", (const char *)option->data);
}

// For what is not built, or not optional: scripts often spell out the value that we have anyway.
static bool parse_fixed(const Option *option, const char *value, void *field, GError **error)
{
    return g_ascii_strcasecmp(value, option->data) == 0 ||
           fail_usage(error, "'%s' is not available in this version; only %s is", value,
                      (const char *)option->data);
}

#define FIELD(name) offsetof(ProfileOptions, name)
#define PYTHON_FIELD(name) FIELD(python.name)
#define FIXED(name, letter, alias, only)                                                           \
    {                                                                                              \
        name, letter, alias, "VALUE", NULL, parse_fixed, 0, only                                   \
    }

const Option profile_option_table[] = {
    {"trace", 't', NULL, "LIST",
     "What to trace: hggc (or cuda), hgtx (or nvtx), osrt (locks, waits, sleeps and I/O), pccl (or "
     "nccl), acblas (or cublas), acdnn (or cudnn), or none. "
     "Default: hggc,hgtx.",
     parse_flags, FIELD(trace), trace_choices},
    {"hggc-trace-set", 0, "cuda-trace-set", "LIST",
     "Which GPU records: kernel-activity, memory-activity, kernel-api, memory-api; default-set, "
     "which is those and the calls that wait; or all, which adds every other API call and costs "
     "more.",
     parse_flags, FIELD(trace_set), set_choices},
    {"hggc-graph-trace", 0, "cuda-graph-trace", "MODE",
     "Record each node of a CUDA graph (node, the default), or each launch as a whole (graph).",
     option_choice, FIELD(whole_graphs), graph_choices},
    {"hggc-memory-usage", 0, "cuda-memory-usage", "BOOL",
     "Record each allocation and free of GPU memory and of PyTorch's tensors, with its stack. "
     "Default: false.",
     option_bool, FIELD(memory_usage), NULL},
    PYTHON_OPTION_ROWS(PYTHON_FIELD),
    {"sample", 's', NULL, "SCOPE",
     "With process-tree, sample the stacks of threads while they use a CPU. Default: none.",
     option_choice, FIELD(stacks.samples), stack_scope_choices},
    {"sample-period", 0, NULL, "TIME",
     "The CPU time between a thread's samples, in nanoseconds or as in 250us. Default: 1ms.",
     stack_parse_period, FIELD(stacks.settings.sample_period), NULL},
    {"sampling-frequency", 0, NULL, "HZ", "The same, as samples a second.", stack_parse_frequency,
     FIELD(stacks.settings.sample_period), NULL},
    {"backtrace", 'b', NULL, "METHOD",
     "How a sample's callers are found: dwarf, the default, which needs no frame pointers; or "
     "none.",
     option_choice, FIELD(stacks.unwinds), stack_method_choices},
    {"sample-backtrace-depth", 0, NULL, "FRAMES", "The most frames of a sample. Default: 24.",
     stack_parse_depth, FIELD(stacks.settings.sample_depth), NULL},
    {"cpuctxsw", 0, NULL, "SCOPE",
     "With process-tree, record when each thread runs, is blocked or is preempted. Default: as "
     "--sample.",
     option_choice, FIELD(stacks.switches), stack_scope_choices},
    {"osrt-threshold", 0, NULL, "TIME", "The shortest OS call that -t osrt records. Default: 1us.",
     stack_parse_time, FIELD(stacks.settings.os_call_threshold), NULL},
    {"osrt-backtrace-threshold", 0, NULL, "TIME",
     "The shortest OS call that gets a stack. Default: 80us.", stack_parse_time,
     FIELD(stacks.settings.os_stack_threshold), NULL},
    {"hggcbacktrace", 0, "cudabacktrace", "LIST",
     "The CUDA calls that get a stack: all, kernel, memory, sync, other or none, the default. Each "
     "may end in :TIME, the shortest that does, which is otherwise 80us.",
     stack_parse_calls, FIELD(stacks.settings), NULL},
    {"call-backtrace-depth", 0, "osrt-backtrace-depth", "FRAMES",
     "The most native frames of an OS call or a CUDA call. Default: 24.", stack_parse_depth,
     FIELD(stacks.settings.call_depth), NULL},
    {"ppu-metrics-device", 0, "gpu-metrics-devices", "LIST",
     "Record the clocks, power, link traffic, and SM, tensor and DRAM activity of these GPUs: all, "
     "cuda-visible, or numbers or UUIDs as in nvidia-smi. Default: none.",
     metric_parse_gpus, FIELD(metrics.gpus), NULL},
    {"gpu-metrics-device", 0, NULL, "LIST", NULL, metric_parse_gpus, FIELD(metrics.gpus), NULL},
    {"ppu-metrics-frequency", 0, "gpu-metrics-frequency", "HZ",
     "How often a GPU samples its SM, tensor and DRAM activity. Default: 1000.",
     metric_parse_counter_frequency, FIELD(metrics.counter_period), NULL},
    {"ppu-metrics-source", 0, "gpu-metrics-source", "SOURCE",
     "auto, the default, takes the GPU's counters where it may; nvml leaves them to other tools.",
     option_choice, FIELD(metrics.wants_counters), metric_source_choices},
    {"nic-metrics", 0, NULL, "BOOL",
     "Record the traffic and errors of network interfaces and RDMA ports. Default: false.",
     option_bool, FIELD(metrics.nics), NULL},
    {"host-metrics", 0, NULL, "BOOL",
     "Record the host's use of CPUs, memory and disks. Default: false.", option_bool,
     FIELD(metrics.host), NULL},
    {"metrics-poll-frequency", 0, NULL, "HZ",
     "How often NVML, the network and the host are read. Default: 10.", metric_parse_poll_frequency,
     FIELD(metrics.poll_period), NULL},
    {"output", 'o', NULL, "NAME",
     "The report, to which .asysrep is added. %q{VARIABLE}, %h (host), %p (pid), %t (time) and %i "
     "(the first free number) are expanded. Default: report%i.",
     option_text, FIELD(output), NULL},
    {"force-overwrite", 'f', NULL, "BOOL", "Replace an existing report. Default: false.",
     option_bool, FIELD(force), NULL},
    {"stats", 0, NULL, "BOOL", "Print the overview of `asys stats` at the end. Default: false.",
     option_bool, FIELD(stats), NULL},
    {"export", 0, NULL, "FORMAT",
     "With sqlite, also write NAME.sqlite, which has nsys's tables. Default: none.", option_choice,
     FIELD(export_sqlite), export_choices},
    {"delay", 'y', NULL, "SECONDS", "Wait this long before recording.", option_seconds,
     FIELD(delay), NULL},
    {"duration", 'd', NULL, "SECONDS",
     "Finish the report this long after recording begins, and send the --kill signal.",
     option_seconds, FIELD(duration), NULL},
    {"kill", 0, NULL, "SIGNAL",
     "What the program's processes get when --duration or a shutdown ends the run: a signal, or "
     "none to let them run on. Default: sigterm.",
     profile_parse_signal, FIELD(kill_signal), NULL},
    {"wait", 0, NULL, "WHOM",
     "Wait for the program alone (primary), or also for what it leaves running (all, the default).",
     option_choice, FIELD(waits_for_all), wait_choices},
    {"grace", 0, NULL, "SECONDS",
     "How long --wait all waits after the program has exited. Default: 3.", option_seconds,
     FIELD(grace), NULL},
    {"capture-range", 'c', NULL, "TRIGGER",
     "Record only between cudaProfilerStart and cudaProfilerStop (hggcProfilerApi or "
     "cudaProfilerApi), or within a range (hgtx or nvtx). Default: none.",
     option_choice, FIELD(trigger), trigger_choices},
    {"hgtx-capture", 'p', "nvtx-capture", "RANGE",
     "The range for -c hgtx: NAME in the default domain, NAME@DOMAIN, or NAME@* in any.",
     option_text, FIELD(trigger_range), NULL},
    {"capture-range-end", 0, NULL, "ACTION",
     "At the end of the capture range: none (record on), stop, stop-shutdown (the default), "
     "repeat[:N] or repeat-shutdown:N (a report for each range), or merge[:N] (one for all).",
     parse_range_end, FIELD(range_end), NULL},
    {"env-var", 'e', NULL, "LIST", "Set variables for the program, as in A=1,B=2.", parse_variables,
     FIELD(variables), NULL},
    {"show-output", 'w', NULL, "BOOL",
     "With false, discard the program's stdout and stderr. Default: true.", option_bool,
     FIELD(show_output), NULL},
    {"process-rank-include", 0, NULL, "LIST",
     "Trace only these ranks, as in 0,4-7. Processes with no rank are always traced.", option_list,
     FIELD(ranks), NULL},
    {"process-rank-env", 0, NULL, "NAME",
     "The variable that holds a process's rank. Default: RANK, OMPI_COMM_WORLD_RANK, PMI_RANK or "
     "SLURM_PROCID.",
     option_text, FIELD(rank_variable), NULL},
    {"process-name-include", 0, NULL, "LIST",
     "Trace only the programs with these names, as in python*,trainer, and what they fork.",
     option_list, FIELD(process_names), NULL},
    {"session-new", 0, "session", "NAME",
     "Name the session, for `asys start`, `stop`, `snapshot` and the like. Default, for `asys "
     "launch` and --keep-last: session-PID.",
     parse_session, FIELD(conductor.session), NULL},
    {"max-report-size", 0, NULL, "MIB",
     "Stop recording once the report is about this large. The program runs on.", parse_mebibytes,
     FIELD(conductor.max_report_size), NULL},
    {"trace-rotation", 0, NULL, "COUNT",
     "With --max-report-size, record on in NAME.1.asysrep, NAME.2.asysrep and so on. Only this "
     "many numbered reports are kept, the newest. Default, with --keep-last: 10.",
     parse_rotation, FIELD(conductor.rotation), NULL},
    {"keep-last", 0, NULL, "SECONDS",
     "Be a flight recorder: hold only the last seconds, and write them on a crash, a stall, a slow "
     "step, `asys snapshot`, and at the end.",
     parse_span, FIELD(conductor.keep_last), NULL},
    {"stall-timeout", 0, NULL, "SECONDS",
     "With --keep-last, it is a stall when no GPU work has finished for this long; 0 is never. "
     "Default: 60.",
     option_seconds, FIELD(conductor.watchdog.stall_timeout), NULL},
    {"step-range", 0, NULL, "NAME",
     "With --keep-last, the range that marks a step, with or without a number after its name. "
     "Default: step.",
     option_text, FIELD(conductor.watchdog.step_range), NULL},
    {"slow-step-factor", 0, NULL, "FACTOR",
     "With --keep-last, a step is slow when it takes this many times as long as usual. Default: 5.",
     parse_factor, FIELD(conductor.watchdog.slow_step_factor), NULL},
    {"backend", 0, NULL, "NAME",
     "gpu; builtin, which runs kernels on the CPU; none, for ranges only; or auto, the GPU where "
     "there is one, and with no driver builtin for code that carries PTX. Default: "
     "$" BACKEND_VARIABLE ", or auto.",
     option_choice, FIELD(backend), backend_choices},
    {"tmp-dir", 0, NULL, "FOLDER",
     "A local folder for the spools and the growing report. Default: $TMPDIR, or /tmp.",
     option_text, FIELD(tmp_dir), NULL},
    {"spool-limit", 0, NULL, "MIB",
     "How much may wait in the spools before records are dropped and counted. Default: 1024.",
     parse_mebibytes, FIELD(spool_limit), NULL},
    FIXED("trace-fork-before-exec", 0, NULL, "true"),
    FIXED("stop-on-exit", 'x', NULL, "true"),
    {0},
};

// The same options, less those that say when to record and where to.
static Option *make_launch_table(void)
{
    static const char *const of_start[] = {"output", "force-overwrite", "duration", NULL};
    static const char *const of_profile[] = {
        "stats", "export", "delay", "capture-range", "hgtx-capture", "capture-range-end", NULL};
    Option *table = g_memdup2(profile_option_table, sizeof profile_option_table);
    for (Option *option = table; option->name; option++) {
        const char *owner = g_strv_contains(of_start, option->name)     ? "`asys start`"
                            : g_strv_contains(of_profile, option->name) ? "`asys profile`"
                            : g_str_equal(option->name, "kill")         ? "`asys shutdown`"
                                                                        : NULL;
        if (owner) {
            option->help = NULL;
            option->parse = parse_misplaced;
            option->data = owner;
        }
    }
    return table;
}

bool profile_options_need_conductor(const ProfileOptions *options)
{
    return options->conductor.session || options->conductor.max_report_size;
}

static bool settle_conductor(ProfileOptions *options, GError **error)
{
    ConductorSettings *conductor = &options->conductor;
    WatchdogSettings *watchdog = &conductor->watchdog;
    if (!conductor->keep_last && (watchdog->stall_timeout != NOT_GIVEN || watchdog->step_range ||
                                  watchdog->slow_step_factor > 0))
        return fail_usage(error,
                          "--stall-timeout, --step-range and --slow-step-factor need --keep-last");
    if (conductor->keep_last && conductor->max_report_size)
        return fail_usage(error, "--keep-last and --max-report-size cannot be used together");
    if (conductor->rotation && !conductor->keep_last && !conductor->max_report_size)
        return fail_usage(error, "--trace-rotation needs --max-report-size or --keep-last");
    if (!conductor->session && (options->is_launch || conductor->keep_last))
        conductor->session = options->own_session_name = g_strdup_printf("session-%d", getpid());
    if (profile_options_need_conductor(options) && options->trigger != TRIGGER_NONE)
        return fail_usage(error, "--capture-range cannot be used with --session-new, --keep-last "
                                 "or --max-report-size");
    if (watchdog->stall_timeout == NOT_GIVEN)
        watchdog->stall_timeout = DEFAULT_STALL_SECONDS * SECOND_NS;
    watchdog->expects_steps = watchdog->step_range || watchdog->slow_step_factor > 0;
    if (!watchdog->step_range)
        watchdog->step_range = "step";
    if (!(watchdog->slow_step_factor > 0))
        watchdog->slow_step_factor = DEFAULT_SLOW_STEP_FACTOR;
    if (conductor->keep_last && !conductor->rotation)
        conductor->rotation = DEFAULT_SNAPSHOTS_KEPT;
    return true;
}

static bool check_together(const ProfileOptions *options, GError **error)
{
    if (!*options->command)
        return fail_usage(error, "no program to profile; see 'asys %s --help'",
                          options->is_launch ? "launch" : "profile");
    if (options->trigger == TRIGGER_RANGE && !options->trigger_range)
        return fail_usage(error,
                          "--capture-range hgtx needs --hgtx-capture (-p) to name the range");
    if (options->trigger != TRIGGER_RANGE && options->trigger_range)
        return fail_usage(error, "--hgtx-capture (-p) needs --capture-range hgtx");
    if (options->trigger == TRIGGER_PROFILER_API && options->backend == BACKEND_NONE)
        return fail_usage(error, "--capture-range hggcProfilerApi needs a backend other than none");
    return true;
}

bool profile_options_parse(bool is_launch, int argc, char **argv, ProfileOptions *options,
                           GError **error)
{
    *options = (ProfileOptions){
        .trace = TRACE_GPU | TRACE_RANGES,
        .trace_set = SET_DEFAULT,
        .output = "report%i",
        .python = PYTHON_DEFAULT_OPTIONS,
        .kill_signal = SIGTERM,
        .waits_for_all = true,
        .grace = DEFAULT_GRACE_SECONDS * SECOND_NS,
        .range_end = {.closes = true, .shuts_down = true, .limit = 1},
        .variables = g_ptr_array_new_with_free_func(g_free),
        .show_output = true,
        .backend = -1,
        .stacks = stack_options_default(),
        .metrics.wants_counters = true,
        .tmp_dir = g_get_tmp_dir(),
        .spool_limit = (uint64_t)DEFAULT_SPOOL_MEBIBYTES * MEBIBYTE,
        .is_launch = is_launch,
        .conductor.watchdog.stall_timeout = NOT_GIVEN,
    };
    Command command = is_launch ? launch_command : profile_command;
    g_autofree Option *launch_table = is_launch ? make_launch_table() : NULL;
    if (is_launch)
        command.options = launch_table;
    if (!command_parse(&command, argc, argv, options, &options->command, error))
        return false;
    return backend_default(&options->backend, BACKEND_AUTO, error) &&
           check_together(options, error) && settle_conductor(options, error) &&
           metric_options_settle(&options->metrics, error);
}

void profile_options_clear(ProfileOptions *options)
{
    g_clear_pointer(&options->variables, g_ptr_array_unref);
    g_clear_pointer(&options->process_names, g_ptr_array_unref);
    g_clear_pointer(&options->own_session_name, g_free);
    g_clear_pointer(&options->ranks, g_ptr_array_unref);
}

static void choose_records(const ProfileOptions *options, TraceSettings *settings)
{
    static const struct {
        int set;
        uint32_t kinds;
        uint32_t calls;
    } sets[] = {
        {SET_KERNEL_ACTIVITY, KIND_BIT(KERNEL), 0},
        {SET_MEMORY_ACTIVITY, KIND_BIT(MEMCPY) | KIND_BIT(MEMSET), 0},
        {SET_KERNEL_API, 0, CALLS_LAUNCH},
        {SET_MEMORY_API, 0, CALLS_MEMORY},
        {SET_WAITS, KIND_BIT(SYNCHRONIZATION) | KIND_BIT(OVERHEAD), CALLS_WAIT},
        {SET_OTHER_API, 0, CALLS_OTHER},
    };
    settings->kinds = KIND_BIT(DIAGNOSTIC);
    if (options->trace & TRACE_RANGES)
        settings->kinds |= KIND_BIT(MARKER) | KIND_BIT(NAME);
    if (options->trace & TRACE_OS_CALLS)
        settings->kinds |= KIND_BIT(OS_CALL);
    settings->libraries = (options->trace & TRACE_BLAS ? 1 << LIBRARY_BLAS : 0) |
                          (options->trace & TRACE_DNN ? 1 << LIBRARY_DNN : 0) |
                          (options->trace & TRACE_COLLECTIVES ? 1 << LIBRARY_COLLECTIVES : 0);
    if (!(options->trace & TRACE_GPU) || options->backend == BACKEND_NONE)
        return;
    if (options->memory_usage)
        settings->kinds |= KIND_BIT(MEMORY_CHANGE);
    settings->kinds |= KIND_BIT(DEVICE) | KIND_BIT(CONTEXT) | KIND_BIT(STREAM);
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
        if (options->trace_set & sets[i].set) {
            settings->kinds |= sets[i].kinds;
            settings->calls |= sets[i].calls;
        }
    }
    if (settings->calls)
        settings->kinds |= KIND_BIT(DRIVER) | KIND_BIT(RUNTIME);
    if (options->trace_set & (SET_KERNEL_ACTIVITY | SET_MEMORY_ACTIVITY))
        settings->kinds |= options->whole_graphs ? KIND_BIT(GRAPH_TRACE) : KIND_BIT(GRAPH_NODE);
}

static bool copy_name(char field[CONTROL_MAX_NAME], const char *name, const char *option,
                      GError **error)
{
    return g_strlcpy(field, name ? name : "", CONTROL_MAX_NAME) < CONTROL_MAX_NAME ||
           fail_usage(error, "%s: a name can have at most %d bytes", option, CONTROL_MAX_NAME - 1);
}

static bool choose_trigger(const ProfileOptions *options, TraceSettings *settings, GError **error)
{
    bool range_can_end =
        options->trigger != TRIGGER_NONE && options->range_end.closes && options->range_end.limit;
    settings->runs_on = (options->duration && !options->kill_signal) ||
                        (range_can_end && !(options->range_end.shuts_down && options->kill_signal));
    settings->trigger = options->trigger;
    settings->trigger_closes = options->range_end.closes;
    settings->window_limit = options->range_end.limit;
    settings->notes_exits = options->conductor.keep_last != 0;
    // Only a session can record again.
    if (options->conductor.session)
        settings->window_limit = 0;
    settings->runs_on |= profile_options_need_conductor(options);
    g_autofree char *range = g_strdup(options->trigger_range);
    char *domain = range ? strrchr(range, '@') : NULL;
    if (domain)
        *domain++ = '\0';
    return copy_name(settings->trigger_range, range, "--hgtx-capture", error) &&
           copy_name(settings->trigger_domain, domain, "--hgtx-capture", error);
}

static bool choose_ranks(const ProfileOptions *options, TraceSettings *settings, GError **error)
{
    for (unsigned i = 0; options->ranks && i < options->ranks->len; i++) {
        const char *item = options->ranks->pdata[i];
        g_auto(GStrv) ends = g_strsplit(item, "-", 2);
        guint64 first;
        guint64 last;
        if (!*ends || !g_ascii_string_to_unsigned(ends[0], 10, 0, INT32_MAX, &first, NULL) ||
            !g_ascii_string_to_unsigned(ends[1] ? ends[1] : ends[0], 10, first, INT32_MAX, &last,
                                        NULL))
            return fail_usage(
                error, "--process-rank-include: '%s' is not a rank or a span like 4-7", item);
        if (i == CONTROL_MAX_RANK_SPANS)
            return fail_usage(error, "--process-rank-include: takes at most %d ranks or spans",
                              CONTROL_MAX_RANK_SPANS);
        settings->rank_spans[settings->rank_span_count++] =
            (RankSpan){(int32_t)first, (int32_t)last};
    }
    return copy_name(settings->rank_variable, options->rank_variable, "--process-rank-env", error);
}

static bool choose_names(const GPtrArray *names, TraceSettings *settings, GError **error)
{
    size_t used = 0;
    for (unsigned i = 0; names && i < names->len; i++) {
        size_t size = strlen(names->pdata[i]) + 1;
        if (size == 1 || strchr(names->pdata[i], '/'))
            return fail_usage(error, "--process-name-include: '%s' is not a program's name",
                              (const char *)names->pdata[i]);
        if (used + size >= sizeof settings->process_names)
            return fail_usage(error, "--process-name-include: takes at most %zu bytes",
                              sizeof settings->process_names - 2);
        memcpy(settings->process_names + used, names->pdata[i], size);
        used += size;
    }
    return true;
}

bool profile_options_to_settings(const ProfileOptions *options, TraceSettings *settings,
                                 GError **error)
{
    *settings = (TraceSettings){.spool_limit = options->spool_limit};
    choose_records(options, settings);
    if (options->memory_usage && !(settings->kinds & KIND_BIT(MEMORY_CHANGE)))
        return fail_usage(
            error, "--hggc-memory-usage needs the GPU to be traced; see --trace and --backend");
    if (!python_options_to_settings(&options->python, settings, error))
        return false;
    return stack_options_to_settings(&options->stacks, settings, error) &&
           choose_trigger(options, settings, error) && choose_ranks(options, settings, error) &&
           choose_names(options->process_names, settings, error);
}
