// Sees each write to global and shared memory, for watchpoints and for going backwards.

#include "gdb-ppu/agent/history.h"

#include <stdlib.h>
#include <string.h>

// 0 if it does not concern this block, or its memory has gone.
static uint64_t host_address(const Run *run, const Watchpoint *watchpoint, const HggcBlock *block)
{
    uint64_t start, size;
    if (watchpoint->launch)
        return watchpoint->launch == run->scene.serial &&
                       watchpoint->block == resident_of(block)->number
                   ? (uintptr_t)block->shared + watchpoint->address
                   : 0;
    return debugging->findRegion(watchpoint->address, &start, &size) &&
                   watchpoint->address + watchpoint->size <= start + size
               ? watchpoint->address
               : 0;
}

void watches_remember(Run *run, const HggcBlock *block)
{
    const Orders *orders = run->orders;
    if (!run->watched && !(run->watched = calloc(orders->watchpoint_count, LARGEST_WATCH)))
        return;
    for (size_t i = 0; i < orders->watchpoint_count; i++) {
        uint64_t address = host_address(run, &orders->watchpoints[i], block);
        if (address)
            memcpy(run->watched[i], (const void *)address, orders->watchpoints[i].size);
    }
}

static uint64_t lane_address(const HggcEvent *event, const HggcAccess *access, uint32_t lane)
{
    return hggcAddress(access, lane) +
           (access->space == HGGC_SHARED ? (uintptr_t)event->block->shared : 0);
}

static void print_hex(FILE *out, const uint8_t *bytes, size_t size, char end)
{
    while (size--)
        fprintf(out, "%02x", *bytes++);
    fputc(end, out);
}

// The innermost that is not in the toolkit's headers, where atomicAdd and its like are.
static void print_own_line(FILE *out, const HggcBlock *block, uint32_t thread)
{
    HggcFrame frames[16];
    uint32_t count = debugging->frames(block, thread, frames, COUNT_OF(frames));
    for (uint32_t i = 0; i < count; i++) {
        const Routine *routine = code_of(frames[i].instruction->function)->routine;
        for (Spot spot = routine->spots[frames[i].instruction->index];;
             spot = spot_within(spot, spot.scope->outer)) {
            const char *file = shadow_file_name(routine->shadow, spot.file);
            const char *toolkit = strstr(file, "cuda");
            if (spot.line && !(toolkit && strstr(toolkit, "/include/"))) {
                fprintf(out, " at %s:%u", file, spot.line);
                return;
            }
            if (!spot.scope)
                break;
        }
    }
}

static char *describe_write(const Run *run, const HggcEvent *event, uint32_t writers,
                            const uint8_t *const values[2], size_t size)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    bool is_backward = run->mode >= MODE_SCAN;
    print_hex(out, values[is_backward], size, ' ');
    print_hex(out, values[!is_backward], size, '\n');
    Focus last = focus_on(event, 0x80000000u >> __builtin_clz(writers));
    fprintf(out, "Written by thread %s in block %s",
            coordinates(last.thread, run->scene.block).text,
            coordinates(last.block, run->scene.grid).text);
    print_own_line(out, event->block, last.thread);
    if (writers & (writers - 1))
        fprintf(out, ", the last of %d lanes of its warp", __builtin_popcount(writers));
    fclose(out);
    return text;
}

// A store is shown before it happens, and any other write after.
static void check(Run *run, size_t index, const HggcEvent *event, const HggcAccess *access)
{
    const Watchpoint *watchpoint = &run->orders->watchpoints[index];
    uint64_t start = host_address(run, watchpoint, event->block), size = watchpoint->size;
    bool is_store = facts_of(event->instruction)->is_store;
    uint8_t after[LARGEST_WATCH], stored[HGGC_LARGEST_STORE];
    uint32_t writers = 0;
    FOR_EACH_BIT (lane, start ? event->lanes : 0) {
        uint64_t address = lane_address(event, access, lane);
        if (address >= start + size || address + access->size <= start)
            continue;
        if (!writers)
            memcpy(after, (const void *)start, size);
        writers |= 1u << lane;
        bool is_known = is_store && device->readStored(event, lane, stored);
        for (uint64_t i = 0; is_known && i < access->size; i++) {
            if (address + i - start < size)
                after[address + i - start] = stored[i];
        }
    }
    const uint8_t *before = is_store       ? (const uint8_t *)start
                            : run->watched ? run->watched[index]
                                           : NULL;
    if (!writers || !before || !memcmp(before, after, size))
        return;
    Stop stop = {STOP_WATCH, focus_on(event, 0x80000000u >> __builtin_clz(writers)),
                 .watch = watchpoint->number,
                 .message =
                     describe_write(run, event, writers, (const uint8_t *[]){before, after}, size)};
    if (run->mode >= MODE_SCAN)
        replay_note_write(run, stop);
    else if (run->mode == MODE_HALT)
        free(stop.message);
    else
        steer_halt(run, stop);
}

// Narrows a range to the side of each watchpoint that the address is on.
static void avoid_watchpoints(const Run *run, bool is_shared, uint64_t address, uint64_t range[2])
{
    for (size_t i = 0; i < run->orders->watchpoint_count; i++) {
        const Watchpoint *watchpoint = &run->orders->watchpoints[i];
        uint64_t start = watchpoint->address, end = start + watchpoint->size;
        if (!watchpoint->launch == is_shared)
            continue;
        if (address >= end)
            range[0] = end > range[0] ? end : range[0];
        else
            range[1] = start < range[1] ? start : range[1];
    }
}

static void save_global(Run *run, const HggcEvent *event, const HggcAccess *access,
                        uint64_t kept[2])
{
    uint32_t last = 31 - __builtin_clz(event->lanes);
    FOR_EACH_BIT (lane, event->lanes) {
        uint64_t address = hggcAddress(access, lane), end = hggcAddress(access, last);
        if (address < kept[0] || address + access->size > kept[1])
            history_save(run, address, access->size, kept);
        if (access->isLinear && end >= kept[0] && end + access->size <= kept[1])
            break;
    }
}

uint32_t watches_access(void *data, const HggcEvent *event, const HggcAccess *access)
{
    Run *run = run_of(event->block->launch);
    if (!run || !page || access->kind == HGGC_READ || access->space == HGGC_LOCAL)
        return 0;
    bool is_shared = access->space == HGGC_SHARED;
    uint64_t range[2] = {0, is_shared ? run->launch->sharedSize : 0};
    if (!is_shared)
        save_global(run, event, access, range);
    for (size_t i = 0; i < run->orders->watchpoint_count; i++)
        check(run, i, event, access);
    avoid_watchpoints(run, is_shared, hggcAddress(access, __builtin_ctz(event->lanes)), range);
    // Generic addresses of shared memory would pass for global ones in a range with no end.
    bool is_open = range[1] == INT64_MAX || !range[0];
    if (range[0] < range[1] && (is_shared || !is_open || !run->orders->watchpoint_count))
        device->exempt(event, range[0], range[1] - range[0]);
    return 0;
}
