// The process's live allocations. They are followed outside windows too, since what was allocated
// earlier is most of what is held.
#pragma once

#include "hgpti/session.h"

// Names that can be equal in value and still stand for different things.
typedef enum {
    NAMED_BY_ADDRESS,
    NAMED_BY_HANDLE,
    NAMED_BY_MAPPING, // Of a handle. It is no allocation, but keeps one alive.
    NAMED_BY_ARRAY,
    NAMED_BY_TENSOR,
} NameSpace;

typedef struct {
    uint64_t space;
    uint64_t value;
} AllocationName;

static inline bool ledger_is_kept(void)
{
    const Control *control = session();
    return control && (control->settings.kinds & KIND_BIT(MEMORY_CHANGE)) &&
           !(session_state() & STATE_ENDED);
}

// `facts` has the correlation, bytes, reserved, device, heap and source. The allocation ends with
// `context`, unless that is NULL.
void ledger_allocate(AllocationName name, const MemoryRecord *facts, const void *context);

// The number of the latest allocation. Once a free has begun, another thread can be given the name,
// so ledger_free leaves alone any allocation after the one that was latest then.
uint64_t ledger_latest(void);
// `facts` has the correlation and reserved.
void ledger_free(AllocationName name, uint64_t latest, const MemoryRecord *facts);
void ledger_end_context(const void *context);

// Virtual memory lasts until it has been released, as often as it was retained, and unmapped.
void ledger_retain(uint64_t handle);
void ledger_map(uint64_t address, uint64_t bytes, uint64_t handle);
void ledger_unmap(uint64_t address, uint64_t bytes, uint64_t latest, uint64_t correlation);

// Records what is held from before the window, if one is open.
void ledger_catch_up(void);
void ledger_after_fork(void);
