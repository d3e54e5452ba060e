// Rules on how a grid sits on the GPU.

#include "report/compute/inquiry.h"

// The occupancy, in percent, that usually hides each kind of wait.
enum {
    ENOUGH_FOR_MEMORY = 50,
    ENOUGH_FOR_COMPUTE = 25,
    FULL = 100,
    REGISTER_STEP = 8,
    SCHEDULERS = 4,
};

// More warps hide waits, but a kernel is never all waiting.
#define WAITING_SHARE 0.5
#define LEAST_SHAPE_GAIN 0.15
#define LEAST_LEFT 0.1

typedef struct {
    bool registers, shared, barriers, blocks;
} Limits;

static char *describe_limits(Inquiry *inquiry, Limits limits)
{
    GString *text = g_string_new(NULL);
    if (limits.registers)
        g_string_append_printf(text, "registers (%s for each thread)",
                               amount_count(NUMBER(REGISTERS)).text);
    if (limits.shared)
        g_string_append_printf(text, "%sshared memory (%s for each block)",
                               text->len ? " and " : "",
                               amount_bytes(NUMBER(STATIC_SHARED) + NUMBER(DYNAMIC_SHARED)).text);
    if (!text->len && limits.barriers)
        g_string_append(text, "its named barriers");
    if (!text->len)
        g_string_append_printf(text, "the block's size (%s thread%s)",
                               amount_count(NUMBER(BLOCK_SIZE)).text, plural_s(NUMBER(BLOCK_SIZE)));
    return g_string_free(text, FALSE);
}

static char *occupancy_remedy(Inquiry *inquiry, Limits limits, double wanted)
{
    if (limits.blocks)
        return g_strdup("Launch larger blocks, such as 128 or 256 threads.");
    double warps = ceil(NUMBER(BLOCK_SIZE) / WARP_SIZE), resident = NUMBER(RESIDENT_BLOCKS);
    double blocks = fmin(ceil(resident * wanted / NUMBER(OCCUPANCY)), 2 * resident);
    blocks = fmin(blocks, fmin(NUMBER(LIMIT_BLOCKS), NUMBER(LIMIT_WARPS)));
    GString *text = g_string_new(NULL);
    g_string_printf(text, "To fit %.0f blocks,", blocks);
    if (NUMBER(LIMIT_REGISTERS) < blocks) {
        double threads = ceil(blocks * warps / SCHEDULERS) * SCHEDULERS * WARP_SIZE;
        g_string_append_printf(
            text,
            " get down to %.0f registers, as __launch_bounds__(%.0f, %.0f) asks, if that "
            "does not spill",
            floor(NUMBER(MAX_REGISTERS) / threads / REGISTER_STEP) * REGISTER_STEP,
            NUMBER(BLOCK_SIZE), blocks);
    }
    if (NUMBER(LIMIT_SHARED) < blocks) {
        double bytes = NUMBER(MAX_SHARED) / blocks - NUMBER(DRIVER_SHARED);
        g_string_append_printf(
            text, "%s use at most %s of shared memory in each, or let more threads share a block's",
            NUMBER(LIMIT_REGISTERS) < blocks ? ", and" : "",
            amount_bytes(floor(bytes / 1024) * 1024).text);
    }
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static double wanted_occupancy(Inquiry *inquiry, Limits limits)
{
    // Larger blocks cost nothing, but help only a grid that has blocks waiting.
    if (limits.blocks)
        return NUMBER(WAVES) > 1 ? FULL : 0;
    // Kernels for tensor cores spend their registers and shared memory on purpose.
    if ((!limits.registers && !limits.shared) || inquiry->demand.of[UNIT_TENSOR] > 0 ||
        NUMBER(TENSOR_OPS) > 0)
        return 0;
    return demand_busiest(&inquiry->demand) >= UNIT_L2 ? ENOUGH_FOR_MEMORY : ENOUGH_FOR_COMPUTE;
}

void rule_occupancy(Inquiry *inquiry)
{
    if (!NEEDS(METRIC_OCCUPANCY, METRIC_REGISTERS, METRIC_BLOCK_SIZE, METRIC_STATIC_SHARED,
               METRIC_DYNAMIC_SHARED, METRIC_DRIVER_SHARED, METRIC_LIMIT_BLOCKS,
               METRIC_LIMIT_REGISTERS, METRIC_LIMIT_SHARED, METRIC_LIMIT_WARPS,
               METRIC_RESIDENT_BLOCKS, METRIC_MAX_REGISTERS, METRIC_MAX_SHARED) ||
        NUMBER(OCCUPANCY) >= FULL)
        return;
    double resident = NUMBER(RESIDENT_BLOCKS), occupancy = NUMBER(OCCUPANCY);
    bool has_room = resident < fmin(NUMBER(LIMIT_BLOCKS), NUMBER(LIMIT_WARPS));
    Limits limits = {
        .registers = has_room && NUMBER(LIMIT_REGISTERS) == resident,
        .shared = has_room && NUMBER(LIMIT_SHARED) == resident,
        .barriers = has_room && NUMBER(LIMIT_BARRIERS) == resident,
        .blocks = !has_room && resident < NUMBER(LIMIT_WARPS),
    };
    g_autofree char *cause = describe_limits(inquiry, limits);
    if (resident <= 0) {
        Advice *advice = inquiry_answer(inquiry, ADVICE_PROBLEM, "Block does not fit", NULL,
                                        "This GPU could not launch it, for want of %s.", cause);
        advice_suggest(advice, 1, "Launch smaller blocks, or choose another --gpu.");
        return;
    }
    double wanted = wanted_occupancy(inquiry, limits);
    bool is_low = occupancy < wanted;
    Advice *advice = inquiry_answer(
        inquiry, is_low ? ADVICE_PROBLEM : ADVICE_NOTE, is_low ? "Low occupancy" : "Occupancy",
        NULL, "Theoretical occupancy is %s%%: a multiprocessor holds %s block%s, limited by %s.%s",
        amount_ratio(occupancy).text, amount_count(resident).text, plural_s(resident), cause,
        is_low && NUMBER(WAVES) <= 1 ? " Only a larger grid than this one will feel it." : "");
    if (is_low) {
        g_autofree char *remedy = occupancy_remedy(inquiry, limits, wanted);
        advice_suggest(advice, WAITING_SHARE * (1 - occupancy / wanted), "%s", remedy);
    }
}

// With no counters, the duration still shows that no other shape would help a short kernel.
static double shape_gain(Inquiry *inquiry, const Demand *demand, double factor)
{
    double gain = demand_shape_gain(demand, factor);
    double seconds = launch_number(inquiry->launch, HARDWARE_DURATION) / 1e9;
    return isnan(gain) && seconds * NUMBER(PEAK_CLOCK) < SHORT_CYCLES ? 0 : gain;
}

// With no model of the work, only the shape speaks.
static bool is_worth_reshaping(double gain, double factor)
{
    return (isnan(gain) ? 1 - 1 / factor : gain) >= LEAST_SHAPE_GAIN;
}

// A grid is often small only because a test's input is, so its gain is taken from the work that is
// left once the kernel's own faults are mended.
static double share_left(const Inquiry *inquiry)
{
    double left = 1;
    for (unsigned i = 0; i < inquiry->advice->len; i++) {
        const Advice *advice = inquiry->advice->pdata[i];
        left -= advice->gain > 0 ? advice->gain : 0;
    }
    return fmax(left, LEAST_LEFT);
}

void rule_small_grid(Inquiry *inquiry)
{
    if (!NEEDS(METRIC_GRID_SIZE, METRIC_BLOCK_SIZE, METRIC_SM_COUNT))
        return;
    double factor = demand_grid_factor(inquiry->launch), blocks = NUMBER(GRID_SIZE);
    double left = share_left(inquiry);
    Demand mended = inquiry->demand;
    for (Unit unit = 0; unit < UNIT_COUNT; unit++)
        mended.of[unit] *= left;
    double gain = shape_gain(inquiry, &mended, factor);
    bool is_problem = is_worth_reshaping(gain, factor);
    if (!is_problem && !is_worth_reshaping(NAN, factor))
        return;
    Advice *advice =
        inquiry_answer(inquiry, is_problem ? ADVICE_PROBLEM : ADVICE_NOTE, "Small grid", NULL,
                       "A grid of %s block%s of %s thread%s can use about %s%% of a GPU with %s "
                       "multiprocessors.%s",
                       amount_count(blocks).text, plural_s(blocks),
                       amount_count(NUMBER(BLOCK_SIZE)).text, plural_s(NUMBER(BLOCK_SIZE)),
                       amount_ratio(factor < 100 ? round(100 / factor) : 100 / factor).text,
                       amount_count(NUMBER(SM_COUNT)).text,
                       is_problem ? "" : " The kernel is too short for that to matter.");
    if (is_problem)
        advice_suggest(advice, gain * left,
                       "Unless real inputs are larger, spread the work over more blocks: use "
                       "smaller tiles, give each thread less, or batch several problems.");
}

void rule_tail_wave(Inquiry *inquiry)
{
    if (!NEEDS(METRIC_GRID_SIZE, METRIC_SM_COUNT, METRIC_WAVES))
        return;
    double factor = demand_tail_factor(inquiry->launch), blocks = NUMBER(GRID_SIZE);
    double gain = shape_gain(inquiry, &inquiry->demand, factor);
    if (!is_worth_reshaping(gain, factor) || factor <= demand_grid_factor(inquiry->launch))
        return;
    double wave = NUMBER(WAVES) > 1 ? round(blocks / NUMBER(WAVES)) : NUMBER(SM_COUNT);
    double rest = fmod(blocks, wave);
    Advice *advice =
        inquiry_answer(inquiry, ADVICE_PROBLEM, "Tail wave", NULL,
                       "Its %s blocks are dealt out %s at a time, which leaves %s to run while the "
                       "rest of the GPU waits.",
                       amount_count(blocks).text, amount_count(wave).text, amount_count(rest).text);
    advice_suggest(advice, gain,
                   "Launch %s blocks that loop over the work, or many more and smaller ones.",
                   amount_count(blocks - rest).text);
}
