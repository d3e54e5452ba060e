// When this process's device code was built, which its PTX does not say.
#pragma once

#include <stdbool.h>
#include <time.h>

// Whether a time is after that of the program, or of any library of the user's, with device code.
bool is_after_build(struct timespec time);
