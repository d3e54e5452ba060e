// A running launch as a scene.

#include "gdb-ppu/agent/run.h"

#include <stdlib.h>
#include <string.h>

__thread Resident *residents;
Run *_Atomic runs[MOST_RUNS];

Resident *run_resident(const Run *run, uint64_t number)
{
    Resident *resident = residents;
    while (resident && (resident->number != number || resident->block->launch != run->launch))
        resident = resident->next;
    return resident;
}

static uint32_t positions(const SceneBlock *block, uint32_t warp, Position all[HGGC_LANES])
{
    HggcPosition found[HGGC_LANES];
    uint32_t count = 0;
    for (uint32_t i = 0, end = debugging->positions(block->source, warp, found); i < end; i++) {
        const HggcInstruction *instruction = found[i].instruction;
        const Routine *routine = instruction ? code_of(instruction->function)->routine : NULL;
        if (routine)
            all[count++] = (Position){routine,        instruction->index, found[i].lanes,
                                      found[i].state, found[i].barrier,   found[i].hasBegun};
    }
    return count;
}

static bool read_frame(Scene *scene, const SceneBlock *block, uint32_t thread, Frame *frame)
{
    const HggcInstruction *instruction = frame->source.instruction;
    const Routine *routine = frame->routine = code_of(instruction->function)->routine;
    frame->index = instruction->index;
    frame->locals = (uintptr_t)frame->source.locals;
    if (!routine || !(frame->words = arena_alloc(&scene->arena, (routine_word_count(routine) + 1) *
                                                                    sizeof(uint64_t))))
        return false;
    for (uint32_t i = 0; i < routine->body->register_count; i++)
        frame->words[i] = debugging->readRegister(block->source, thread, &frame->source, i);
    return true;
}

static bool read_stack(Scene *scene, const SceneBlock *block, Stack *stack)
{
    HggcFrame *found = malloc(MOST_FRAMES * sizeof *found);
    uint32_t thread = stack->focus.thread;
    stack->depth = found ? debugging->frames(block->source, thread, found, MOST_FRAMES) : 0;
    bool is_read = (stack->frames = arena_alloc(&scene->arena, (stack->depth + 1) * sizeof(Frame)));
    for (uint32_t i = 0; is_read && i < stack->depth; i++) {
        stack->frames[i].source = found[i];
        is_read = read_frame(scene, block, thread, &stack->frames[i]);
    }
    free(found);
    return is_read;
}

static bool find_variable(const Scene *scene, const Routine *routine, const char *name,
                          HggcVariable *variable)
{
    static __thread const HggcFunction *recent;
    static __thread uint64_t recent_serial;
    const HggcLaunch *launch = scene->run->launch;
    if (!recent || recent_serial != scene->serial || code_of(recent)->routine != routine) {
        recent_serial = scene->serial;
        for (recent = launch->function;
             recent && (!code_of(recent) || code_of(recent)->routine != routine);)
            recent = recent->next;
    }
    return recent && debugging->findVariable(launch, recent, name, variable);
}

static const SceneSource live = {positions, read_stack, find_variable};

static int compare_blocks(const void *a, const void *b)
{
    uint64_t first = ((const SceneBlock *)a)->number, second = ((const SceneBlock *)b)->number;
    return (first > second) - (first < second);
}

bool run_freeze(Run *run)
{
    Scene *scene = &run->scene;
    ArenaList blocks = {0};
    for (const Resident *resident = residents; resident; resident = resident->next) {
        HggcBlock *block = resident->block;
        if (block->launch != run->launch)
            continue;
        SceneBlock *added = arena_list_extend(&scene->arena, &blocks, 1, sizeof *added);
        if (!added)
            return false;
        *added = (SceneBlock){resident->number, (uintptr_t)block->shared, (uintptr_t)block->stacks,
                              block};
    }
    if (blocks.count)
        qsort(blocks.items, blocks.count, sizeof(SceneBlock), compare_blocks);
    scene->source = &live;
    scene->blocks = blocks.items;
    scene->block_count = blocks.count;
    scene->early = run->early;
    return true;
}

// A variable may be in several registers at once, any of which later code may read.
static void write_copies(const HggcBlock *block, uint32_t thread, const Frame *frame,
                         uint32_t changed)
{
    for (const Storage *storage = frame->routine->storages; storage; storage = storage->next) {
        const Span *span = storage_at(storage, frame->index);
        if (!span || span->places[0]->kind != PLACE_WORD || span->places[0]->index != changed)
            continue;
        for (uint32_t i = 1; i < span->count; i++) {
            if (span->places[i]->kind == PLACE_WORD)
                debugging->writeRegister(block, thread, &frame->source, span->places[i]->index,
                                         frame->words[changed]);
        }
    }
}

void run_thaw(Run *run)
{
    Scene *scene = &run->scene;
    for (const Stack *stack = scene->stacks; stack; stack = stack->next) {
        const HggcBlock *block = scene_block(scene, stack->focus.block)->source;
        for (const Frame *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
            for (uint32_t i = 0; i < frame->routine->body->register_count; i++) {
                if (frame->words[i] == frame->words_as_read[i])
                    continue;
                debugging->writeRegister(block, stack->focus.thread, &frame->source, i,
                                         frame->words[i]);
                write_copies(block, stack->focus.thread, frame, i);
            }
        }
    }
    for (size_t i = 0; page && page->changed_launch == scene->serial && i < scene->block_count; i++)
        debugging->reloadParameters(scene->blocks[i].source);
    scene->block_count = 0;
    scene_forget(scene);
}
