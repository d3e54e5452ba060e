// The driver prints what a kernel wrote with printf on the thread that waits for it, and would do
// so again for each replay. Between these calls, that thread's standard output goes nowhere.
#pragma once

#include <stdbool.h>

// Call quiet_end only if this returns true.
bool quiet_begin(void);
void quiet_end(void);
