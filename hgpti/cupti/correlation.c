#include "hgpti/cupti/correlation.h"

#include <stdatomic.h>

// Updating only in strides keeps launching threads from contending for the cache line.
enum {
    UPDATE_STRIDE = 1 << 16
};

static _Atomic uint64_t newest;

void correlation_start_again(void)
{
    newest = ((newest >> 32) + 2) << 32;
}

uint64_t correlation_widen(uint32_t id)
{
    uint64_t reference = atomic_load_explicit(&newest, memory_order_relaxed);
    int64_t distance = (int32_t)(id - (uint32_t)reference);
    if ((int64_t)reference + distance < 0)
        distance = (int64_t)(id - reference);
    if (distance >= UPDATE_STRIDE)
        atomic_store_explicit(&newest, reference + distance, memory_order_relaxed);
    return reference + distance;
}
