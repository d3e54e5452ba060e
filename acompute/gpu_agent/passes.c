#include "acompute/gpu_agent/passes.h"

#include <unistd.h>

#define RETRY_NS 1000000000

enum {
    PASS_PATIENCE = 5,
    PATCHED_SLOWDOWN = 2000,
};

static const Instrument *const instruments[INSTRUMENT_COUNT] = {
    &samples_instrument, &counters_instrument, &patches_instrument};

static void disable(Context *context, InstrumentId id)
{
    if (context->is_enabled[id])
        instruments[id]->disable(context);
    context->is_enabled[id] = false;
}

void passes_release(Context *context)
{
    for (InstrumentId id = 0; id < INSTRUMENT_COUNT; id++)
        disable(context, id);
}

// A GPU's counters serve one context at a time.
static void take_from_other_contexts(const Context *context)
{
    for (Context *other = context_first(); other; other = other->next) {
        if (other == context || other->gpu != context->gpu ||
            !other->is_enabled[INSTRUMENT_COUNTERS] ||
            cu.CtxPushCurrent_v2(other->handle) != CUDA_SUCCESS)
            continue;
        passes_release(other);
        cu.CtxPopCurrent_v2(&(CUcontext){NULL});
    }
}

static bool is_lasting(CUptiResult result)
{
    return result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES || result == CUPTI_ERROR_HARDWARE_BUSY;
}

// Forbidden or busy hardware is not asked for at every launch.
static Obstacle note_failure(Context *context, InstrumentId id, CUptiResult result, bool is_lasting)
{
    Obstacle obstacle = {OBSTACLE_CUPTI, result};
    if (is_lasting)
        context->obstacles[id] = obstacle;
    if (result == CUPTI_ERROR_HARDWARE_BUSY)
        context->retry_ns = now_ns() + RETRY_NS;
    passes_release(context);
    return obstacle;
}

static Obstacle standing_obstacle(Context *context, InstrumentId id)
{
    if (!cupti.has[id])
        return (Obstacle){OBSTACLE_OLD};
    if (!context->chip)
        return (Obstacle){OBSTACLE_CUPTI, context->chip_result};
    if (context->obstacles[id].result == CUPTI_ERROR_HARDWARE_BUSY && now_ns() > context->retry_ns)
        context->obstacles[id] = (Obstacle){0};
    return context->obstacles[id];
}

static Obstacle enable(Context *context, InstrumentId id)
{
    Obstacle obstacle = standing_obstacle(context, id);
    if (obstacle.kind || context->is_enabled[id])
        return obstacle;
    // Sampling and the counters exclude each other.
    if (id != INSTRUMENT_PATCHES)
        passes_release(context);
    take_from_other_contexts(context);
    CUptiResult result = instruments[id]->enable(context);
    context->is_enabled[id] = !result;
    return result ? note_failure(context, id, result, true) : obstacle;
}

static uint32_t passes_of(const Progress *progress, InstrumentId id)
{
    return id == INSTRUMENT_COUNTERS ? progress->counter_passes : control->gpu.wants[id];
}

// The one that the next pass belongs to, and the number of the first pass after its own.
static InstrumentId due_instrument(const Progress *progress, uint32_t *end)
{
    InstrumentId id = 0;
    for (*end = passes_of(progress, id);
         id + 1 < INSTRUMENT_COUNT && progress->passes_taken >= *end;)
        *end += passes_of(progress, ++id);
    return id;
}

bool passes_plan(Context *context, Measurement *measurement)
{
    Progress *progress = &measurement->progress;
    bool has_any = false;
    for (InstrumentId id = 0; id < INSTRUMENT_COUNT; id++) {
        if (!control->gpu.wants[id])
            continue;
        bool is_counters = id == INSTRUMENT_COUNTERS;
        progress->obstacles[id] = is_counters && !counters_passes(context)
                                      ? enable(context, id)
                                      : standing_obstacle(context, id);
        if (is_counters && !progress->obstacles[id].kind)
            progress->counter_passes = counters_passes(context);
        progress->passes_needed += passes_of(progress, id);
        has_any |= !progress->obstacles[id].kind;
    }
    progress->has_ended = !has_any;
    return has_any;
}

void passes_watch_launch(Context *context, Measurement *measurement)
{
    Obstacle *obstacle = &measurement->progress.obstacles[INSTRUMENT_SAMPLES];
    if (control->gpu.wants[INSTRUMENT_SAMPLES] && !obstacle->kind)
        *obstacle = enable(context, INSTRUMENT_SAMPLES);
}

static bool goes_on(Progress *progress)
{
    progress->has_ended = progress->passes_taken >= progress->passes_needed;
    return !progress->has_ended;
}

bool pass_can_wait(const Context *context, Measurement *measurement)
{
    uint32_t end;
    return due_instrument(&measurement->progress, &end) == INSTRUMENT_COUNTERS &&
           counters_would_wait(context, measurement);
}

uint64_t pass_slack(const Measurement *measurement)
{
    uint32_t end;
    bool is_patched = due_instrument(&measurement->progress, &end) == INSTRUMENT_PATCHES;
    return is_patched ? PATCHED_SLOWDOWN * measurement->rough_ns : 0;
}

bool pass_begin(Context *context, Measurement *measurement)
{
    Progress *progress = &measurement->progress;
    for (uint32_t end; goes_on(progress); progress->passes_taken = end) {
        InstrumentId id = due_instrument(progress, &end);
        Obstacle *obstacle = &progress->obstacles[id];
        if (id == INSTRUMENT_PATCHES &&
            measurement->rough_ns > control->gpu.patience_ns / TIMEOUT_PER_PATCHED)
            obstacle->kind = OBSTACLE_TOO_LONG;
        if (obstacle->kind)
            continue;
        context_flush_caches(context);
        if ((*obstacle = enable(context, id)).kind)
            continue;
        CUptiResult result = instruments[id]->begin(context, measurement);
        if (!result) {
            control->gpu.pass_allowance_ns =
                PASS_PATIENCE * control->gpu.patience_ns + pass_slack(measurement);
            control->gpu.pass_number++;
            control->gpu.pass_process = getpid();
            return true;
        }
        *obstacle = note_failure(context, id, result, is_lasting(result));
    }
    return false;
}

bool pass_end(Context *context, Measurement *measurement)
{
    Progress *progress = &measurement->progress;
    uint32_t end;
    InstrumentId id = due_instrument(progress, &end);
    control->gpu.pass_process = 0;
    CUptiResult result = instruments[id]->end(context, measurement);
    if (result)
        progress->obstacles[id] = note_failure(context, id, result, is_lasting(result));
    progress->passes_taken = result ? end : progress->passes_taken + 1;
    // Other launches must be neither patched nor sampled.
    if (id != INSTRUMENT_COUNTERS)
        disable(context, id);
    return goes_on(progress);
}

void pass_abandon(Context *context, const Measurement *measurement)
{
    uint32_t end;
    const Instrument *instrument = instruments[due_instrument(&measurement->progress, &end)];
    control->gpu.pass_process = 0;
    if (instrument->abandon)
        instrument->abandon(context);
    context->is_untidy = true;
}

void passes_give_up(Measurement *measurement, Obstacle obstacle)
{
    Progress *progress = &measurement->progress;
    uint32_t end;
    InstrumentId first = progress->passes_needed ? due_instrument(progress, &end) : 0;
    for (InstrumentId id = first; id < INSTRUMENT_COUNT; id++) {
        if (!progress->obstacles[id].kind)
            progress->obstacles[id] = obstacle;
    }
    progress->has_ended = true;
}
