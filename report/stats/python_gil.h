#pragma once

#include <stdint.h>

// What a sample's thread was doing about the GIL, as a constant text.
const char *python_state_name(int64_t state);
