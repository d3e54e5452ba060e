// `asys profile` and `asys launch`: run a program and record it.

#include "asys/commands.h"
#include "asys/cpu_sampler.h"
#include "asys/overview.h"
#include "asys/profile_options.h"
#include "asys/python_sampler.h"
#include "asys/recording.h"
#include "asys/session_commands.h"
#include "collect/inject.h"
#include "collect/program.h"
#include "common/install.h"
#include "report/export/sqlite.h"
#include "report/format.h"
#include "report/output.h"

#include <string.h>

#define EXPORT_SUFFIX ".sqlite"
// A scheduler that has sent SIGTERM will not wait long.
#define GRACE_AFTER_SIGNAL_NS SECOND_NS
#define PROGRESS_INTERVAL_NS SECOND_NS

enum {
    RUN_TICK_MS = 20,
    FINISH_TICK_MS = 2,
    STALL_PYTHON_HZ = 2,
    INTERRUPTED_STATUS = 128 + SIGINT,
};

typedef struct {
    const ProfileOptions *options;
    Program program;
    DeviceRun device;
    Recording *recording;
    CpuSampler *cpu_sampler;
    MetricSampler *metric_sampler;
    Conductor *conductor;
    Control *control;
    int kill_signal;
    bool shuts_down; // Recording ended first, and the program is to be stopped.
    bool was_signalled;
    bool python_is_optional; // No option asked for it.
} Run;

static void begin_recording(Control *control)
{
    control->state |= STATE_ARMED;
    if (control->settings.trigger == TRIGGER_NONE)
        control_hold_window(control);
}

static bool has_tree_ended(const Run *run, uint64_t *exit_time)
{
    const Program *program = &run->program;
    if (!program->has_exited)
        return false;
    if (!*exit_time)
        *exit_time = record_clock_ns();
    int64_t grace = run->options->waits_for_all ? run->options->grace : 0;
    if (program->stop_requests)
        grace = MIN(grace, GRACE_AFTER_SIGNAL_NS);
    return !program->has_descendants || record_clock_ns() >= *exit_time + grace;
}

// Returns when the program's processes have ended, or recording has.
static void supervise(Run *run)
{
    const ProfileOptions *options = run->options;
    uint64_t start = record_clock_ns();
    uint64_t first_window_time = 0;
    uint64_t exit_time = 0;
    while (!has_tree_ended(run, &exit_time)) {
        uint64_t now = record_clock_ns();
        if (!options->is_launch && !(run->control->state & STATE_ARMED) &&
            now >= start + options->delay)
            begin_recording(run->control);
        uint64_t state = run->control->state;
        if (!first_window_time && state_window(state))
            first_window_time = now;
        bool is_time_up =
            options->duration && first_window_time && now >= first_window_time + options->duration;
        if (is_time_up || (state & STATE_ENDED)) {
            bool is_shutdown = run->conductor
                                   ? conductor_was_shut_down(run->conductor, &run->kill_signal)
                                   : options->range_end.shuts_down;
            run->shuts_down = run->kill_signal && (is_time_up || is_shutdown);
            return;
        }
        program_wait(&run->program, RUN_TICK_MS);
    }
}

static void shut_down_if_due(Run *run)
{
    if (!run->shuts_down || run->was_signalled || !recording_is_settled(run->recording))
        return;
    run->was_signalled = true;
    program_wait(&run->program, 0);
    if (run->program.has_descendants)
        say("recording has ended; sending the program signal %d (--kill none lets it run on)",
            run->kill_signal);
    program_signal_tree(&run->program, run->kill_signal);
}

static void show_progress(const Run *run)
{
    uint64_t waiting = run->control->spool_bytes;
    g_autofree char *size = g_format_size(waiting);
    if (waiting)
        say("finishing the report: %s of records to go", size);
    else
        say("finishing the report: writing the output");
}

static void wait_until_finished(Run *run)
{
    uint64_t next_progress = record_clock_ns() + PROGRESS_INTERVAL_NS;
    // Only a Ctrl-C after the first line of progress is meant for us.
    unsigned interrupts_for_program = UINT_MAX;
    while (!recording_is_finished(run->recording)) {
        program_wait(&run->program, FINISH_TICK_MS);
        shut_down_if_due(run);
        if (run->program.has_exited && run->program.interrupts > interrupts_for_program) {
            say("interrupted; `asys recover` can finish the report later");
            _exit(INTERRUPTED_STATUS);
        }
        if (record_clock_ns() >= next_progress) {
            show_progress(run);
            next_progress += PROGRESS_INTERVAL_NS;
            interrupts_for_program = run->program.interrupts;
        }
    }
    shut_down_if_due(run);
}

static bool export_beside(const char *path, bool force, GError **error)
{
    g_autofree char *export_path =
        g_strdup_printf("%.*s" EXPORT_SUFFIX, (int)(strlen(path) - strlen(REPORT_SUFFIX)), path);
    g_autoptr(Report) report = report_open(path, error);
    bool created;
    if (!report || !output_claim_path(export_path, force, &created, error))
        return false;
    bool is_exported = report_export_sqlite(report, EXPORT_SCHEMA_NSYS, export_path, error);
    if (is_exported)
        say("wrote %s", export_path);
    else if (created)
        unlink(export_path);
    return is_exported;
}

static bool present(const ProfileOptions *options, const GPtrArray *reports, GError **error)
{
    for (unsigned i = 0; i < reports->len; i++) {
        if (options->export_sqlite && !export_beside(reports->pdata[i], options->force, error))
            return false;
        if (options->stats && !overview_print_after_run(reports->pdata[i], stdout, error))
            return false;
    }
    return true;
}

static int follow_to_the_end(Run *run)
{
    Program *program = &run->program;
    cpu_sampler_start(run->cpu_sampler, recording_folder(run->recording));
    metric_sampler_start(run->metric_sampler, recording_folder(run->recording));
    recording_start(run->recording);
    const char *session = run->options->conductor.session;
    if (session)
        say(run->options->is_launch ? "launched; record with `asys start --session %s`"
                                    : "recording; `asys snapshot --session %s` writes a report",
            session);
    PythonSampler *python = python_sampler_start(recording_folder(run->recording));
    supervise(run);
    python_sampler_stop(python);

    bool waited_in_vain = program->has_exited && program->has_descendants && !run->shuts_down &&
                          run->options->waits_for_all;
    g_autofree char *leftovers = waited_in_vain ? program_describe_tree(program) : NULL;
    g_autofree char *device_failure = device_run_failure(&run->device);
    device_run_clear(&run->device);
    RunEnding ending = {program->has_exited, program_exit_status(program), leftovers,
                        device_failure};
    control_end(run->control);
    cpu_sampler_finish(run->cpu_sampler);
    metric_sampler_finish(run->metric_sampler);
    recording_finish(run->recording, &ending);
    wait_until_finished(run);

    g_autoptr(GError) error = NULL;
    const GPtrArray *reports = recording_conclude(run->recording, &error);
    conductor_close(g_steal_pointer(&run->conductor), reports, error);
    if (program->has_exited)
        program_release_signals(program);
    int own_status = reports && present(run->options, reports, &error) ? 0 : say_error(error);
    fflush(stdout);

    while (!program->has_exited)
        program_wait(program, -1);
    // Dying of the signal that the user had us send is no failure, nor is a shell's word for it.
    int status = program_exit_status(program);
    if (status == 0 || (run->was_signalled && status == 128 + run->kill_signal))
        return device_failure ? DEVICE_FAILED_STATUS : own_status;
    return program_pass_on_exit(program);
}

// These stand in for functions of other libraries, so they are loaded only when they are needed.
static bool inject_wrappers(const TraceSettings *settings, GError **error)
{
    return (!(settings->kinds & KIND_BIT(OS_CALL)) || inject_preload(ASYS_OSRT_FILE, error)) &&
           (!settings_need_bindings(settings) || inject_audit_library(ASYS_BINDINGS_FILE, error)) &&
           (!settings->stacks.samples_by_timer || inject_preload(ASYS_TIMER_FILE, error));
}

static bool start(Run *run, const RecordingPlan *plan, GError **error)
{
    const ProfileOptions *options = run->options;
    run->recording = recording_create(plan, error);
    if (!run->recording)
        return false;
    const SessionFolder *folder = recording_folder(run->recording);
    run->control = folder->control;
    // A job with no Python in it is then no news.
    run->control->python.saw_python = run->python_is_optional;
    if (!options->delay && !options->is_launch)
        begin_recording(run->control);
    Injection injection = {
        .session_folder = folder->path,
        .agent = ASYS_AGENT_FILE,
        // Also where we found no driver: a wrapper script may put one on the library path.
        .gpu =
            (plan->settings->kinds & KIND_BIT(DEVICE)) || options->trigger == TRIGGER_PROFILER_API,
        .ranges = (options->trace & TRACE_RANGES) || options->trigger == TRIGGER_RANGE,
    };
    if (inject_guests(&injection, error) && inject_wrappers(plan->settings, error) &&
        device_run_begin(&run->device, backend_device_use(plan->backend), folder->path, error) &&
        program_start(&run->program, options->command, options->show_output, error))
        return true;
    device_run_clear(&run->device);
    recording_discard(run->recording);
    g_clear_pointer(&run->recording, recording_free);
    return false;
}

// So that a stall's report has Python's stacks. It comes after the choice of CPU sampler, which it
// should not sway.
static void sample_python_for_stalls(Run *run, TraceSettings *settings)
{
    const ProfileOptions *options = run->options;
    if (!options->conductor.keep_last || !options->conductor.watchdog.stall_timeout ||
        settings->python.sampling_frequency)
        return;
    run->python_is_optional =
        !python_wants_interpreter(&settings->python) && !settings->python.pytorch;
    settings->python.sampling_frequency = STALL_PYTHON_HZ;
    settings->kinds |= KIND_BIT(PYTHON_SAMPLE);
}

static bool prepare_and_start(Run *run, TraceSettings *settings, GError **error)
{
    const ProfileOptions *options = run->options;
    bool wants_gpu = (options->trace & TRACE_GPU) || options->trigger == TRIGGER_PROFILER_API;
    Backend backend = options->backend;
    if (backend == BACKEND_AUTO && !wants_gpu && backend_has_driver())
        backend = BACKEND_NONE;
    g_autofree DriverProbe *probe = g_new0(DriverProbe, 1);
    if (!backend_choose(&backend, probe, error))
        return false;
    settings->expects_gpu = backend == BACKEND_GPU;
    if (options->metrics.gpus && !probe->gpu_count)
        backend_probe(probe, NULL);
    run->metric_sampler = metric_sampler_new(&options->metrics, probe, error);
    if (!run->metric_sampler)
        return false;

    bool per_window = options->trigger != TRIGGER_NONE && options->range_end.report_per_window;
    if (profile_options_need_conductor(options)) {
        run->conductor = conductor_new(&options->conductor, options->command, error);
        if (!run->conductor)
            return false;
    }
    bool created = false;
    g_autofree char *output = NULL;
    if (!options->is_launch) {
        output = output_claim(options->output, REPORT_SUFFIX, ".1" REPORT_SUFFIX, options->force,
                              &created, error);
        if (!output)
            return false;
    }
    run->cpu_sampler = cpu_sampler_new(settings, !options->is_launch && !options->delay &&
                                                     options->trigger == TRIGGER_NONE);
    sample_python_for_stalls(run, settings);
    RecordingPlan plan = {output,         options->tmp_dir,   options->force, per_window,
                          settings,       options->command,   backend,        probe,
                          run->conductor, run->metric_sampler};
    if (!start(run, &plan, error)) {
        if (output && created)
            unlink(output);
        return false;
    }
    return true;
}

static void set_variables(const GPtrArray *variables)
{
    for (unsigned i = 0; i < variables->len; i++) {
        g_auto(GStrv) pair = g_strsplit(variables->pdata[i], "=", 2);
        g_setenv(pair[0], pair[1], TRUE);
    }
}

static int run_program(bool is_launch, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(ProfileOptions) options = {0};
    g_autofree TraceSettings *settings = g_new(TraceSettings, 1);
    if (!profile_options_parse(is_launch, argc, argv, &options, &error) ||
        !profile_options_to_settings(&options, settings, &error))
        return say_error(error);
    set_variables(options.variables);
    // Under mpirun or srun each rank has its own asys, and those left out simply step aside.
    if (!settings_include_rank(settings, settings_own_rank(settings))) {
        program_exec(options.command, &error);
        return say_error(error);
    }
    Run run = {.options = &options, .kill_signal = options.kill_signal};
    if (!prepare_and_start(&run, settings, &error)) {
        metric_sampler_finish(run.metric_sampler);
        conductor_close(run.conductor, NULL, error);
        return say_error(error);
    }
    int status = follow_to_the_end(&run);
    recording_free(run.recording);
    return status;
}

static int run_profile(int argc, char **argv)
{
    return run_program(false, argc, argv);
}

static int run_launch(int argc, char **argv)
{
    return run_program(true, argc, argv);
}

const Command launch_command = {
    .name = "launch",
    .summary = "Run a program in a session, ready to be recorded by `asys start`.",
    .operands = "PROGRAM [ARGUMENT...]",
    .options = profile_option_table,
    .runs_program = true,
    .examples = "  asys launch --session-new train python train.py\n"
                "  asys launch --process-rank-include 0 torchrun --nproc-per-node 8 train.py\n",
    .run = run_launch,
};

const Command profile_command = {
    .name = "profile",
    .summary = "Run a program, and record its GPU work, CUDA calls and ranges in a report.",
    .operands = "PROGRAM [ARGUMENT...]",
    .options = profile_option_table,
    .runs_program = true,
    .examples = "  asys profile --stats=true python train.py\n"
                "  asys profile -s process-tree -t cuda,nvtx,osrt --stats=true ./app\n"
                "  asys profile --ppu-metrics-device all --host-metrics true python train.py\n"
                "  asys profile -o run torchrun --nproc-per-node 8 train.py\n"
                "  asys profile -y 60 -d 10 --kill none python train.py\n"
                "  asys profile -c nvtx -p step --capture-range-end merge:20 python train.py\n"
                "  asys profile --keep-last 30 -o flight python train.py\n"
                "  srun asys profile -o 'rank%q{SLURM_PROCID}' python train.py\n",
    .run = run_profile,
};
