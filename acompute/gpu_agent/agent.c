// acu's guest on a GPU. The driver loads it, and it hears of the program's calls through hgpti.

#include "acompute/agent/question.h"
#include "acompute/gpu_agent/cubins.h"
#include "acompute/gpu_agent/measure.h"
#include "acompute/gpu_agent/series.h"
#include "acompute/gpu_agent/timing.h"
#include "acompute/gpu_agent/turn.h"
#include "acompute/gpu_agent/writers.h"

#include <fnmatch.h>
#include <hgpti.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    CALL_COUNT = 2048
};

typedef enum {
    CALL_WORK,
    CALL_PIN,
    CALL_SHARE,
    CALL_LAUNCH,
    CALL_GRAPH_LAUNCH,
    CALL_BEGIN_CAPTURE,
    CALL_END_CAPTURE,
    CALL_PROFILER_START,
    CALL_PROFILER_STOP,
} CallRole;

typedef struct {
    const char *pattern;
    CallRole role;
    LaunchKind kind;
} Call;

// The first that matches applies.
static const Call known_calls[] = {
    {"cuLaunchKernel?(_ptsz)", CALL_LAUNCH, LAUNCH_PLAIN},
    {"cuLaunchKernelEx?(_ptsz)", CALL_LAUNCH, LAUNCH_EXTENDED},
    {"cuLaunchCooperativeKernel?(_ptsz)", CALL_LAUNCH, LAUNCH_COOPERATIVE},
    {"cuGraphLaunch*", CALL_GRAPH_LAUNCH},
    {"cuStreamBeginCapture*", CALL_BEGIN_CAPTURE},
    {"cuStreamEndCapture*", CALL_END_CAPTURE},
    {"cuProfilerStart", CALL_PROFILER_START},
    {"cuProfilerStop", CALL_PROFILER_STOP},
    {"cuMem@(HostAlloc|AllocHost|HostRegister|AllocManaged)*", CALL_PIN},
    {"cu@(IpcGetMem|IpcOpenMem|CtxEnablePeer|Mem?(Pool)@(Export|Import)|Multicast[AB])*",
     CALL_SHARE},
    {"cu@(ImportExternalMemory|MemGetHandleForAddressRange)*", CALL_SHARE},
    {"cuMem@(cpy|set|Alloc|Free|Map|Unmap|Prefetch|Create|Release|SetAccess|HostUnreg)*",
     CALL_WORK},
    {"cu@(StreamWaitValue|StreamAddCallback|@(Wait|Signal)ExternalSemaphores)*", CALL_WORK},
    {"cu@(Module|Library)@(Load|Unload)*", CALL_WORK},
    {"cu@(Launch|StreamWrite|StreamBatchMemOp|Array*Create|ArrayDestroy)*", CALL_WORK},
};

// What a call's entry did, for its exit to undo.
enum {
    HOLDS_NOTHING,
    HOLDS_SHARE,
    HOLDS_TURN,
};

static const Call *calls[CALL_COUNT];
static atomic_bool is_profiling, is_forked;
static atomic_int open_captures;
static __thread bool is_ours; // Our own calls are not the program's.
static __thread uint64_t last_shape;

static bool is_being_captured(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return open_captures && (cu.StreamIsCapturing(stream, &status) != CUDA_SUCCESS || status);
}

// A kernel that could not be replayed takes its passes from later launches, chosen or not.
static bool needs_followers(void)
{
    return control->gpu.replay_mode == REPLAY_KERNEL && series_any_is_open();
}

static bool choose(Chosen *chosen, const Call *call, const HGpti_CallbackData *data)
{
    Launch launch = launch_from(call->kind, strstr(data->functionName, "_ptsz"),
                                data->functionParams, data->symbolName);
    CUdevice gpu;
    if (!launch.handle || !data->context || is_being_captured(launch.config.hStream) ||
        cu.CtxGetDevice(&gpu) != CUDA_SUCCESS)
        return false;
    uint64_t shape = hash_bytes(0, launch.kernel, strlen(launch.kernel));
    shape = hash_bytes(shape, &launch.config,
                       offsetof(CUlaunchConfig, sharedMemBytes) + sizeof(unsigned));
    *chosen = (Chosen){
        .launch = launch,
        .context = data->context,
        .context_id = data->contextUid,
        .correlation = data->correlationId,
        .shape = shape,
        .ranges = ranges_open_here(),
    };
    cupti.GetStreamIdEx(data->context, launch.config.hStream, false, &chosen->stream_id);
    const uint64_t surroundings[] = {last_shape, chosen->context_id, chosen->stream_id};
    chosen->setting = hash_bytes(shape, surroundings, sizeof surroundings);
    last_shape = shape;
    Origin origin = {gpu, chosen->context_id, chosen->stream_id, is_profiling};
    chosen->is_follower = !question_ask(launch.kernel, chosen->ranges, origin);
    if (!chosen->is_follower || !needs_followers())
        return !chosen->is_follower;
    turn_take(0);
    bool is_needed = series_is_open(chosen->setting);
    turn_give_back();
    return is_needed;
}

static uint64_t enter(const Call *call, const HGpti_CallbackData *data)
{
    Chosen chosen;
    if (call->role == CALL_LAUNCH)
        writers_note_launch(data->symbolName);
    else if (call->role == CALL_PIN)
        writers_note_pinning();
    else if (call->role == CALL_SHARE)
        writers_note_sharing();
    if (call->role == CALL_LAUNCH && (!control->is_done || needs_followers()) &&
        choose(&chosen, call, data)) {
        if (!turn_take(control->gpu.patience_ns))
            chosen.obstacle.kind = OBSTACLE_BEHIND;
        // Waiting for the GPU would spoil a capture on any stream.
        if (open_captures)
            chosen.obstacle.kind = OBSTACLE_CAPTURE;
        measure_before(&chosen);
        return HOLDS_TURN;
    }
    if (call->role == CALL_PROFILER_START || call->role == CALL_PROFILER_STOP)
        is_profiling = call->role == CALL_PROFILER_START;
    control->gpu.graph_launches += call->role == CALL_GRAPH_LAUNCH && is_profiling;
    turn_share();
    return HOLDS_SHARE;
}

static void leave(const Call *call, const HGpti_CallbackData *data)
{
    CUresult result = *(const CUresult *)data->functionReturnValue;
    if (call->role == CALL_BEGIN_CAPTURE && !result)
        open_captures++;
    if (call->role == CALL_END_CAPTURE &&
        (!result || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
         result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
        open_captures--;
    if (*data->correlationData == HOLDS_SHARE)
        turn_stop_sharing();
    if (*data->correlationData == HOLDS_TURN) {
        measure_after(result);
        turn_give_back();
    }
}

static void on_resource(HGpti_CallbackId id, const HGpti_ResourceData *data)
{
    if (id == HGPTI_CBID_RESOURCE_MODULE_LOADED) {
        cubins_add(data->moduleId, data->image, data->imageSize);
    } else if (id == HGPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
        cubins_remove(data->moduleId);
    } else if (!is_ours) {
        is_ours = true;
        turn_take(0);
        measure_forget(data->context);
        turn_give_back();
        is_ours = false;
    }
}

static void on_callback(void *user, HGpti_CallbackDomain domain, HGpti_CallbackId id,
                        const void *data)
{
    if (is_forked)
        return;
    DEFER_CANCEL;
    if (domain == HGPTI_CB_DOMAIN_RESOURCE) {
        on_resource(id, data);
        return;
    }
    if (is_ours)
        return;
    const HGpti_CallbackData *call = data;
    is_ours = true;
    if (call->callbackSite == HGPTI_API_ENTER)
        *call->correlationData = enter(calls[id], call);
    else
        leave(calls[id], call);
    is_ours = false;
}

static void enable_callbacks(HGpti_SubscriberHandle subscriber)
{
    const char *name;
    for (HGpti_CallbackId id = 1; id < CALL_COUNT; id++) {
        if (hgptiGetCallbackName(HGPTI_CB_DOMAIN_DRIVER_API, id, &name) != HGPTI_SUCCESS)
            continue;
        for (size_t i = 0; i < COUNT_OF(known_calls) && !calls[id]; i++)
            calls[id] =
                fnmatch(known_calls[i].pattern, name, FNM_EXTMATCH) ? NULL : &known_calls[i];
        if (calls[id])
            hgptiEnableCallback(true, subscriber, HGPTI_CB_DOMAIN_DRIVER_API, id);
    }
    const HGpti_CallbackDomain resources = HGPTI_CB_DOMAIN_RESOURCE;
    hgptiEnableCallback(true, subscriber, resources, HGPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    hgptiEnableCallback(true, subscriber, resources, HGPTI_CBID_RESOURCE_MODULE_LOADED);
    hgptiEnableCallback(control->gpu.wants_code, subscriber, resources,
                        HGPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
}

static void report_failure(const char *text, const char *detail)
{
    if (!atomic_exchange(&control->gpu.has_failed, true))
        snprintf(control->gpu.failure, sizeof control->gpu.failure, "%s%s", text, detail);
}

static void note_fork(void)
{
    is_forked = true;
}

static void flush_at_exit(void)
{
    KEEP_ERRNO;
    if (!is_forked)
        timing_flush();
}

GUEST_EXPORT int InitializeInjection(void);

int InitializeInjection(void)
{
    static atomic_bool has_entered;
    KEEP_ERRNO;
    const char *folder = atomic_exchange(&has_entered, true) ? NULL : question_start();
    if (!folder)
        return 1;
    journal_start(folder);
    series_start(folder);
    is_profiling = control->profiles_from_start;
    HGpti_SubscriberHandle subscriber;
    const char *missing;
    if (!schedule_read_names(folder)) {
        report_failure("A working file could not be read in ", folder);
    } else if (hgptiSubscribe(&subscriber, on_callback, NULL) != HGPTI_SUCCESS) {
        report_failure(hgptiGetLastErrorMessage(), "");
    } else if ((missing = vendor_load())) {
        report_failure("acu needs the driver and CUPTI of CUDA 12.6 or later. These lack ",
                       missing);
    } else {
        pthread_atfork(NULL, NULL, note_fork);
        atexit(flush_at_exit);
        enable_callbacks(subscriber);
    }
    return 1;
}
