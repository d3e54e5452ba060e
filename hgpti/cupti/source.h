// The GPU as a source of records. hgpti is CUPTI's one subscriber, on behalf of everyone else.
#pragma once

#include "hgpti/record.h"

#include "hgpti.h"

#include <stdbool.h>

// The kinds that need CUPTI.
#define SOURCE_KINDS                                                                               \
    (~(KIND_BIT(MARKER) | KIND_BIT(NAME) | KIND_BIT(DIAGNOSTIC) | KIND_BIT(EXTERNAL_CORRELATION)))

// Loads and subscribes to CUPTI, unless that is done or the process uses the built-in device.
// source_problem explains a failure.
HGptiResult source_attach(void);
const char *source_problem(void);

// False in a forked child of an attached process, where CUPTI must not be called.
bool source_is_attached(void);
// Whether the session traces the GPU or waits for the profiler API.
bool source_serves_session(void);

// Has CUPTI collect what the session, the client and the subscribers now want, and no more.
void source_reconfigure(void);
// CUPTI 13.0 crashes as it traces a graph whole, unless it was doing so when the graph was
// instantiated. So that is switched on around each instantiation, outside windows too.
void source_count_instantiation(int change);
void source_flush(bool forced);
// How many buffers, or pieces of work, have yet to give their records.
uint32_t source_pending(void);

// Gives up the subscription, unless the session needs it.
void source_release(void);
// Takes CUPTI out of the process, unless a client uses it. See detach.h for when that is safe.
bool source_finalize(void);
void source_after_fork(void);
