#include "gdb-ppu/agent/switch.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    // Below the cursor, for functions that the user calls and for signal handlers.
    STACK_ROOM = 4 << 20,
    FRAME_ROOM = 32,
    LAUNCH_ROOM = 256,
    STAGE_SIZE = STACK_ROOM + (MOST_FRAMES + 2) * FRAME_ROOM + 2 * LAUNCH_ROOM,
    RESUMED_BY_STAND_IN = 1,
};

Stage stage;
pthread_mutex_t stage_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t cursor, launch_frame;
static void *stand_in_context;

static uint64_t *word_at(uint64_t address, int offset)
{
    return (uint64_t *)(address + offset);
}

// GDB wants each frame to lie above the one that it called, and the host's come last.
bool stage_open(void)
{
    void *room = mmap(NULL, STAGE_SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    cursor = (uintptr_t)room + STACK_ROOM;
    thunk_stack = cursor - sizeof(uint64_t);
    launch_frame = (uintptr_t)room + STAGE_SIZE - LAUNCH_ROOM;
    page->sp = cursor;
    if (room != MAP_FAILED)
        *word_at(stage_thunk_pointer(), 0) = (uintptr_t)ppu_gdb_thunk;
    return room != MAP_FAILED;
}

uint32_t stage_thunk_pointer(void)
{
    return launch_frame + LAUNCH_ROOM - sizeof(uint64_t);
}

// Returns where the kernel's frame returns to.
static uint64_t build_launch_frame(const Origin *origin)
{
    if (!origin || !origin->is_waiting || !origin->depth)
        return (uintptr_t)launched_earlier;
    *word_at(launch_frame, FRAME_RETURN) = origin->returns[0];
    memcpy(word_at(launch_frame, FRAME_HOST_REGISTERS), origin->registers,
           sizeof origin->registers);
    return (uintptr_t)launched_by_host;
}

// A frame's address depends only on its depth, since GDB knows a frame by that.
bool stage_focus(Focus focus)
{
    const Stack *stack = scene_stack(stage.scene, focus);
    if (!stack)
        return false;
    scene_fill_modules(stage.scene, stack);
    uint64_t pc = build_launch_frame(stage.scene->origin), caller = launch_frame;
    uint64_t address = launch_frame - LAUNCH_ROOM;
    for (uint32_t level = stack->depth; level-- > 0; caller = address, address -= FRAME_ROOM) {
        const Frame *frame = &stack->frames[level];
        *word_at(address, CURSOR_FRAME) = caller;
        *word_at(address, FRAME_RETURN) = pc;
        *word_at(address, FRAME_WORDS) = (uintptr_t)frame->words;
        pc = routine_stub(frame->routine, frame->index + (level > 0));
    }
    *word_at(cursor, CURSOR_FRAME) = caller;
    page->pc = pc;
    stage.focus = focus;
    return true;
}

static uint64_t enter(uint64_t pc, uint64_t sp)
{
    return context_enter(&device_context, pc, sp, &stage.result);
}

// GDB waits at the `ret` of the stub that it stepped, with that stub's frame.
static uint64_t finish_step(uint64_t returns, uint64_t old_frame)
{
    *word_at(cursor, 0) = old_frame;
    *word_at(thunk_stack, 0) = page->pc;
    return enter(returns, thunk_stack);
}

// Returns the address after the call in the stub that GDB let run, or 0 if it did not stop.
static uint64_t show_to_gdb(StopReason reason, uint64_t returns, uint64_t old_frame)
{
    if (reason == STOP_STEP && returns)
        return finish_step(returns, old_frame);
    if (reason == STOP_STEP || reason == STOP_BREAKPOINT)
        return enter(page->pc, cursor);
    uint64_t left_by = enter((uintptr_t)ppu_gdb_marker, cursor);
    return !left_by && reason == STOP_EXCEPTION ? enter(page->pc - 1, cursor) : left_by;
}

Verdict stage_show(Scene *scene, Focus focus, StopReason reason, const char *message,
                   uint64_t returns)
{
    if (!stage.is_by_stand_in) {
        pthread_mutex_lock(&stage_lock);
        stage.thread_pointer = (void *)pthread_self();
    }
    stage.scene = scene;
    uint64_t old_frame = *word_at(cursor, CURSOR_FRAME), stops = page->stops, left_by = 0;
    bool is_alive = stage_focus(focus);
    snprintf(page->message, sizeof page->message, "%s", message ? message : "");
    page->launch = scene->serial;
    page->reason = reason;
    if (stage.is_by_stand_in) {
        stage.is_by_stand_in = false;
        left_by = context_switch(&device_context, stand_in_context, 0);
        stops--;
    } else if (is_alive) {
        page->host_thread = gettid();
        left_by = show_to_gdb(reason, returns, old_frame);
    }
    if (left_by == RESUMED_BY_STAND_IN)
        return (Verdict){true};
    if (left_by && (left_by & -STUB_SIZE) != page->pc)
        agent_say("a device thread cannot jump, so it goes on from where it was");
    page->host_thread = 0;
    pthread_mutex_unlock(&stage_lock);
    bool steps = left_by && *(const uint8_t *)left_by == BREAKPOINT_BYTE;
    return (Verdict){left_by && page->stops != stops, steps ? left_by : 0};
}

void stage_run(void)
{
    stage.is_by_stand_in = true;
    context_switch(&stand_in_context, device_context, RESUMED_BY_STAND_IN);
}

bool stage_awaits_return(void)
{
    return *(const volatile uint8_t *)launched_by_host == BREAKPOINT_BYTE ||
           *(const volatile uint8_t *)launched_earlier == BREAKPOINT_BYTE;
}
