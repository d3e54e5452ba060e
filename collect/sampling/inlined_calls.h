// The lines at which a compilation unit's own code calls the functions that were inlined into it.
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

typedef struct {
    uint64_t start, size; // Of a part of the inlined code.
    const char *file;     // It lasts as long as the unit's Dwarf.
    int line;
} InlinedCall;

// Of calls within calls, only the outermost that is not made in a toolchain's header.
GArray *inlined_calls_read(Dwarf_Die *unit);
// NULL if no call covers the address.
const InlinedCall *inlined_calls_find(const GArray *calls, uint64_t address);
