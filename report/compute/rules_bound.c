// What limits a launch as a whole.

#include "report/compute/inquiry.h"
#include "report/compute/stalls.h"

enum {
    SCHEDULERS = 4,
    FEW_WARPS_FOR_MEMORY = 8,
    BUSY_PERCENT = 60,
    MUCH_REUSE = 4,
    LOW_OCCUPANCY_PERCENT = 25,
    FEWEST_SAMPLES = 100,
};

// Every instruction is issued, so a pipe that takes this much of the issue slots is the real limit.
#define PIPE_SHARE 0.6
// All that DRAM moves goes through L2, so where it is nearly as busy it is the cause.
#define STREAMED_SHARE 0.8
#define LEAST_STALL_SHARE 0.15
#define LOAD_AHEAD                                                                                 \
    "Give each thread several independent elements, and load them all before using any."

static const struct {
    const char *name;
    const char *title, *title_if_small;
    const char *remedy;
    MetricId blamed_by[2];
} units[UNIT_COUNT] = {
    [UNIT_ISSUE] = {"instruction issue",
                    "Compute-bound (issue)",
                    "Latency-bound (issue if larger)",
                    "Execute fewer instructions: move work out of the hot loop, and let each "
                    "thread handle several elements so that their index arithmetic is shared.",
                    {METRIC_INSTRUCTIONS, NO_METRIC}},
    [UNIT_FLOAT] = {"float arithmetic",
                    "Compute-bound (float)",
                    "Latency-bound (float if larger)",
                    "Only less arithmetic, or a lower precision, will make it much faster.",
                    {METRIC_FLOPS_FP32, METRIC_FLOPS_FP16}},
    [UNIT_DOUBLE] = {"double arithmetic",
                     "Compute-bound (double)",
                     "Latency-bound (double if larger)",
                     "Use float wherever its precision is enough.",
                     {METRIC_CLASS_FP64, NO_METRIC}},
    [UNIT_TENSOR] = {"tensor cores",
                     "Compute-bound (tensor)",
                     "Latency-bound (tensor if larger)",
                     "Only fewer products, or a narrower type, will make it much faster.",
                     {METRIC_TENSOR_OPS, NO_METRIC}},
    [UNIT_L1] = {"L1 and shared memory",
                 "Memory-bound (L1/shared)",
                 "Latency-bound (L1/shared if larger)",
                 "Make fewer and wider accesses: keep reused values in registers by computing "
                 "several results in each thread, and load float4 where data is contiguous.",
                 {METRIC_SHARED_WAVEFRONTS, METRIC_GLOBAL_SECTORS}},
    [UNIT_L2] = {"L2",
                 "Memory-bound (L2)",
                 "Latency-bound (L2 if larger)",
                 "Touch fewer sectors: give adjacent threads adjacent addresses, and combine "
                 "updates in shared memory before they go to global memory.",
                 {METRIC_GLOBAL_SECTORS, NO_METRIC}},
    [UNIT_DRAM] = {"DRAM",
                   "Memory-bound (DRAM)",
                   "Latency-bound (DRAM if larger)",
                   "Move fewer bytes: use a narrower type, or fuse it with the kernel before or "
                   "after.",
                   {METRIC_GLOBAL_SECTORS, METRIC_BULK_BYTES}},
    [UNIT_ATOMIC] = {"atomics on few addresses",
                     "Memory-bound (atomics)",
                     "Latency-bound (atomics if larger)",
                     "Make fewer global atomics: combine a block's values in shared memory first, "
                     "or give each thread more elements to add up.",
                     {METRIC_GLOBAL_ATOM_REPEATS, METRIC_GLOBAL_RED_SECTORS}},
};

static const Instruction *busiest_line(Inquiry *inquiry, Unit unit)
{
    g_autofree Blame *blames = blames_new(inquiry);
    const MetricId *metrics = units[unit].blamed_by;
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
        double second = instruction_count(at, metrics[1]);
        blames_add(blames, at,
                   instruction_count(at, metrics[0]) + second / (unit == UNIT_L1 ? SECTORS_PER_LINE
                                                                 : unit == UNIT_DRAM ? SECTOR_BYTES
                                                                                     : 1));
    }
    return blames_rank(inquiry, blames, 0) ? blames[0].worst : NULL;
}

static char *describe_loads(Inquiry *inquiry)
{
    const Demand *demand = &inquiry->demand;
    GString *text = g_string_new(
        demand->elapsed ? "Its busiest units ran at these shares of their peaks:"
                        : "At the GPU's peak rates, its counts load the units in this proportion:");
    Demand left = *demand;
    double most = demand->of[demand_busiest(demand)];
    for (int shown = 0; shown < 4; shown++) {
        Unit unit = demand_busiest(&left);
        if (left.of[unit] < most / 100)
            break;
        g_string_append_printf(text, "%s %s %.0f%s", shown ? "," : "", units[unit].name,
                               100 * left.of[unit] / (demand->elapsed ?: most),
                               demand->elapsed ? "%" : "");
        left.of[unit] = 0;
    }
    bool is_partial = !demand->elapsed && isnan(NUMBER(GLOBAL_SECTORS) + NUMBER(SHARED_WAVEFRONTS));
    g_string_append(text, is_partial
                              ? ". Some accesses could not be counted, and are taken to be ideal."
                              : ".");
    return g_string_free(text, FALSE);
}

static Unit limiting_unit(const Demand *demand)
{
    Unit busiest = demand_busiest(demand);
    for (Unit pipe = UNIT_FLOAT; pipe <= UNIT_TENSOR && busiest == UNIT_ISSUE; pipe++) {
        if (demand->of[pipe] >= PIPE_SHARE * demand->of[UNIT_ISSUE])
            return pipe;
    }
    return busiest;
}

static void judge_by_counts(Inquiry *inquiry)
{
    Unit unit = limiting_unit(&inquiry->demand);
    g_autofree char *loads = describe_loads(inquiry);
    const Instruction *culprit = busiest_line(inquiry, unit);
    double warps = NUMBER(GRID_SIZE) * ceil(NUMBER(BLOCK_SIZE) / WARP_SIZE);
    double resident = NUMBER(RESIDENT_WARPS);
    bool waits_on_memory = (unit == UNIT_L2 || unit == UNIT_DRAM) && !(NUMBER(TENSOR_OPS) > 0);
    if (warps < SCHEDULERS * NUMBER(SM_COUNT) &&
        !(unit == UNIT_ATOMIC && inquiry->demand.of[unit] > LAUNCH_CYCLES)) {
        Advice *advice = inquiry_answer(
            inquiry, ADVICE_VERDICT, units[unit].title_if_small, culprit,
            "The grid has %s warp%s for the GPU's %s schedulers, so nothing fills a warp's waits. "
            "With enough warps the limit would be %s. %s",
            amount_count(warps).text, plural_s(warps),
            amount_count(SCHEDULERS * NUMBER(SM_COUNT)).text, units[unit].name, loads);
        advice_suggest(advice, NAN, "Give one launch more threads, or merge it with another.");
    } else if (resident < SCHEDULERS || (waits_on_memory && resident <= FEW_WARPS_FOR_MEMORY)) {
        Advice *advice = inquiry_answer(
            inquiry, ADVICE_VERDICT, "Latency-bound (occupancy)", culprit,
            "A multiprocessor holds only %s of its warps, too few to fill each other's waits. With "
            "enough warps the limit would be %s. %s",
            amount_count(resident).text, units[unit].name, loads);
        advice_suggest(advice, NAN, "Raise the occupancy.");
    } else {
        double reuse = NUMBER(GLOBAL_LD_BYTES) / NUMBER(FOOTPRINT_READ);
        g_autofree char *reloads = unit == UNIT_L1 && reuse >= MUCH_REUSE && isfinite(reuse)
                                       ? g_strdup_printf(" Threads load each global byte %s times.",
                                                         amount_ratio(reuse).text)
                                       : g_strdup("");
        Advice *advice = inquiry_answer(inquiry, ADVICE_VERDICT, units[unit].title, culprit, "%s%s",
                                        loads, reloads);
        advice_suggest(advice, NAN, "%s", units[unit].remedy);
    }
}

// Nothing was busy, so the question is why more was not under way.
static void judge_waiting(Inquiry *inquiry, const char *loads)
{
    const Demand *demand = &inquiry->demand;
    double warps = NUMBER(GRID_SIZE) * ceil(NUMBER(BLOCK_SIZE) / WARP_SIZE);
    double achieved = launch_number(inquiry->launch, HARDWARE_ACHIEVED_OCCUPANCY);
    const char *title = "Latency-bound", *cause = "Its warps spend most of their time waiting.";
    bool is_sampled = !isnan(launch_number(inquiry->launch, HARDWARE_SAMPLES));
    const char *remedy = is_sampled ? LOAD_AHEAD " The source page shows where warps wait."
                                    : LOAD_AHEAD " --set detailed shows where warps wait.";
    if (demand->elapsed < SHORT_CYCLES) {
        title = "Latency-bound (short)";
        cause = "It is so short that starting and ending take most of its time.";
        remedy = "Give one launch more work, or merge it with another.";
    } else if (warps < SCHEDULERS * NUMBER(SM_COUNT)) {
        title = "Latency-bound (small grid)";
        cause = "The grid has fewer warps than the GPU has schedulers.";
        remedy = "Give one launch more threads, or merge it with another.";
    } else if (achieved < LOW_OCCUPANCY_PERCENT && !demand->of[UNIT_TENSOR]) {
        title = "Latency-bound (occupancy)";
        cause = "A multiprocessor holds too few warps to fill each other's waits.";
        remedy = "Raise the occupancy, with a larger grid or with blocks that need less.";
    }
    advice_suggest(inquiry_answer(inquiry, ADVICE_VERDICT, title, NULL, "%s %s", cause, loads), NAN,
                   "%s", remedy);
}

static void judge_by_counters(Inquiry *inquiry, double compute, double memory)
{
    const Demand *demand = &inquiry->demand;
    g_autofree char *loads = describe_loads(inquiry);
    Unit unit = limiting_unit(demand);
    if (unit == UNIT_L2 && demand->of[UNIT_DRAM] >= STREAMED_SHARE * demand->of[UNIT_L2])
        unit = UNIT_DRAM;
    double busiest = fmax(fmax(compute, memory), 100 * demand->of[unit] / demand->elapsed);
    if (busiest < BUSY_PERCENT) {
        judge_waiting(inquiry, loads);
        return;
    }
    Advice *advice = inquiry_answer(inquiry, ADVICE_VERDICT, units[unit].title,
                                    busiest_line(inquiry, unit), "%s", loads);
    advice_suggest(advice, NAN, "%s", units[unit].remedy);
}

void rule_bound(Inquiry *inquiry)
{
    double compute = launch_number(inquiry->launch, HARDWARE_SM_THROUGHPUT);
    double memory = launch_number(inquiry->launch, HARDWARE_MEMORY_THROUGHPUT);
    if (!launch_is_from_gpu(inquiry->launch) && isnan(compute + memory)) {
        if (inquiry_needs(inquiry, demand_needs) && demand_cycles(&inquiry->demand) > 0)
            judge_by_counts(inquiry);
        return;
    }
    if (!NEEDS(HARDWARE_SM_THROUGHPUT, HARDWARE_MEMORY_THROUGHPUT))
        return;
    if (inquiry->demand.elapsed) {
        judge_by_counters(inquiry, compute, memory);
        return;
    }
    const char *title = fmax(compute, memory) < BUSY_PERCENT ? "Latency-bound"
                        : memory >= compute                  ? "Memory-bound"
                                                             : "Compute-bound";
    inquiry_answer(inquiry, ADVICE_VERDICT, title, NULL,
                   "Memory ran at %.0f%% of its peak, and compute at %.0f%%.", memory, compute);
}

static void report_stall(Inquiry *inquiry, const Instruction *culprit, double share_of_samples)
{
    g_autoptr(GPtrArray) here = g_ptr_array_new();
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
        if (culprit->file ? at->place == culprit->place : at == culprit)
            g_ptr_array_add(here, (Instruction *)at);
    }
    double share;
    const Stall *stall = stall_commonest((const Instruction **)here->pdata, here->len, &share);
    if (stall)
        inquiry_answer(inquiry, ADVICE_NOTE, "Where warps wait", culprit,
                       "%.0f%% of the samples are here, and in %.0f%% of those the warp was %s "
                       "(%s).",
                       100 * share_of_samples, 100 * share, stall->doing, stall->label);
}

// Instructions with no line have nothing in common, so each stands alone.
void rule_stalls(Inquiry *inquiry)
{
    double samples = launch_number(inquiry->launch, HARDWARE_SAMPLES);
    if (!(samples >= FEWEST_SAMPLES))
        return;
    g_autofree Blame *blames = blames_new(inquiry);
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
        double own = instruction_count(at, HARDWARE_SAMPLES);
        if (at->file)
            blames_add(blames, at, own);
        else if (own >= LEAST_STALL_SHARE * samples)
            report_stall(inquiry, at, own / samples);
    }
    unsigned count = blames_rank(inquiry, blames, LEAST_STALL_SHARE * samples);
    for (const Blame *blame = blames; blame < blames + count; blame++)
        report_stall(inquiry, blame->worst, blame->amount / samples);
}

void rule_roofline(Inquiry *inquiry)
{
    static const struct {
        const char *name;
        MetricId count, peak;
    } kinds[] = {
        {"single-precision", METRIC_FLOPS_FP32, METRIC_PEAK_FP32},
        {"double-precision", METRIC_FLOPS_FP64, METRIC_PEAK_FP64},
        {"half-precision", METRIC_FLOPS_FP16, METRIC_PEAK_FP16},
        {"tensor", METRIC_TENSOR_OPS, METRIC_PEAK_TENSOR},
    };
    if (!NEEDS(METRIC_FLOPS_FP32, METRIC_FOOTPRINT_READ, METRIC_FOOTPRINT_WRITTEN,
               METRIC_PEAK_DRAM))
        return;
    double bytes = NUMBER(FOOTPRINT_READ) + NUMBER(FOOTPRINT_WRITTEN), most = 0;
    size_t main = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        double seconds = launch_number(inquiry->launch, kinds[i].count) /
                         launch_number(inquiry->launch, kinds[i].peak);
        if (seconds > most && isfinite(seconds)) {
            most = seconds;
            main = i;
        }
    }
    if (most > 0 && bytes > 0)
        inquiry_answer(
            inquiry, ADVICE_NOTE, "Roofline", NULL,
            "It does %s %s operations for each byte that it must move. Below %s, DRAM cannot feed "
            "that arithmetic at its peak.",
            amount_ratio(launch_number(inquiry->launch, kinds[main].count) / bytes).text,
            kinds[main].name,
            amount_ratio(launch_number(inquiry->launch, kinds[main].peak) / NUMBER(PEAK_DRAM))
                .text);
}
