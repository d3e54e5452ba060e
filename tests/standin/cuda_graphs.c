// Graphs made by stream capture. One capture can be under way at a time.

#include "tests/standin/cuda_private.h"

#include <stdlib.h>

typedef struct Node {
    struct CUgraphNode_st handle;
    Activity work;
    uint64_t duration;
    struct Node *next;
} Node;

struct CUgraph_st {
    bool can_be_traced_whole;
    bool was_traced;
    bool is_stale;
    unsigned finalizations; // As of its last launch.
    uint32_t id;
    uint32_t node_count;
    uint64_t duration;
    Node *first;
    Node **tail;
};

static CUgraph captured_graph;
static CUstream captured_stream;

static CUgraph create_graph(void)
{
    static _Atomic uint32_t last_id;
    CUgraph graph = calloc(1, sizeof *graph);
    graph->id = ++last_id;
    graph->tail = &graph->first;
    return graph;
}

static void tell_node(CUpti_CallbackId cbid, CUpti_GraphData data)
{
    tell_event(CUPTI_CB_DOMAIN_RESOURCE, cbid,
               &(CUpti_ResourceData){THE_CONTEXT, .resourceDescriptor = &data});
}

static Node *add_node(CUgraph graph, const Activity *work, uint64_t duration)
{
    Node *node = malloc(sizeof *node);
    *node = (Node){{(uint64_t)graph->id << 32 | graph->node_count++}, *work, duration};
    node->work.graph = graph->id;
    node->work.node = node->handle.id;
    graph->duration += duration;
    *graph->tail = node;
    graph->tail = &node->next;
    tell_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
              (CUpti_GraphData){.graph = graph, .node = &node->handle});
    return node;
}

bool graph_capture(CUstream stream, const Activity *work, uint64_t duration)
{
    if (!captured_graph || stream != captured_stream)
        return false;
    add_node(captured_graph, work, duration);
    return true;
}

bool graph_spoil_capture(void)
{
    bool was_capturing = captured_graph != NULL;
    captured_graph = NULL;
    return was_capturing;
}

static CUresult begin_capture(CUstream stream)
{
    if (captured_graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    captured_stream = stream;
    captured_graph = create_graph();
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    cuStreamBeginCapture_v2_params arguments = {hStream, mode};
    return DRIVER_CALL(cuStreamBeginCapture_v2, &arguments, NULL, begin_capture(hStream));
}

static CUresult end_capture(CUgraph *graph)
{
    *graph = captured_graph;
    captured_graph = NULL;
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    cuStreamEndCapture_params arguments = {hStream, phGraph};
    return DRIVER_CALL(cuStreamEndCapture, &arguments, NULL, end_capture(phGraph));
}

static CUresult instantiate(CUgraphExec *executable, CUgraph original)
{
    CUgraph clone = create_graph();
    for (Node *node = original->first; node; node = node->next) {
        Node *copy = add_node(clone, &node->work, node->duration);
        tell_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                  (CUpti_GraphData){clone, original, &copy->handle, &node->handle});
    }
    clone->can_be_traced_whole = tool_collects(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    *executable = (CUgraphExec)clone;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    cuGraphInstantiateWithFlags_params arguments = {phGraphExec, hGraph, flags};
    return DRIVER_CALL(cuGraphInstantiateWithFlags, &arguments, NULL,
                       instantiate(phGraphExec, hGraph));
}

static atomic_uint finalizations;

void standin_note_finalize(void)
{
    finalizations++;
    standin_set_next_correlation(1);
}

static CUresult replay(CUgraph graph, uint32_t stream)
{
    if (graph->finalizations != finalizations && graph->is_stale)
        return CUDA_ERROR_LAUNCH_FAILED;
    bool is_traced = tool_collects(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    graph->was_traced = is_traced || (graph->was_traced && graph->finalizations == finalizations);
    graph->is_stale = graph->was_traced && !is_traced;
    graph->finalizations = finalizations;
    if (tool_collects(CUPTI_ACTIVITY_KIND_GRAPH_TRACE)) {
        if (!graph->can_be_traced_whole)
            abort(); // NVIDIA's crashes here.
        Activity whole = {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, .stream = stream, .graph = graph->id};
        work_enqueue(&whole, graph->duration);
        return CUDA_SUCCESS;
    }
    for (const Node *node = graph->first; node; node = node->next) {
        Activity work = node->work;
        work.stream = stream;
        work_enqueue(&work, node->duration);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    cuGraphLaunch_params arguments = {hGraphExec, hStream};
    return DRIVER_CALL(cuGraphLaunch, &arguments, NULL,
                       replay((CUgraph)hGraphExec, stream_id(hStream)));
}
