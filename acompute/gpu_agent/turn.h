// While a kernel is measured, no other thread may give the GPU work: it would be counted too, and
// restoring memory would undo it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Around any call that works on the GPU or its memory.
void turn_share(void);
void turn_stop_sharing(void);

// Only one thread has the turn. False if others' calls, which may be waiting for a kernel that
// waits for this thread, are still going after that long. It has the turn even then.
bool turn_take(uint64_t patience_ns);
void turn_give_back(void);
