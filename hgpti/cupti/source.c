#include "hgpti/cupti/source.h"

#include "hgpti/builtin.h"
#include "hgpti/cupti/buffers.h"
#include "hgpti/cupti/callbacks.h"
#include "hgpti/cupti/correlation.h"
#include "hgpti/cupti/detach.h"
#include "hgpti/cupti/traced_graphs.h"
#include "hgpti/emit.h"
#include "hgpti/memory/driver_calls.h"
#include "hgpti/memory/ledger.h"
#include "hgpti/subscribers.h"

#include <stdio.h>
#include <string.h>

static const struct {
    CUpti_ActivityKind theirs;
    HGpti_ActivityKind ours;
    bool describes; // Collected outside windows too, since later events refer to it.
} kinds[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, HGPTI_ACTIVITY_KIND_DEVICE, true},
    {CUPTI_ACTIVITY_KIND_CONTEXT, HGPTI_ACTIVITY_KIND_CONTEXT, true},
    {CUPTI_ACTIVITY_KIND_STREAM, HGPTI_ACTIVITY_KIND_STREAM, true},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, HGPTI_ACTIVITY_KIND_KERNEL, false},
    {CUPTI_ACTIVITY_KIND_MEMCPY, HGPTI_ACTIVITY_KIND_MEMCPY, false},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, HGPTI_ACTIVITY_KIND_MEMCPY, false},
    {CUPTI_ACTIVITY_KIND_MEMSET, HGPTI_ACTIVITY_KIND_MEMSET, false},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, HGPTI_ACTIVITY_KIND_SYNCHRONIZATION, false},
    {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, HGPTI_ACTIVITY_KIND_GRAPH_TRACE, false},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, HGPTI_ACTIVITY_KIND_OVERHEAD, false},
};

// Everything that decides what CUPTI should collect.
typedef struct {
    uint32_t client_kinds;
    uint32_t subscribers;
    uint32_t is_recording;
    uint32_t has_ended;
    uint32_t is_detaching;
    uint32_t retraces;
    uint32_t instantiates;
} Demand;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_bool attached;
static bool inherited;
static bool ever_attached;
static bool was_finalized;
static atomic_int instantiations;
// CUPTI must not be finalized during a flush.
static atomic_bool is_finalizing;
static _Atomic unsigned flushes;
static char problem[PATH_MAX + 512];
static CUpti_SubscriberHandle subscription;
static Demand met_demand;
static bool has_met_demand;
static bool kind_enabled[COUNT_OF(kinds)];
static bool callback_enabled[CUPTI_CB_DOMAIN_SIZE][MAX_CALLBACK_ID];

static HGptiResult explain_failure(const char *action, CUptiResult result)
{
    snprintf(problem, sizeof problem, "CUPTI could not %s: %s. The copy in use is %s.", action,
             cupti_result_text(result), cupti.path);
    return HGPTI_ERROR_NOT_INITIALIZED;
}

static HGptiResult subscribe(void)
{
    char owner[CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN] = "";
    CUpti_SubscriberParams naming = {CUpti_SubscriberParams_STRUCT_SIZE, "Asight", owner,
                                     sizeof owner};
    CUptiResult result = cupti.Subscribe_v2
                             ? cupti.Subscribe_v2(&subscription, callbacks_dispatch, NULL, &naming)
                             : cupti.Subscribe(&subscription, callbacks_dispatch, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        snprintf(problem, sizeof problem,
                 "CUPTI takes one client, and %.*s has it. Run without that tool (such as "
                 "torch.profiler, nsys, ncu or cuda-gdb).",
                 (int)sizeof owner, *owner ? owner : "another tool in the process");
        return HGPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    return result == CUPTI_SUCCESS ? HGPTI_SUCCESS : explain_failure("subscribe", result);
}

static const char *name_of_call(uint32_t domain, uint32_t cbid)
{
    const char *name = NULL;
    return cupti.GetCallbackName(domain, cbid, &name) == CUPTI_SUCCESS ? name : NULL;
}

static HGptiResult prepare(void)
{
    if (!ever_attached) {
        // Once only: each further registration spoils a kernel's times.
        CUptiResult result = cupti.ActivityRegisterTimestampCallback(record_clock_ns);
        if (result != CUPTI_SUCCESS)
            return explain_failure("take our clock", result);
        call_table_build(name_of_call);
        memory_set_device_getter(loaded_driver_function("cuCtxGetDevice"));
        ever_attached = true;
    }
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    CUptiResult result = buffers_register();
    if (result != CUPTI_SUCCESS)
        return explain_failure("take our buffers", result);
    // Polling an unfinished event is not a wait.
    if (cupti.ActivityEnableAllSyncRecords)
        cupti.ActivityEnableAllSyncRecords(false);
    return HGPTI_SUCCESS;
}

HGptiResult source_attach(void)
{
    KEEP_ERRNO;
    if (builtin_find())
        return HGPTI_SUCCESS;
    LOCK(&lock);
    if (attached)
        return HGPTI_SUCCESS;
    if (inherited) {
        snprintf(problem, sizeof problem, "This process was forked from one that used CUPTI.");
        return HGPTI_ERROR_NOT_INITIALIZED;
    }
    if (!cupti_load(problem, sizeof problem))
        return HGPTI_ERROR_NOT_INITIALIZED;
    HGptiResult result = subscribe();
    if (result != HGPTI_SUCCESS)
        return result;
    result = prepare();
    if (result != HGPTI_SUCCESS) {
        cupti.Unsubscribe(subscription);
        return result;
    }
    *problem = '\0';
    buffers_feed_session(!(session_state() & STATE_ENDED));
    attached = true;
    return HGPTI_SUCCESS;
}

const char *source_problem(void)
{
    return problem;
}

bool source_is_attached(void)
{
    return attached;
}

bool source_serves_session(void)
{
    const Control *control = session();
    return control && ((control->settings.kinds & SOURCE_KINDS) ||
                       control->settings.trigger == TRIGGER_PROFILER_API);
}

static void enable_kind(size_t index, bool enable)
{
    CUpti_ActivityKind kind = kinds[index].theirs;
    kind_enabled[index] = enable;
    if (!enable) {
        cupti.ActivityDisable(kind);
        return;
    }
    // A client may start late, and CUPTI come back, when contexts and streams already exist.
    bool dump = kinds[index].describes && (was_finalized || client_wants(kinds[index].ours));
    if (dump && cupti.ActivityEnableAndDump && cupti.ActivityEnableAndDump(kind) == CUPTI_SUCCESS)
        return;
    CUptiResult result = cupti.ActivityEnable(kind);
    if (result != CUPTI_SUCCESS)
        emit_diagnostic("cupti_kind", 0,
                        "CUPTI refused to collect its activity kind %d (%s), so those records are "
                        "missing.",
                        kind, cupti_result_text(result));
}

static void configure_kinds(uint64_t state, const Demand *demand, uint32_t new_client_kinds)
{
    bool traces_work = state_is_recording(state) || demand->retraces;
    traced_graphs_set_tracing(GRAPH_TRACING_CHANGES);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        bool is_needed_early =
            kinds[i].describes ||
            (demand->instantiates && kinds[i].ours == HGPTI_ACTIVITY_KIND_GRAPH_TRACE);
        bool in_time = traces_work || (is_needed_early && !(state & STATE_ENDED));
        bool wanted = (sinks_for(kinds[i].ours) & (in_time ? ~0u : SINK_CLIENT)) != 0;
        bool is_new_to_client = kinds[i].describes && (new_client_kinds >> kinds[i].ours & 1);
        if (wanted != kind_enabled[i] || is_new_to_client)
            enable_kind(i, wanted);
    }
    // What a client has traced is not known, so its graphs count as stale.
    if (!client_kinds)
        traced_graphs_set_tracing(traces_work ? GRAPH_TRACING_ON : GRAPH_TRACING_OFF);
}

static void configure_callbacks(uint64_t state)
{
    for (uint32_t domain = CUPTI_CB_DOMAIN_DRIVER_API; domain < CUPTI_CB_DOMAIN_SIZE; domain++) {
        for (uint32_t cbid = 1; cbid < MAX_CALLBACK_ID; cbid++) {
            bool wanted = callbacks_needed(domain, cbid, state);
            if (wanted != callback_enabled[domain][cbid])
                cupti.EnableCallback(wanted, subscription, domain, cbid);
            callback_enabled[domain][cbid] = wanted;
        }
    }
}

void source_reconfigure(void)
{
    ledger_catch_up();
    if (builtin_is_attached())
        builtin_reconfigure();
    if (!attached)
        return;
    KEEP_ERRNO;
    DEFER_CANCEL;
    LOCK(&lock);
    uint64_t state = session_state();
    Demand demand = {client_kinds,
                     subscribers_generation(),
                     state_is_recording(state),
                     (state & STATE_ENDED) != 0,
                     detach_is_due(),
                     detach_retraces(),
                     instantiations > 0};
    if (!attached || (has_met_demand && memcmp(&demand, &met_demand, sizeof demand) == 0))
        return;
    uint32_t new_client_kinds = demand.client_kinds & ~met_demand.client_kinds;
    met_demand = demand;
    has_met_demand = true;
    configure_callbacks(state);
    configure_kinds(state, &demand, new_client_kinds);
}

void source_count_instantiation(int change)
{
    instantiations += change;
    source_reconfigure();
}

void source_flush(bool forced)
{
    KEEP_ERRNO;
    flushes++;
    if (!is_finalizing && attached)
        buffers_flush(forced);
    else if (forced)
        builtin_give_up_on_work();
    flushes--;
}

uint32_t source_pending(void)
{
    return buffers_pending() + builtin_running_work();
}

static void forget_subscription(void)
{
    attached = false;
    has_met_demand = false;
    memset(callback_enabled, 0, sizeof callback_enabled);
}

static bool begin_finalizing(void)
{
    LOCK(&lock);
    is_finalizing = true;
    bool can = attached && !flushes && detach_is_due() && !client_kinds && !subscribers_exist();
    if (can) {
        buffers_flush(true);
        forget_subscription();
        memset(kind_enabled, 0, sizeof kind_enabled);
        ever_attached = false;
        was_finalized = true;
    }
    is_finalizing = false;
    return can;
}

bool source_finalize(void)
{
    if (!begin_finalizing())
        return false;
    // Without the lock: this waits for callbacks on other threads, which may be waiting for it.
    cupti.Finalize();
    buffers_forget();
    correlation_start_again();
    traced_graphs_set_tracing(GRAPH_TRACING_OFF);
    return true;
}

void source_release(void)
{
    source_reconfigure();
    if (!attached || source_serves_session())
        return;
    source_flush(true);
    LOCK(&lock);
    forget_subscription();
    cupti.Unsubscribe(subscription);
}

void source_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    inherited = ever_attached || was_finalized;
    flushes = 0;
    attached = false;
}
