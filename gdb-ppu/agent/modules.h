// The shadows of the PTX that the program has brought. They last for ever, and equal texts share
// one.
#pragma once

#include "gdb-ppu/shadow/shadow.h"

// Under GDB, this also maps it and hands it to GDB. NULL, having said why, if it cannot be made.
Shadow *modules_shadow_of(const char *text, size_t size);

// The same for one that has been made already. It takes that over.
bool modules_add(Shadow *shadow);
