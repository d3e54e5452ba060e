// The hardware's counters, through CUPTI's range profiler. We replay, and it takes a pass at a
// time.
//
// It lets us choose only a session's first pass, and then goes through the schedule in order. A new
// session costs as much as ten passes, so a launch takes whichever pass is due. After the last one
// it goes round again under a new name for the range, which no earlier pass can be added to. So a
// measurement that is spread over launches uses only the first round of each session, and the
// schedule repeats its passes to make that round long.

#include "acompute/gpu_agent/instrument.h"

#include <stdlib.h>

enum {
    LONG_ROUND = 64,
    PASSES_PER_SESSION_COST = 10,
};

struct Counters {
    Schedule schedule;
    CUpti_RangeProfiler_Object *profiler;
    size_t image_size;
    uint8_t *scratch; // The image for empty passes.
    bool has_worked;
    size_t due;    // In the schedule.
    bool is_fresh; // The session has had no pass, so `due` can still be chosen.
    bool has_gone_round;
    uint64_t passes_run; // Ever.
};

static void disable(Context *context)
{
    PARAMETERS(CUpti_RangeProfiler_Disable_Params, disabling, context->counters->profiler);
    if (context->counters->profiler)
        cupti.RangeProfilerDisable(&disabling);
    context->counters->profiler = NULL;
}

uint32_t counters_passes(const Context *context)
{
    const Counters *counters = context->counters;
    return counters && counters->has_worked ? counters->schedule.passes : 0;
}

static CUptiResult make_image(const Counters *counters, uint8_t **image)
{
    free(*image);
    if (!(*image = calloc(1, counters->image_size)))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, making, counters->profiler,
               counters->image_size, *image);
    return cupti.RangeProfilerCounterDataImageInitialize(&making);
}

static CUptiResult open_session(Context *context)
{
    Counters *counters = context->counters;
    disable(context);
    PARAMETERS(CUpti_RangeProfiler_Enable_Params, enabling, context->handle);
    CUptiResult result = cupti.RangeProfilerEnable(&enabling);
    if (result)
        return result;
    counters->profiler = enabling.pRangeProfilerObject;
    counters->is_fresh = true;
    counters->has_gone_round = false;
    counters->due %= counters->schedule.passes;
    // Each session needs this call, even where the size is known.
    PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size, counters->profiler,
               counters->schedule.names, counters->schedule.count, .maxNumOfRanges = 1,
               .maxNumRangeTreeNodes = 1);
    result = cupti.RangeProfilerGetCounterDataSize(&size);
    counters->image_size = size.counterDataSize;
    return result ? result : make_image(counters, &counters->scratch);
}

static CUptiResult start(Counters *counters, uint8_t *image)
{
    PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, config, counters->profiler,
               counters->schedule.size, counters->schedule.bytes, counters->image_size, image,
               CUPTI_AutoRange, CUPTI_UserReplay, .maxRangesPerPass = 1, .numNestingLevels = 1,
               .minNestingLevel = 1, .passIndex = counters->due, .targetNestingLevel = 1);
    PARAMETERS(CUpti_RangeProfiler_Start_Params, starting, counters->profiler);
    CUptiResult result = cupti.RangeProfilerSetConfig(&config);
    if (!result)
        result = cupti.RangeProfilerStart(&starting);
    counters->has_worked = !result;
    counters->is_fresh = false;
    return result;
}

static CUptiResult stop(Counters *counters)
{
    PARAMETERS(CUpti_RangeProfiler_Stop_Params, stopping, counters->profiler);
    PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, decoding, counters->profiler);
    CUptiResult result = cupti.RangeProfilerStop(&stopping);
    if (result || (result = cupti.RangeProfilerDecodeData(&decoding)))
        return result;
    counters->passes_run++;
    counters->due = (counters->due + 1) % counters->schedule.length;
    counters->has_gone_round |= !counters->due;
    // Were CUPTI to go another way, every value would be wrong.
    if (stopping.passIndex != counters->due)
        return CUPTI_ERROR_NOT_COMPATIBLE;
    return decoding.numOfRangeDropped ? CUPTI_ERROR_MAX_LIMIT_REACHED : CUPTI_SUCCESS;
}

static CUptiResult run_empty_pass(Counters *counters)
{
    CUptiResult result = start(counters, counters->scratch);
    return result ? result : stop(counters);
}

static CUptiResult enable(Context *context)
{
    if (!context->counters && !(context->counters = calloc(1, sizeof *context->counters)))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    Counters *counters = context->counters;
    bool replays = control->gpu.replay_mode == REPLAY_KERNEL;
    CUptiResult result =
        counters->schedule.passes
            ? CUPTI_SUCCESS
            : schedule_make(&counters->schedule, context->chip, replays ? 1 : LONG_ROUND);
    if (!result)
        result = open_session(context);
    // Only a pass shows whether the hardware is ours. Each run of a program starts one further on.
    if (!result && !counters->has_worked) {
        counters->due =
            (counters->schedule.passes - replays + control->gpu.run) % counters->schedule.passes;
        result = run_empty_pass(counters);
    }
    if (result)
        disable(context);
    return result;
}

// How many of those that are due next it has had.
static size_t passes_to_skip(const Counters *counters, const Measurement *measurement)
{
    size_t count = 0, passes = counters->schedule.passes;
    while (count < passes && measurement->has_had[(counters->due + count) % passes])
        count++;
    return count;
}

bool counters_would_wait(const Context *context, Measurement *measurement)
{
    const Counters *counters = context->counters;
    // Unless other kernels take passes meanwhile, none that it needs will come.
    if (!counters || !counters->profiler || counters->is_fresh ||
        !passes_to_skip(counters, measurement) || measurement->waited_at == counters->passes_run ||
        measurement->waits >= counters->schedule.passes)
        return false;
    measurement->waited_at = counters->passes_run;
    measurement->waits++;
    return true;
}

static CUptiResult reach_needed_pass(Context *context, const Measurement *measurement)
{
    Counters *counters = context->counters;
    const Schedule *schedule = &counters->schedule;
    size_t skipped = passes_to_skip(counters, measurement);
    bool is_in_a_row = measurement->progress.is_replayed || schedule->passes == 1;
    bool can_go_on =
        is_in_a_row ? measurement->image || counters->due + schedule->passes <= schedule->length
                    : !counters->has_gone_round && skipped < PASSES_PER_SESSION_COST &&
                          counters->due + skipped < schedule->length;
    CUptiResult result = can_go_on || counters->is_fresh ? CUPTI_SUCCESS : open_session(context);
    if (counters->is_fresh)
        counters->due = is_in_a_row ? 0 : (counters->due + skipped) % schedule->passes;
    for (; !counters->is_fresh && skipped && !result; skipped--)
        result = run_empty_pass(counters);
    return result;
}

static CUptiResult begin(Context *context, Measurement *measurement)
{
    Counters *counters = context->counters;
    CUptiResult result = reach_needed_pass(context, measurement);
    if (!result && !measurement->image) {
        result = make_image(counters, &measurement->image);
        measurement->image_size = measurement->image ? counters->image_size : 0;
    }
    measurement->has_had[counters->due % counters->schedule.passes] = true;
    measurement->waits = 0;
    return result ? result : start(counters, measurement->image);
}

static void abandon(Context *context)
{
    stop(context->counters);
}

static CUptiResult end(Context *context, Measurement *measurement)
{
    Counters *counters = context->counters;
    CUptiResult result = stop(counters);
    if (result || passes_to_skip(counters, measurement) < counters->schedule.passes)
        return result;
    return schedule_record_values(&counters->schedule, measurement->id, measurement->image,
                                  measurement->image_size);
}

const Instrument counters_instrument = {enable, disable, begin, end, abandon};
