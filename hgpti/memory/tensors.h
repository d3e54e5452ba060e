// Follows what PyTorch's caching allocator tells its profiler, which it does with none running.
#pragma once

#include <stdint.h>

// `function` is one of the two in binding.h.
void tensors_follow(const char *function, const uint64_t *arguments);
