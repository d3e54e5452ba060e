// Restoring a checkpoint takes back every write since it was saved, to device and to pinned memory.
// So a kernel is replayed only while no other thread or process is known to write there.
#pragma once

#include <stdbool.h>

// Another GPU or process has been given access to our memory.
void writers_note_sharing(void);
// The calling thread allocates pinned or managed memory, or launches a kernel, whose name may be
// NULL.
void writers_note_pinning(void);
void writers_note_launch(const char *kernel);

// Whether memory is shared, two live threads have such memory, or one that has it launches
// nothing, as a data loader's does.
bool writers_exist(void);

bool kernel_is_collective(const char *kernel);
