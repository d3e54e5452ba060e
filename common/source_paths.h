// Whose code a source file holds, judged by its path.
#pragma once

#include <stdbool.h>

// A header of the system, the compiler or the CUDA runtime, or a stub that nvcc wrote.
bool source_is_of_toolchain(const char *path);
