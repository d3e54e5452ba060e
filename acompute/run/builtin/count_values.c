#include "acompute/run/builtin/values.h"

#include "binary/cubin.h"

enum {
    SECTOR_SIZE = 32,
    STACK_ALIGNMENT = 16,
};

#define NONE BUILTIN_METRIC_COUNT

// Where each part of a site's Traffic goes. `excess` is the cost beyond the ideal.
typedef struct {
    BuiltinMetric requests, cost, ideal, excess, bytes, repeats;
} TrafficMetrics;

#define GLOBAL(op, repeats)                                                                        \
    {                                                                                              \
        METRIC_GLOBAL_##op##_REQUESTS, METRIC_GLOBAL_##op##_SECTORS, METRIC_GLOBAL_##op##_IDEAL,   \
            NONE, METRIC_GLOBAL_##op##_BYTES, repeats                                              \
    }
#define SHARED(op, repeats)                                                                        \
    {                                                                                              \
        METRIC_SHARED_##op##_REQUESTS, METRIC_SHARED_##op##_WAVEFRONTS, NONE,                      \
            METRIC_SHARED_##op##_CONFLICTS, METRIC_SHARED_##op##_BYTES, repeats                    \
    }
#define LOCAL(op)                                                                                  \
    {                                                                                              \
        METRIC_LOCAL_##op##_REQUESTS, METRIC_LOCAL_##op##_SECTORS, NONE, NONE,                     \
            METRIC_LOCAL_##op##_BYTES, NONE                                                        \
    }
#define ONLY(bytes)                                                                                \
    {                                                                                              \
        NONE, NONE, NONE, NONE, bytes, NONE                                                        \
    }

static const TrafficMetrics traffic_metrics[OPERATION_COUNT][MEMORY_SPACE_COUNT] = {
    [OPERATION_LOAD] = {GLOBAL(LD, NONE), SHARED(LD, NONE), LOCAL(LD)},
    [OPERATION_STORE] = {GLOBAL(ST, NONE), SHARED(ST, NONE), LOCAL(ST)},
    [OPERATION_ATOMIC] = {GLOBAL(ATOM, METRIC_GLOBAL_ATOM_REPEATS),
                          SHARED(ATOM, METRIC_SHARED_ATOM_REPEATS), ONLY(NONE)},
    [OPERATION_REDUCTION] = {GLOBAL(RED, METRIC_GLOBAL_ATOM_REPEATS),
                             SHARED(ATOM, METRIC_SHARED_ATOM_REPEATS), ONLY(NONE)},
    [OPERATION_COPY] = {GLOBAL(LD, NONE), SHARED(COPY, NONE), ONLY(NONE)},
    [OPERATION_BULK_COPY] = {ONLY(METRIC_BULK_BYTES), ONLY(NONE), ONLY(NONE)},
};

static const TrafficMetrics traffic_totals[MEMORY_SPACE_COUNT] = {
    {NONE, METRIC_GLOBAL_SECTORS, METRIC_GLOBAL_IDEAL, NONE, NONE, NONE},
    {NONE, METRIC_SHARED_WAVEFRONTS, METRIC_SHARED_IDEAL, METRIC_SHARED_CONFLICTS, NONE, NONE},
    ONLY(NONE),
};

#define METRIC_ID(id, name, unit, scope, description) METRIC_##id,
static const BuiltinMetric counted_metrics[] = {
    BUILTIN_INSTRUCTION_COUNTS(METRIC_ID) BUILTIN_INSTRUCTION_CLASSES(METRIC_ID)
        BUILTIN_OPERATION_COUNTS(METRIC_ID) BUILTIN_GLOBAL_COUNTS(METRIC_ID)
            BUILTIN_LOCAL_COUNTS(METRIC_ID) BUILTIN_SHARED_COUNTS(METRIC_ID)
                BUILTIN_TOTALS(METRIC_ID)};

typedef struct {
    LaunchMetrics *metrics;
    InstructionSink *sink;
    void *data;
    const char *local_reason;
    const CountedInstruction *instruction;
    uint64_t sums[BUILTIN_METRIC_COUNT];
    bool uses_texture;
} Adding;

static void add(Adding *adding, BuiltinMetric metric, uint64_t value, const char *reason)
{
    if (metric == NONE || (!value && !reason))
        return;
    adding->sums[metric] += value;
    if (reason)
        adding->metrics->reasons[metric] = reason;
    adding->sink(adding->data, adding->instruction, metric, (int64_t)value, reason);
}

static void add_traffic(Adding *adding, const TrafficMetrics *into, const Traffic *traffic,
                        const char *reason)
{
    add(adding, into->requests, traffic->requests, reason);
    add(adding, into->cost, traffic->cost, reason);
    add(adding, into->ideal, traffic->ideal, reason);
    add(adding, into->excess, traffic->cost - traffic->ideal, reason);
    add(adding, into->bytes, traffic->bytes, NULL);
}

static void add_site(Adding *adding, MemoryOperation operation, const SiteCounts *site)
{
    for (MemorySpace space = 0; space < MEMORY_SPACE_COUNT; space++) {
        const Traffic *traffic = &site->traffic[space];
        if (!traffic->bytes)
            continue;
        const char *reason = site->unknown_spaces >> space & 1
                                 ? "the PTX does not tell how ptxas divides this form of wmma"
                             : space == MEMORY_LOCAL ? adding->local_reason
                                                     : NULL;
        Traffic in_l1 = *traffic;
        in_l1.cost += space == MEMORY_GLOBAL ? site->l1_surplus : 0;
        add_traffic(adding, &traffic_metrics[operation][space], &in_l1, reason);
        add(adding, traffic_metrics[operation][space].repeats, site->repeats[space], NULL);
        if (operation != OPERATION_BULK_COPY)
            add_traffic(adding, &traffic_totals[space], traffic, reason);
    }
    add(adding, METRIC_ACCESS_SIZE, site->size, NULL);
    add(adding, METRIC_LANE_STRIDE, site->stride, NULL);
}

static void add_instruction(Adding *adding, const CountedLaunch *launch)
{
    const InstructionHeader *header = &adding->instruction->header;
    const InstructionKind *kind = &adding->instruction->kind;
    const PointCounts *point = &launch->points[header->point];
    bool is_own = header->own_point != NO_INDEX;
    uint64_t lanes_on = is_own ? point->lanes_on : point->lanes;
    add(adding, METRIC_INSTRUCTIONS, point->warps, NULL);
    add(adding, METRIC_THREAD_INSTRUCTIONS, point->lanes, NULL);
    add(adding, METRIC_THREAD_INSTRUCTIONS_ON, lanes_on, NULL);
    add(adding, kind->class_metric, point->warps, NULL);
    add(adding, kind->flops_metric, kind->flops * lanes_on, NULL);
    add(adding, kind->fma_metric, kind->fmas * lanes_on, NULL);
    add(adding, METRIC_TENSOR_OPS, kind->tensor_ops * ((lanes_on + 31) / 32), NULL);
    if (kind->is_branch) {
        add(adding, METRIC_BRANCHES, point->warps, NULL);
        add(adding, METRIC_DIVERGENT_BRANCHES, is_own ? point->partings : 0, NULL);
    }
    adding->uses_texture |= kind->uses_texture && lanes_on;
    if (header->site != NO_INDEX)
        add_site(adding, header->operation, &launch->sites[header->site]);
}

// NULL if the GPU's local accesses are the PTX's.
static const char *why_local_is_unknown(const CountedKernel *kernel)
{
    const KernelResources *resources = &kernel->resources;
    if (resources->unknown)
        return resources->unknown;
    if (resources->stack < kernel->header.local)
        return "ptxas keeps some of the PTX's local memory in registers";
    if (resources->stack - kernel->header.local >= (kernel->header.local ? STACK_ALIGNMENT : 1))
        return "the cubin spills or saves registers, which the PTX does not show";
    return NULL;
}

static void set_ratio(Adding *adding, BuiltinMetric metric, BuiltinMetric over, BuiltinMetric under)
{
    uint64_t divisor = adding->sums[under];
    adding->metrics->cells[metric] =
        cell_real(divisor ? (double)adding->sums[over] / (double)divisor : 0, 2);
    adding->metrics->reasons[metric] = adding->metrics->reasons[over];
}

static void set_footprint(Adding *adding, const LaunchHeader *header)
{
    LaunchMetrics *metrics = adding->metrics;
    metrics->cells[METRIC_FOOTPRINT_READ] = cell_integer(header->sectors_read * SECTOR_SIZE);
    metrics->cells[METRIC_FOOTPRINT_WRITTEN] = cell_integer(header->sectors_written * SECTOR_SIZE);
    metrics->reasons[METRIC_FOOTPRINT_READ] = metrics->reasons[METRIC_FOOTPRINT_WRITTEN] =
        header->state < LAUNCH_ENDED ? "the launch did not end"
        : !header->has_footprint     ? "the host ran out of memory"
        : adding->uses_texture       ? "textures and surfaces are not counted"
                                     : NULL;
}

void values_from_counts(const CountedLaunch *launch, LaunchMetrics *metrics, InstructionSink *sink,
                        void *data)
{
    const LaunchHeader *header = &launch->header;
    if (!header->has_counts) {
        for (size_t i = 0; i < G_N_ELEMENTS(counted_metrics); i++)
            metrics->reasons[counted_metrics[i]] = header->state < LAUNCH_ENDED
                                                       ? "the launch did not end"
                                                       : "the host ran out of memory";
        return;
    }
    const GArray *instructions = launch->kernel->instructions;
    Adding adding = {metrics, sink, data, why_local_is_unknown(launch->kernel)};
    for (unsigned i = 0; i < instructions->len; i++) {
        adding.instruction = &g_array_index(instructions, CountedInstruction, i);
        add_instruction(&adding, launch);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(counted_metrics); i++)
        metrics->cells[counted_metrics[i]] = cell_integer((int64_t)adding.sums[counted_metrics[i]]);
    for (BuiltinMetric metric = METRIC_LOCAL_LD_REQUESTS; metric <= METRIC_LOCAL_ST_SECTORS;
         metric++)
        metrics->reasons[metric] = metrics->reasons[metric] ?: adding.local_reason;

    set_ratio(&adding, METRIC_LANES_PER_INSTRUCTION, METRIC_THREAD_INSTRUCTIONS,
              METRIC_INSTRUCTIONS);
    set_ratio(&adding, METRIC_LD_SECTORS_PER_REQUEST, METRIC_GLOBAL_LD_SECTORS,
              METRIC_GLOBAL_LD_REQUESTS);
    set_ratio(&adding, METRIC_ST_SECTORS_PER_REQUEST, METRIC_GLOBAL_ST_SECTORS,
              METRIC_GLOBAL_ST_REQUESTS);
    set_ratio(&adding, METRIC_BRANCH_EFFICIENCY, METRIC_DIVERGENT_BRANCHES, METRIC_BRANCHES);
    Cell *efficiency = &metrics->cells[METRIC_BRANCH_EFFICIENCY];
    efficiency->real = 100 * (1 - efficiency->real);
    set_footprint(&adding, header);
    metrics->cells[METRIC_CPU_TIME] = cell_integer((int64_t)header->cpu_ns);
}

void values_from_shape(const CountedLaunch *launch, const Gpu *gpu, LaunchMetrics *metrics)
{
    const LaunchHeader *header = &launch->header;
    const KernelHeader *kernel = &launch->kernel->header;
    Shape shape = {header->grid,     header->block, header->dynamic_shared,
                   kernel->barriers, kernel->local, launch->kernel->resources};
    if (shape.resources.unknown)
        shape.resources.static_shared = kernel->static_shared;
    shape_describe(&shape, gpu, metrics);
}
