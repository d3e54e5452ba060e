#include "runtime/exec/block.h"

#include "runtime/exec/reports.h"
#include "runtime/exec/scratch.h"
#include "runtime/exec/specials.h"
#include "runtime/exec/values.h"
#include "runtime/observe/hooks.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROUNDS_IN_A_TURN = 256,
    // The most that a program may ask of shared or local memory.
    BLOCK_ALIGNMENT = 1024,
};

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static LaneMask lowest_bits(uint32_t count)
{
    return count >= 32 ? FULL_WARP : (1u << count) - 1;
}

void block_thread_index(const Block *block, uint32_t warp, uint32_t lane, uint32_t index[3])
{
    const uint32_t *size = block->grid->launch->block;
    uint32_t number = warp * WARP_SIZE + lane;
    index[0] = number % size[0];
    index[1] = number / size[0] % size[1];
    index[2] = number / size[0] / size[1];
}

Block *block_create(Grid *grid, uint32_t core)
{
    size_t warp_stacks = (size_t)grid->stack_size * WARP_SIZE;
    size_t exemptions_size = grid->program->exemption_count * sizeof(Exemption);
    size_t shared_at = round_up(sizeof(Block) + exemptions_size, BLOCK_ALIGNMENT);
    size_t warps_at = shared_at + grid->shared_size;
    size_t stacks_at =
        round_up(warps_at + (size_t)grid->warp_count * grid->program->warp_size, BLOCK_ALIGNMENT);
    size_t size = stacks_at + grid->warp_count * warp_stacks;
    uint8_t *memory = scratch_take(&size);
    if (!memory)
        return NULL;
    Block *block = (Block *)memory;
    *block = (Block){.grid = grid, .core = core, .mapped_size = size, .shared = memory + shared_at};
    block->is_observed = grid->watchers != 0;
    bool is_debugged = block->is_observed && grid->program->observers->debugger;
    block->exemptions = memset(block + 1, 0, exemptions_size);
    // What an earlier kernel left there must not decide what this one does with unwritten memory.
    memset(block->shared, 0, grid->shared_size);
    for (uint32_t i = 0; i < grid->warp_count; i++) {
        Warp *warp = (Warp *)(memory + warps_at + (size_t)i * grid->program->warp_size);
        *warp = (Warp){
            .block = block,
            .index = i,
            .shared = block->shared,
            .shared_size = grid->shared_size,
            .stacks = memory + stacks_at + i * warp_stacks,
            .stack_size = grid->stack_size,
            .threads = lowest_bits(grid->thread_count - i * WARP_SIZE),
        };
        block->warps[i] = warp;
        givens_set(warp);
        // A replay must find the same in unwritten local memory.
        for (uint32_t lane = 0; is_debugged && lane < WARP_SIZE; lane++)
            memset(warp->stacks + (size_t)lane * grid->stack_size, 0, grid->program->stack_size);
    }
    return block;
}

void block_destroy(Block *block)
{
    for (uint32_t i = 0; block->grid->program->stack_pointer_slot && i < block->grid->warp_count;
         i++) {
        EACH_LANE (lane)
            free(block->warps[i]->returns[lane].words);
    }
    scratch_give_back(block, block->mapped_size);
}

// Threads may have exited inside calls.
static void empty_stacks(Warp *warp, uint32_t stack_pointer_slot)
{
    EACH_LANE (lane)
        warp->stack_pointers[lane] = warp->alloca_bytes[lane] = warp->returns[lane].count = 0;
    set_line(slot(warp, stack_pointer_slot), true, 0, 0);
}

static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return bits ^ bits >> 29;
}

void block_start(Block *block, uint64_t number)
{
    const Grid *grid = block->grid;
    const Program *program = grid->program;
    const uint32_t *size = grid->launch->grid;
    uint64_t row = number / size[0];
    block->index[0] = number % size[0];
    block->index[1] = row % size[1];
    block->index[2] = row / size[1];
    block->live = block->runnable = lowest_bits(grid->warp_count);
    block->polled_host_memory = false;
    FOR_EACH_LANE (barrier, block->gathering)
        block->barriers[barrier] = (Barrier){0};
    block->gathering = 0;
    if (grid->has_seed)
        block->random = scramble(scramble(grid->seed + 1) + number) | 1;

    for (uint32_t i = 0; i < grid->warp_count; i++) {
        Warp *warp = block->warps[i];
        warp->live = warp->threads;
        warp->budget = WARP_BUDGET;
        warp->polled = warp->stored = false;
        warp->group_count = 1;
        warp->groups[0] = (Group){.op = program->kernel->ops, .lanes = warp->threads};
        for (uint32_t axis = 0; axis < 3; axis++) {
            if (program->block_index_slots[axis])
                set_line(slot(warp, program->block_index_slots[axis]), false, block->index[axis],
                         0);
        }
        if (program->stack_pointer_slot)
            empty_stacks(warp, program->stack_pointer_slot);
    }
    if (block->is_observed)
        observe_block_begin(block);
}

static uint32_t draw(Block *block, uint32_t limit)
{
    block->random += UINT64_C(0x632be59bd9b4e01a);
    return (scramble(block->random) >> 32) * limit >> 32;
}

static uint32_t choose_warp(Block *block, uint32_t warps)
{
    for (uint32_t skips = block->random ? draw(block, __builtin_popcount(warps)) : 0; skips--;)
        warps &= warps - 1;
    return first_lane(warps);
}

static void run_round(Block *block)
{
    for (uint32_t left = block->runnable; left && !block->has_faulted;) {
        uint32_t index = choose_warp(block, left);
        left &= ~(1u << index);
        warp_run(block->warps[index]);
    }
}

static void run_steered_round(Block *block)
{
    bool any_ran = false;
    for (uint32_t left = block->runnable; left && !block->has_faulted;) {
        uint32_t index = choose_warp(block, left);
        left &= ~(1u << index);
        if (observe_may_run(block, index)) {
            any_ran = true;
            warp_run(block->warps[index]);
        } else {
            block->made_progress = true;
        }
    }
    block->gives_way |= !any_ran;
}

BlockState block_run(Block *block)
{
    block->polled = block->gives_way = false;
    for (uint32_t round = 0; round < ROUNDS_IN_A_TURN && !block->gives_way; round++) {
        block->made_progress = false;
        if (block->debugger)
            run_steered_round(block);
        else
            run_round(block);
        if (block->live && !block->runnable && !block->has_faulted)
            report_deadlock(block, true);
        if (!block->live || block->has_faulted)
            return BLOCK_ENDED;
        if (!block->made_progress)
            return BLOCK_SPINNING;
        const atomic_bool *cancelled = block->grid->launch->cancelled;
        if (atomic_load_explicit(&block->grid->fault, memory_order_relaxed) ||
            (cancelled && *cancelled))
            break;
    }
    return BLOCK_BUSY;
}

static uint64_t digest(uint64_t state, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        state = scramble(state + ((const uint64_t *)bytes)[i]);
    return state;
}

uint64_t block_fingerprint(const Block *block)
{
    const Program *program = block->grid->program;
    uint64_t state = 0;
    FOR_EACH_LANE (index, block->runnable) {
        const Warp *warp = block->warps[index];
        state = digest(state, slot(warp, program->first_lasting_slot),
                       program->warp_size - program->first_lasting_slot);
        FOR_EACH_LANE (lane, warp->live)
            state = digest(state, warp->stacks + (size_t)lane * warp->stack_size,
                           program->stack_size < warp->stack_size ? program->stack_size
                                                                  : warp->stack_size);
    }
    return state;
}
