#include "report/compute/demand.h"

#include <math.h>
#include <string.h>

// Of one multiprocessor, on the GPUs from Volta to Hopper.
enum {
    ISSUES_PER_CYCLE = 4,
    LINE_BYTES = SECTORS_PER_LINE * SECTOR_BYTES,
    // Two for each scheduler. Warps that feed tensor cores manage with one.
    WARPS_TO_KEEP_BUSY = 8,
    TENSOR_WARPS_TO_KEEP_BUSY = 4,
    // Updates of one address can keep an atomic unit only so far below its peak.
    ONE_ADDRESS_SLOWDOWN = 3,
};

const MetricId demand_needs[] = {
    METRIC_INSTRUCTIONS,   METRIC_GLOBAL_LD_BYTES,   METRIC_SHARED_LD_BYTES,
    METRIC_FOOTPRINT_READ, METRIC_FOOTPRINT_WRITTEN, METRIC_SM_COUNT,
    METRIC_PEAK_CLOCK,     METRIC_PEAK_DRAM,         NO_METRIC,
};

const MetricId demand_counters[] = {
    HARDWARE_ELAPSED_CYCLES,
    HARDWARE_SM_ACTIVE_CYCLES,
    HARDWARE_ISSUE_BUSY,
    HARDWARE_FLOAT_BUSY,
    HARDWARE_FP64_BUSY,
    HARDWARE_TENSOR_BUSY,
    HARDWARE_L1_THROUGHPUT,
    HARDWARE_L2_THROUGHPUT,
    HARDWARE_DRAM_THROUGHPUT,
    HARDWARE_L2_ATOMIC_BUSY,
    NO_METRIC,
};

static double count(const Launch *launch, MetricId metric)
{
    double value = launch_number(launch, metric);
    return value > 0 ? value : 0;
}

static double cycles_at_peak(const Launch *launch, double amount, MetricId peak)
{
    double rate = count(launch, peak);
    return rate ? amount / rate * count(launch, METRIC_PEAK_CLOCK) : 0;
}

#define COUNT(id) count(launch, METRIC_##id)

double demand_of_updates(const Launch *launch, double updates)
{
    return updates / fmax(1, COUNT(FOOTPRINT_WRITTEN) / SECTOR_BYTES);
}

// A GPU's sectors by instruction lack the turns of lanes at one address, as older reports' do.
static double global_updates(const Launch *launch)
{
    return fmax(COUNT(GLOBAL_ATOM_SECTORS) + COUNT(GLOBAL_RED_SECTORS), COUNT(GLOBAL_ATOM_REPEATS));
}

// L1 is taken to serve every coalesced load of what was read before, and no scattered one. A store
// that fills part of a sector, and an atomic, both read and write it.
static double l2_sectors(const Launch *launch)
{
    double loads = (COUNT(FOOTPRINT_READ) + COUNT(BULK_BYTES)) / SECTOR_BYTES +
                   fmax(0, COUNT(GLOBAL_LD_SECTORS) - COUNT(GLOBAL_LD_IDEAL));
    double stores = fmax(2 * COUNT(GLOBAL_ST_SECTORS) - COUNT(GLOBAL_ST_IDEAL),
                         COUNT(FOOTPRINT_WRITTEN) / SECTOR_BYTES);
    return loads + stores + 2 * global_updates(launch);
}

// Accesses whose cost is not known are taken to be as cheap as their bytes allow.
static double l1_passes(const Launch *launch)
{
    double requests = COUNT(GLOBAL_LD_REQUESTS) + COUNT(GLOBAL_ST_REQUESTS) +
                      COUNT(GLOBAL_ATOM_REQUESTS) + COUNT(GLOBAL_RED_REQUESTS);
    double local = fmax(COUNT(LOCAL_LD_SECTORS) + COUNT(LOCAL_ST_SECTORS),
                        (COUNT(LOCAL_LD_BYTES) + COUNT(LOCAL_ST_BYTES)) / SECTOR_BYTES);
    double global = fmax(requests, COUNT(GLOBAL_SECTORS) / SECTORS_PER_LINE),
           shared = COUNT(SHARED_WAVEFRONTS);
    if (isnan(launch_number(launch, METRIC_GLOBAL_SECTORS)))
        global = (COUNT(GLOBAL_LD_BYTES) + COUNT(GLOBAL_ST_BYTES)) / LINE_BYTES;
    if (isnan(launch_number(launch, METRIC_SHARED_WAVEFRONTS)))
        shared = (COUNT(SHARED_LD_BYTES) + COUNT(SHARED_ST_BYTES)) / LINE_BYTES;
    return shared + global + local / SECTORS_PER_LINE +
           fmax(0, COUNT(SHARED_ATOM_REPEATS) - COUNT(SHARED_ATOM_REQUESTS));
}

static Demand demand_by_counts(const Launch *launch)
{
    double sms = COUNT(SM_COUNT), flops_per_instruction = 2 * WARP_SIZE;
    Demand demand = {{
        [UNIT_ISSUE] = COUNT(INSTRUCTIONS) / ISSUES_PER_CYCLE / sms,
        [UNIT_FLOAT] =
            cycles_at_peak(launch, COUNT(CLASS_FP32) * flops_per_instruction, METRIC_PEAK_FP32) +
            cycles_at_peak(launch, COUNT(CLASS_FP16) * flops_per_instruction * 2, METRIC_PEAK_FP16),
        [UNIT_DOUBLE] =
            cycles_at_peak(launch, COUNT(CLASS_FP64) * flops_per_instruction, METRIC_PEAK_FP64),
        [UNIT_TENSOR] = cycles_at_peak(launch, COUNT(TENSOR_OPS), METRIC_PEAK_TENSOR),
        [UNIT_L1] = l1_passes(launch) / sms,
        [UNIT_L2] = l2_sectors(launch) / sms,
        [UNIT_DRAM] = cycles_at_peak(launch, COUNT(FOOTPRINT_READ) + COUNT(FOOTPRINT_WRITTEN),
                                     METRIC_PEAK_DRAM),
        [UNIT_ATOMIC] = demand_of_updates(launch, global_updates(launch)),
    }};
    bool is_known = sms > 0;
    for (const MetricId *need = demand_needs; *need != NO_METRIC; need++)
        is_known &= !isnan(launch_number(launch, *need));
    for (Unit unit = 0; unit < UNIT_COUNT && !is_known; unit++)
        demand.of[unit] = NAN;
    memcpy(demand.counted, demand.of, sizeof demand.of);
    return demand;
}

bool demand_atomics_meet(const Launch *launch)
{
    double room = SECTOR_BYTES * (COUNT(GLOBAL_ATOM_IDEAL) + COUNT(GLOBAL_RED_IDEAL));
    return COUNT(GLOBAL_ATOM_BYTES) + COUNT(GLOBAL_RED_BYTES) > 2 * room;
}

Demand demand_of_launch(const Launch *launch)
{
    static const struct {
        MetricId percent, cycles;
    } meters[UNIT_COUNT] = {
        [UNIT_ISSUE] = {HARDWARE_ISSUE_BUSY, HARDWARE_ELAPSED_CYCLES},
        [UNIT_FLOAT] = {HARDWARE_FLOAT_BUSY, HARDWARE_SM_ACTIVE_CYCLES},
        [UNIT_DOUBLE] = {HARDWARE_FP64_BUSY, HARDWARE_SM_ACTIVE_CYCLES},
        [UNIT_TENSOR] = {HARDWARE_TENSOR_BUSY, HARDWARE_SM_ACTIVE_CYCLES},
        [UNIT_L1] = {HARDWARE_L1_THROUGHPUT, HARDWARE_SM_ACTIVE_CYCLES},
        [UNIT_L2] = {HARDWARE_L2_THROUGHPUT, HARDWARE_ELAPSED_CYCLES},
        [UNIT_DRAM] = {HARDWARE_DRAM_THROUGHPUT, HARDWARE_ELAPSED_CYCLES},
        [UNIT_ATOMIC] = {HARDWARE_L2_ATOMIC_BUSY, HARDWARE_ELAPSED_CYCLES},
    };
    Demand demand = demand_by_counts(launch);
    if (!launch_is_from_gpu(launch))
        return demand;
    bool is_measured = count(launch, HARDWARE_ELAPSED_CYCLES) &&
                       !isnan(launch_number(launch, HARDWARE_ISSUE_BUSY));
    demand.elapsed = is_measured ? count(launch, HARDWARE_ELAPSED_CYCLES) : 0;
    demand.crowding = fmax(1, COUNT(SM_COUNT) / fmax(1, COUNT(GRID_SIZE)));
    for (Unit unit = 0; unit < UNIT_COUNT; unit++) {
        double cycles =
            count(launch, meters[unit].percent) / 100 * count(launch, meters[unit].cycles);
        demand.of[unit] = is_measured ? cycles : NAN;
        if (unit < UNIT_L1 || unit == UNIT_DRAM)
            demand.counted[unit] = demand.of[unit];
    }
    if (demand_atomics_meet(launch))
        demand.of[UNIT_ATOMIC] =
            fmin(demand.elapsed, ONE_ADDRESS_SLOWDOWN * demand.of[UNIT_ATOMIC]);
    return demand;
}

Unit demand_busiest(const Demand *demand)
{
    Unit busiest = 0;
    for (Unit unit = 0; unit < UNIT_COUNT; unit++)
        busiest = demand->of[unit] > demand->of[busiest] ? unit : busiest;
    return busiest;
}

static double cycles_when_stretched(const Demand *demand, double factor)
{
    const double *of = demand->of;
    double compute =
        fmax(fmax(of[UNIT_ISSUE], of[UNIT_FLOAT]), fmax(of[UNIT_DOUBLE], of[UNIT_TENSOR]));
    return hypot(factor * hypot(compute, hypot(of[UNIT_L1], of[UNIT_L2])),
                 hypot(of[UNIT_DRAM], of[UNIT_ATOMIC]));
}

double demand_cycles(const Demand *demand)
{
    return cycles_when_stretched(demand, 1);
}

double demand_gain(const Demand *demand, const Demand *saving)
{
    Demand after;
    for (Unit unit = 0; unit < UNIT_COUNT; unit++) {
        double share = saving->of[unit] > 0 ? saving->of[unit] / demand->counted[unit] : 0;
        after.of[unit] = demand->of[unit] * (1 - fmin(share, 1));
    }
    // What a measured launch spends with no unit busy stays.
    double factor = fmax(1, demand->crowding), before = cycles_when_stretched(demand, factor);
    return (before - cycles_when_stretched(&after, factor)) / fmax(before, demand->elapsed);
}

double demand_grid_factor(const Launch *launch)
{
    double enough = COUNT(TENSOR_OPS) ? TENSOR_WARPS_TO_KEEP_BUSY : WARPS_TO_KEEP_BUSY;
    double useful = COUNT(GRID_SIZE) * fmin(ceil(COUNT(BLOCK_SIZE) / WARP_SIZE), enough);
    return useful ? fmax(1, COUNT(SM_COUNT) * enough / useful) : 1;
}

// The last blocks cost at least their multiprocessors' extra share of the work, and at most a whole
// wave. This is half way.
double demand_tail_factor(const Launch *launch)
{
    double blocks_each = COUNT(GRID_SIZE) / COUNT(SM_COUNT), waves = COUNT(WAVES);
    if (!(blocks_each > 1) || isinf(blocks_each))
        return 1;
    double least = ceil(blocks_each) / blocks_each;
    return waves > 1 ? (least + fmax(least, ceil(waves) / waves)) / 2 : least;
}

double demand_shape_gain(const Demand *demand, double factor)
{
    if (demand->elapsed)
        return fmax(0,
                    fmin(cycles_when_stretched(demand, factor), demand->elapsed - LAUNCH_CYCLES) -
                        demand_cycles(demand)) /
               demand->elapsed;
    return 1 - (demand_cycles(demand) + LAUNCH_CYCLES) /
                   (cycles_when_stretched(demand, factor) + LAUNCH_CYCLES);
}

double launch_weight(const Launch *launch)
{
    if (COUNT(SM_COUNT) == 0 || launch_is_from_gpu(launch) ||
        !isnan(launch_number(launch, HARDWARE_DURATION)))
        return launch_number(launch, HARDWARE_DURATION);
    Demand demand = demand_of_launch(launch);
    return cycles_when_stretched(&demand,
                                 fmax(demand_grid_factor(launch), demand_tail_factor(launch)));
}
