#include "report/compute/occupancy.h"

enum {
    WARP_SIZE = 32,
    // A multiprocessor has four parts, each of which gives out its registers in units to whole
    // warps.
    PARTITIONS = 4,
    REGISTER_UNIT = 256,
};

static uint64_t units_for(uint64_t amount, uint64_t unit)
{
    return (amount + unit - 1) / unit;
}

Occupancy occupancy_of(const Multiprocessor *multiprocessor, BlockNeeds needs)
{
    uint32_t slots = multiprocessor->blocks, granule = multiprocessor->shared_granule;
    uint64_t warps = MAX(units_for(needs.threads, WARP_SIZE), 1);
    uint64_t registers =
        units_for((uint64_t)needs.registers * WARP_SIZE, REGISTER_UNIT) * REGISTER_UNIT;
    uint64_t shared = units_for(needs.shared + multiprocessor->reserved_shared, granule) * granule;
    Occupancy occupancy = {slots, multiprocessor->warps / warps, slots, slots, slots};
    if (registers)
        occupancy.by_registers =
            REGISTERS_PER_MULTIPROCESSOR / PARTITIONS / registers * PARTITIONS / warps;
    if (shared)
        occupancy.by_shared = multiprocessor->shared / shared;
    if (needs.barriers && multiprocessor->barriers)
        occupancy.by_barriers = MIN(slots, multiprocessor->barriers / needs.barriers);
    occupancy.blocks = MIN(MIN(occupancy.by_warps, occupancy.by_registers),
                           MIN(occupancy.by_shared, occupancy.by_barriers));
    occupancy.warps = occupancy.blocks * warps;
    return occupancy;
}
