// The rules that need only one process and its GPU.
#include "report/analysis/rules.h"

#include <math.h>

// Shares of a typical step.
#define LAUNCH_BOUND 0.08  // Healthy eager training loses 4% between its kernels.
#define EASY_TO_MEND 0.015 // For calls that a step has no need to repeat.
#define UNEXPLAINED_IDLE 0.2
// Stalls in the loader that come this often are its rhythm, as with one slow worker of several.
#define RECURRING_STALLS (1.0 / 16)

enum {
    MANY_TINY_KERNELS = 20,
    MANY_WAITS = 3,
    // With no steps, so many calls are more than a program's setting up.
    MANY_IN_A_RUN = 20,
};

static const Amount *amount_of(const Inquiry *inquiry, int topic)
{
    return &inquiry->ledger->totals[topic];
}

static double per_step(const Inquiry *inquiry, int64_t amount)
{
    return (double)amount / (double)inquiry->step_count;
}

static Figure time_per_step(const Inquiry *inquiry, int64_t time)
{
    return figure_time(per_step(inquiry, time));
}

static Figure count_per_step(const Inquiry *inquiry, int64_t count)
{
    double mean = per_step(inquiry, count);
    Figure figure = figure_count(llround(mean));
    if (mean < 10 && fabs(mean - round(mean)) >= 0.1)
        g_snprintf(figure.text, sizeof figure.text, "%.1f", mean);
    return figure;
}

static const char *noun_for(const Inquiry *inquiry, int64_t count, const char *one,
                            const char *many)
{
    return g_str_equal(count_per_step(inquiry, count).text, "1") ? one : many;
}

static bool reaches(const Inquiry *inquiry, int64_t time, double share)
{
    return time >= LEAST_STAKE && (double)time >= share * (double)split_total(&inquiry->split);
}

static bool repeats(const Inquiry *inquiry, int64_t count, double in_a_step)
{
    return inquiry->lane->step_source ? per_step(inquiry, count) >= in_a_step
                                      : count >= MANY_IN_A_RUN;
}

// `time` is that of the typical steps, and the outliers are taken to lose as much.
static Finding *report(Inquiry *inquiry, int topic, int64_t time, const char *title,
                       const char *advice)
{
    const Lane *lane = inquiry->lane;
    const char *cause = topic < USE_COUNT ? use_names[topic].key : NULL;
    Finding *finding = finding_add(
        inquiry, lane, per_step(inquiry, time) * (double)lane->steady_count, cause, title, advice);
    finding->span = amount_of(inquiry, topic)->worst;
    return finding;
}

static void locate(Inquiry *inquiry, Finding *finding, int topic, Weighing weighing)
{
    Culprit culprit = ledger_culprit(inquiry->ledger, topic, weighing);
    finding_locate(inquiry, finding, culprit);
    if (!culprit.place || (!*finding->range && !culprit.meaning))
        return;
    const char *what = culprit.meaning ? culprit.meaning->text : "";
    if (topic == IDLE_SYNCHRONIZATION && culprit.meaning && culprit.meaning->traits & TRAIT_TO_HOST)
        what = "reading a value back, as .item() does";
    const char *where = *finding->range ? inquiry_text(inquiry, "in '%s'", finding->range)
                                        : "outside the program's ranges";
    finding_say(inquiry, finding, "%.0f%% of %s %s%s%s.", 100 * culprit.share,
                weighing == BY_TIME ? "that time is" : "them are launched", where,
                *what ? ", most of all: " : "", what);
}

static const LaneStep *step_with_most(const Lane *lane, StepKind kind, Use use)
{
    const LaneStep *most = NULL;
    for (size_t i = 0; i < lane->steps->len; i++) {
        const LaneStep *step = &g_array_index(lane->steps, LaneStep, i);
        if (step->kind == kind && (!most || step->split.time[use] > most->split.time[use]))
            most = step;
    }
    return most;
}

static bool has_recurring_stalls(const Inquiry *inquiry)
{
    int64_t stalls = inquiry->sweep->ledgers[STEP_OUTLIER].totals[IDLE_DATA_LOADING].gaps;
    const Lane *lane = inquiry->lane;
    int64_t in_outliers =
        lane->split.time[IDLE_DATA_LOADING] - inquiry->split.time[IDLE_DATA_LOADING];
    int64_t outlier_time = split_total(&lane->split) - split_total(&inquiry->split);
    return stalls >= 3 && (double)stalls >= RECURRING_STALLS * (double)lane->steady_count &&
           in_outliers > outlier_time / 3;
}

void check_input_starvation(Inquiry *inquiry)
{
    const Lane *lane = inquiry->lane;
    Inquiry stalled = *inquiry;
    int64_t idle = inquiry->split.time[IDLE_DATA_LOADING];
    if (has_recurring_stalls(inquiry)) {
        stalled.ledger = &inquiry->sweep->ledgers[STEP_OUTLIER];
        stalled.split = lane->split;
        stalled.step_count = lane->steady_count;
    }
    int64_t time = stalled.split.time[IDLE_DATA_LOADING];
    if (!reaches(&stalled, time, WORTH_A_CHANGE))
        return;
    inquiry->explained_idle += idle;
    bool has_gpu = inquiry->sweep->source->gpu, is_guess = inquiry->sweep->has_guessed_loading;
    Finding *finding =
        report(&stalled, IDLE_DATA_LOADING, time,
               is_guess  ? "The GPU waits, probably for data to be loaded"
               : has_gpu ? "The GPU waits for data to be loaded"
                         : "The step waits for data to be loaded",
               "Load the next batch while this one trains: give DataLoader more num_workers, with "
               "persistent_workers=True and pin_memory=True, or move decoding and augmentation out "
               "of the loop.");
    double loader = (double)lane->loader_time / (double)lane->steady_count;
    if (is_guess)
        finding_say(
            inquiry, finding,
            "The GPU idles %s %s in pauses that end with a copy to it. Nothing in the trace "
            "names the loader; --pytorch autograd-hgtx or --python-sampling true would.",
            time_per_step(&stalled, time).text, lane_period(lane));
    else if (loader > 0 && has_gpu)
        finding_say(inquiry, finding, "Loading takes %s %s, and the GPU waits %s for it.",
                    figure_time(loader).text, lane_period(lane),
                    time_per_step(&stalled, time).text);
    else
        finding_say(inquiry, finding, "Loading holds up the step for %s %s.",
                    time_per_step(&stalled, time).text, lane_period(lane));
    if (stalled.ledger != inquiry->ledger)
        finding_say(inquiry, finding, "It stalls in %s of %s steps.",
                    figure_count(amount_of(&stalled, IDLE_DATA_LOADING)->gaps).text,
                    figure_count(lane->steady_count).text);
    finding_locate(inquiry, finding, ledger_culprit(stalled.ledger, IDLE_DATA_LOADING, BY_TIME));
    finding_measure(finding, "loader_ns", loader);
    finding_measure(finding, "idle_ns", per_step(&stalled, time));
}

void check_tiny_kernels(Inquiry *inquiry)
{
    const Amount *tiny = amount_of(inquiry, TOPIC_TINY_KERNELS);
    if (!reaches(inquiry, tiny->time, LAUNCH_BOUND) ||
        !repeats(inquiry, tiny->count, MANY_TINY_KERNELS))
        return;
    inquiry->explained_idle += tiny->time;
    Finding *finding =
        report(inquiry, IDLE_LAUNCH_BOUND, tiny->time, "Kernels are too small to keep the GPU busy",
               "Launch less often: replay the step as a CUDA graph, fuse operators (torch.compile, "
               "fused or foreach optimizers), replace loops over rows or tensors with one batched "
               "call, or use a larger batch.");
    finding->span = step_with_most(inquiry->lane, STEP_TYPICAL, IDLE_LAUNCH_BOUND)->span;
    int64_t kernels = amount_of(inquiry, USE_COMPUTE)->count;
    finding_say(
        inquiry, finding,
        "%s of the %s kernels %s take under %d us, and after them the GPU waits %s for the next.",
        count_per_step(inquiry, tiny->count).text, count_per_step(inquiry, kernels).text,
        lane_period(inquiry->lane), (int)(TINY_KERNEL / 1000),
        time_per_step(inquiry, tiny->time).text);
    locate(inquiry, finding, TOPIC_TINY_KERNELS, BY_COUNT);
    finding_measure(finding, "kernel_count", per_step(inquiry, kernels));
    finding_measure(finding, "tiny_kernel_count", per_step(inquiry, tiny->count));
}

void check_needless_syncs(Inquiry *inquiry)
{
    const Amount *waits = amount_of(inquiry, IDLE_SYNCHRONIZATION);
    bool are_many = repeats(inquiry, waits->count, MANY_WAITS);
    if (!reaches(inquiry, waits->time, are_many ? EASY_TO_MEND : WORTH_A_CHANGE) ||
        !repeats(inquiry, waits->count, 0.5))
        return;
    inquiry->explained_idle += inquiry->split.time[IDLE_SYNCHRONIZATION];
    Finding *finding =
        report(inquiry, IDLE_SYNCHRONIZATION, waits->time, "Synchronisations drain the GPU's queue",
               "Keep values on the GPU and read them every few steps. Look for .item(), .cpu(), "
               "print, an `if` on a tensor, nonzero and boolean indexing, and order streams with "
               "events and not by waiting.");
    finding_say(inquiry, finding,
                "The host waits for the GPU %s %s %s, and the GPU then idles %s until its queue "
                "is filled again.",
                count_per_step(inquiry, waits->count).text,
                noun_for(inquiry, waits->count, "time", "times"), lane_period(inquiry->lane),
                time_per_step(inquiry, waits->time).text);
    locate(inquiry, finding, IDLE_SYNCHRONIZATION, BY_TIME);
    finding_measure(finding, "sync_count", per_step(inquiry, waits->count));
}

void check_pageable_copies(Inquiry *inquiry)
{
    const Amount *waits = amount_of(inquiry, IDLE_BLOCKING_COPY),
                 *copies = amount_of(inquiry, USE_COPY);
    int64_t time = waits->time + copies->time;
    if (!waits->count || !reaches(inquiry, time, WORTH_A_CHANGE))
        return;
    inquiry->explained_idle += waits->time;
    int topic = copies->time > waits->time ? USE_COPY : IDLE_BLOCKING_COPY;
    const Meaning *copy = ledger_culprit(inquiry->ledger, topic, BY_TIME).meaning;
    bool is_pageable = !copy || copy->traits & TRAIT_PAGEABLE;
    Finding *finding = report(
        inquiry, IDLE_BLOCKING_COPY, time,
        is_pageable ? "Copies of pageable memory hold up the step"
                    : "Synchronous copies hold up the step",
        is_pageable
            ? "Use pinned memory (pin_memory=True, cudaMallocHost) and copy without waiting "
              "(non_blocking=True, cudaMemcpyAsync), on a stream of its own to overlap with "
              "compute. Keep on the GPU what does not change."
            : "Copy without waiting (non_blocking=True, cudaMemcpyAsync), on a stream of its "
              "own to overlap with compute. Keep on the GPU what does not change.");
    finding->span = amount_of(inquiry, topic)->worst;
    finding_say(inquiry, finding,
                "The host waits for %s %s %s, of %s. With no compute beside them they take %s, and "
                "the GPU idles %s more around them.",
                count_per_step(inquiry, waits->count).text,
                noun_for(inquiry, waits->count, "copy", "copies"), lane_period(inquiry->lane),
                figure_bytes(per_step(inquiry, waits->bytes)).text,
                time_per_step(inquiry, copies->time).text,
                time_per_step(inquiry, waits->time).text);
    locate(inquiry, finding, topic, BY_TIME);
    finding_measure(finding, "copy_count", per_step(inquiry, waits->count));
    finding_measure(finding, "copied_bytes", per_step(inquiry, waits->bytes));
}

void check_allocator_churn(Inquiry *inquiry)
{
    const Amount *calls = amount_of(inquiry, IDLE_ALLOCATION);
    bool are_many = repeats(inquiry, calls->count, 1.5);
    if (!reaches(inquiry, calls->time, are_many ? EASY_TO_MEND : WORTH_A_CHANGE) ||
        !repeats(inquiry, calls->count, 0.25))
        return;
    inquiry->explained_idle += calls->time;
    Finding *finding = report(
        inquiry, IDLE_ALLOCATION, calls->time, "Memory is allocated and freed again and again",
        "Allocate once and reuse, or use a pool (cudaMallocAsync). In PyTorch, drop "
        "torch.cuda.empty_cache() from the loop; if shapes vary or memory is nearly full, set "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.");
    finding_say(inquiry, finding,
                "%s calls %s allocate or free memory, and the GPU idles %s for them.",
                count_per_step(inquiry, calls->count).text, lane_period(inquiry->lane),
                time_per_step(inquiry, calls->time).text);
    locate(inquiry, finding, IDLE_ALLOCATION, BY_TIME);
    finding_measure(finding, "call_count", per_step(inquiry, calls->count));
}

void check_copy_overlap(Inquiry *inquiry)
{
    const Amount *copies = amount_of(inquiry, TOPIC_ASYNC_COPY);
    int64_t time = MIN(copies->time, inquiry->split.time[USE_COMPUTE]);
    if (!reaches(inquiry, time, WORTH_A_CHANGE))
        return;
    Finding *finding =
        report(inquiry, USE_COPY, time, "Copies do not overlap with compute",
               "Copy the next step's data on a second stream while this step computes, "
               "and order the two with an event.");
    finding->span = copies->worst;
    finding_say(inquiry, finding,
                "Asynchronous copies move %s %s, and for %s nothing runs beside them.",
                figure_bytes(per_step(inquiry, copies->bytes)).text, lane_period(inquiry->lane),
                time_per_step(inquiry, copies->time).text);
    locate(inquiry, finding, TOPIC_ASYNC_COPY, BY_TIME);
    finding_measure(finding, "exposed_ns", per_step(inquiry, copies->time));
}

static const struct {
    int topic;
    const char *title, *advice;
} gap_kinds[] = {
    {IDLE_HOST_CODE, "The GPU idles while the host runs other code",
     "Move that code out of the loop or to another thread or process, or launch the GPU's work "
     "before it and wait only afterwards."},
    {IDLE_GARBAGE_COLLECTION, "The GPU idles while Python collects garbage",
     "Call gc.freeze() once the model is built, or gc.disable() and collect every few hundred "
     "steps, at the same step on every rank."},
    {IDLE_COMPILATION, "The GPU idles while code is compiled or loaded",
     "Pad inputs to a few shapes, or compile with dynamic=True; TORCH_LOGS=recompiles says what "
     "changed. Build graphs and load modules before the loop."},
    {IDLE_OTHER_RANK, "The GPU idles while the host waits for other ranks",
     "Drop barriers and host-side collectives from the loop, or make them asynchronous. Analyse "
     "all ranks together to see whether one comes late."},
    {TOPIC_LONG_QUEUE, "The GPU idles with work already launched",
     "That work waits for an event of another GPU or rank, or another process has the GPU. Look at "
     "the streams that it waits for, and at what else uses the GPU."},
    {IDLE_PROFILER, "The GPU idles while the profiler works",
     "This time is the profiler's and not the program's. Trace less, or for a shorter time."},
    {IDLE_UNKNOWN, "The GPU idles before work whose launch was not recorded",
     "Record the CUDA calls too, with asys profile -t hggc, to learn why."},
};

void check_gaps(Inquiry *inquiry)
{
    for (size_t i = 0; i < G_N_ELEMENTS(gap_kinds); i++) {
        int topic = gap_kinds[i].topic;
        const Amount *gaps = amount_of(inquiry, topic);
        if (!gaps->gaps || !reaches(inquiry, gaps->time, WORTH_A_CHANGE))
            continue;
        inquiry->explained_idle += gaps->time;
        Finding *finding = report(inquiry, topic == TOPIC_LONG_QUEUE ? IDLE_QUEUED : topic,
                                  gaps->time, gap_kinds[i].title, gap_kinds[i].advice);
        if (topic == IDLE_OTHER_RANK && inquiry->sweep->source->process->gpus->len > 1) {
            finding->title = "The GPU idles while the host waits for another GPU";
            finding->advice = "Give the GPUs equal work, and launch on all before waiting for any. "
                              "If each has a part of the model, pass it several micro-batches.";
        }
        finding->span = gaps->worst;
        finding_say(
            inquiry, finding,
            "For this it idles %s %s, with %s long %s. The worst, all causes together, lasts %s.",
            time_per_step(inquiry, gaps->time).text, lane_period(inquiry->lane),
            count_per_step(inquiry, gaps->gaps).text, noun_for(inquiry, gaps->gaps, "gap", "gaps"),
            figure_time((double)span_length(gaps->worst)).text);
        locate(inquiry, finding, topic, BY_TIME);
        finding_measure(finding, "gap_count", per_step(inquiry, gaps->gaps));
    }
}

void check_time_util(Inquiry *inquiry)
{
    int64_t idle = split_idle(&inquiry->split), whole = split_total(&inquiry->split);
    if (!reaches(inquiry, idle - inquiry->explained_idle, UNEXPLAINED_IDLE))
        return;
    Finding *finding = report(inquiry, IDLE_LAUNCH_BOUND, idle - inquiry->explained_idle,
                              "The GPU is often idle, in many short gaps",
                              "Give the GPU more for each launch, with a larger batch or a CUDA "
                              "graph, or shorten the host's code between launches; -s process-tree "
                              "or --python-sampling true shows where it goes.");
    finding->cause = NULL;
    finding->span = step_with_most(inquiry->lane, STEP_TYPICAL, IDLE_LAUNCH_BOUND)->span;
    finding_say(inquiry, finding,
                "It is in use %s of the time. Of %s idle %s, no other finding explains %s.",
                figure_share((double)(whole - idle), (double)whole).text,
                time_per_step(inquiry, idle).text, lane_period(inquiry->lane),
                time_per_step(inquiry, idle - inquiry->explained_idle).text);
    locate(inquiry, finding, IDLE_LAUNCH_BOUND, BY_TIME);
    finding_measure(finding, "in_use_percent", 100 * (double)(whole - idle) / (double)whole);
}

static const char *advice_for_outliers(Use use)
{
    for (size_t i = 0; i < G_N_ELEMENTS(gap_kinds); i++) {
        if (gap_kinds[i].topic == (int)use && use != IDLE_HOST_CODE)
            return gap_kinds[i].advice;
    }
    if (use == IDLE_DATA_LOADING)
        return "Let the loader run further ahead (prefetch_factor, num_workers), and keep its "
               "workers from one epoch to the next with persistent_workers=True.";
    if (use == USE_COMMUNICATION)
        return "Another rank was slow in those steps. Analyse all ranks together to find it.";
    return "See what those steps do that others do not, such as checkpoints, evaluation, logging "
           "or longer inputs, and do it less often or in the background.";
}

void check_outlier_steps(Inquiry *inquiry)
{
    const Lane *lane = inquiry->lane;
    int64_t count = lane->steady_count - inquiry->step_count;
    double excess = 0, largest = 0;
    Use cause = USE_COMPUTE;
    for (Use use = 0; use < USE_COUNT; use++) {
        double more = (double)lane->split.time[use] -
                      per_step(inquiry, inquiry->split.time[use]) * (double)lane->steady_count;
        excess += more;
        if (more > largest) {
            largest = more;
            cause = use;
        }
    }
    bool is_told = cause == IDLE_DATA_LOADING && has_recurring_stalls(inquiry);
    if (!count || is_told || excess < LEAST_STAKE ||
        excess < WORTH_A_CHANGE * (double)split_total(&lane->split))
        return;
    Finding *finding =
        finding_add(inquiry, lane, excess, use_names[cause].key,
                    "A few steps take far longer than the rest", advice_for_outliers(cause));
    const LaneStep *worst = step_with_most(lane, STEP_OUTLIER, cause);
    finding->span = worst->span;
    finding_say(inquiry, finding,
                "%s of %s steps %s slow. Step %" G_GINT64_FORMAT " takes %s, and the median %s.",
                figure_count(count).text, figure_count(lane->steady_count).text,
                count == 1 ? "is" : "are", worst->number,
                figure_time((double)span_length(worst->span)).text,
                figure_time((double)lane->median_step).text);
    finding_locate(inquiry, finding,
                   ledger_culprit(&inquiry->sweep->ledgers[STEP_OUTLIER],
                                  cause == IDLE_QUEUED ? TOPIC_LONG_QUEUE : (int)cause, BY_TIME));
    finding_say(inquiry, finding, "Of the %s that they add, %s goes to %s.",
                figure_time(excess).text, figure_time(MIN(largest, excess)).text,
                use_names[cause].title);
    finding_measure(finding, "outlier_count", (double)count);
}
