// What hgpti keeps for each thread that has called it.
#pragma once

#include "hgpti/guest.h"
#include "hgpti/quick_clock.h"
#include "hgpti/ranges/stack.h"
#include "hgpti/spool.h"

#include "hgpti.h"

enum {
    MAX_OPEN_CALLS = 4,
    MAX_EXTERNAL_IDS = 64,
};

// An API call that has been entered and not yet left.
typedef struct {
    uint64_t start;
    uint64_t correlation;
    uint32_t domain;
    uint32_t cbid;
    unsigned sinks;   // Who gets its record.
    unsigned covered; // Who gets the record of this call or of one that it serves.
    uint64_t subscriber_data[HGPTI_MAX_SUBSCRIBERS];
} OpenCall;

typedef struct {
    uint32_t count;
    uint64_t ids[MAX_EXTERNAL_IDS];
} ExternalIds;

typedef struct NcclThread NcclThread;

typedef struct Thread {
    struct Thread *next, *prev;
    uint32_t id;
    // Guards against a signal handler or a client's callback that calls us again.
    volatile bool in_emit;
    volatile bool in_marker;
    uint64_t last_range_id;
    QuickClock clock;
    RangeStack ranges;
    Spool spool;
    uint32_t open_call_count;
    OpenCall open_calls[MAX_OPEN_CALLS];
    ExternalIds *external_ids;  // One for each kind, allocated at first use.
    NcclThread *nccl;           // NULL until it calls NCCL.
    uint64_t latest_allocation; // As its current memory call began.
} Thread;

extern __thread Thread *thread_self __attribute__((tls_model("initial-exec")));

Thread *thread_create(void);

// NULL when memory has run out.
static inline Thread *thread_current(void)
{
    return LIKELY(thread_self) ? thread_self : thread_create();
}

// Guards the list of threads, and the memory of each one's range stack.
extern pthread_mutex_t threads_lock;
extern Thread *threads;

void thread_after_fork(void);
