// A launch's bar charts.

#include "report/view/kernel_charts.h"

#include <math.h>
#include <string.h>

enum {
    MOST_RANKED = 10
};

static StallFamily family_of(MetricId sampled)
{
    switch (sampled) {
    case HARDWARE_SAMPLED_MEMORY:
    case HARDWARE_SAMPLED_GLOBAL_QUEUE:
    case HARDWARE_SAMPLED_TEXTURE_QUEUE:
    case HARDWARE_SAMPLED_DRAIN:
        return STALL_MEMORY;
    case HARDWARE_SAMPLED_SHARED:
    case HARDWARE_SAMPLED_SHARED_QUEUE:
        return STALL_SHARED;
    case HARDWARE_SAMPLED_MATH:
    case HARDWARE_SAMPLED_WAIT:
    case HARDWARE_SAMPLED_GMMA:
    case HARDWARE_SAMPLED_DISPATCH:
        return STALL_ARITHMETIC;
    case HARDWARE_SAMPLED_BARRIER:
    case HARDWARE_SAMPLED_FENCE:
    case HARDWARE_SAMPLED_SLEEPING:
        return STALL_SYNC;
    case HARDWARE_SAMPLED_FETCH:
    case HARDWARE_SAMPLED_BRANCH:
    case HARDWARE_SAMPLED_CONSTANT:
        return STALL_FETCH;
    case HARDWARE_SAMPLED_SELECTED:
    case HARDWARE_SAMPLED_NOT_SELECTED:
        return STALL_NONE;
    default:
        return STALL_OTHER;
    }
}

Stall stall_at(int index)
{
#define STALL_TEXTS(X, id, word, sampled, label, doing) {label, "The warp is " doing},
    static const Stall stalls[STALL_COUNT] = {STALL_REASONS(STALL_TEXTS, )};
    return (Stall){stalls[index].title, stalls[index].meaning, family_of(FIRST_SAMPLED + index)};
}

static Bar *find_bar(const Bars *bars, const char *label)
{
    for (unsigned i = 0; i < bars->bars->len; i++) {
        Bar *bar = &g_array_index(bars->bars, Bar, i);
        if (strncmp(bar->label, label, sizeof bar->label - 1) == 0)
            return bar;
    }
    return NULL;
}

static void add_bar(Bars *bars, const char *label, Reading reading, const char *meaning, int group)
{
    Bar bar = {"", reading.number, NAN, meaning, group, reading.assembled_from};
    g_strlcpy(bar.label, label, sizeof bar.label);
    if (!isnan(bar.value))
        g_array_append_val(bars->bars, bar);
}

static void add_items(Bars *bars, const HeldLaunch *held, const SectionItem *items)
{
    for (const SectionItem *item = items; item->label; item++)
        add_bar(bars, item->label, reading_of(held, item->metric),
                known_metrics[item->metric].description, 0);
}

static void mark_those_at(Bars *bars, double value)
{
    for (unsigned i = 0; i < bars->bars->len; i++)
        g_array_index(bars->bars, Bar, i).group = g_array_index(bars->bars, Bar, i).value == value;
}

static void add_throughputs(Bars *bars, const HeldLaunch *held)
{
    add_items(bars, held,
              (const SectionItem[]){{"Compute (SM)", HARDWARE_SM_THROUGHPUT},
                                    {"Memory", HARDWARE_MEMORY_THROUGHPUT},
                                    {"L1 cache", HARDWARE_L1_THROUGHPUT},
                                    {"L2 cache", HARDWARE_L2_THROUGHPUT},
                                    {"DRAM", HARDWARE_DRAM_THROUGHPUT},
                                    {0}});
    // The last three are parts of the second.
    Bar *compute = find_bar(bars, "Compute (SM)"), *memory = find_bar(bars, "Memory");
    if (compute && memory)
        (compute->value > memory->value ? compute : memory)->group = 1;
}

static void add_demands(Bars *bars, const HeldLaunch *held)
{
    static const char *const labels[UNIT_COUNT] = {
        [UNIT_ISSUE] = "Instruction issue",
        [UNIT_FLOAT] = "Float arithmetic",
        [UNIT_DOUBLE] = "Double arithmetic",
        [UNIT_TENSOR] = "Tensor cores",
        [UNIT_L1] = "L1 and shared",
        [UNIT_L2] = "L2 cache",
        [UNIT_DRAM] = "DRAM",
        [UNIT_ATOMIC] = "Atomics",
    };
    Demand demand = demand_of_launch(&held->launch);
    Unit busiest = demand_busiest(&demand);
    for (Unit unit = 0; unit < UNIT_COUNT; unit++) {
        if (demand.of[unit] > 0)
            add_bar(bars, labels[unit], (Reading){100 * (demand.of[unit] / demand.of[busiest])},
                    NULL, unit == busiest);
    }
}

static void add_block_limits(Bars *bars, const HeldLaunch *held)
{
    add_items(bars, held,
              (const SectionItem[]){{"Warps", METRIC_LIMIT_WARPS},
                                    {"Registers", METRIC_LIMIT_REGISTERS},
                                    {"Shared memory", METRIC_LIMIT_SHARED},
                                    {"Barriers", METRIC_LIMIT_BARRIERS},
                                    {"Block slots", METRIC_LIMIT_BLOCKS},
                                    {0}});
    double least = INFINITY;
    for (unsigned i = 0; i < bars->bars->len; i++)
        least = fmin(least, g_array_index(bars->bars, Bar, i).value);
    mark_those_at(bars, least);
}

static void add_stalls(Bars *bars, const HeldLaunch *held)
{
    for (int index = 0; index < STALL_COUNT; index++) {
        Stall stall = stall_at(index);
        add_bar(bars, stall.title, reading_of(held, FIRST_STALL + index), stall.meaning,
                stall.family);
    }
}

static void add_pipes(Bars *bars, const HeldLaunch *held)
{
    add_items(bars, held,
              (const SectionItem[]){{"Integer and logic", HARDWARE_PIPE_ALU},
                                    {"Multiply-add", HARDWARE_PIPE_FMA},
                                    {"Double precision", HARDWARE_PIPE_FP64},
                                    {"Tensor cores", HARDWARE_TENSOR_BUSY},
                                    {"Special functions", HARDWARE_PIPE_XU},
                                    {"Load and store", HARDWARE_PIPE_LSU},
                                    {"Texture", HARDWARE_PIPE_TEX},
                                    {"Uniform", HARDWARE_PIPE_UNIFORM},
                                    {0}});
}

// "@P0 LDG.E R2, [R4]" is LDG, and "ld.global.f32 %f1, [%rd1]" is ld.
static void add_opcodes(Bars *bars, const HeldLaunch *held)
{
    g_autoptr(GHashTable) positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < held->listing.count; i++) {
        const Instruction *instruction = &held->listing.instructions[i];
        const char *text = instruction->text + strspn(instruction->text, " \t");
        if (!*text)
            continue;
        if (*text == '@')
            text += strcspn(text, " \t");
        text += strspn(text, " \t");
        char *opcode = g_strndup(text, strcspn(text, ". \t;"));
        unsigned position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, opcode));
        if (!position) {
            add_bar(bars, opcode, (Reading){0}, NULL, 0);
            position = bars->bars->len;
        }
        g_hash_table_insert(positions, opcode, GUINT_TO_POINTER(position));
        g_array_index(bars->bars, Bar, position - 1).value +=
            instruction_count(instruction, METRIC_INSTRUCTIONS);
    }
}

static int longest_first(const void *left, const void *right)
{
    const Bar *one = left, *other = right;
    return (one->value < other->value) - (one->value > other->value);
}

void bars_rank(Bars *bars, unsigned most)
{
    g_array_sort(bars->bars, longest_first);
    unsigned kept = 0;
    while (kept < MIN(bars->bars->len, most) && g_array_index(bars->bars, Bar, kept).value > 0)
        kept++;
    g_array_set_size(bars->bars, kept);
}

static const struct {
    void (*add)(Bars *bars, const HeldLaunch *held);
    const char *unit;
    Preference preference;
    bool is_ranked;
    double absent; // The value of a bar that is left out.
} kinds[] = {
    [BARS_THROUGHPUT] = {add_throughputs, "%", NEITHER_IS_BETTER, false, NAN},
    [BARS_DEMAND] = {add_demands, "%", NEITHER_IS_BETTER, false, 0},
    [BARS_STALLS] = {add_stalls, "cycle", LESS_IS_BETTER, true, NAN},
    [BARS_PIPES] = {add_pipes, "%", NEITHER_IS_BETTER, true, NAN},
    [BARS_OPCODES] = {add_opcodes, "inst", LESS_IS_BETTER, true, 0},
    [BARS_BLOCK_LIMITS] = {add_block_limits, "block", MORE_IS_BETTER, false, NAN},
};

// PTX's opcodes say nothing of SASS's.
static bool can_compare(BarKind kind, const HeldLaunch *held, const HeldLaunch *baseline)
{
    return baseline &&
           (kind != BARS_OPCODES || g_str_equal(held->launch.backend, baseline->launch.backend));
}

Bars bars_of(BarKind kind, const HeldLaunch *held, const HeldLaunch *baseline)
{
    Bars bars = {g_array_new(FALSE, FALSE, sizeof(Bar)), kinds[kind].unit,
                 g_str_equal(kinds[kind].unit, "%") ? 100 : 0, kinds[kind].preference};
    g_autoptr(GArray) old = g_array_new(FALSE, FALSE, sizeof(Bar));
    kinds[kind].add(&bars, held);
    if (can_compare(kind, held, baseline))
        kinds[kind].add(&(Bars){old}, baseline);
    if (kinds[kind].is_ranked)
        bars_rank(&bars, MOST_RANKED);
    for (unsigned i = 0; i < bars.bars->len; i++) {
        Bar *bar = &g_array_index(bars.bars, Bar, i);
        const Bar *before = find_bar(&(Bars){old}, bar->label);
        bar->old = before ? before->value : old->len ? kinds[kind].absent : NAN;
        bars.full = fmax(bars.full, fmax(bar->value, bar->old));
    }
    // More blocks than there are slots for would only shrink the bars that matter.
    if (kind == BARS_BLOCK_LIMITS)
        bars.full = fmin(bars.full, reading_of(held, METRIC_LIMIT_BLOCKS).number);
    return bars;
}
