// A thread block that is resident on one core, and the grid that it belongs to.
#pragma once

#include "runtime/exec/executor.h"
#include "runtime/exec/warp.h"

enum {
    MAX_WARPS = 32,
    BARRIER_COUNT = 16,
    TRACKED_OPS = 256,
    WORKSPACE_SIZE = 256,
};

typedef struct Grid {
    const Launch *launch;
    const Program *program;
    uint64_t block_count;
    uint32_t thread_count; // Of a block.
    uint32_t warp_count;
    uint32_t shared_size;
    uint32_t stack_size;
    uint8_t *parameters;
    uint64_t workspace; // Where a cooperative launch keeps its barrier.
    uint32_t watchers;  // The observers of this launch, as a mask.
    HggcLaunch *shown;
    bool has_seed;
    uint64_t seed;
    uint64_t wanted_block; // One more than the number of a block that is to start out of turn.
    bool is_muted;
    _Atomic FaultKind fault;
} Grid;

typedef struct {
    uint32_t warps; // Those that wait here.
    uint32_t arrived;
    uint32_t expected; // Threads; 0 for all that live.
    uint32_t voters;
    uint32_t truths;
} Barrier;

// The addresses that an access may start at. See observe/exemptions.h.
typedef struct {
    uint64_t first;
    uint64_t count;
    uint64_t misaligned; // Their bits that must be 0.
} Exemption;

struct Block {
    Grid *grid;
    Block *next;
    uint32_t index[3];
    uint32_t core;
    uint32_t runnable; // Warps, as a mask.
    uint32_t live;
    uint32_t gathering; // The barriers that some warp has arrived at.
    bool made_progress;
    bool polled;
    bool polled_host_memory;
    bool has_faulted;
    bool warp_gives_way, gives_way; // As an observer asks.
    uint64_t random;                // 0 without a seed.
    size_t mapped_size;
    uint8_t *shared;
    bool is_observed;
    bool has_polled; // Since the debugger last asked.
    const HggcObserver *debugger;
    HggcBlock shown;
    Exemption *exemptions; // By Watch.exemption.
    struct {
        uint64_t start, end;
        uint32_t count; // Of the observers that agree.
    } offered;
    Warp *warps[MAX_WARPS];
    Barrier barriers[BARRIER_COUNT];
    uint64_t last_addresses[TRACKED_OPS];
};

typedef enum {
    BLOCK_ENDED, // Perhaps by a fault.
    BLOCK_BUSY,
    BLOCK_SPINNING,
} BlockState;

// Room for one block after another of the grid. NULL when the host has none.
Block *block_create(Grid *grid, uint32_t core);
void block_destroy(Block *block);

void block_start(Block *block, uint64_t number);

// Runs for a bounded time.
BlockState block_run(Block *block);

// Changes when any register or local byte of the block does.
uint64_t block_fingerprint(const Block *block);

void block_thread_index(const Block *block, uint32_t warp, uint32_t lane, uint32_t index[3]);

// Only the first fault of a launch is reported; this says whether the caller's is.
static inline bool grid_claim_fault(Grid *grid, FaultKind kind)
{
    FaultKind none = FAULT_NONE;
    return atomic_compare_exchange_strong(&grid->fault, &none, kind);
}
