// Replays what a process's threads did, in order of time.
#pragma once

#include "report/analysis/places.h"
#include "report/analysis/trace.h"

// What a thread was doing at a moment.
typedef struct {
    Use use; // NO_USE for code of which nothing is known.
    const Place *place;
    const Meaning *meaning; // Of the call that it was in, or NULL.
    const StackNode *stack;
    const Entry *call;
    const Entry *copy; // The copy's call that it was in, or was waiting for.
    int64_t until;     // It holds until then, or until the next entry.
} Activity;

// The leading thread is the one that runs the steps. Threads that only serve it, as PyTorch's does
// for the backward pass, are taken to be in its ranges.
typedef struct Host Host;
Host *host_new(const Trace *trace, const TracedProcess *process, Places *places, uint32_t leader);
void host_free(Host *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Host, host_free)

// Plays the next entry, if it starts by `time`.
bool host_play(Host *host, int64_t time, Entry *entry);
// `time` must not be before the last entry played, nor before an earlier question's.
Activity host_activity(Host *host, uint32_t index, int64_t time);
