#include "acompute/run/gpu/recorder.h"

#include "acompute/run/gpu/instruction_values.h"

#include <cuda.h>
#include <math.h>

#define NO_SASS "it needs the kernel's SASS"
#define STALL_PREFIX "smsp__pcsamp_warps_issue_stalled_"

enum {
    MULTIPROCESSORS_IN_TPC = 2,
    SCHEDULERS = 4,
};

// Past this, a double no longer holds every whole number.
#define LARGEST_COUNT 9e15

typedef struct {
    const GpuRecorder *recorder;
    const Measured *measured;
    LaunchMetrics metrics; // Those that are not counters.
    uint64_t sums[KNOWN_METRIC_COUNT];
    const SassInstruction *instruction; // The one at hand, or NULL.
    bool lacks_text;
} Writing;

static void set(Writing *writing, MetricId metric, Cell cell, const char *reason)
{
    writing->metrics.cells[metric] = cell;
    writing->metrics.reasons[metric] = reason;
}

static void write_count(Writing *writing, const char *name, const char *unit, uint64_t count)
{
    if (writing->instruction)
        compute_write_instruction_value(
            writing->recorder->writer, writing->instruction->id,
            &(ComputeValue){name, unit, .value = cell_integer((int64_t)count)});
}

static void add_count(void *data, MetricId metric, uint64_t count)
{
    Writing *writing = data;
    writing->sums[metric] += count;
    write_count(writing, known_metrics[metric].name, known_metrics[metric].unit, count);
}

static void set_ratio(Writing *writing, MetricId metric, double amount, double whole)
{
    set(writing, metric, cell_real(whole ? amount / whole : 0, 2),
        isnan(amount) ? "it needs the counters too" : NULL);
}

static double counter_of(const Measured *measured, const PlannedMetric *metric)
{
    const GArray *counters = measured->counters;
    return counters && metric->counter < counters->len
               ? g_array_index(counters, double, metric->counter)
               : NAN;
}

static double counted(const Writing *writing, MetricId id)
{
    const GArray *plan = writing->recorder->plan;
    for (unsigned i = 0; i < plan->len; i++) {
        if (g_array_index(plan, PlannedMetric, i).id == id)
            return counter_of(writing->measured, &g_array_index(plan, PlannedMetric, i));
    }
    return NAN;
}

static void write_opcodes(Writing *writing, GTree *opcodes)
{
    const MetricInfo *info = &known_metrics[HARDWARE_INSTRUCTIONS];
    for (GTreeNode *node = g_tree_node_first(opcodes); node; node = g_tree_node_next(node))
        compute_write_value(
            writing->recorder->writer,
            &(ComputeValue){info->name, info->unit, g_tree_node_key(node),
                            cell_integer((int64_t)GPOINTER_TO_SIZE(g_tree_node_value(node)))});
}

static int by_name(const void *left, const void *right, void *data)
{
    return strcmp(left, right);
}

static void add_patches(Writing *writing, const Gpu *gpu)
{
    const GArray *all = writing->measured->patched;
    g_autoptr(GTree) opcodes = g_tree_new_full(by_name, NULL, g_free, NULL);
    for (unsigned i = 0; i < all->len; i++) {
        const PatchedPlace *patched = &g_array_index(all, PatchedPlace, i);
        writing->instruction = gpu_code_instruction(writing->recorder->code, &patched->place);
        const char *text = writing->instruction ? writing->instruction->row.text : "";
        writing->lacks_text |= !*text;
        instruction_values(text, patched->counts, add_count, writing);
        char *opcode = instruction_opcode(text);
        size_t before = GPOINTER_TO_SIZE(g_tree_lookup(opcodes, opcode));
        g_tree_insert(opcodes, opcode, GSIZE_TO_POINTER(before + patched->counts[PATCH_WARPS]));
    }
    if (!writing->lacks_text)
        write_opcodes(writing, opcodes);
    for (MetricId id = 0; id < KNOWN_METRIC_COUNT; id++) {
        if (instruction_values_give(id, true))
            set(writing, id, cell_integer((int64_t)writing->sums[id]),
                instruction_values_give(id, !writing->lacks_text) ? NULL : NO_SASS);
    }
#define SUM(id) ((double)writing->sums[id])
    double divergent = SUM(HARDWARE_DIVERGENT_BRANCHES), uniform = SUM(HARDWARE_UNIFORM_BRANCHES);
    set_ratio(writing, HARDWARE_BRANCH_EFFICIENCY, 100 * uniform, uniform + divergent);
    set_ratio(writing, HARDWARE_AVERAGE_DIVERGENT, divergent,
              SCHEDULERS * (double)gpu->multiprocessor_count);
    set_ratio(writing, HARDWARE_BRANCH_SHARE, counted(writing, HARDWARE_BRANCHES),
              SUM(HARDWARE_INSTRUCTIONS));
    set_ratio(writing, METRIC_LD_SECTORS_PER_REQUEST, SUM(METRIC_GLOBAL_LD_SECTORS),
              SUM(METRIC_GLOBAL_LD_REQUESTS));
    set_ratio(writing, METRIC_ST_SECTORS_PER_REQUEST, SUM(METRIC_GLOBAL_ST_SECTORS),
              SUM(METRIC_GLOBAL_ST_REQUESTS));
    if (writing->lacks_text)
        writing->metrics.reasons[METRIC_LD_SECTORS_PER_REQUEST] =
            writing->metrics.reasons[METRIC_ST_SECTORS_PER_REQUEST] = NO_SASS;
    set(writing, METRIC_ACCESS_SIZE, (Cell){0}, "only an instruction has one");
}

// CUPTI also counts each reason apart for the cycles in which nothing was issued.
static bool is_stall(const char *metric)
{
    return g_str_has_prefix(metric, STALL_PREFIX) && !g_str_has_suffix(metric, "_not_issued");
}

static void add_samples(Writing *writing)
{
    const Measured *measured = writing->measured;
    // An instruction may come more than once, and has one row for each reason.
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (unsigned i = 0; i < measured->sampled->len; i++) {
        const SampledPlace *sampled = &g_array_index(measured->sampled, SampledPlace, i);
        if (!is_stall(sampled->metric))
            continue;
        void *instruction = (void *)gpu_code_instruction(writing->recorder->code, &sampled->place);
        uint64_t *counts = g_hash_table_lookup(totals, instruction);
        if (!counts)
            g_hash_table_insert(totals, instruction, counts = g_new0(uint64_t, STALL_COUNT));
        MetricId id = metric_find(sampled->metric);
        counts[(id == NO_METRIC ? HARDWARE_SAMPLED_MISC : id) - FIRST_SAMPLED] += sampled->samples;
    }
    GHashTableIter places;
    g_hash_table_iter_init(&places, totals);
    for (void *instruction, *counts; g_hash_table_iter_next(&places, &instruction, &counts);) {
        writing->instruction = instruction;
        uint64_t all = 0;
        for (int i = 0; i < STALL_COUNT; i++) {
            uint64_t count = ((uint64_t *)counts)[i];
            if (count)
                add_count(writing, FIRST_SAMPLED + i, count);
            all += count;
        }
        add_count(writing, HARDWARE_SAMPLES, all);
    }
    writing->sums[HARDWARE_SAMPLE_PERIOD] = measured->sample_period;
    writing->sums[HARDWARE_DROPPED_SAMPLES] = measured->dropped_samples;
    for (MetricId id = HARDWARE_SAMPLES; id < FIRST_SAMPLED + STALL_COUNT; id++)
        set(writing, id, cell_integer((int64_t)writing->sums[id]), NULL);
}

static void add_shape(Writing *writing, const Gpu *gpu, KernelCode code)
{
    const LaunchFacts *facts = &writing->measured->facts;
    Shape shape = {
        .grid = facts->grid,
        .block = facts->block,
        .dynamic_shared = facts->dynamic_shared,
        .barriers = MAX(code.barriers, 0),
        .ptx_local = MAX(code.ptx_local, 0),
        .resources = {NULL, facts->registers, facts->local, facts->static_shared},
        .resident_blocks = MAX(facts->resident_blocks, 0),
    };
    LaunchMetrics *metrics = &writing->metrics;
    shape_describe(&shape, gpu, metrics);
    if (code.barriers < 0)
        metrics->reasons[METRIC_LIMIT_BARRIERS] = NO_SASS;
    if (code.ptx_local < 0 && facts->local)
        metrics->reasons[METRIC_SPILLED] = "without the PTX, spills cannot be told from arrays";
    for (MetricId id = METRIC_PEAK_CLOCK; id <= METRIC_PEAK_TENSOR; id++) {
        if (!metrics->cells[id].integer)
            metrics->reasons[id] = "this GPU's rate is not known";
    }
    bool balances = facts->cluster_policy == CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING;
    set(writing, HARDWARE_CLUSTER_POLICY,
        cell_text(balances ? "PolicyLoadBalancing" : "PolicySpread"), NULL);
    set(writing, HARDWARE_CLUSTER_SIZE, cell_integer(facts->cluster_size), NULL);
    set(writing, HARDWARE_LARGEST_CLUSTER, cell_integer(facts->largest_cluster), NULL);
    set(writing, HARDWARE_RESIDENT_CLUSTERS, cell_integer(facts->resident_clusters), NULL);
    set(writing, HARDWARE_STACK_SIZE, cell_integer((int64_t)facts->stack_limit), NULL);
    set(writing, HARDWARE_PERSISTING_L2, cell_integer((int64_t)facts->persisting_l2), NULL);
    set(writing, HARDWARE_TPC_COUNT,
        cell_integer(gpu->multiprocessor_count / MULTIPROCESSORS_IN_TPC), NULL);
}

static ComputeValue counter_value(const Measured *measured, const PlannedMetric *metric,
                                  const char *why_not)
{
    double number = counter_of(measured, metric);
    ComputeValue value = {metric->name, metric->unit};
    if (!isfinite(number)) {
        if (metric->id == HARDWARE_DURATION && measured->traced_ns)
            value.value = cell_integer((int64_t)measured->traced_ns);
        else
            value.reason = measured->counters ? "CUPTI has no value for it on this GPU" : why_not;
        return value;
    }
    bool is_whole = number == floor(number) && fabs(number) < LARGEST_COUNT;
    value.value = is_whole ? cell_integer((int64_t)number) : cell_real(number, 2);
    value.assembled_from = measured->progress.is_replayed ? 0 : measured->progress.counter_passes;
    return value;
}

static void write_values(Writing *writing, char *const why_not[INSTRUMENT_COUNT])
{
    const GpuRecorder *recorder = writing->recorder;
    const LaunchMetrics *metrics = &writing->metrics;
    bool is_planned[KNOWN_METRIC_COUNT] = {0};
    for (unsigned i = 0; i < recorder->plan->len; i++) {
        const PlannedMetric *metric = &g_array_index(recorder->plan, PlannedMetric, i);
        ComputeValue value = {metric->name, metric->unit};
        if (metric->source == SOURCE_COUNTERS)
            value = counter_value(writing->measured, metric, why_not[INSTRUMENT_COUNTERS]);
        else if (metric->source == SOURCE_NONE)
            value.reason = "only the built-in device has it";
        else if (!(value.reason = metrics->reasons[metric->id]))
            value.value = metrics->cells[metric->id];
        if (!value.reason && value.value.type == CELL_MISSING && metric->source < SOURCE_DRIVER)
            value.reason = why_not[metric->source];
        compute_write_value(recorder->writer, &value);
        if (metric->id != NO_METRIC)
            is_planned[metric->id] = true;
    }
    // Counts by instruction also give the totals that no counter was asked for.
    for (MetricId id = 0; id < KNOWN_METRIC_COUNT && recorder->settings->wants_instructions; id++) {
        if (!is_planned[id] && writing->measured->sampled && metric_source(id) == SOURCE_SAMPLES)
            compute_write_value(recorder->writer,
                                &(ComputeValue){known_metrics[id].name, known_metrics[id].unit,
                                                .value = metrics->cells[id]});
        bool is_ratio = id == METRIC_LD_SECTORS_PER_REQUEST || id == METRIC_ST_SECTORS_PER_REQUEST;
        if (is_planned[id] || !(is_ratio || instruction_values_give(id, true)))
            continue;
        const char *reason =
            writing->measured->patched ? metrics->reasons[id] : why_not[INSTRUMENT_PATCHES];
        compute_write_value(recorder->writer,
                            &(ComputeValue){known_metrics[id].name, known_metrics[id].unit,
                                            .value = reason ? (Cell){0} : metrics->cells[id],
                                            .reason = reason});
    }
}

static uint32_t cubin_of(const Measured *measured)
{
    if (measured->patched && measured->patched->len)
        return g_array_index(measured->patched, PatchedPlace, 0).place.cubin;
    if (measured->sampled && measured->sampled->len)
        return g_array_index(measured->sampled, SampledPlace, 0).place.cubin;
    return measured->facts.cubin;
}

static const char *problem_of(const Measured *measured, char *const why_not[INSTRUMENT_COUNT])
{
    ObstacleKind last = measured->progress.obstacles[INSTRUMENT_PATCHES].kind;
    return !measured->progress.launches || last == OBSTACLE_FAULT || last == OBSTACLE_REFUSED
               ? why_not[INSTRUMENT_PATCHES]
               : NULL;
}

void gpu_record(const GpuRecorder *recorder, const Measured *measured,
                char *const why_not[INSTRUMENT_COUNT])
{
    CountedProcess *process = measured->process;
    if (!process->id)
        process->id = compute_write_process(recorder->writer, process->pid, process->name);
    const Device *device = devices_find(recorder->devices, measured->gpu);
    KernelCode code = gpu_code_kernel(recorder->code, cubin_of(measured), measured->kernel);
    ComputeLaunch row = {
        .process = process->id,
        .device = device->id,
        .kernel = measured->kernel,
        .code = code.ptx,
        .context = measured->facts.context,
        .stream = measured->facts.stream,
        .ranges = *measured->ranges ? measured->ranges : NULL,
        .problem = problem_of(measured, why_not),
    };
    memcpy(row.grid, measured->facts.grid, sizeof row.grid);
    memcpy(row.block, measured->facts.block, sizeof row.block);
    compute_begin_launch(recorder->writer, &row);
    g_autofree Writing *writing = g_new(Writing, 1);
    *writing = (Writing){recorder, measured};
    add_shape(writing, &device->gpu, code);
    if (measured->patched)
        add_patches(writing, &device->gpu);
    if (measured->sampled)
        add_samples(writing);
    write_values(writing, why_not);
    compute_end_launch(recorder->writer);
}
