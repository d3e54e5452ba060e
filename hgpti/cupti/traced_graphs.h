// The executable graphs that CUPTI has instrumented.
//
// cuptiFinalize restores a graph whose last launch was traced. One that has been launched untraced
// since is stale: it still uses CUPTI's memory, and faults once that is gone. Tracing one more
// launch of it mends that. All this was seen with CUPTI 13.0, and is not documented.
#pragma once

#include "hgpti/call_table.h"
#include "hgpti/cupti/library.h"

typedef enum {
    GRAPH_TRACING_OFF,
    GRAPH_TRACING_CHANGES,
    GRAPH_TRACING_ON,
    GRAPH_TRACING_STATES = 4,
} GraphTracing;

void traced_graphs_set_tracing(GraphTracing tracing);

// For the driver's calls that launch, change or destroy an executable graph.
void traced_graphs_follow_call(const CallInfo *call, const CUpti_CallbackData *data);

bool traced_graphs_exist(void);
bool traced_graphs_are_stale(void);
void traced_graphs_forget(void);
