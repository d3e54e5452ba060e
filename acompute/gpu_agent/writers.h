// Restoring a checkpoint takes back every write since it was saved, to device and to pinned memory.
// So a kernel is replayed only while nothing but the program's launching threads can write there.
#pragma once

#include <stdbool.h>

// Another GPU or process has been given access to our memory.
void writers_note_sharing(void);
// The calling thread allocates pinned memory, or launches a kernel, whose name may be NULL.
void writers_note_pinning(void);
void writers_note_launch(const char *kernel);

// Whether memory is shared, or a thread that pins memory and launches nothing, as a data loader's
// does, is still there.
bool writers_exist(void);

bool kernel_is_collective(const char *kernel);
