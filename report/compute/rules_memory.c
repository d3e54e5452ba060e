// Rules on how a launch uses memory.

#include "report/compute/inquiry.h"

#include <string.h>

// An access is wasteful from this many times its ideal. One that is merely misaligned is below it.
#define WASTEFUL_RATIO 1.6
// A line is blamed only for this much of the launch's traffic of that kind.
#define LEAST_SHARE 0.05
// Or for this much, where something else limits the launch so firmly that little would be gained.
#define LEAST_HIDDEN_SHARE 0.25
#define LITTLE_GAIN 0.03
#define LEAST_LOCAL_SHARE 0.1
#define NEARLY_ALL 0.95
// Of the updates that combining a warp's values does away with.
#define COMBINED_SHARE 0.95
#define COMBINE_FIRST                                                                              \
    "Combine the values first, with warp shuffles or in shared memory, and let one thread of "     \
    "each block do the global atomic."

enum {
    LEAST_EXCESS_SECTORS = 2, // For each request.
    LARGEST_STRUCT = 64,      // A longer stride is taken for a row's.
    WIDEST_ACCESS = 16,
    BANK_BYTES = 4,
    LINE_BYTES = SECTORS_PER_LINE * SECTOR_BYTES,
    BUSY_ATOMICS_PERCENT = 50,
    LEAST_QUEUE = 3, // Lanes at one address. Two meet by chance.
};

typedef struct {
    const char *title;
    const char *noun;
    MetricId requests, cost, other; // The last is the ideal sectors, or the conflicts.
} Access;

enum {
    LOADS,
    STORES
};

static const Access global_accesses[] = {
    {"Uncoalesced global loads", "load", METRIC_GLOBAL_LD_REQUESTS, METRIC_GLOBAL_LD_SECTORS,
     METRIC_GLOBAL_LD_IDEAL},
    {"Uncoalesced global stores", "store", METRIC_GLOBAL_ST_REQUESTS, METRIC_GLOBAL_ST_SECTORS,
     METRIC_GLOBAL_ST_IDEAL},
    {"Uncoalesced global atomics", "atomic", METRIC_GLOBAL_ATOM_REQUESTS,
     METRIC_GLOBAL_ATOM_SECTORS, METRIC_GLOBAL_ATOM_IDEAL},
    {"Uncoalesced global atomics", "atomic", METRIC_GLOBAL_RED_REQUESTS, METRIC_GLOBAL_RED_SECTORS,
     METRIC_GLOBAL_RED_IDEAL},
};

static const Access shared_accesses[] = {
    {"Bank conflicts in shared loads", "load", METRIC_SHARED_LD_REQUESTS,
     METRIC_SHARED_LD_WAVEFRONTS, METRIC_SHARED_LD_CONFLICTS},
    {"Bank conflicts in shared stores", "store", METRIC_SHARED_ST_REQUESTS,
     METRIC_SHARED_ST_WAVEFRONTS, METRIC_SHARED_ST_CONFLICTS},
    {"Bank conflicts in shared atomics", "atomic", METRIC_SHARED_ATOM_REQUESTS,
     METRIC_SHARED_ATOM_WAVEFRONTS, METRIC_SHARED_ATOM_CONFLICTS},
    {"Bank conflicts in async copies", "copy", METRIC_SHARED_COPY_REQUESTS,
     METRIC_SHARED_COPY_WAVEFRONTS, METRIC_SHARED_COPY_CONFLICTS},
};

static bool is_trifle(double gain, double share)
{
    return gain < LITTLE_GAIN && share < LEAST_HIDDEN_SHARE;
}

// A GPU gives no addresses, so there it is the least stride that costs as much.
static double lane_stride(const Instruction *instruction)
{
    if (!is_sass(instruction))
        return fabs(instruction_count(instruction, METRIC_LANE_STRIDE));
    double size = instruction_count(instruction, METRIC_ACCESS_SIZE);
    double lanes = instruction_count(instruction, METRIC_THREAD_INSTRUCTIONS_ON);
    double sectors = instruction_count(instruction, METRIC_GLOBAL_SECTORS);
    double lines = instruction_count(instruction, HARDWARE_GLOBAL_TAGS);
    double stride = !sectors ? fmax(size, BANK_BYTES) *
                                   instruction_count(instruction, METRIC_SHARED_WAVEFRONTS) /
                                   instruction_count(instruction, METRIC_SHARED_IDEAL)
                    : sectors < NEARLY_ALL * lanes ? SECTOR_BYTES * sectors / lanes
                                                   : LINE_BYTES * lines / lanes;
    return isfinite(stride / size) ? size * round(stride / size) : 0;
}

static char *describe_stride(const Instruction *instruction)
{
    double stride = lane_stride(instruction);
    double elements = stride / instruction_count(instruction, METRIC_ACCESS_SIZE);
    if (stride == 0)
        return g_strdup("The lanes' addresses have no steady stride.");
    if (!(elements > 1) || !isfinite(elements))
        return g_strdup("Runs of adjacent lanes lie far from each other.");
    if (is_sass(instruction))
        return g_strdup_printf("That is the cost of a stride of %s elements%s.",
                               amount_ratio(elements).text, stride >= LINE_BYTES ? " or more" : "");
    return g_strdup_printf("Adjacent lanes are %s bytes apart, a stride of %s elements.",
                           amount_count(stride).text, amount_ratio(elements).text);
}

static const char *coalescing_remedy(const Instruction *instruction, size_t kind)
{
    double stride = lane_stride(instruction);
    double size = instruction_count(instruction, METRIC_ACCESS_SIZE);
    if (kind > STORES)
        return "Accumulate in shared memory, and add each block's totals to global memory once, "
               "with adjacent threads on adjacent addresses.";
    if (stride == 0)
        return "Sort or group the indices so that a warp's lanes fall close together, or let a "
               "warp share the work on one row or record.";
    if (stride <= size)
        return "Make blockDim.x larger, so that a warp covers one long row rather than several "
               "short ones.";
    if (stride >= LINE_BYTES && is_sass(instruction))
        return "Let threadIdx.x run along the index that is contiguous in memory, or sort indices "
               "that come from data. Where loads and stores need different orders, pass a tile "
               "through shared memory.";
    if (stride <= LARGEST_STRUCT && size >= WIDEST_ACCESS)
        return "Give adjacent threads adjacent 16-byte pieces, and put a thread's next piece a "
               "whole block further on.";
    if (stride <= LARGEST_STRUCT)
        return "Give adjacent threads adjacent elements: keep each field in an array of its own, "
               "or access a whole aligned record at once, as with float4.";
    return "Let threadIdx.x run along the index that is contiguous in memory. Where loads and "
           "stores need different orders, pass a tile through shared memory.";
}

// Bytes of the footprint that no thread asked for would not be moved at all. Others are only
// fetched in a worse order.
static double unused_dram_cycles(Inquiry *inquiry, const Blame *blame, size_t kind)
{
    double unused = kind == LOADS ? NUMBER(FOOTPRINT_READ) - NUMBER(GLOBAL_LD_BYTES)
                                  : NUMBER(FOOTPRINT_WRITTEN) - NUMBER(GLOBAL_ST_BYTES);
    double excess = launch_number(inquiry->launch, global_accesses[kind].cost) -
                    launch_number(inquiry->launch, global_accesses[kind].other);
    return inquiry->demand.of[UNIT_DRAM] * blame->amount / excess * unused /
           (NUMBER(FOOTPRINT_READ) + NUMBER(FOOTPRINT_WRITTEN));
}

static void report_uncoalesced(Inquiry *inquiry, const Blame *blame, size_t kind)
{
    const Access *access = &global_accesses[kind];
    double each = blame->amount / NUMBER(SM_COUNT);
    Demand saving = {
        {[UNIT_L1] = each / SECTORS_PER_LINE,
         [UNIT_L2] = kind == LOADS ? each : 2 * each,
         [UNIT_ATOMIC] = kind > STORES ? demand_of_updates(inquiry->launch, blame->amount) : 0,
         [UNIT_DRAM] = kind > STORES ? 0 : unused_dram_cycles(inquiry, blame, kind)}};
    double gain = demand_gain(&inquiry->demand, &saving);
    if (is_trifle(gain, blame->amount / NUMBER(GLOBAL_SECTORS)))
        return;
    g_autofree char *stride = describe_stride(blame->worst);
    Advice *advice = inquiry_answer(
        inquiry, ADVICE_PROBLEM, access->title, blame->worst,
        "A warp's %s touches %s sectors of 32 bytes, where its data would fit in %s. %s That "
        "wastes %.0f%% of the kernel's global sectors.",
        access->noun, amount_ratio((blame->amount + blame->ideal) / blame->requests).text,
        amount_ratio(blame->ideal / blame->requests).text, stride,
        100 * blame->amount / NUMBER(GLOBAL_SECTORS));
    advice_suggest(advice, gain, "%s", coalescing_remedy(blame->worst, kind));
}

// Which lane takes which part of a wmma fragment is not the program's choice.
static bool is_fragment(const Instruction *instruction)
{
    return strstr(instruction->text, "wmma.") != NULL;
}

void rule_uncoalesced(Inquiry *inquiry)
{
    if (!NEEDS(METRIC_GLOBAL_SECTORS, METRIC_GLOBAL_IDEAL) ||
        NUMBER(GLOBAL_SECTORS) <= NUMBER(GLOBAL_IDEAL) ||
        !inquiry_needs_instructions(inquiry, METRIC_GLOBAL_SECTORS))
        return;
    for (size_t kind = 0; kind < G_N_ELEMENTS(global_accesses); kind++) {
        const Access *access = &global_accesses[kind];
        g_autofree Blame *blames = blames_new(inquiry);
        for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
            double requests = instruction_count(at, access->requests);
            // L1's own count also has the turns of lanes at one address.
            double sectors = instruction_count(at, METRIC_GLOBAL_SECTORS);
            double ideal = instruction_count(at, access->other);
            if (requests <= 0 || sectors < WASTEFUL_RATIO * ideal || is_fragment(at) ||
                sectors - ideal < LEAST_EXCESS_SECTORS * requests)
                continue;
            Blame *blame = blames_add(blames, at, sectors - ideal);
            blame->ideal += ideal;
            blame->requests += requests;
        }
        unsigned count = blames_rank(inquiry, blames, LEAST_SHARE * NUMBER(GLOBAL_SECTORS));
        for (unsigned i = 0; i < count; i++)
            report_uncoalesced(inquiry, &blames[i], kind);
    }
}

static void report_conflict(Inquiry *inquiry, const Blame *blame, const Access *access)
{
    Demand saving = {{[UNIT_L1] = blame->amount / NUMBER(SM_COUNT)}};
    double gain = demand_gain(&inquiry->demand, &saving);
    if (is_trifle(gain, blame->amount / NUMBER(SHARED_WAVEFRONTS)))
        return;
    double stride = lane_stride(blame->worst);
    double size = fmax(instruction_count(blame->worst, METRIC_ACCESS_SIZE), BANK_BYTES);
    g_autofree char *shape = describe_stride(blame->worst);
    Advice *advice = inquiry_answer(
        inquiry, ADVICE_PROBLEM, access->title, blame->worst,
        "A warp's %s takes %s passes through the banks, where %s would do. %s That wastes %.0f%% "
        "of the kernel's shared-memory passes.",
        access->noun, amount_ratio((blame->amount + blame->ideal) / blame->requests).text,
        amount_ratio(blame->ideal / blame->requests).text, shape,
        100 * blame->amount / NUMBER(SHARED_WAVEFRONTS));
    if (is_fragment(blame->worst) || strstr(blame->worst->text, "matrix.") ||
        strstr(blame->worst->text, "SM.16."))
        advice_suggest(advice, gain,
                       "Pad each row of the tile by 16 bytes, or swizzle its 16-byte pieces.");
    else if (stride >= LARGEST_STRUCT)
        advice_suggest(advice, gain,
                       "Pad each row of the array by %s, so that the lanes fall in different "
                       "banks, or XOR the column with the row.",
                       amount_bytes(size).text);
    else if (stride > size)
        advice_suggest(advice, gain,
                       "Give adjacent threads adjacent words: index by threadIdx.x rather than by "
                       "a multiple of it, or keep each field in an array of its own.");
    else
        advice_suggest(advice, gain,
                       "Lay the array out so that a warp's words differ modulo 32: pad its rows, "
                       "or index it by threadIdx.x.");
}

void rule_bank_conflicts(Inquiry *inquiry)
{
    if (!NEEDS(METRIC_SHARED_WAVEFRONTS, METRIC_SHARED_IDEAL) ||
        NUMBER(SHARED_WAVEFRONTS) <= NUMBER(SHARED_IDEAL) ||
        !inquiry_needs_instructions(inquiry, METRIC_SHARED_WAVEFRONTS))
        return;
    for (size_t kind = 0; kind < G_N_ELEMENTS(shared_accesses); kind++) {
        const Access *access = &shared_accesses[kind];
        g_autofree Blame *blames = blames_new(inquiry);
        for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
            double requests = instruction_count(at, access->requests);
            double wavefronts = instruction_count(at, access->cost);
            double ideal = wavefronts - instruction_count(at, access->other);
            if (requests <= 0 || wavefronts < WASTEFUL_RATIO * ideal)
                continue;
            Blame *blame = blames_add(blames, at, wavefronts - ideal);
            blame->ideal += ideal;
            blame->requests += requests;
        }
        unsigned count = blames_rank(inquiry, blames, LEAST_SHARE * NUMBER(SHARED_WAVEFRONTS));
        for (unsigned i = 0; i < count; i++)
            report_conflict(inquiry, &blames[i], access);
    }
}

static void report_contention(Inquiry *inquiry, const Blame *blame, bool is_global)
{
    const Instruction *worst = blame->worst;
    double queue = 1 + blame->amount / blame->requests;
    bool may_be_merged = queue * instruction_count(worst, METRIC_INSTRUCTIONS) >=
                             instruction_count(worst, METRIC_THREAD_INSTRUCTIONS_ON) &&
                         !strstr(worst->text, ".f") && !strstr(worst->text, ".cas");
    Advice *advice = inquiry_answer(
        inquiry, ADVICE_PROBLEM,
        is_global ? "Contended global atomics" : "Contended shared atomics", worst,
        "On average %s lanes of a warp update one address, and such updates take turns.%s",
        amount_ratio(queue).text,
        may_be_merged ? " The assembler merges these integer updates itself if it can prove that "
                        "the address is the same."
                      : "");
    double each = blame->amount / NUMBER(SM_COUNT);
    Demand saving = {{[UNIT_L1] = each}};
    if (is_global)
        saving = (Demand){{[UNIT_L2] = 2 * each,
                           [UNIT_ATOMIC] = demand_of_updates(inquiry->launch, blame->amount)}};
    advice_suggest(advice, may_be_merged ? NAN : demand_gain(&inquiry->demand, &saving), "%s",
                   is_global ? COMBINE_FIRST
                             : "Combine a warp's values with shuffles first, or keep several "
                               "copies of the array and add them up at the end.");
}

static void find_contention(Inquiry *inquiry, bool is_global)
{
    g_autofree Blame *blames = blames_new(inquiry);
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
        double turns = instruction_count(at, is_global ? METRIC_GLOBAL_ATOM_REPEATS
                                                       : METRIC_SHARED_ATOM_REPEATS);
        double requests = is_global ? instruction_count(at, METRIC_GLOBAL_ATOM_REQUESTS) +
                                          instruction_count(at, METRIC_GLOBAL_RED_REQUESTS)
                                    : instruction_count(at, METRIC_SHARED_ATOM_REQUESTS);
        if (requests > 0 && turns >= LEAST_QUEUE * requests)
            blames_add(blames, at, turns - requests)->requests += requests;
    }
    double traffic = is_global ? NUMBER(GLOBAL_SECTORS) : NUMBER(SHARED_WAVEFRONTS);
    unsigned count = blames_rank(inquiry, blames, LEAST_SHARE * traffic);
    for (unsigned i = 0; i < count; i++)
        report_contention(inquiry, &blames[i], is_global);
}

// A GPU does not say which lanes meet, but it does say how busy the worst address kept L2.
static void find_busy_atomics(Inquiry *inquiry)
{
    if (!NEEDS(HARDWARE_L2_ATOMIC_BUSY))
        return;
    double percent = 100 * inquiry->demand.of[UNIT_ATOMIC] / inquiry->demand.elapsed;
    if (!(percent >= BUSY_ATOMICS_PERCENT))
        return;
    g_autofree Blame *blames = blames_new(inquiry);
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++)
        blames_add(blames, at,
                   instruction_count(at, METRIC_GLOBAL_ATOM_BYTES) +
                       instruction_count(at, METRIC_GLOBAL_RED_BYTES));
    if (!blames_rank(inquiry, blames, 0))
        return;
    Advice *advice =
        inquiry_answer(inquiry, ADVICE_PROBLEM, "Contended global atomics", blames[0].worst,
                       "Updates of a few addresses take turns, which kept L2's busiest "
                       "atomic unit at about %.0f%% of what it can do with them.",
                       percent);
    Demand saving = {{[UNIT_L2] = inquiry->demand.counted[UNIT_L2] * COMBINED_SHARE,
                      [UNIT_ATOMIC] = inquiry->demand.counted[UNIT_ATOMIC] * COMBINED_SHARE}};
    advice_suggest(advice, demand_gain(&inquiry->demand, &saving), COMBINE_FIRST);
}

void rule_atomic_contention(Inquiry *inquiry)
{
    if (launch_is_from_gpu(inquiry->launch)) {
        find_busy_atomics(inquiry);
        return;
    }
    if (!NEEDS(METRIC_GLOBAL_ATOM_REPEATS, METRIC_SHARED_ATOM_REPEATS) ||
        NUMBER(GLOBAL_ATOM_REPEATS) + NUMBER(SHARED_ATOM_REPEATS) <= 0 ||
        !inquiry_needs_instructions(inquiry, METRIC_INSTRUCTIONS))
        return;
    find_contention(inquiry, true);
    find_contention(inquiry, false);
}

// An index that is not constant is more often in a load than in the stores that fill an array.
static const Instruction *busiest_local_load(Inquiry *inquiry)
{
    g_autofree Blame *blames = blames_new(inquiry);
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++)
        blames_add(blames, at, instruction_count(at, METRIC_LOCAL_LD_BYTES));
    return blames_rank(inquiry, blames, 0) ? blames[0].worst : NULL;
}

static double gain_without_local(Inquiry *inquiry)
{
    double sectors = fmax((NUMBER(LOCAL_LD_BYTES) + NUMBER(LOCAL_ST_BYTES)) / SECTOR_BYTES,
                          NUMBER(LOCAL_LD_SECTORS) + NUMBER(LOCAL_ST_SECTORS));
    Demand saving = {{[UNIT_L1] = sectors / SECTORS_PER_LINE / NUMBER(SM_COUNT)}};
    return demand_gain(&inquiry->demand, &saving);
}

// On a GPU, all its local accesses are then spills.
static bool has_only_spills(Inquiry *inquiry)
{
    return launch_is_from_gpu(inquiry->launch) && NUMBER(SPILLED) >= NUMBER(CUBIN_STACK);
}

void rule_spills(Inquiry *inquiry)
{
    // With no PTX to tell them from arrays, local_arrays speaks of both.
    if ((launch_is_from_gpu(inquiry->launch) && inquiry->launch->values[METRIC_SPILLED].reason) ||
        !NEEDS(METRIC_SPILLED, METRIC_REGISTERS) || NUMBER(SPILLED) <= 0)
        return;
    double traffic = NUMBER(LOCAL_LD_BYTES) + NUMBER(LOCAL_ST_BYTES);
    bool is_counted = has_only_spills(inquiry) && !isnan(traffic);
    if (is_counted && !traffic)
        return;
    g_autofree char *use = is_counted
                               ? g_strdup_printf(" That moves %s.", amount_bytes(traffic).text)
                               : g_strdup(launch_is_from_gpu(inquiry->launch)
                                              ? ""
                                              : " PTX does not show how often they are used.");
    Advice *advice = inquiry_answer(
        inquiry, ADVICE_PROBLEM, "Register spills", is_counted ? busiest_local_load(inquiry) : NULL,
        "Beyond its %s registers, each thread keeps %s of spilled or saved ones in local memory.%s",
        amount_count(NUMBER(REGISTERS)).text, amount_bytes(NUMBER(SPILLED)).text, use);
    advice_suggest(advice, is_counted ? gain_without_local(inquiry) : NAN,
                   "Loosen __launch_bounds__ or -maxrregcount, or keep fewer values alive by "
                   "unrolling less. 'nvcc -Xptxas -v' shows the spills of each function.");
}

void rule_local_arrays(Inquiry *inquiry)
{
    // With no stack in the cubin, the assembler has moved the arrays into registers.
    if (!NEEDS(METRIC_LOCAL_LD_BYTES, METRIC_LOCAL_ST_BYTES, METRIC_GLOBAL_LD_BYTES,
               METRIC_GLOBAL_ST_BYTES, METRIC_SHARED_LD_BYTES, METRIC_SHARED_ST_BYTES) ||
        NUMBER(LOCAL_LD_BYTES) <= 0 || NUMBER(CUBIN_STACK) == 0 || has_only_spills(inquiry))
        return;
    double local = NUMBER(LOCAL_LD_BYTES) + NUMBER(LOCAL_ST_BYTES);
    double all = local + NUMBER(GLOBAL_LD_BYTES) + NUMBER(GLOBAL_ST_BYTES) +
                 NUMBER(SHARED_LD_BYTES) + NUMBER(SHARED_ST_BYTES);
    if (local < LEAST_LOCAL_SHARE * all)
        return;
    bool may_be_spills = launch_is_from_gpu(inquiry->launch) && NUMBER(SPILLED) != 0;
    Advice *advice = inquiry_answer(
        inquiry, ADVICE_PROBLEM,
        may_be_spills ? "Arrays or spills in local memory" : "Arrays in local memory",
        busiest_local_load(inquiry),
        "Threads move %s to and from local memory, %.0f%% of all their accesses.",
        amount_bytes(local).text, 100 * local / all);
    advice_suggest(advice, gain_without_local(inquiry),
                   "An array stays in registers only if every index is known when compiling: "
                   "unroll the loops over it, or else move it to shared memory.%s",
                   may_be_spills ? " 'nvcc -Xptxas -v' shows whether registers are spilled." : "");
}
