#include "acompute/run/shape_values.h"

#include "binary/cubin.h"
#include "report/compute/occupancy.h"

#define MEGA INT64_C(1000000)

enum {
    WARP_SIZE = 32,
    STACK_ALIGNMENT = 16,
    FEWEST_REGISTERS = 16, // A launch gets these, however few the cubin asks for.
};

static void set(LaunchMetrics *metrics, BuiltinMetric metric, uint64_t value, const char *reason)
{
    metrics->cells[metric] = cell_integer((int64_t)value);
    metrics->reasons[metric] = reason;
}

static void describe_gpu(const Gpu *gpu, LaunchMetrics *metrics)
{
    const Multiprocessor *multiprocessor = gpu->multiprocessor;
    uint64_t flops_for_each_fma = 2 * MEGA * gpu->boost_mhz * gpu->multiprocessor_count;
    set(metrics, METRIC_SM_COUNT, gpu->multiprocessor_count, NULL);
    set(metrics, METRIC_DRIVER_SHARED, multiprocessor->reserved_shared, NULL);
    set(metrics, METRIC_MAX_WARPS, multiprocessor->warps, NULL);
    set(metrics, METRIC_MAX_REGISTERS, REGISTERS_PER_MULTIPROCESSOR, NULL);
    set(metrics, METRIC_MAX_SHARED, multiprocessor->shared, NULL);
    set(metrics, METRIC_L2_SIZE, (uint64_t)gpu->l2_mib << 20, NULL);
    set(metrics, METRIC_PEAK_CLOCK, MEGA * gpu->boost_mhz, NULL);
    set(metrics, METRIC_PEAK_DRAM, 1000 * MEGA * gpu->memory_gb_per_second, NULL);
    set(metrics, METRIC_PEAK_FP16, flops_for_each_fma * multiprocessor->fp16_rate, NULL);
    set(metrics, METRIC_PEAK_FP32, flops_for_each_fma * multiprocessor->fp32_rate, NULL);
    set(metrics, METRIC_PEAK_FP64, flops_for_each_fma * multiprocessor->fp64_rate, NULL);
    set(metrics, METRIC_PEAK_TENSOR, MEGA * MEGA * gpu->tensor_teraops, NULL);
}

static void describe_stack(const Shape *shape, LaunchMetrics *metrics)
{
    const KernelResources *resources = &shape->resources;
    const char *reason = !resources->unknown && resources->stack == CUBIN_UNKNOWN_STACK
                             ? "the kernel is recursive"
                             : resources->unknown;
    uint32_t local = shape->ptx_local, beyond = resources->stack - MIN(resources->stack, local);
    set(metrics, METRIC_PTX_LOCAL, local, NULL);
    set(metrics, METRIC_CUBIN_STACK, resources->stack, reason);
    // A little beyond the PTX's arrays may be only their padding.
    set(metrics, METRIC_SPILLED, local && beyond < STACK_ALIGNMENT ? 0 : beyond, reason);
}

static void describe_occupancy(const Gpu *gpu, const Shape *shape, BlockNeeds needs,
                               uint64_t blocks, LaunchMetrics *metrics)
{
    const char *unknown = shape->resources.unknown;
    Occupancy occupancy = occupancy_of(gpu->multiprocessor, needs);
    if (shape->resident_blocks) {
        occupancy.blocks = shape->resident_blocks;
        occupancy.warps = occupancy.blocks * ((needs.threads + WARP_SIZE - 1) / WARP_SIZE);
    }
    set(metrics, METRIC_REGISTERS, needs.registers, unknown);
    set(metrics, METRIC_LIMIT_BLOCKS, occupancy.by_slots, NULL);
    set(metrics, METRIC_LIMIT_WARPS, occupancy.by_warps, NULL);
    set(metrics, METRIC_LIMIT_SHARED, occupancy.by_shared, NULL);
    set(metrics, METRIC_LIMIT_BARRIERS, occupancy.by_barriers, NULL);
    set(metrics, METRIC_LIMIT_REGISTERS, occupancy.by_registers, unknown);
    set(metrics, METRIC_RESIDENT_BLOCKS, occupancy.blocks, unknown);
    set(metrics, METRIC_RESIDENT_WARPS, occupancy.warps, unknown);
    metrics->cells[METRIC_OCCUPANCY] =
        cell_real(100.0 * occupancy.warps / gpu->multiprocessor->warps, 2);
    metrics->reasons[METRIC_OCCUPANCY] = unknown;
    metrics->cells[METRIC_WAVES] =
        cell_real((double)blocks / MAX(occupancy.blocks, 1) / gpu->multiprocessor_count, 2);
    metrics->reasons[METRIC_WAVES] =
        !unknown && !occupancy.blocks ? "the chosen GPU could not hold one block" : unknown;
}

void shape_describe(const Shape *shape, const Gpu *gpu, LaunchMetrics *metrics)
{
    const KernelResources *resources = &shape->resources;
    uint64_t blocks = 1;
    uint32_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        set(metrics, METRIC_GRID_X + axis, shape->grid[axis], NULL);
        set(metrics, METRIC_BLOCK_X + axis, shape->block[axis], NULL);
        blocks *= shape->grid[axis];
        threads *= shape->block[axis];
    }
    set(metrics, METRIC_GRID_SIZE, blocks, NULL);
    set(metrics, METRIC_BLOCK_SIZE, threads, NULL);
    set(metrics, METRIC_THREADS, blocks * threads, NULL);
    set(metrics, METRIC_WARPS_LAUNCHED, blocks * ((threads + WARP_SIZE - 1) / WARP_SIZE), NULL);
    uint64_t shared = resources->static_shared;
    set(metrics, METRIC_STATIC_SHARED, shared, NULL);
    set(metrics, METRIC_DYNAMIC_SHARED, shape->dynamic_shared, NULL);
    BlockNeeds needs = {threads, MAX(resources->registers, FEWEST_REGISTERS), shape->barriers,
                        shared + shape->dynamic_shared};
    describe_occupancy(gpu, shape, needs, blocks, metrics);
    describe_stack(shape, metrics);
    describe_gpu(gpu, metrics);
}
