// ppu-gdb's guest. Under GDB it steers launches and shows their threads as shadow code. Elsewhere
// it only writes core dumps.
#pragma once

#include "gdb-ppu/protocol.h"
#include "hgpti/guest.h"
#include "runtime/include/hggc_debugger.h"

extern const HggcDevice *device;
extern const HggcDebugging *debugging;
extern uint32_t agent_slot; // In the device's `data` arrays.

// NULL unless GDB is tracing this process.
extern Page *page;

// link.c. False, with nothing changed, if GDB is not tracing this process.
bool link_open(void);
// For free(). NULL without a folder, or memory.
char *link_path(const char *name);

// Has the extension act, if there is one. It has a breakpoint here.
GUEST_EXPORT void ppu_gdb_notice(NoticeKind kind, const char *text);
__attribute__((format(printf, 1, 2))) void agent_say(const char *format, ...);

#define FOR_EACH_BIT(bit, mask)                                                                    \
    for (uint32_t bit##_left = (mask), bit; bit##_left && (bit = __builtin_ctz(bit##_left), 1);    \
         bit##_left &= bit##_left - 1)
