// The breakpoints, watchpoints and settings, as the extension last wrote them.
#pragma once

#include "gdb-ppu/agent/agent.h"

enum {
    LARGEST_WATCH = 4096
};

typedef struct {
    uint64_t address;
    uint64_t spent_in; // The launch that it has had its one stop in, or 0.
    bool wants_each_lane;
    const char *condition; // May be empty.
} Breakpoint;

typedef struct {
    uint32_t number;
    uint64_t launch; // With the block, for shared memory. Else 0.
    uint64_t block;
    uint64_t address; // In its space.
    uint32_t size;
} Watchpoint;

typedef struct {
    uint64_t generation;
    Breakpoint *breakpoints; // By address.
    size_t breakpoint_count;
    Watchpoint *watchpoints;
    size_t watchpoint_count;
    bool breaks_on_launch;
    bool blocks_launches;
    bool records;
    char *text;
    _Atomic uint32_t references;
} Orders;

// Never NULL.
Orders *orders_take(void);
void orders_release(Orders *orders);

// The first of those at an address, or NULL.
const Breakpoint *orders_breakpoint_at(const Orders *orders, uint64_t address);
