// How much memory each process held, and who held it at the peak.
#pragma once

#include "report/stats/call_tree.h"
#include "report/stats/groups.h"

// Of one process, heap and device. The selection chooses the moments that count, and whatever was
// allocated outside it still adds to what is held then.
typedef struct {
    int64_t process, heap, device, gpu;     // The last two are NO_ID for host and managed memory.
    int64_t peak, peak_time, peak_reserved; // The last is NO_ID but for PyTorch's tensors.
    int64_t held_at_end, allocations, frees;
} HeapUse;

// HeapUses, the highest peak first.
GArray *heap_uses_read(Query *query);
const char *heap_name(int64_t heap);

StackScan *heap_stacks_new(Query *query);
// The sizes of the allocations that made up the peak, the largest total first. A key's `name` is
// the frame that says the most, or with `by_stack` the whole stack.
Groups *heap_peak_holders(Query *query, StackScan *stacks, const HeapUse *use, bool by_stack);
