// The few instructions that move between the device's stack and the stubs'.
#pragma once

#include "gdb-ppu/agent/stage.h"

// Saves the caller's registers in *saved, and goes to `pc` with that stack and result. Returns what
// another context_switch passes, or else the return address of the stub that calls the thunk.
uint64_t context_enter(void **saved, uint64_t pc, uint64_t sp, const Result *result);
// Saves likewise, and goes on with a context that was saved earlier.
uint64_t context_switch(void **saved, void *other, uint64_t passed);

// What every stub calls. It goes on with this context, if it has this stack pointer.
GUEST_EXPORT void ppu_gdb_thunk(void);
extern void *device_context;
extern uint64_t thunk_stack;

// A stub with no instruction, where the extension has a breakpoint.
GUEST_EXPORT void ppu_gdb_marker(void);
// Where a kernel's frame returns to: one that leads on to the host's frames, and one that does not.
extern const uint8_t launched_by_host[], launched_earlier[];
