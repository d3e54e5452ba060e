#include "hgpti/calls.h"

#include "hgpti/cupti/source.h"
#include "hgpti/emit.h"
#include "hgpti/libraries/nccl.h"
#include "hgpti/memory/driver_calls.h"
#include "hgpti/memory/ledger.h"
#include "hgpti/ranges/markers.h"
#include "hgpti/stacks/capture.h"
#include "hgpti/subscribers.h"

#include <string.h>

static uint32_t kind_of_domain(uint32_t domain)
{
    return domain == HGPTI_CB_DOMAIN_DRIVER_API ? HGPTI_ACTIVITY_KIND_DRIVER
                                                : HGPTI_ACTIVITY_KIND_RUNTIME;
}

static unsigned call_sinks(uint32_t domain, const CallInfo *call, uint64_t state)
{
    const Control *control = session();
    bool for_session =
        control && state_is_recording(state) && (control->settings.calls & call->class);
    return sinks_for(kind_of_domain(domain)) & (for_session ? ~0u : SINK_CLIENT);
}

bool calls_are_recorded(uint32_t domain, const CallInfo *call, uint64_t state)
{
    return call_sinks(domain, call, state) != 0;
}

bool calls_is_trigger(const CallInfo *call)
{
    const Control *control = session();
    return (call->role == CALL_ROLE_STARTS_PROFILER || call->role == CALL_ROLE_STOPS_PROFILER) &&
           control && control->settings.trigger == TRIGGER_PROFILER_API;
}

void calls_follow_trigger(const CallInfo *call, HGpti_ApiCallbackSite site)
{
    static atomic_bool holds_window;
    if (call->role == CALL_ROLE_STARTS_PROFILER && site == HGPTI_API_ENTER) {
        if (!atomic_exchange(&holds_window, true))
            holds_window = session_trigger_began();
        source_reconfigure();
    } else if (call->role == CALL_ROLE_STOPS_PROFILER && site == HGPTI_API_EXIT &&
               atomic_exchange(&holds_window, false)) {
        session_trigger_ended();
        source_reconfigure();
    }
}

// A callback that is switched off during its call never sees the exit, so entries can go stale.
static OpenCall *open_call(Thread *thread)
{
    if (thread->open_call_count == MAX_OPEN_CALLS) {
        thread->open_call_count--;
        memmove(thread->open_calls, thread->open_calls + 1,
                thread->open_call_count * sizeof(OpenCall));
    }
    return &thread->open_calls[thread->open_call_count++];
}

static OpenCall *find_open_call(Thread *thread, uint32_t domain, uint32_t cbid,
                                uint64_t correlation)
{
    for (uint32_t i = thread->open_call_count; i-- > 0;) {
        OpenCall *open = &thread->open_calls[i];
        if (open->correlation == correlation && open->cbid == cbid && open->domain == domain)
            return open;
    }
    return NULL;
}

// The driver calls that a runtime call makes share its correlation id. A stale entry has another.
static const OpenCall *enclosing_call(const Thread *thread, uint64_t correlation)
{
    const OpenCall *last =
        thread->open_call_count ? &thread->open_calls[thread->open_call_count - 1] : NULL;
    return last && last->correlation == correlation ? last : NULL;
}

static void notify_subscribers(HGpti_CallbackData *data, OpenCall *open)
{
    subscribers_notify_call(open->domain, open->cbid, data, open->subscriber_data);
}

static void emit_external_ids(const Thread *thread, uint64_t correlation)
{
    unsigned sinks = sinks_recording(HGPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION);
    for (uint32_t kind = 0; sinks && kind < HGPTI_EXTERNAL_CORRELATION_KIND_SIZE; kind++) {
        const ExternalIds *stack = &thread->external_ids[kind];
        if (!stack->count)
            continue;
        HGpti_ActivityExternalCorrelation record = {
            .kind = HGPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
            .size = sizeof record,
            .externalId = stack->ids[stack->count - 1],
            .correlationId = correlation,
            .externalKind = kind,
        };
        emit(&record, sinks);
    }
}

static void enter_call(Thread *thread, uint32_t domain, uint32_t cbid, const CallInfo *call,
                       HGpti_CallbackData *data)
{
    uint64_t correlation = data->correlationId;
    const OpenCall *outer = enclosing_call(thread, correlation);
    unsigned covered = outer ? outer->covered : 0;

    OpenCall *open = open_call(thread);
    *open = (OpenCall){.correlation = correlation, .domain = domain, .cbid = cbid};
    open->sinks = call_sinks(domain, call, session_state()) & ~covered;
    open->covered = covered | open->sinks;
    // Another process may just have closed the window, and this call's work is outside it.
    if (!open->covered)
        source_reconfigure();
    notify_subscribers(data, open);
    if (open->sinks)
        open->start = quick_clock_ns(&thread->clock);
}

static void leave_call(Thread *thread, uint32_t domain, uint32_t cbid, const CallInfo *call,
                       HGpti_CallbackData *data)
{
    OpenCall *open = find_open_call(thread, domain, cbid, data->correlationId);
    if (!open)
        return;
    if (open->sinks) {
        const int *result = data->functionReturnValue;
        HGpti_ActivityAPI record = {
            .kind = kind_of_domain(domain),
            .size = sizeof record,
            .name = call->name,
            .start = open->start,
            .end = quick_clock_ns(&thread->clock),
            .correlationId = open->correlation,
            .threadId = thread->id,
            .cbid = cbid,
            .returnValue = result && call->returns_status ? *result : 0,
            .symbolName = data->symbolName,
        };
        markers_catch_up(thread);
        if (thread->external_ids)
            emit_external_ids(thread, open->correlation);
        if (emit(&record, open->sinks) & sinks_for(HGPTI_ACTIVITY_KIND_CALL_STACK))
            stack_note_call(call->class, record.start, record.end);
    }
    if (thread->nccl)
        nccl_note_cuda_call(thread->nccl, call, data);
    if (open->sinks & SINK_SESSION)
        nccl_check_launch(data->symbolName);
    notify_subscribers(data, open);
    thread->open_call_count = open - thread->open_calls;
}

bool calls_follow(Thread *thread, uint32_t domain, uint32_t cbid, const CallInfo *call,
                  HGpti_CallbackData *data)
{
    if (data->callbackSite == HGPTI_API_ENTER)
        enter_call(thread, domain, cbid, call, data);
    else
        leave_call(thread, domain, cbid, call, data);
    if (call->memory_effect && ledger_is_kept())
        memory_follow_call(thread, call, data);
    return enclosing_call(thread, data->correlationId) != NULL;
}

// Graphs are followed before the window too, since their replays may fall inside it.
unsigned calls_graph_sinks(uint64_t state)
{
    return sinks_for(HGPTI_ACTIVITY_KIND_GRAPH_NODE) & (state & STATE_ENDED ? SINK_CLIENT : ~0u);
}

void calls_note_graph_node(uint64_t node, uint64_t original)
{
    unsigned sinks = calls_graph_sinks(session_state());
    HGpti_ActivityGraphNode clone = {HGPTI_ACTIVITY_KIND_GRAPH_NODE, sizeof clone,
                                     .graphNodeId = node, .originalNodeId = original};
    if (!original && thread_self && thread_self->nccl)
        nccl_note_graph_node(thread_self->nccl, node);
    if (original)
        emit(&clone, sinks);
    else if (sinks)
        markers_label_graph_node(node, sinks);
}
