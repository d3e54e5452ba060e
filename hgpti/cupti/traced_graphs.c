#include "hgpti/cupti/traced_graphs.h"

#include "hgpti/guest.h"

#include <stdatomic.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

typedef struct {
    CUgraphExec handle;
    bool is_stale;
    UT_hash_handle hh;
} Graph;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Graph *graphs;
static bool has_lost_track;
// The number of changes, with the GraphTracing in its lowest bits.
static _Atomic uint32_t phase;
static __thread uint32_t phase_at_entry __attribute__((tls_model("initial-exec")));

void traced_graphs_set_tracing(GraphTracing tracing)
{
    phase = (phase / GRAPH_TRACING_STATES + 1) * GRAPH_TRACING_STATES + tracing;
}

static Graph *add(CUgraphExec handle)
{
    Graph *graph = calloc(1, sizeof *graph);
    if (graph) {
        graph->handle = handle;
        HASH_ADD_PTR(graphs, handle, graph);
        if (graph->hh.tbl)
            return graph;
    }
    free(graph);
    has_lost_track = true;
    return NULL;
}

void traced_graphs_follow_call(const CallInfo *call, const CUpti_CallbackData *data)
{
    if (data->callbackSite == CUPTI_API_ENTER)
        phase_at_entry = phase;
    // A handle can be another graph's as soon as it is destroyed.
    if ((data->callbackSite == CUPTI_API_ENTER) != (call->role == CALL_ROLE_DESTROYS_GRAPH))
        return;
    GraphTracing tracing =
        phase_at_entry == phase ? phase_at_entry % GRAPH_TRACING_STATES : GRAPH_TRACING_CHANGES;
    CUgraphExec handle = *(const CUgraphExec *)data->functionParams;
    LOCK(&lock);
    Graph *graph;
    HASH_FIND_PTR(graphs, (const void *)&handle, graph);
    if (call->role == CALL_ROLE_DESTROYS_GRAPH) {
        if (graph)
            HASH_DEL(graphs, graph);
        free(graph);
    } else if (graph || (tracing != GRAPH_TRACING_OFF && (graph = add(handle)))) {
        graph->is_stale = tracing != GRAPH_TRACING_ON || call->role != CALL_ROLE_LAUNCHES_GRAPH ||
                          *(const int *)data->functionReturnValue != CUDA_SUCCESS;
    }
}

bool traced_graphs_exist(void)
{
    LOCK(&lock);
    return graphs || has_lost_track;
}

bool traced_graphs_are_stale(void)
{
    LOCK(&lock);
    for (const Graph *graph = graphs; graph; graph = graph->hh.next) {
        if (graph->is_stale)
            return true;
    }
    return has_lost_track;
}

void traced_graphs_forget(void)
{
    LOCK(&lock);
    Graph *graph = graphs;
    HASH_CLEAR(hh, graphs);
    for (Graph *next; graph; graph = next) {
        next = graph->hh.next;
        free(graph);
    }
}
