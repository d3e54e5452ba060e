// The private channel from the stand-in driver to the stand-in CUPTI.
#pragma once

#include <cupti.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

enum {
    CONTEXT_ID = 1,
    NULL_STREAM_ID = 7,
    SECOND_NS = 1000000000,
};

#define THE_CONTEXT ((CUcontext)CONTEXT_ID)
#define GPU_NAME "Stand-in GPU"

struct CUfunc_st {
    const char *name;
    uint64_t duration;
    atomic_bool is_loaded;
};

struct CUgraphNode_st {
    uint64_t id; // The graph's id is its upper half.
};

typedef struct {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId cbid;
    const char *name;
    const void *parameters;
    const char *symbol;
    int result;
    uint32_t correlation;
    uint64_t subscriber_data;
} Call;

// Whatever may become an activity record. Times are the device's, and may lie in the future.
typedef struct {
    CUpti_ActivityKind kind;
    uint64_t start;
    uint64_t end;
    uint32_t correlation;
    uint32_t device;
    uint32_t stream;
    uint32_t graph;
    uint64_t node;
    CUfunction kernel;
    dim3 grid;
    dim3 block;
    uint32_t shared_bytes;
    uint64_t bytes;
    uint32_t fill_value;
    bool to_host;
    CUuuid uuid;
} Activity;

typedef struct {
    void (*on_call)(Call *call, CUpti_ApiCallbackSite site);
    void (*on_event)(CUpti_CallbackDomain domain, CUpti_CallbackId cbid, const void *data);
    void (*on_activity)(const Activity *activity);
    bool (*collects)(CUpti_ActivityKind kind);
} Tool;

void standin_attach_tool(const Tool *tool);
// Gives the tool the devices, contexts or streams that exist now.
void standin_describe(CUpti_ActivityKind kind);
// Correlation ids start again, and a graph that was last launched untraced after a traced launch
// faults.
void standin_note_finalize(void);
void standin_count_tracing_cost(void);
void standin_wait_for_device(void);

static inline uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

static inline uint64_t device_clock(void)
{
    return read_clock(CLOCK_MONOTONIC);
}
