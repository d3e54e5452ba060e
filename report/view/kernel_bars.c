// A launch's bar charts.

#include "report/view/kernel_charts.h"

#include <math.h>
#include <string.h>

enum {
    MOST_RANKED = 10
};

const char *const stall_family_titles[STALL_FAMILY_COUNT] = {
    [STALL_MEMORY] = "Global memory", [STALL_ARITHMETIC] = "Arithmetic",
    [STALL_NONE] = "Ready",           [STALL_SYNC] = "Barriers",
    [STALL_FETCH] = "Fetch",          [STALL_SHARED] = "Shared memory",
    [STALL_OTHER] = "Other",
};

static const Stall stalls[] = {
    {"long_scoreboard", "Long scoreboard", "Waiting for a global, local or texture load",
     STALL_MEMORY},
    {"lg_throttle", "LG throttle", "The queue of global and local accesses is full", STALL_MEMORY},
    {"tex_throttle", "Texture throttle", "The queue of texture accesses is full", STALL_MEMORY},
    {"drain", "Drain", "The warp has exited, and waits for its stores", STALL_MEMORY},
    {"short_scoreboard", "Short scoreboard", "Waiting for shared memory or a special function",
     STALL_SHARED},
    {"mio_throttle", "MIO throttle", "The queue of shared accesses and special functions is full",
     STALL_SHARED},
    {"math_pipe_throttle", "Math pipe throttle", "The pipe that it needs is busy",
     STALL_ARITHMETIC},
    {"wait", "Wait", "Waiting for the fixed latency of an earlier instruction", STALL_ARITHMETIC},
    {"gmma", "GMMA", "Waiting for a warp group's matrix instruction", STALL_ARITHMETIC},
    {"dispatch_stall", "Dispatch", "Held back by the dispatcher", STALL_ARITHMETIC},
    {"barrier", "Barrier", "Waiting for the block's other warps", STALL_SYNC},
    {"membar", "Memory barrier", "Waiting at a fence", STALL_SYNC},
    {"sleeping", "Sleeping", "All its threads are blocked or asleep", STALL_SYNC},
    {"warpgroup_arrive", "Warp group", "Waiting for the rest of its warp group", STALL_SYNC},
    {"no_instruction", "No instruction", "Waiting for its next instruction", STALL_FETCH},
    {"no_instructions", "No instruction", "Waiting for its next instruction", STALL_FETCH},
    {"branch_resolving", "Branch resolving", "Waiting for a branch's target", STALL_FETCH},
    {"imc_miss", "Constant miss", "Waiting for a constant or a parameter", STALL_FETCH},
    {"selected", "Selected", "It issued, so this is no stall", STALL_NONE},
    {"not_selected", "Not selected", "It was ready, and another warp issued", STALL_NONE},
    {"misc", "Miscellaneous", "Some other cause in the hardware", STALL_OTHER},
};

Stall stall_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stalls); i++) {
        if (g_str_equal(name, stalls[i].name))
            return stalls[i];
    }
    return (Stall){name, name, NULL, STALL_OTHER};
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
    mark_those_at(bars, fmax(reading_of(held, HARDWARE_SM_THROUGHPUT).number,
                             reading_of(held, HARDWARE_MEMORY_THROUGHPUT).number));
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

// What lies between the prefix and the suffix of a metric's name, or NULL. Newly allocated.
static char *name_between(const char *name, const char *prefix, const char *suffix)
{
    size_t length = strlen(name), ends = strlen(prefix) + strlen(suffix);
    return length > ends && g_str_has_prefix(name, prefix) && g_str_has_suffix(name, suffix)
               ? g_strndup(name + strlen(prefix), length - ends)
               : NULL;
}

static void add_stalls(Bars *bars, const HeldLaunch *held)
{
    const GPtrArray *names = compute_report_metrics(held->file->report);
    for (MetricId metric = 0; metric < (MetricId)names->len; metric++) {
        g_autofree char *name = name_between(
            names->pdata[metric], "smsp__average_warps_issue_stalled_", "_per_issue_active.ratio");
        if (!name)
            continue;
        Stall stall = stall_named(name);
        add_bar(bars, stall.title, reading_of(held, metric), stall.meaning, stall.family);
    }
}

static void add_pipes(Bars *bars, const HeldLaunch *held)
{
    const GPtrArray *names = compute_report_metrics(held->file->report);
    for (MetricId metric = 0; metric < (MetricId)names->len; metric++) {
        g_autofree char *name = name_between(names->pdata[metric], "sm__inst_executed_pipe_",
                                             ".avg.pct_of_peak_sustained_active");
        g_autofree char *label = name ? g_ascii_strup(name, -1) : NULL;
        if (label)
            add_bar(bars, label, reading_of(held, metric), NULL, 0);
    }
}

// "@P0 LDG.E R2, [R4]" is LDG, and "ld.global.f32 %f1, [%rd1]" is ld.
static void add_opcodes(Bars *bars, const HeldLaunch *held)
{
    g_autoptr(GHashTable) positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < held->listing.count; i++) {
        const Instruction *instruction = &held->listing.instructions[i];
        const char *text = instruction->text + strspn(instruction->text, " \t");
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
