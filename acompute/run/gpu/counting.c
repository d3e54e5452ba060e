// A run on a GPU.

#include "acompute/run/counting.h"

#include "acompute/run/gpu/obstacles.h"
#include "acompute/run/gpu/recorder.h"
#include "report/compute/amounts.h"

#include <cupti_result.h>

typedef struct {
    GpuRecorder recorder;
    GpuControl *control;
    MeasurementReader *reader;
    GHashTable *told;  // Obstacles, as numbers.
    GHashTable *whole; // The settings that have had all their passes.
    uint64_t watched_pass, pass_ns;
    int64_t watched_at;
    bool has_hung, has_rotated;
    uint64_t short_count; // Measurements that ran out of launches.
    uint32_t passes_needed;
} OnGpu;

static void *key_of(Obstacle obstacle)
{
    return GSIZE_TO_POINTER((uint64_t)obstacle.kind << 32 | obstacle.result);
}

static void tell_once(OnGpu *run, Obstacle obstacle, const char *kernel)
{
    if (!g_hash_table_add(run->told, key_of(obstacle)))
        return;
    g_autofree char *advice =
        obstacle_advice(obstacle, kernel, (double)run->control->patience_ns / 1e9);
    if (advice)
        tell(run->recorder.writer, "%s", advice);
}

static char *explain_absence(const OnGpu *run, const Progress *progress, InstrumentId id)
{
    if (progress->obstacles[id].kind || progress->has_ended)
        return obstacle_reason(progress->obstacles[id]);
    if (!progress->launches)
        return g_strdup("the program ended while it was being measured");
    return g_strdup(run->control->replay_mode == REPLAY_APPLICATION
                        ? "later runs did not make this launch"
                        : "the kernel was not launched often enough for every pass");
}

static void take_measurement(void *data, const Measured *measured)
{
    OnGpu *run = data;
    const Progress *progress = &measured->progress;
    void *setting = GSIZE_TO_POINTER(measured->facts.setting);
    bool is_short = progress->launches && !progress->has_ended;
    // A loop seldom ends just as the passes do.
    if (is_short && run->control->replay_mode != REPLAY_APPLICATION &&
        g_hash_table_contains(run->whole, setting))
        return;
    if (progress->has_ended)
        g_hash_table_add(run->whole, setting);
    run->has_rotated |= progress->launches > 1 && run->control->replay_mode != REPLAY_APPLICATION;
    run->short_count += is_short;
    run->passes_needed = MAX(run->passes_needed, progress->passes_needed);
    tell_once(run, progress->no_replay, measured->kernel);
    char *why_not[INSTRUMENT_COUNT + 1] = {0};
    for (InstrumentId id = 0; id < INSTRUMENT_COUNT; id++) {
        why_not[id] = explain_absence(run, progress, id);
        if (run->control->wants[id])
            tell_once(run, progress->obstacles[id], measured->kernel);
    }
    gpu_record(&run->recorder, measured, why_not);
    for (InstrumentId id = 0; id < INSTRUMENT_COUNT; id++)
        g_free(why_not[id]);
}

static void free_run(void *data)
{
    OnGpu *run = data;
    gpu_code_free(run->recorder.code);
    devices_free(run->recorder.devices);
    g_array_unref((GArray *)run->recorder.plan);
    measurement_reader_free(run->reader);
    g_hash_table_unref(run->whole);
    g_hash_table_unref(run->told);
    g_free(run);
}

static void *begin(const RunSettings *settings, ComputeWriter *writer, const Exchange *exchange,
                   const char *agent, GError **error)
{
    OnGpu *run = g_new(OnGpu, 1);
    MeasurementReader *reader = measurement_reader_new(take_measurement, run);
    *run = (OnGpu){
        .recorder = {settings, plan_metrics(settings), writer,
                     devices_new(settings->probe, settings->wants_topology, writer),
                     gpu_code_new(reader, writer)},
        .control = &exchange_control(exchange)->gpu,
        .reader = reader,
        .told = g_hash_table_new(NULL, NULL),
        .whole = g_hash_table_new(NULL, NULL),
    };
    if (!plan_announce(run->recorder.plan, settings, run->control, exchange_folder(exchange),
                       error)) {
        free_run(run);
        return NULL;
    }
    const char *other = g_getenv("CUDA_INJECTION64_PATH");
    if (other && *other)
        say("CUDA_INJECTION64_PATH takes one library, so %s is left out of this run", other);
    g_setenv("CUDA_INJECTION64_PATH", agent, TRUE);
    device_run_begin(&(DeviceRun){0}, DEVICE_USE_NEVER, NULL, NULL);
    g_autofree char *forbidden = obstacle_foreseen();
    if (forbidden) {
        tell(writer, "%s", forbidden);
        g_hash_table_add(run->told,
                         key_of((Obstacle){OBSTACLE_CUPTI, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES}));
    }
    return run;
}

static void *open_journal(void *data)
{
    return measurement_journal_open(((OnGpu *)data)->reader);
}

static uint64_t finished_launches(void *data)
{
    const OnGpu *run = data;
    const Tally *tally = measurement_reader_tally(run->reader);
    // There, a kernel that cannot be replayed needs launches beyond those that were chosen.
    if (run->control->replay_mode == REPLAY_KERNEL)
        return tally->ended;
    return tally->launches + run->control->passed_launches;
}

// Time in which we were stopped too, as by Ctrl-Z, does not count.
static bool has_hung(void *data)
{
    OnGpu *run = data;
    const GpuControl *control = run->control;
    int64_t now = g_get_monotonic_time(), step = MIN(now - run->watched_at, G_USEC_PER_SEC);
    pid_t process = control->pass_process;
    bool is_same =
        process > 0 && control->pass_number == run->watched_pass && kill(process, 0) == 0;
    run->watched_at = now;
    run->watched_pass = control->pass_number;
    run->pass_ns = is_same ? run->pass_ns + 1000 * (uint64_t)step : 0;
    return run->has_hung |= run->pass_ns > control->pass_allowance_ns;
}

static void hurry(void *data)
{
    gpu_code_hurry(((OnGpu *)data)->recorder.code);
}

static bool needs_another_run(void *data)
{
    OnGpu *run = data;
    if (!run->control->wants_another_run)
        return false;
    *measurement_reader_tally(run->reader) = (Tally){0};
    run->control->wants_another_run = false;
    run->control->passed_launches = run->control->graph_launches = 0;
    say("running the program again, for pass %u", ++run->control->run);
    return true;
}

static void tell_what_is_missing(const OnGpu *run)
{
    ComputeWriter *writer = run->recorder.writer;
    const GpuControl *control = run->control;
    if (run->short_count && control->replay_mode == REPLAY_APPLICATION)
        tell(writer,
             "%s of the first run's launches did not come in every run, so they lack values",
             amount_count((double)run->short_count).text);
    else if (run->short_count)
        tell(writer,
             "%s of the results lack values, since all the passes take at least %u launches with "
             "one grid, after the same kernel. Run more steps, or ask for fewer metrics",
             amount_count((double)run->short_count).text, run->passes_needed + 1);
    if (run->has_rotated)
        tell(writer, "each rotated result stands for several launches but counts as one, so "
                     "Launches and Time %% are not the program's. asys gives those");
    if (control->unmatched_launches)
        tell(writer, "%s launches of later runs match none of the first run's, and are left out",
             amount_count((double)control->unmatched_launches).text);
    if (control->graph_launches)
        tell(writer,
             "the kernels of CUDA graphs are not measured on a GPU, and the program launched %s "
             "graph%s. Run it with graphs off; asys times their kernels",
             amount_count((double)control->graph_launches).text,
             plural_s((double)control->graph_launches));
    if (control->has_warm_caches)
        tell(writer, "the GPU had no room for the memory that flushes its caches, so they were "
                     "left as with --cache-control none");
}

static char *finish(void *data)
{
    OnGpu *run = data;
    measurement_reader_finish(run->reader);
    tell_what_is_missing(run);
    const GpuControl *control = run->control;
    if (run->has_hung)
        return g_strdup(
            "a kernel that had ended by itself before did not end when it was measured, "
            "so acu ended the program. It may have been waiting for another kernel: "
            "leave it out with -k, or else raise --kernel-timeout");
    return control->has_failed ? g_strdup_printf("a process could not be profiled. %.*s",
                                                 (int)sizeof control->failure, control->failure)
                               : NULL;
}

const Counting gpu_counting = {
    .agent = ACU_GPU_AGENT_FILE,
    .begin = begin,
    .journals = &(const JournalFormat){open_journal, measurement_journal_take,
                                       measurement_journal_process, measurement_journal_close},
    .finished_launches = finished_launches,
    .has_hung = has_hung,
    .hurry = hurry,
    .needs_another_run = needs_another_run,
    .finish = finish,
    .free = free_run,
};
