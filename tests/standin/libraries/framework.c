// Uses the other stand-ins as PyTorch does: linked, bound at once, and loaded late and locally.

#include "hgpti/libraries/binding.h"

#include <stddef.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    RESERVED_BYTES = 1 << 20,
};

typedef struct {
    int8_t type, index;
} Device;

int cublasSgemm_v2(void *handle);
void report_memory(uintptr_t address, int64_t bytes, size_t allocated, size_t reserved,
                   Device device) __asm__(TORCH_REPORTS_MEMORY);
void report_no_memory(int64_t bytes, size_t allocated, size_t reserved,
                      Device device) __asm__(TORCH_REPORTS_NO_MEMORY);

int multiply(void)
{
    return cublasSgemm_v2(&(int){0});
}

// Negative bytes free it.
void change_tensor(int address, int bytes, int device_type)
{
    static size_t allocated;
    Device device = {(int8_t)device_type, 0};
    if (bytes > RESERVED_BYTES)
        report_no_memory(bytes, allocated, RESERVED_BYTES, device);
    else
        report_memory(address, bytes, allocated += bytes, RESERVED_BYTES, device);
}
