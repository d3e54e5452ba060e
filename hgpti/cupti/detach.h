// Takes CUPTI out of a program that runs on while nothing is recorded, and brings it back.
//
// Until cuptiFinalize, even an idle CUPTI costs a quarter of a microsecond for each node of a
// replayed graph, and once it has traced a launch, about one for every launch. But that must be
// called as an API call returns, and it waits for the whole device, which would hang a program
// whose running kernel waits for its host. So it is called only as a synchronisation returns, with
// one context, that context idle, no graph being captured, and none stale (see traced_graphs.h).
#pragma once

#include "hgpti/call_table.h"
#include "hgpti/cupti/library.h"

// The session has all the records of the windows up to that of `state`.
void detach_request(uint64_t state);
// Brings CUPTI back for a window, and gives up retracing in time. True while that goes on.
bool detach_poll(void);
// If CUPTI is out, no start need wait for this process any more.
void detach_end_absence(void);

// These hold only until the next window opens.
bool detach_is_due(void);
// GPU work is being traced again, only so that no graph is stale.
bool detach_retraces(void);
bool detach_has_retraced(void);

void detach_count_context(CUcontext context);
void detach_note_context_record(uint32_t id);
// Whether detach_note_graph needs to hear of graph nodes.
bool detach_watches_graphs(void);
void detach_note_graph(void);

// Whether detach_follow_call needs to see this call.
bool detach_watches(uint32_t domain, const CallInfo *call);
void detach_follow_call(const CallInfo *call, const CUpti_CallbackData *data, bool is_outermost);
