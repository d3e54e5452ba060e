// The tables of `info ppu`. Their cost follows the blocks that are resident, not the grid.

#include "gdb-ppu/agent/requests.h"
#include "gdb-ppu/agent/run.h"

#include <inttypes.h>
#include <string.h>

static const char *const fates[] = {
    [BLOCK_RESIDENT] = "running",
    [BLOCK_NOT_STARTED] = "not started",
    [BLOCK_EXITED] = "exited",
    [BLOCK_NOT_DUMPED] = "not dumped",
};

// Threads that follow each other, and are alike.
typedef struct {
    Focus first, last;
    BlockFate fate;
    Position position; // If they are running.
} Stretch;

static char star(bool has_focus)
{
    return has_focus ? '*' : ' ';
}

static void print_position(FILE *out, BlockFate fate, const Position *position)
{
    if (!position->routine) {
        fprintf(out, "%s\t\t\n", fates[fate]);
        return;
    }
    const Routine *routine = position->routine;
    const Spot *spot = &routine->spots[position->index];
    if (position->state == HGGC_AT_BARRIER)
        fprintf(out, "at barrier %u", position->barrier);
    else
        fputs(position->state == HGGC_AT_MEETING ? "waits for lanes" : "running", out);
    fprintf(out, "\t%#" PRIx64 "\t", routine_stub(routine, position->index));
    if (spot->line)
        fprintf(out, "%s:%u\n", basename(shadow_file_name(routine->shadow, spot->file)),
                spot->line);
    else
        fprintf(out, "in %s\n", routine->ptx->name);
}

static void list_kernel(FILE *out, const Scene *scene)
{
    fprintf(out, "%c\t%" PRIu64 "\t%u\t%" PRIu64 "\t%s\t(%u,%u,%u)\t(%u,%u,%u)\t%s\n",
            star(scene == stage.scene), scene->serial - 1, scene->device, scene->grid_id,
            scene != stage.scene ? "running"
            : scene->exception   ? "exception"
                                 : "stopped",
            scene->grid[0], scene->grid[1], scene->grid[2], scene->block[0], scene->block[1],
            scene->block[2], scene->kernel->ptx->name);
}

void list_kernels(FILE *out, const Focus *only)
{
    fputs("\tKernel\tDev\tGrid\tStatus\tGridDim\tBlockDim\tName\n", out);
    list_kernel(out, stage.scene);
    for (size_t i = 0; i < MOST_RUNS; i++) {
        const Run *run = runs[i];
        if (run && &run->scene != stage.scene)
            list_kernel(out, &run->scene);
    }
}

// The blocks from `first` on that have the same fate. Returns their end.
static uint64_t alike_blocks(uint64_t first, uint64_t end, BlockFate *fate)
{
    uint64_t next, after;
    *fate = scene_fate(stage.scene, first, &next);
    while (next < end && scene_fate(stage.scene, next, &after) == *fate)
        next = after;
    return next < end ? next : end;
}

void list_blocks(FILE *out, const Focus *only)
{
    const Scene *scene = stage.scene;
    fputs("\tBlockIdx\tTo BlockIdx\tCount\tState\n", out);
    uint64_t end = only ? only->block + 1 : volume(scene->grid);
    for (uint64_t first = only ? only->block : 0, next; first < end; first = next) {
        BlockFate fate;
        next = alike_blocks(first, end, &fate);
        fprintf(out, "%c\t%s\t%s\t%" PRIu64 "\t%s\n",
                star(stage.focus.block >= first && stage.focus.block < next),
                coordinates(first, scene->grid).text, coordinates(next - 1, scene->grid).text,
                next - first, fates[fate]);
    }
}

static bool is_before(Focus a, Focus b)
{
    return a.block != b.block ? a.block < b.block : a.thread < b.thread;
}

static void print_stretch(FILE *out, const Stretch *stretch)
{
    const Scene *scene = stage.scene;
    Focus first = stretch->first, last = stretch->last;
    fprintf(out, "%c\t%s\t%s\t%s\t%s\t%" PRIu64 "\t",
            star(!is_before(stage.focus, first) && !is_before(last, stage.focus)),
            coordinates(first.block, scene->grid).text,
            coordinates(first.thread, scene->block).text, coordinates(last.block, scene->grid).text,
            coordinates(last.thread, scene->block).text,
            (last.block - first.block) * volume(scene->block) + last.thread - first.thread + 1);
    print_position(out, stretch->fate, &stretch->position);
}

static void extend(FILE *out, Stretch *open, bool *is_open, Stretch next)
{
    const Position *a = &open->position, *b = &next.position;
    if (*is_open && open->fate == next.fate && a->routine == b->routine && a->index == b->index &&
        a->state == b->state && a->barrier == b->barrier) {
        open->last = next.last;
        return;
    }
    if (*is_open)
        print_stretch(out, open);
    *open = next;
    *is_open = true;
}

// By lane. One that has exited has no routine. Returns how many lanes the warp has.
static uint32_t spread_positions(uint64_t block, uint32_t warp, Position lanes[HGGC_LANES])
{
    const Scene *scene = stage.scene;
    Position all[HGGC_LANES];
    memset(lanes, 0, HGGC_LANES * sizeof *lanes);
    for (uint32_t i = scene->source->positions(scene_block(scene, block), warp, all); i-- > 0;) {
        FOR_EACH_BIT (lane, all[i].lanes)
            lanes[lane] = all[i];
    }
    uint64_t left = volume(scene->block) - warp * HGGC_LANES;
    return left < HGGC_LANES ? left : HGGC_LANES;
}

static BlockFate fate_of(const Position *position)
{
    return position->routine ? BLOCK_RESIDENT : BLOCK_EXITED;
}

void list_threads(FILE *out, const Focus *only)
{
    const Scene *scene = stage.scene;
    fputs("\tBlockIdx\tThreadIdx\tTo BlockIdx\tThreadIdx\tCount\tState\tPC\tLine\n", out);
    Stretch open = {0};
    bool is_open = false;
    uint64_t end = only ? only->block + 1 : volume(scene->grid);
    for (uint64_t block = only ? only->block : 0, next; block < end; block = next) {
        BlockFate fate = scene_fate(scene, block, &next);
        next = next < end ? next : end;
        if (fate != BLOCK_RESIDENT)
            extend(out, &open, &is_open,
                   (Stretch){{block}, {next - 1, volume(scene->block) - 1}, fate});
        for (uint32_t warp = 0; fate == BLOCK_RESIDENT && warp < scene_warp_count(scene); warp++) {
            Position lanes[HGGC_LANES];
            for (uint32_t lane = 0, count = spread_positions(block, warp, lanes); lane < count;
                 lane++) {
                Focus one = {block, warp * HGGC_LANES + lane};
                extend(out, &open, &is_open,
                       (Stretch){one, one, fate_of(&lanes[lane]), lanes[lane]});
            }
        }
    }
    print_stretch(out, &open);
}

void list_warps(FILE *out, const Focus *only)
{
    const Scene *scene = stage.scene;
    Focus focus = only ? *only : stage.focus;
    fputs("\tWarp\tActive Lanes\tDivergent Lanes\tBlockIdx\tFirst ThreadIdx\tState\tPC\tLine\n",
          out);
    for (uint32_t warp = 0; warp < scene_warp_count(scene); warp++) {
        Position lanes[HGGC_LANES];
        spread_positions(focus.block, warp, lanes);
        bool has_focus =
            focus.block == stage.focus.block && warp == stage.focus.thread / HGGC_LANES;
        uint32_t living = 0, active = 0;
        for (uint32_t lane = 0; lane < HGGC_LANES; lane++)
            living |= (uint32_t)(lanes[lane].routine != NULL) << lane;
        const Position *shown = &lanes[has_focus ? stage.focus.thread % HGGC_LANES
                                       : living  ? (uint32_t)__builtin_ctz(living)
                                                 : 0];
        FOR_EACH_BIT (lane, living)
            active |= (uint32_t)(lanes[lane].routine == shown->routine &&
                                 lanes[lane].index == shown->index)
                      << lane;
        fprintf(out, "%c\t%u\t0x%08x\t0x%08x\t%s\t%s\t", star(has_focus), warp, active,
                living & ~active, coordinates(focus.block, scene->grid).text,
                coordinates(warp * HGGC_LANES + (active ? __builtin_ctz(active) : 0), scene->block)
                    .text);
        print_position(out, fate_of(shown), shown);
    }
}

void list_lanes(FILE *out, const Focus *only)
{
    Focus focus = only ? *only : stage.focus;
    uint32_t warp = focus.thread / HGGC_LANES;
    Position lanes[HGGC_LANES];
    fputs("\tLane\tThreadIdx\tState\tPC\tLine\n", out);
    for (uint32_t lane = 0, count = spread_positions(focus.block, warp, lanes); lane < count;
         lane++) {
        uint32_t thread = warp * HGGC_LANES + lane;
        fprintf(out, "%c\t%u\t%s\t",
                star(focus.block == stage.focus.block && thread == stage.focus.thread), lane,
                coordinates(thread, stage.scene->block).text);
        print_position(out, fate_of(&lanes[lane]), &lanes[lane]);
    }
}
