#pragma once

#include <stdint.h>

// CUPTI's correlation ids wrap at 2^32, which a long run passes. This gives the 64-bit id nearest
// to the newest seen, so a call and its kernel agree unless 2^31 calls lie between their records.
uint64_t correlation_widen(uint32_t id);
// CUPTI has been finalized, and will count from 1 again.
void correlation_start_again(void);
