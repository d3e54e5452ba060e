// The program's own launch always runs first, with nothing that could hold it up, and is given a
// while to end. Only a kernel that does so is replayed, so one that waits for another never hangs.

#include "acompute/gpu_agent/measure.h"

#include "acompute/gpu_agent/cubins.h"
#include "acompute/gpu_agent/passes.h"
#include "acompute/gpu_agent/quiet.h"
#include "acompute/gpu_agent/series.h"
#include "acompute/gpu_agent/timing.h"
#include "acompute/gpu_agent/writers.h"

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

// What we have learnt of the launches of one kernel and shape, or of those in one setting.
typedef struct {
    uint64_t shape;
    uint64_t rough_ns; // 0 until one has ended by itself.
    bool waits;
    bool is_described;
    uint32_t cubin;
    UT_hash_handle hh;
} Habits;

typedef enum {
    ROLE_NONE,     // It runs on, and is at most timed.
    ROLE_TRIAL,    // We wait to see that it ends.
    ROLE_ORIGINAL, // The same, and then it is replayed.
    ROLE_PASS,
} Role;

static Habits *all_habits;

static struct {
    Chosen chosen;
    Context *context;
    Habits *habits, *setting;
    Measurement *measurement;
    Role role;
    uint64_t start_ns;
} now;

static Habits *habits_for(uint64_t shape)
{
    Habits *habits;
    HASH_FIND(hh, all_habits, &shape, sizeof shape, habits);
    if (habits || !(habits = calloc(1, sizeof *habits)))
        return habits;
    habits->shape = shape;
    HASH_ADD(hh, all_habits, shape, sizeof shape, habits);
    return habits;
}

static void record_begun(void)
{
    const Chosen *chosen = &now.chosen;
    if (!now.habits->is_described && control->gpu.wants_code)
        now.habits->cubin = cubins_send_for(chosen->launch.kernel);
    now.habits->is_described = true;
    LaunchFacts facts = {chosen->correlation,         .cubin = now.habits->cubin,
                         .device = now.context->gpu,  .context = chosen->context_id,
                         .stream = chosen->stream_id, .setting = chosen->setting};
    launch_describe(&chosen->launch, &facts);
    Record record;
    bool is_kept = record_begin(&record, RECORD_BEGUN);
    if (is_kept) {
        record_number(&record, now.measurement->id);
        record_bytes(&record, &facts, sizeof facts);
        record_text(&record, chosen->launch.kernel);
        ranges_print(chosen->ranges, record.out);
        record_text(&record, "");
        is_kept = record_end(&record);
    }
    control->lost_launches += !is_kept;
}

static void record_progress(void)
{
    Record record;
    if (!record_begin(&record, RECORD_PROGRESS))
        return;
    record_number(&record, now.measurement->id);
    record_bytes(&record, &now.measurement->progress, sizeof(Progress));
    record_end(&record);
}

// This waits for the GPU, and so do the others that tidy up.
static void forget_checkpoint(Context *context)
{
    if (context->checkpoint.context)
        cupti.forget(&context->checkpoint);
    context->checkpoint = (Checkpoint){0};
}

static Obstacle obstacle_to_waiting(void)
{
    if (now.chosen.obstacle.kind)
        return now.chosen.obstacle;
    if (kernel_is_collective(now.chosen.launch.kernel))
        return (Obstacle){OBSTACLE_COLLECTIVE};
    if (now.habits->waits)
        return (Obstacle){OBSTACLE_WAITS};
    CUresult result = context_drain(now.context, control->gpu.patience_ns);
    if (result)
        return (Obstacle){result == CUDA_ERROR_NOT_READY ? OBSTACLE_BEHIND : OBSTACLE_FAULT,
                          result};
    forget_checkpoint(now.context);
    if (now.context->is_untidy)
        passes_release(now.context);
    now.context->is_untidy = false;
    return (Obstacle){0};
}

static Obstacle obstacle_to_replay(void)
{
    if (launch_has_foreign_memory(&now.chosen.launch, now.context->gpu))
        return (Obstacle){OBSTACLE_FOREIGN_MEMORY};
    if (writers_exist())
        return (Obstacle){OBSTACLE_OTHER_WRITERS};
    return cupti.save ? now.context->no_checkpoint : (Obstacle){OBSTACLE_NO_CHECKPOINT};
}

static Measurement *find_measurement(bool is_alone, Obstacle no_replay)
{
    const Chosen *chosen = &now.chosen;
    if (control->gpu.replay_mode == REPLAY_APPLICATION)
        return series_across_runs(hash_bytes(chosen->shape, &now.context->gpu, sizeof(CUdevice)));
    if (is_alone || (control->gpu.replay_mode == REPLAY_KERNEL && !no_replay.kind))
        return series_alone();
    return series_rotating(chosen->setting);
}

static void time_this_launch(void)
{
    Progress *progress = &now.measurement->progress;
    if (progress->launches == 1)
        progress->is_timed = timing_begin();
}

static Role begin_replay(void)
{
    Checkpoint *checkpoint = &now.context->checkpoint;
    *checkpoint = (Checkpoint){sizeof *checkpoint, now.context->handle};
    CUptiResult result = cupti.save(checkpoint);
    if (!result) {
        passes_watch_launch(now.context, now.measurement);
        return ROLE_ORIGINAL;
    }
    *checkpoint = (Checkpoint){0};
    now.context->no_checkpoint = (Obstacle){OBSTACLE_NO_CHECKPOINT, result};
    passes_give_up(now.measurement, now.context->no_checkpoint);
    return ROLE_TRIAL;
}

static Role choose_role(bool replays)
{
    Measurement *measurement = now.measurement;
    Progress *progress = &measurement->progress;
    if (!measurement->rough_ns)
        measurement->rough_ns = now.setting->rough_ns;
    bool has_passes = progress->launches > 1 || passes_plan(now.context, measurement);
    bool is_pass = has_passes && !replays && measurement->rough_ns;
    // Patched, its blocks may no longer all fit, and this launch is the program's only one.
    if (is_pass && !progress->obstacles[INSTRUMENT_PATCHES].kind &&
        launch_is_cooperative(&now.chosen.launch))
        progress->obstacles[INSTRUMENT_PATCHES].kind = OBSTACLE_COOPERATIVE;
    if (is_pass && control->gpu.replay_mode != REPLAY_APPLICATION &&
        pass_can_wait(now.context, measurement))
        return ROLE_NONE;
    if (is_pass) {
        timing_end();
        return pass_begin(now.context, measurement) ? ROLE_PASS : ROLE_NONE;
    }
    bool has_counters = progress->counter_passes != 0;
    // A traced flush would bear this launch's correlation, and its time be taken for the kernel's.
    if (control->gpu.flushes_caches || (replays && has_counters))
        timing_end();
    context_flush_caches(now.context);
    Role role = has_passes && replays ? begin_replay() : ROLE_TRIAL;
    if (role == ROLE_TRIAL || !has_counters)
        time_this_launch();
    return role;
}

void measure_before(const Chosen *chosen)
{
    now = (__typeof__(now)){*chosen, context_for(chosen->context), habits_for(chosen->shape),
                            habits_for(chosen->setting)};
    if (!now.context || !now.habits || !now.setting) {
        control->lost_launches++;
        return;
    }
    Obstacle obstacle = obstacle_to_waiting();
    launch_load(&now.chosen.launch);
    bool may_replay = control->gpu.replay_mode == REPLAY_KERNEL && !obstacle.kind;
    if (chosen->is_follower && obstacle.kind)
        return;
    Obstacle no_replay = may_replay ? obstacle_to_replay() : (Obstacle){0};
    if (may_replay && series_is_open(chosen->setting))
        no_replay = series_rotating(chosen->setting)->progress.no_replay;
    Measurement *measurement = now.measurement = find_measurement(obstacle.kind, no_replay);
    if (!measurement || measurement->progress.has_ended) {
        control->lost_launches += !measurement;
        control->gpu.passed_launches++;
        if (measurement)
            series_put_back(measurement);
        now.measurement = NULL;
        return;
    }
    measurement->progress.no_replay = no_replay;
    if (!measurement->progress.launches++)
        record_begun();
    if (obstacle.kind) {
        passes_give_up(measurement, obstacle);
        // Starting to trace may wait for the GPU, which may be waiting for this launch.
        if (timing_is_on() ||
            (!chosen->obstacle.kind && !context_drain(now.context, control->gpu.patience_ns)))
            time_this_launch();
    } else {
        now.role = choose_role(may_replay && !no_replay.kind);
        now.start_ns = now_ns();
    }
}

// A restore has undone the kernel's writes, so it must run once more, with nothing of ours on.
static CUresult launch_unmeasured(CUresult refusal)
{
    pass_abandon(now.context, now.measurement);
    passes_release(now.context);
    passes_give_up(now.measurement, (Obstacle){OBSTACLE_REFUSED_PASS, refusal});
    return launch_again(&now.chosen.launch);
}

// Memory ends as the last replay leaves it, which is as one launch would.
static void replay(void)
{
    Measurement *measurement = now.measurement;
    measurement->progress.is_replayed = true;
    timing_end();
    for (bool goes_on = true; goes_on;) {
        CUptiResult restored = cupti.restore(&now.context->checkpoint);
        bool is_pass = !restored && pass_begin(now.context, measurement);
        CUresult result = restored ? CUDA_SUCCESS : launch_again(&now.chosen.launch);
        if (result && is_pass) {
            result = launch_unmeasured(result);
            is_pass = false;
        }
        if (restored || result) {
            measurement->progress.no_replay =
                (Obstacle){OBSTACLE_NO_RESTORE, restored ? (uint32_t)restored : result};
            passes_give_up(measurement, measurement->progress.no_replay);
            return;
        }
        if ((result = cu.CtxSynchronize())) {
            if (is_pass)
                pass_abandon(now.context, measurement);
            passes_give_up(measurement, (Obstacle){OBSTACLE_FAULT, result});
            return;
        }
        goes_on = is_pass && pass_end(now.context, measurement);
    }
}

static Obstacle await_kernel(void)
{
    // The launch has returned, so we can give up on it by ourselves.
    if (now.role == ROLE_PASS)
        control->gpu.pass_process = 0;
    uint64_t slack = now.role == ROLE_PASS ? pass_slack(now.measurement) : 0;
    CUresult result = context_drain(now.context, control->gpu.patience_ns + slack);
    now.habits->waits = result == CUDA_ERROR_NOT_READY;
    if (result)
        return (Obstacle){now.habits->waits ? OBSTACLE_WAITS : OBSTACLE_FAULT, result};
    if (now.role != ROLE_PASS)
        now.measurement->rough_ns = now.setting->rough_ns = now_ns() - now.start_ns + 1;
    return (Obstacle){0};
}

void measure_after(CUresult launch_result)
{
    Measurement *measurement = now.measurement;
    if (!measurement)
        return;
    ObstacleKind refusal = now.role == ROLE_PASS ? OBSTACLE_REFUSED_PASS : OBSTACLE_REFUSED;
    Obstacle obstacle = launch_result           ? (Obstacle){refusal, launch_result}
                        : now.role == ROLE_NONE ? (Obstacle){0}
                                                : await_kernel();
    if (obstacle.kind) {
        if (now.role == ROLE_PASS)
            pass_abandon(now.context, measurement);
        passes_give_up(measurement, obstacle);
        // Its time would be mostly our own wait.
        measurement->progress.is_timed &= measurement->progress.launches > 1;
    } else if (now.role == ROLE_ORIGINAL) {
        // This prints what the kernel wrote with printf.
        cu.CtxSynchronize();
        bool is_quiet = cubins_may_print() && quiet_begin();
        replay();
        if (is_quiet)
            quiet_end();
    } else if (now.role == ROLE_PASS) {
        pass_end(now.context, measurement);
    }
    if (now.role == ROLE_ORIGINAL && !now.context->is_stuck)
        forget_checkpoint(now.context);
    if (now.role != ROLE_NONE)
        timing_flush();
    record_progress();
    series_put_back(measurement);
}

void measure_forget(CUcontext handle)
{
    Context *context = context_take(handle);
    if (!context)
        return;
    timing_flush();
    forget_checkpoint(context);
    passes_release(context);
    samples_stop_watching(context);
    free(context);
}
