#include "runtime/exec/specials.h"

#include "runtime/exec/ops/handlers.h"
#include "runtime/exec/values.h"

#include <string.h>
#include <time.h>

typedef uint64_t Reader(const Warp *warp, uint32_t lane, uint32_t detail);

#define READER(name, expression)                                                                   \
    static uint64_t name(const Warp *warp, uint32_t lane, uint32_t detail)                         \
    {                                                                                              \
        return expression;                                                                         \
    }

static uint64_t thread_index(const Warp *warp, uint32_t lane, uint32_t axis)
{
    uint32_t index[3];
    block_thread_index(warp->block, warp->index, lane, index);
    return index[axis];
}

// The device's clock runs at 1 GHz.
static uint64_t nanoseconds(const Warp *warp, uint32_t lane, uint32_t shift)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) >> shift;
}

#define LAUNCH (warp->block->grid->launch)
READER(constant, detail)
READER(block_size, LAUNCH->block[detail])
READER(block_index, warp->block->index[detail])
READER(grid_size, LAUNCH->grid[detail])
READER(lane_number, lane)
READER(warp_number, warp->index)
READER(multiprocessor, warp->block->core % LAUNCH->multiprocessors)
READER(multiprocessor_count, LAUNCH->multiprocessors)
READER(grid_id, LAUNCH->grid_id)
READER(lane_alone, 1u << lane)
READER(lanes_below, (uint32_t)((UINT64_C(1) << (lane + detail)) - 1))
READER(lanes_above, (uint32_t) ~((UINT64_C(1) << (lane + detail)) - 1))
READER(dynamic_shared, LAUNCH->dynamic_shared)
READER(total_shared, warp->block->grid->shared_size - FIRST_SHARED_ADDRESS)
READER(workspace, (uint32_t)(warp->block->grid->workspace >> detail))

typedef enum {
    BY_LANE = 1 << 0,
    WIDE = 1 << 1,
    CHANGES = 1 << 2,
    PREDICATE = 1 << 3,
} SpecialTraits;

#define AXES(name, reader, traits)                                                                 \
    {name ".x", reader, 0, traits}, {name ".y", reader, 1, traits},                                \
    {                                                                                              \
        name ".z", reader, 2, traits                                                               \
    }
#define SAME_AXES(name, value)                                                                     \
    {name ".x", constant, value}, {name ".y", constant, value},                                    \
    {                                                                                              \
        name ".z", constant, value                                                                 \
    }

static const struct {
    const char *name;
    Reader *read;
    uint32_t detail;
    SpecialTraits traits;
} specials[] = {
    AXES("%tid", thread_index, BY_LANE),
    AXES("%ntid", block_size, 0),
    AXES("%ctaid", block_index, 0),
    AXES("%nctaid", grid_size, 0),
    {"%laneid", lane_number, 0, BY_LANE},
    {"%warpid", warp_number},
    {"%nwarpid", constant, 64},
    {"%smid", multiprocessor},
    {"%nsmid", multiprocessor_count},
    {"%gridid", grid_id, 0, WIDE},
    {"%lanemask_eq", lane_alone, 0, BY_LANE},
    {"%lanemask_lt", lanes_below, 0, BY_LANE},
    {"%lanemask_le", lanes_below, 1, BY_LANE},
    {"%lanemask_ge", lanes_above, 0, BY_LANE},
    {"%lanemask_gt", lanes_above, 1, BY_LANE},
    {"%clock", nanoseconds, 0, CHANGES},
    {"%clock_hi", nanoseconds, 32, CHANGES},
    {"%clock64", nanoseconds, 0, CHANGES | WIDE},
    {"%globaltimer", nanoseconds, 0, CHANGES | WIDE},
    {"%globaltimer_lo", nanoseconds, 0, CHANGES},
    {"%globaltimer_hi", nanoseconds, 32, CHANGES},
    {"%dynamic_smem_size", dynamic_shared},
    {"%total_smem_size", total_shared},
    {"%aggr_smem_size", total_shared},
    // Cooperative groups keep the state of tiles of several warps in the reserved bytes.
    {"%reserved_smem_offset_begin", constant, 0},
    {"%reserved_smem_offset_0", constant, 0},
    {"%reserved_smem_offset_1", constant, FIRST_SHARED_ADDRESS / 2},
    {"%reserved_smem_offset_end", constant, FIRST_SHARED_ADDRESS},
    {"%reserved_smem_offset_cap", constant, FIRST_SHARED_ADDRESS},
    {"%envreg1", workspace, 32},
    {"%envreg2", workspace, 0},
    // With no cluster launch, each block is a cluster of one.
    {"%is_explicit_cluster", constant, 0, PREDICATE},
    AXES("%clusterid", block_index, CHANGES),
    AXES("%nclusterid", grid_size, 0),
    SAME_AXES("%cluster_ctaid", 0),
    SAME_AXES("%cluster_nctaid", 1),
    {"%cluster_ctarank", constant, 0},
    {"%cluster_nctarank", constant, 1},
};

static Width width_of(SpecialTraits traits)
{
    return traits & PREDICATE ? WIDTH_PREDICATE : traits & WIDE ? WIDTH_WIDE : WIDTH_NARROW;
}

bool special_find(const char *name, SpecialInfo *info)
{
    for (uint32_t i = 0; i < sizeof specials / sizeof *specials; i++) {
        if (strcmp(specials[i].name, name) != 0)
            continue;
        *info = (SpecialInfo){
            .number = i,
            .width = width_of(specials[i].traits),
            .changes = specials[i].traits & CHANGES,
        };
        return true;
    }
    return false;
}

int special_block_axis(uint32_t number)
{
    return specials[number].read == block_index ? (int)specials[number].detail : -1;
}

const Op *run_special(Warp *warp, const Op *op)
{
    uint64_t bits = specials[op->immediate].read(warp, 0, specials[op->immediate].detail);
    operand_write_uniform(warp, op->node->operands[0], bits, warp->active);
    return op + 1;
}

static void set_by_lane(Warp *warp, Value *value, uint32_t number)
{
    EACH_LANE (lane)
        value->narrow[lane] = specials[number].read(warp, lane, specials[number].detail);
    set_line(value, false, value->narrow[0], value->narrow[1] - value->narrow[0]);
    FOR_EACH_LANE (lane, warp->threads) {
        if (value->narrow[lane] != (uint32_t)(value->base + lane * value->stride))
            value->shape = SHAPE_LANES_ONLY;
    }
}

static uint64_t uniform_given(const Warp *warp, const Given *given)
{
    const Grid *grid = warp->block->grid;
    switch ((GivenKind)given->kind) {
    case GIVEN_PARAMETER: {
        uint64_t bits = 0, sign = given->is_signed ? UINT64_C(1) << (given->size * 8 - 1) : 0;
        memcpy(&bits, grid->parameters + given->bits, given->size);
        return (bits ^ sign) - sign;
    }
    case GIVEN_PARAMETERS_ADDRESS:
        return (uintptr_t)grid->parameters + given->bits;
    case GIVEN_DYNAMIC_SHARED:
        return grid->program->dynamic_shared_address + given->bits;
    case GIVEN_SHARED_WINDOW:
        return (uintptr_t)warp->shared;
    case GIVEN_SPECIAL:
        return specials[given->bits].read(warp, 0, specials[given->bits].detail);
    default:
        return given->bits;
    }
}

void givens_set(Warp *warp)
{
    const Program *program = warp->block->grid->program;
    for (const Given *given = program->givens; given < program->givens + program->given_count;
         given++) {
        Value *value = slot(warp, given->slot);
        if (given->kind == GIVEN_LOCAL_WINDOW)
            set_line(value, true, (uintptr_t)warp->stacks, warp->stack_size);
        else if (given->kind == GIVEN_SPECIAL && specials[given->bits].traits & BY_LANE)
            set_by_lane(warp, value, given->bits);
        else if (given->width == WIDTH_PREDICATE)
            value->base = uniform_given(warp, given) ? FULL_WARP : 0;
        else
            set_line(value, given->width == WIDTH_WIDE, uniform_given(warp, given), 0);
    }
}

void givens_reload_parameters(Warp *warp)
{
    const Program *program = warp->block->grid->program;
    for (const Given *given = program->givens; given < program->givens + program->given_count;
         given++) {
        if (given->kind == GIVEN_PARAMETER && given->width != WIDTH_PREDICATE)
            set_line(slot(warp, given->slot), given->width == WIDTH_WIDE,
                     uniform_given(warp, given), 0);
    }
}
