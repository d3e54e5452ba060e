// The GPUs whose occupancy and peak rates can be worked out without one being there.
#pragma once

#include "common/error.h"

#include <stdint.h>
#include <stdio.h>

#define REGISTERS_PER_MULTIPROCESSOR 65536

// What one multiprocessor has, at a compute capability.
typedef struct {
    uint32_t capability; // 90
    uint32_t warps;
    uint32_t blocks;
    uint32_t shared;          // bytes, at the largest carve-out
    uint32_t reserved_shared; // For each block.
    uint32_t shared_granule;
    uint32_t barriers;                        // 0 where they limit nothing.
    uint32_t fp16_rate, fp32_rate, fp64_rate; // Fused multiply-adds in a cycle.
} Multiprocessor;

typedef struct {
    const char *name;
    const Multiprocessor *multiprocessor;
    uint32_t multiprocessor_count;
    uint32_t boost_mhz;
    uint32_t memory_gb_per_second;
    uint32_t l2_mib;
    uint32_t tensor_teraops; // Dense, in half precision.
} Gpu;

// By a name, or by a capability as in sm_80 or 8.0. NULL is the default.
const Gpu *gpu_find(const char *name, GError **error);
void gpus_print(FILE *out);
