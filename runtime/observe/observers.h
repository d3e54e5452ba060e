// The observers that the user named, loaded at first use.
#pragma once

#include "runtime/include/hggc_observer.h"

// clang-format off
#define LAUNCH_CALLBACKS(X)                                                                        \
    X(launchBegin) X(launchEnd) X(blockBegin) X(blockEnd) X(before) X(after) X(access) X(meeting)  \
    X(barrier) X(fault) X(entered) X(passed) X(arrived)
// clang-format on

typedef struct Observers {
    HggcObserver each[HGGC_MAX_OBSERVERS];
    uint32_t count;
    uint32_t flags;   // Of them all.
    uint32_t padding; // The largest.
    const HggcObserver *debugger;
    // Those that have each callback, so that a frequent event does not ask the others.
    struct {
#define MASK_FOR(callback) uint32_t callback;
        LAUNCH_CALLBACKS(MASK_FOR)
    } having;
} Observers;

// NULL when there are none.
const Observers *observers_loaded(void);

static inline bool observers_spread_allocations(void)
{
    return observers_loaded() && observers_loaded()->flags & HGGC_SPREAD_ALLOCATIONS;
}

// Those among `mask`, by number, that have the callback.
#define FOR_EACH_OBSERVER(observer, all, mask, callback)                                           \
    for (uint32_t untold = (mask) & ((1u << (all)->count) - 1); untold; untold &= untold - 1)      \
        for (const HggcObserver *observer = &(all)->each[__builtin_ctz(untold)];                   \
             observer && observer->callback; observer = NULL)

HggcObserver *observers_add(void);

extern const HggcDevice observer_services;
