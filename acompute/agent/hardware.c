#include "acompute/agent/hardware.h"

#include <sys/param.h>

enum {
    // Each word of local memory lies beside the same word of the next lane.
    LOCAL_WORD = 4,
    LANES_IN_LOCAL_SECTOR = SECTOR_SIZE / LOCAL_WORD,
    SET_BITS = 6,
    SHARED_SECTOR_BITS = 16,
};

// Holds a value for each lane at most.
typedef struct {
    uint64_t taken;
    uint64_t values[1 << SET_BITS];
} SmallSet;

// Returns where the value is, and says in *is_new whether it has just been put there.
static inline uint32_t set_add(SmallSet *set, uint64_t value, bool *is_new)
{
    uint32_t at = value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SET_BITS);
    while (set->taken >> at & 1 && set->values[at] != value)
        at = (at + 1) % COUNT_OF(set->values);
    *is_new = !(set->taken >> at & 1);
    set->taken |= UINT64_C(1) << at;
    set->values[at] = value;
    return at;
}

// The first lane with each value of address / unit.
static inline uint32_t distinct_lanes(const uint64_t addresses[], uint32_t lanes, uint32_t unit)
{
    SmallSet seen;
    seen.taken = 0;
    uint32_t firsts = 0;
    FOR_EACH_LANE (lane, lanes) {
        bool is_new;
        set_add(&seen, addresses[lane] / unit, &is_new);
        firsts |= (uint32_t)is_new << lane;
    }
    return firsts;
}

static uint32_t sectors_for(uint32_t bytes)
{
    return (bytes + SECTOR_SIZE - 1) / SECTOR_SIZE;
}

Cost global_cost(const uint64_t addresses[HGGC_LANES], uint32_t lanes, uint32_t size)
{
    uint32_t leaders = distinct_lanes(addresses, lanes, SECTOR_SIZE);
    uint32_t distinct = leaders == lanes ? lanes : distinct_lanes(addresses, lanes, 1);
    return (Cost){count_lanes(leaders), sectors_for(count_lanes(distinct) * size), leaders};
}

Cost local_cost(const uint64_t addresses[HGGC_LANES], uint32_t lanes, uint32_t size)
{
    uint32_t words = MAX(size / LOCAL_WORD, 1);
    Cost cost = {0};
    for (uint32_t first = 0; first < HGGC_LANES; first += LANES_IN_LOCAL_SECTOR) {
        uint32_t group = lanes & ((1u << LANES_IN_LOCAL_SECTOR) - 1) << first;
        cost.count += words * count_lanes(distinct_lanes(addresses, group, LOCAL_WORD));
        cost.ideal += group ? words : 0;
    }
    return cost;
}

static bool pairs_agree(const uint64_t addresses[], uint32_t lanes, uint32_t distance)
{
    FOR_EACH_LANE (lane, lanes) {
        uint32_t partner = lane ^ distance;
        if (lanes >> partner & 1 && addresses[partner] != addresses[lane])
            return false;
    }
    return true;
}

// Wide accesses are aligned, so two that meet in any bank meet in their first.
static uint32_t busiest_bank(const uint64_t addresses[], uint32_t lanes)
{
    uint8_t words[BANK_COUNT] = {0};
    uint32_t most = 0;
    FOR_EACH_LANE (lane, distinct_lanes(addresses, lanes, BANK_WIDTH)) {
        uint32_t count = ++words[addresses[lane] / BANK_WIDTH % BANK_COUNT];
        most = MAX(most, count);
    }
    return most;
}

Cost shared_cost(const uint64_t addresses[HGGC_LANES], uint32_t lanes, uint32_t size,
                 bool is_plain_load)
{
    // A wavefront carries a word for each bank, so wide accesses go a part of the warp at a time.
    uint32_t part = BANK_COUNT * BANK_WIDTH / MAX(size, BANK_WIDTH);
    if (part < HGGC_LANES && is_plain_load &&
        (pairs_agree(addresses, lanes, 1) || pairs_agree(addresses, lanes, 2)))
        part *= 2;
    Cost cost = {0};
    for (uint32_t first = 0; first < HGGC_LANES; first += part) {
        uint32_t group = lanes & FULL_WARP >> (HGGC_LANES - part) << first;
        cost.count += busiest_bank(addresses, group);
        cost.ideal += group != 0;
    }
    return cost;
}

uint32_t atomic_sectors(const uint64_t addresses[HGGC_LANES], uint32_t lanes)
{
    uint32_t count = 0;
    for (uint32_t turn; lanes; lanes &= ~turn) {
        turn = distinct_lanes(addresses, lanes, 1);
        count += count_lanes(distinct_lanes(addresses, turn, SECTOR_SIZE));
    }
    return count;
}

uint32_t bypass_sectors(const uint64_t sources[HGGC_LANES], const uint64_t targets[HGGC_LANES],
                        uint32_t lanes)
{
    uint64_t pairs[HGGC_LANES];
    FOR_EACH_LANE (lane, lanes)
        pairs[lane] = sources[lane] / LINE_SIZE << SHARED_SECTOR_BITS |
                      (uint16_t)(targets[lane] / SECTOR_SIZE);
    return count_lanes(distinct_lanes(pairs, lanes, 1));
}

uint32_t most_lanes_at_one_address(const uint64_t addresses[HGGC_LANES], uint32_t lanes)
{
    SmallSet seen;
    seen.taken = 0;
    uint8_t counts[COUNT_OF(seen.values)] = {0};
    uint32_t most = 0;
    FOR_EACH_LANE (lane, lanes) {
        bool is_new;
        uint32_t count = ++counts[set_add(&seen, addresses[lane], &is_new)];
        most = MAX(most, count);
    }
    return most;
}

int64_t prevailing_stride(const uint64_t addresses[HGGC_LANES], uint32_t lanes)
{
    uint32_t pairs = lanes & lanes >> 1, lead = 0, agreeing = 0;
    uint64_t candidate = 0;
    FOR_EACH_LANE (lane, pairs) {
        uint64_t step = addresses[lane + 1] - addresses[lane];
        candidate = lead ? candidate : step;
        lead += step == candidate ? 1 : -1;
    }
    FOR_EACH_LANE (lane, lead ? pairs : 0)
        agreeing += addresses[lane + 1] - addresses[lane] == candidate;
    return 2 * agreeing > count_lanes(pairs) ? (int64_t)candidate : 0;
}
