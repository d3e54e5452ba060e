#include "hgpti/memory/tensors.h"

#include "hgpti/emit.h"
#include "hgpti/libraries/binding.h"
#include "hgpti/memory/ledger.h"

#define MEBIBYTE (1024.0 * 1024)

// A c10::Device has its type in the low byte, and its index in the next.
enum {
    DEVICE_TYPE_CUDA = 1,
    MAX_FAILURES_TOLD = 5,
};

static void note_failure(uint64_t bytes, uint64_t allocated, uint64_t reserved, uint64_t device)
{
    static atomic_uint failures;
    if ((uint8_t)device == DEVICE_TYPE_CUDA && failures++ < MAX_FAILURES_TOLD)
        emit_diagnostic(
            "out_of_memory", 0,
            "PyTorch could not allocate %.1f MiB on device %u of process %d, with %.1f "
            "MiB allocated and %.1f MiB reserved. `asys stats -r memory_peak_sum` shows "
            "what held the most.",
            (double)bytes / MEBIBYTE, (uint8_t)(device >> 8), getpid(),
            (double)allocated / MEBIBYTE, (double)reserved / MEBIBYTE);
}

static void note_change(uint64_t address, int64_t bytes, uint64_t reserved, uint64_t device)
{
    if ((uint8_t)device != DEVICE_TYPE_CUDA)
        return;
    AllocationName name = {NAMED_BY_TENSOR, address};
    MemoryRecord facts = {.bytes = bytes,
                          .reserved = reserved,
                          .device = (uint8_t)(device >> 8),
                          .heap = HEAP_TENSORS};
    if (bytes > 0)
        ledger_allocate(name, &facts, NULL);
    else
        ledger_free(name, UINT64_MAX, &facts);
}

void tensors_follow(const char *function, const uint64_t *arguments)
{
    if (!ledger_is_kept())
        return;
    if (strcmp(function, TORCH_REPORTS_MEMORY) == 0)
        note_change(arguments[0], (int64_t)arguments[1], arguments[3], arguments[4]);
    else
        note_failure(arguments[0], arguments[1], arguments[2], arguments[3]);
}
