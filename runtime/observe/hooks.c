#include "runtime/observe/hooks.h"

#include "runtime/exec/ops/addresses.h"
#include "runtime/observe/exemptions.h"
#include "runtime/observe/origins.h"

#include <string.h>

_Static_assert((int)HGGC_PARAM == PTX_PARAM && (int)HGGC_ATOMIC == ISA_ATOMIC,
               "the public numbers are passed on as they are");

#define TELL(grid, mask, callback)                                                                 \
    FOR_EACH_OBSERVER (observer, (grid)->program->observers,                                       \
                       (grid)->watchers & (mask) & (grid)->program->observers->having.callback,    \
                       callback)

// A routine runs to its end on one thread, so one of these serves each thread.
static __thread GatheredAccesses gathered;

static HggcEvent event_at(Warp *warp, const Op *op, LaneMask lanes)
{
    const Watch *watch = watch_of(op);
    warp->shown_op = op;
    return (HggcEvent){
        .block = &warp->block->shown,
        .instruction = watch ? watch->shown : NULL,
        .warp = warp->index,
        .lanes = lanes,
        .reached = lanes,
        .internal = {warp, (void *)op},
    };
}

const Op *run_watch_before(Warp *warp, const Op *op)
{
    if (op->immediate && !is_alert(warp))
        return op + 1;
    HggcEvent event = event_at(warp, op, warp->active);
    event.lanes &= operand_truths(warp, op->node->operands[0]);
    TELL (warp->block->grid, watch_of(op)->before, before)
        observer->before(observer->data, &event);
    if (warp->block->warp_gives_way) {
        warp->block->warp_gives_way = false;
        warp_park(warp, op + 1, warp->active, GROUP_READY, 0);
        return NULL;
    }
    return warp->block->has_faulted ? NULL : op + 1;
}

const Op *run_watch_after(Warp *warp, const Op *op)
{
    if (op->immediate && !is_alert(warp))
        return op + 1;
    HggcEvent event = event_at(warp, op, warp->active);
    TELL (warp->block->grid, watch_of(op)->after, after)
        observer->after(observer->data, &event);
    return warp->block->has_faulted ? NULL : op + 1;
}

// Turns generic addresses into those of their space, where all lanes have the same.
static void specialize(const Warp *warp, LaneMask lanes, HggcAccess *access, Lanes addresses)
{
    PtxSpace space = space_of_address(warp, hggcAddress(access, first_lane(lanes)));
    // What lies between the ends of a line lies in one window with them.
    LaneMask deciding = access->isLinear ? 0x80000000u >> __builtin_clz(lanes) : lanes;
    FOR_EACH_LANE (lane, deciding) {
        if (space_of_address(warp, hggcAddress(access, lane)) != space)
            return;
    }
    access->space = (HggcSpace)space;
    if (space == PTX_GLOBAL)
        return;
    uint64_t window = (uintptr_t)(space == PTX_SHARED ? warp->shared : warp->stacks);
    uint64_t step = space == PTX_LOCAL ? warp->stack_size : 0;
    access->first -= window;
    access->stride -= (int64_t)step;
    if (!access->isLinear) {
        EACH_LANE (lane)
            addresses[lane] -= window + lane * step;
    }
}

static void take_offer(Warp *warp, const Op *op, const HggcAccess *access, bool was_generic)
{
    Block *block = warp->block;
    uint64_t start = block->offered.start, end = block->offered.end;
    if (end < start + access->size || (was_generic && access->space == HGGC_LOCAL) ||
        access->space == HGGC_GENERIC)
        return;
    block->exemptions[watch_of(op)->exemption] = (Exemption){
        .first =
            start + (was_generic && access->space == HGGC_SHARED ? (uintptr_t)warp->shared : 0),
        .count = end - start - access->size + 1,
        .misaligned = access->alignment ? access->alignment - 1 : 0,
    };
}

// Returns the lanes that go on.
ALWAYS_INLINE LaneMask show_access(Warp *warp, const Op *op, LaneMask lanes, HggcAccess *access,
                                   Lanes addresses, bool may_exempt)
{
    bool is_generic = access->space == HGGC_GENERIC;
    access->addresses = access->isLinear ? NULL : addresses;
    if (is_generic)
        specialize(warp, lanes, access, addresses);
    HggcEvent event = event_at(warp, op, lanes);
    uint32_t told = warp->block->offered.count = 0;
    TELL (warp->block->grid, watch_of(op)->access, access) {
        if (!(event.lanes &= ~observer->access(observer->data, &event, access)))
            return 0;
        told++;
    }
    if (may_exempt && told && warp->block->offered.count == told)
        take_offer(warp, op, access, is_generic);
    return event.lanes;
}

__attribute__((cold)) static const Op *transfer_some(Warp *warp, const Op *transfer, LaneMask going)
{
    LaneMask before = warp->active;
    const Op *next = transfer + 1;
    if (going) {
        warp_activate(warp, going);
        next = transfer->run(warp, transfer);
        warp_activate(warp, before);
    }
    for (uint32_t i = 0; i < transfer->node->output_count; i++) {
        FOR_EACH_LANE (lane, before & ~going)
            operand_write_lane(warp, transfer->node->operands[i], lane, 0);
    }
    return next;
}

// An offset is past the last when either it or their difference has its top bit set.
__attribute__((target_clones("avx2", "default"))) static bool
lanes_are_exempt(const Exemption *exemption, const Value *base, bool is_short, int64_t offset,
                 LaneMask lanes)
{
    uint64_t outside = 0, low_bits = 0, first = exemption->first, last = exemption->count - 1;
#define TEST_LANES(address_expression)                                                             \
    for (uint64_t lane = 0; lane < WARP_SIZE; lane++) {                                            \
        uint64_t address = address_expression, counts = -((uint64_t)lanes >> lane & 1);            \
        outside |= ((address - first) | (last - (address - first))) & counts;                      \
        low_bits |= address & counts;                                                              \
    }
    if (is_short) {
        TEST_LANES((uint32_t)(base->narrow[lane] + offset))
    } else {
        TEST_LANES(base->wide[lane] + offset)
    }
#undef TEST_LANES
    return !(outside >> 63) && !(low_bits & exemption->misaligned);
}

__attribute__((noinline)) static const Op *show_transfer(Warp *warp, const Op *op)
{
    const Op *transfer = op + 1;
    const Access *what = &transfer->node->access;
    Value *base = slot(warp, op->a);
    bool is_short = op->immediate;
    uint32_t size = what->element_size * what->element_count;
    HggcAccess access = {
        .kind = what->is_store ? HGGC_WRITE : HGGC_READ,
        .space = (HggcSpace)what->space,
        .size = size,
        .alignment = size,
        .isLinear = is_line(base),
        .stride = (int64_t)base->stride,
        .first = base->base + transfer->immediate,
    };
    if (is_short) {
        access.stride = (int32_t)access.stride;
        access.first = (uint32_t)access.first;
        access.isLinear &= access.first + (WARP_SIZE - 1) * access.stride <= UINT32_MAX;
    }
    Lanes addresses;
    if (!access.isLinear && is_short) {
        const uint32_t *bases = lanes_of(base, false), offset = transfer->immediate;
        EACH_LANE (lane)
            addresses[lane] = bases[lane] + offset;
    } else if (!access.isLinear) {
        const uint64_t offset = transfer->immediate;
        EACH_LANE (lane)
            addresses[lane] = base->wide[lane] + offset;
    }
    LaneMask going = show_access(warp, op, warp->active, &access, addresses, true);
    if (warp->block->has_faulted)
        return NULL;
    return going == warp->active ? transfer : transfer_some(warp, transfer, going);
}

const Op *run_watch_access(Warp *warp, const Op *op)
{
    const Exemption *exemption = &warp->block->exemptions[op->b];
    const Value *base = slot(warp, op->a);
    bool is_exempt =
        exemption->count && (is_line(base) ? line_is_exempt(warp, op)
                                           : lanes_are_exempt(exemption, base, op->immediate,
                                                              op[1].immediate, warp->active));
    return is_exempt ? op + 1 : show_transfer(warp, op);
}

static void show_gathered(Warp *warp, const Op *op, IsaAccess kind)
{
    __typeof__(*gathered.by_kind) *batch = &gathered.by_kind[kind];
    HggcAccess access = {(HggcAccessKind)kind, (HggcSpace)batch->space, batch->size,
                         batch->alignment};
    LaneMask lanes = batch->lanes;
    batch->lanes = 0;
    // A routine may read and write at several addresses, but it has only one exemption.
    if (lanes)
        show_access(warp, op, lanes, &access, batch->addresses, kind == ISA_ATOMIC);
}

void observe_lane_access(Warp *warp, const Op *op, uint32_t lane, PtxSpace space, uint64_t address,
                         uint64_t size, uint32_t alignment, IsaAccess access)
{
    __typeof__(*gathered.by_kind) *batch = &gathered.by_kind[access];
    if (batch->lanes >> lane & 1 || batch->space != space || batch->size != size)
        show_gathered(warp, op, access);
    batch->lanes |= 1u << lane;
    batch->space = space;
    batch->size = size;
    batch->alignment = alignment;
    batch->addresses[lane] = space == PTX_SHARED ? (uint32_t)address : address;
}

void observe_gathered_accesses(Warp *warp, const Op *op)
{
    for (IsaAccess kind = ISA_READ; kind <= ISA_ATOMIC; kind++)
        show_gathered(warp, op, kind);
}

void observe_meeting(Warp *warp, const Op *op, LaneMask lanes)
{
    HggcEvent event = event_at(warp, op, lanes);
    TELL (warp->block->grid, UINT32_MAX, meeting)
        observer->meeting(observer->data, &event);
}

void observe_entry(Warp *warp, const Op *op, uint32_t lane, const Function *callee)
{
    HggcEvent event = event_at(warp, op, 1u << lane);
    uint32_t frame = warp->stack_pointers[lane] + op->node->function->frame_size;
    TELL (warp->block->grid, UINT32_MAX, entered)
        observer->entered(observer->data, &event, frame, callee->frame_size);
}

void observe_passing(Warp *warp, const Op *op, uint32_t lane, HggcPassing passing)
{
    HggcEvent event = event_at(warp, op, 1u << lane);
    TELL (warp->block->grid, UINT32_MAX, passed)
        observer->passed(observer->data, &event, &passing);
}

void observe_arrival(Warp *warp, const Group *group, uint32_t threads)
{
    HggcEvent event = event_at(warp, group->op, group->lanes);
    TELL (warp->block->grid, UINT32_MAX, arrived)
        observer->arrived(observer->data, &event, group->barrier, threads);
}

void observe_barrier_release(Block *block, uint32_t barrier, uint32_t warps)
{
    TELL (block->grid, UINT32_MAX, barrier)
        observer->barrier(observer->data, &block->shown, barrier, warps);
}

bool observe_fault(Warp *warp, const Op *op, uint32_t lane, FaultKind kind, const char *message)
{
    observe_gathered_accesses(warp, op);
    HggcEvent event = event_at(warp, op, 1u << lane);
    bool is_told = false, is_ours = kind == FAULT_UNSUPPORTED || kind == FAULT_HOST_MEMORY;
    warp->block->grid->shown->isBeyondDevice = is_ours;
    TELL (warp->block->grid, UINT32_MAX, fault)
        is_told |= observer->fault(observer->data, &event, kind == FAULT_DEADLOCK, message);
    // What the device could not do fails the run, whoever says so.
    return is_told && !is_ours;
}

void observe_block_begin(Block *block)
{
    block->shown = (HggcBlock){
        .launch = block->grid->shown,
        .warpCount = block->grid->warp_count,
        .shared = block->shared,
        .stacks = block->warps[0]->stacks,
        .internal = block,
    };
    memcpy(block->shown.index, block->index, sizeof block->index);
    const HggcObserver *debugger = block->grid->program->observers->debugger;
    block->debugger = debugger && block->grid->watchers >> debugger->number & 1 ? debugger : NULL;
    TELL (block->grid, UINT32_MAX, blockBegin)
        observer->blockBegin(observer->data, &block->shown);
}

void observe_block_end(Block *block)
{
    block->shown.isCutShort = block->live;
    TELL (block->grid, UINT32_MAX, blockEnd)
        observer->blockEnd(observer->data, &block->shown);
}

static void describe_request(const Launch *launch, HggcLaunch *shown)
{
    shown->kernel = kernel_function(launch->kernel)->name;
    shown->id = launch->grid_id;
    shown->stream = launch->stream;
    shown->work = launch->work;
    memcpy(shown->grid, launch->grid, sizeof shown->grid);
    memcpy(shown->block, launch->block, sizeof shown->block);
    origin_describe(launch, shown);
}

const Observers *observe_choose(Grid *grid)
{
    const Observers *observers = observers_loaded();
    if (!observers)
        return NULL;
    HggcLaunch asked = {0};
    describe_request(grid->launch, &asked);
    for (uint32_t i = 0; i < observers->count; i++) {
        const HggcObserver *observer = &observers->each[i];
        if ((!observer->wantsLaunch ||
             observer->wantsLaunch(observer->data, asked.kernel, asked.id)) &&
            (!observer->selects || observer->selects(observer->data, &asked)))
            grid->watchers |= 1u << i;
    }
    return grid->watchers ? observers : NULL;
}

bool observe_launch_begin(Grid *grid, HggcLaunch *shown)
{
    const Launch *launch = grid->launch;
    const Program *program = grid->program;
    grid->shown = shown;
    describe_request(launch, shown);
    shown->staticSharedSize = program->static_shared;
    shown->localSize = program->declared_local;
    shown->parameters = grid->parameters;
    shown->parametersSize = program->parameters_size;
    shown->dynamicSharedAddress = program->dynamic_shared_address;
    shown->dynamicSharedSize = launch->dynamic_shared;
    shown->sharedVariableCount = program->shared_variable_count;
    shown->sharedVariables = program->shared_variables;
    shown->registerCount = program->register_count;
    shown->stackSize = grid->stack_size;
    shown->sharedSize = grid->shared_size;
    shown->workspace = grid->workspace;
    shown->workspaceSize = grid->workspace ? WORKSPACE_SIZE : 0;
    shown->function = program->kernel->shown;
    shown->hasSeed = grid->has_seed;
    shown->seed = grid->seed;
    shown->internal = grid;
    TELL (grid, UINT32_MAX, launchBegin)
        observer->launchBegin(observer->data, shown);
    grid->has_seed = shown->hasSeed;
    grid->seed = shown->seed;
    return program->observers->flags & HGGC_ONE_CORE;
}

bool observe_launch_end(Grid *grid)
{
    bool repeats = false;
    const atomic_bool *cancelled = grid->launch->cancelled;
    grid->shown->isBeyondDevice |= grid->fault == FAULT_HOST_MEMORY ||
                                   (grid->fault == FAULT_CANCELLED && cancelled && *cancelled);
    TELL (grid, UINT32_MAX, launchEnd)
        repeats |= observer->launchEnd(observer->data, grid->shown, grid->fault != FAULT_NONE);
    return repeats && grid->fault != FAULT_CANCELLED;
}
