// What one warp-wide request costs an NVIDIA GPU of sm_70 to sm_90. docs/acu/builtin.md gives the
// evidence for each rule. Addresses are aligned to `size`, and `lanes` is never 0.
#pragma once

#include "acompute/agent/agent.h"

enum {
    SECTOR_SIZE = 32,
    LINE_SIZE = 128,
    BANK_COUNT = 32,
    BANK_WIDTH = 4,
};

typedef struct {
    uint32_t count; // Sectors or wavefronts.
    uint32_t ideal;
    uint32_t leaders; // For global memory: a lane in each sector.
} Cost;

Cost global_cost(const uint64_t addresses[HGGC_LANES], uint32_t lanes, uint32_t size);
// The addresses count from each thread's own stack.
Cost local_cost(const uint64_t addresses[HGGC_LANES], uint32_t lanes, uint32_t size);
// `is_plain_load` is for ld, which alone can serve neighbouring lanes together.
Cost shared_cost(const uint64_t addresses[HGGC_LANES], uint32_t lanes, uint32_t size,
                 bool is_plain_load);

// L1 counts some requests' sectors otherwise than global_cost does. An atomic takes a sector once
// for each lane at its commonest address...
uint32_t atomic_sectors(const uint64_t addresses[HGGC_LANES], uint32_t lanes);
// ...and a cp.async.cg takes each sector of shared memory once for each line that fills it.
uint32_t bypass_sectors(const uint64_t sources[HGGC_LANES], const uint64_t targets[HGGC_LANES],
                        uint32_t lanes);

uint32_t most_lanes_at_one_address(const uint64_t addresses[HGGC_LANES], uint32_t lanes);

// The step from one lane to the next that most of them take, or 0.
int64_t prevailing_stride(const uint64_t addresses[HGGC_LANES], uint32_t lanes);
