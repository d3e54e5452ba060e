// Reads a lane's GPU work in order of time, each piece with the call that launched it.
#pragma once

#include "report/analysis/host.h"

// What the parts of the analysis need to know of a lane.
typedef struct {
    Trace *trace;
    TracedProcess *process;
    const TracedGpu *gpu; // NULL for a process that has none.
    Places *places;
    uint32_t leader; // See host_new.
} LaneSource;

typedef struct {
    int64_t correlation;
    Span span;
    uint32_t thread;
    const Place *place;
    const StackNode *stack;
    bool is_awaited; // The call, or the next one, waits for the work.
    // If the work is a copy that holds up the host, why and which. Otherwise NO_USE.
    Use blocks_for;
    const Meaning *copy;
} Launch;

typedef struct {
    Entry work;
    bool has_launch;
    Launch launch; // Without one, only its place is set.
} LinkedWork;

typedef struct Linker Linker;
Linker *linker_new(const LaneSource *source);
void linker_free(Linker *linker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Linker, linker_free)

bool linker_next(Linker *linker, LinkedWork *linked);
// One of the recent launches, or NULL.
const Launch *linker_find(const Linker *linker, int64_t correlation);
// When the host last gave a sign of compiling, up to about the start of the latest work.
int64_t linker_compiler_hint(const Linker *linker);
