// A core runs one block to its end before it starts the next. Only when all its blocks wait on
// something does it take in more, up to as many as a GPU would hold at once.

#include "runtime/exec/dealer.h"

#include "hgpti/record.h"
#include "runtime/exec/pool.h"
#include "runtime/exec/reports.h"
#include "runtime/observe/hooks.h"
#include "runtime/settings.h"

#include <sched.h>
#include <stdlib.h>
#include <xmmintrin.h>

enum {
    LARGEST_CLAIM = 64,
    CLAIMS_A_CORE = 16,
    // A block mostly waits for an earlier one, which another core is about to finish.
    IDLE_TURNS_BEFORE_ADMITTING = 512,
    IDLE_TURNS_BETWEEN_CHECKS = 256,
    IDLE_TURNS_BETWEEN_YIELDS = 16,
    STUCK_SLEEP_NS = 100000,
    DEFAULT_MXCSR = 0x1f80,
};

typedef struct {
    Grid *grid;
    uint32_t claim_size;
    _Alignas(64) _Atomic uint64_t next_block;
    _Alignas(64) _Atomic uint32_t extra_blocks; // Resident, beyond each core's first.
    _Atomic uint32_t working;
    _Atomic uint32_t stuck;
} Dealer;

typedef struct {
    Dealer *dealer;
    uint32_t number;
    uint64_t next, end; // Claimed and not yet started.
    Block *resident;
    Block *spare;
    uint64_t *early; // The blocks that a debugger had started out of turn.
    size_t early_count;
    uint32_t idle_turns;
    uint64_t fingerprint;
    bool is_stuck;           // Its threads poll, and nothing in them changes.
    uint64_t hopeless_since; // 0 while anything else could still free them.
} Core;

static bool claim(Core *core)
{
    Dealer *dealer = core->dealer;
    uint64_t count = dealer->grid->block_count;
    if (atomic_load_explicit(&dealer->next_block, memory_order_relaxed) >= count)
        return false;
    core->next = atomic_fetch_add(&dealer->next_block, dealer->claim_size);
    core->end = core->next + dealer->claim_size < count ? core->next + dealer->claim_size : count;
    return core->next < core->end;
}

static bool start(Core *core, uint64_t number)
{
    Dealer *dealer = core->dealer;
    Block *block = core->spare ? core->spare : block_create(dealer->grid, core->number);
    if (!block) {
        report_launch_failure(dealer->grid, FAULT_HOST_MEMORY, "the host is out of memory");
        return false;
    }
    if (core->resident)
        dealer->extra_blocks++;
    core->spare = block->next;
    block->next = core->resident;
    core->resident = block;
    block_start(block, number);
    return true;
}

static bool began_early(const Core *core, uint64_t number)
{
    for (size_t i = 0; i < core->early_count; i++) {
        if (core->early[i] == number)
            return true;
    }
    return false;
}

static bool admit(Core *core)
{
    Dealer *dealer = core->dealer;
    do {
        if (core->next >= core->end &&
            ((core->resident &&
              dealer->extra_blocks + 1 >= dealer->grid->launch->resident_blocks) ||
             !claim(core)))
            return false;
    } while (began_early(core, core->next++));
    return start(core, core->next - 1);
}

static void admit_wanted(Core *core)
{
    Grid *grid = core->dealer->grid;
    uint64_t *early = reallocarray(core->early, core->early_count + 1, sizeof *early);
    if (early) {
        core->early = early;
        start(core, early[core->early_count++] = grid->wanted_block - 1);
    } else {
        report_launch_failure(grid, FAULT_HOST_MEMORY, "the host is out of memory");
    }
    grid->wanted_block = 0;
}

static void retire(Core *core, Block **link)
{
    Block *block = *link;
    if (block->is_observed)
        observe_block_end(block);
    *link = block->next;
    block->next = core->spare;
    core->spare = block;
    if (core->resident)
        core->dealer->extra_blocks--;
}

static void set_stuck(Core *core, bool is_stuck)
{
    if (is_stuck != core->is_stuck)
        core->dealer->stuck += is_stuck ? 1 : -1u;
    core->is_stuck = is_stuck;
    if (!is_stuck)
        core->hopeless_since = 0;
}

static bool could_be_freed(const Core *core)
{
    const Dealer *dealer = core->dealer;
    const Launch *launch = dealer->grid->launch;
    bool could =
        dealer->stuck < dealer->working || (launch->stalled && launch->stalled(launch->context));
    for (const Block *block = core->resident; block; block = block->next)
        could |= block->polled_host_memory;
    return could;
}

static void wait_for_change(Core *core)
{
    if (core->idle_turns % IDLE_TURNS_BETWEEN_CHECKS == 0) {
        uint64_t fingerprint = 0;
        for (const Block *block = core->resident; block; block = block->next)
            fingerprint += block_fingerprint(block);
        set_stuck(core, fingerprint == core->fingerprint);
        core->fingerprint = fingerprint;
        // A loop that counts its tries is never stuck, yet may be waiting for another stream.
        if (!core->is_stuck)
            could_be_freed(core);
    }
    if (!core->is_stuck) {
        if (core->idle_turns % IDLE_TURNS_BETWEEN_YIELDS == 0)
            sched_yield();
        return;
    }
    uint64_t now = record_clock_ns();
    if (could_be_freed(core) || !core->hopeless_since)
        core->hopeless_since = now;
    else if ((int64_t)(now - core->hopeless_since) > device_settings()->deadlock_ns)
        report_deadlock(core->resident, false);
    nanosleep(&(struct timespec){.tv_nsec = STUCK_SLEEP_NS}, NULL);
}

static void take_turn(Core *core)
{
    bool moved = false, may_be_waiting = true;
    for (Block **link = &core->resident; *link;) {
        BlockState state = block_run(*link);
        moved |= state != BLOCK_SPINNING;
        may_be_waiting &= state != BLOCK_ENDED && (*link)->polled;
        if (state == BLOCK_ENDED)
            retire(core, link);
        else
            link = &(*link)->next;
    }
    if (moved) {
        core->idle_turns = 0;
        set_stuck(core, false);
        // A wait with a barrier or a store in its loop looks like work.
        if (may_be_waiting)
            admit(core);
        return;
    }
    const Dealer *dealer = core->dealer;
    bool is_patient = dealer->working > 1 && !dealer->grid->launch->is_cooperative;
    if ((++core->idle_turns < IDLE_TURNS_BEFORE_ADMITTING && is_patient) || !admit(core))
        wait_for_change(core);
}

static void destroy_all(Block *block)
{
    while (block) {
        Block *next = block->next;
        block_destroy(block);
        block = next;
    }
}

static void work(void *job, uint32_t number)
{
    Core core = {.dealer = job, .number = number};
    Grid *grid = core.dealer->grid;
    const atomic_bool *cancelled = grid->launch->cancelled;
    // The program may have changed the rounding, or been built to flush subnormals.
    uint32_t programs_mxcsr = _mm_getcsr();
    _mm_setcsr(DEFAULT_MXCSR);
    core.dealer->working++;
    while (!grid->fault && (core.resident || admit(&core))) {
        take_turn(&core);
        if (grid->wanted_block)
            admit_wanted(&core);
        if (cancelled && *cancelled)
            grid_claim_fault(grid, FAULT_CANCELLED);
    }
    set_stuck(&core, false);
    core.dealer->working--;
    while (core.resident)
        retire(&core, &core.resident);
    destroy_all(core.spare);
    free(core.early);
    _mm_setcsr(programs_mxcsr);
}

void deal_blocks(Grid *grid, uint32_t cores)
{
    if (cores > grid->block_count)
        cores = grid->block_count;
    // Blocks that wait on their neighbours must not sit in another core's claim.
    uint64_t share = grid->program->may_poll ? 1 : grid->block_count / cores / CLAIMS_A_CORE + 1;
    Dealer dealer = {.grid = grid, .claim_size = share < LARGEST_CLAIM ? share : LARGEST_CLAIM};
    pool_share(work, &dealer, cores - 1);
}
