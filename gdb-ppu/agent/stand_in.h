// A process that shares the program's memory and that GDB does not trace, so that it can answer the
// extension while the program stands still. It ends when the extension closes its pipe. It acts for
// the host thread that shows GDB a device thread, with that one's thread-local storage. A call of a
// function in the program would do the same, but that resumes other threads, and fails in GDB 12
// and 13 on CPUs with AMX.
#pragma once

#include <stdbool.h>

// False, with errno, if it cannot.
bool stand_in_start(void);
