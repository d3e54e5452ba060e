// The host's side of a launch: its call, which waits so that GDB can show its frames, and memory.
#pragma once

#include "gdb-ppu/agent/agent.h"
#include "gdb-ppu/agent/scene.h"

// Sets the observer's callbacks for the host's events.
void host_start(HggcObserver *observer);

// NULL once too much later work has been queued.
const Origin *host_origin(const HggcWork *work);

// Has GDB stop where the launch returns, if it has not yet.
void host_stop_on_return(const Origin *origin);

// Counts the copies and launches that have begun.
extern _Atomic uint64_t host_work_begun;

// The device's memory. No allocation comes or goes until `visit` has seen them all.
void host_visit_allocations(void (*visit)(void *data, const PublishedAllocation *), void *data);
bool host_can_write(uint64_t address);
