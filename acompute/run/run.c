#include "acompute/run/run.h"

#include "acompute/run/counting.h"
#include "common/install.h"
#include "report/compute/gpus.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    TICK_MS = 50,
    // How long a program that --kill has asked to end is given.
    KILL_GRACE_US = 2 * G_USEC_PER_SEC,
};

typedef struct {
    const RunSettings *settings;
    ComputeWriter *writer;
    Program *program;
    Filter *filter;
    Exchange *exchange;
    const Counting *back_end;
    void *counting;
    Journals *journals;
    int64_t kill_time; // 0 until --kill has acted.
} Run;

bool run_check(const RunSettings *settings, GError **error)
{
    g_autoptr(Filter) filter = gpu_find(settings->gpu, error) ? filter_new(settings, error) : NULL;
    return filter != NULL;
}

void run_list_gpus(FILE *out)
{
    gpus_print(out);
}

void tell(ComputeWriter *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    say("%s", text);
    compute_write_note(writer, text);
}

static void kill_if_finished(Run *run)
{
    const RunSettings *settings = run->settings;
    if (!settings->kills || !settings->launch_count ||
        run->back_end->finished_launches(run->counting) < settings->launch_count)
        return;
    int64_t now = g_get_monotonic_time();
    if (!run->kill_time && !run->program->has_exited) {
        run->kill_time = now;
        program_signal_tree(run->program, SIGTERM);
    } else if (run->kill_time &&
               (now > run->kill_time + KILL_GRACE_US || run->program->has_exited)) {
        program_signal_tree(run->program, SIGKILL);
    }
}

static void watch(Run *run)
{
    for (bool is_behind = false; program_wait_for_tree(run->program, is_behind ? 0 : TICK_MS);) {
        if (run->program->stop_requests)
            run->back_end->hurry(run->counting);
        is_behind = journals_read(run->journals, exchange_control(run->exchange)->record_count);
        compute_writer_checkpoint(run->writer);
        if (run->back_end->has_hung && run->back_end->has_hung(run->counting))
            program_signal_tree(run->program, SIGKILL);
        kill_if_finished(run);
    }
    if (run->program->stop_requests)
        run->back_end->hurry(run->counting);
    kill_if_finished(run);
}

// Returns whether everything that was chosen is in the report.
static bool conclude(Run *run, bool is_whole)
{
    g_autofree char *failure = run->back_end->finish(run->counting);
    g_autofree char *leftovers = run->program->has_descendants && !run->kill_time
                                     ? program_describe_tree(run->program)
                                     : NULL;
    if (leftovers)
        tell(run->writer, "still running, so their later launches are left out: %s", leftovers);
    if (!is_whole)
        tell(run->writer,
             "working files were removed or damaged, so launches may be missing. Choose a "
             "--tmp-dir that the program leaves alone");
    uint64_t lost = exchange_control(run->exchange)->lost_launches;
    if (lost)
        tell(run->writer,
             "the counts of %" G_GUINT64_FORMAT " launches were lost, for want of memory or of "
             "room in %s (see --tmp-dir)",
             lost, run->settings->tmp_dir);
    if (failure)
        tell(run->writer, "%s", failure);
    if (failure || lost || !is_whole)
        return false;
    g_autofree char *silence = filter_explain_silence(run->filter);
    if (silence && !compute_writer_launch_count(run->writer))
        say("%s", silence);
    return true;
}

static bool starts_over(Run *run)
{
    Program *program = run->program;
    program_wait(program, 0);
    if (program->stop_requests || (WIFSIGNALED(program->wait_status) && !run->kill_time) ||
        !run->back_end->needs_another_run || !run->back_end->needs_another_run(run->counting))
        return false;
    // The next start takes the present mask for the program's. A closed stderr must not end us.
    sigset_t harmless;
    sigemptyset(&harmless);
    sigaddset(&harmless, SIGPIPE);
    sigaddset(&harmless, SIGXFSZ);
    while (sigtimedwait(&harmless, NULL, &(struct timespec){0}) > 0)
        ;
    close(program->signals);
    sigprocmask(SIG_SETMASK, &program->original_mask, NULL);
    filter_rewind(run->filter);
    exchange_control(run->exchange)->is_done = false;
    run->kill_time = 0;
    return true;
}

static int run_to_end(Run *run)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Journals) journals = run->journals =
        journals_new(exchange_folder(run->exchange), run->back_end->journals, run->counting);
    bool is_whole = true;
    do {
        if (!program_start(run->program, run->settings->command, true, &error))
            return say_error(error);
        exchange_start_answering(run->exchange, run->program->pid);
        watch(run);
        exchange_stop_answering(run->exchange);
        is_whole = journals_finish(journals) && exchange_is_intact(run->exchange);
    } while (is_whole && starts_over(run));
    if (!conclude(run, is_whole))
        return DEVICE_FAILED_STATUS;
    return run->kill_time ? 0 : program_exit_status(run->program);
}

int run_profile(const RunSettings *settings, ComputeWriter *writer, Program *program)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Filter) filter = filter_new(settings, &error);
    if (!filter)
        return say_error(error);
    const Counting *back_end = settings->probe ? &gpu_counting : &builtin_counting;
    g_autofree char *agent = install_library_path(back_end->agent, &error);
    g_autoptr(Exchange) exchange = agent ? exchange_new(settings, filter, agent, &error) : NULL;
    void *counting = exchange ? back_end->begin(settings, writer, exchange, agent, &error) : NULL;
    if (!counting) {
        say_error(error);
        return DEVICE_FAILED_STATUS;
    }
    int status =
        run_to_end(&(Run){settings, writer, program, filter, exchange, back_end, counting});
    back_end->free(counting);
    return status;
}
