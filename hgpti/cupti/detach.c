#include "hgpti/cupti/detach.h"

#include "hgpti/cupti/source.h"
#include "hgpti/cupti/traced_graphs.h"
#include "hgpti/emit.h"
#include "hgpti/proc_stat.h"

// Even on an idle device, an event takes some microseconds to complete.
#define IDLE_PATIENCE_NS (MILLISECOND_NS / 2)
#define RETRY_INTERVAL_NS (SECOND_NS / 4)
// Only an attached CUPTI tells what a graph captures, and programs capture theirs in bursts.
#define GRAPH_QUIET_NS (2 * SECOND_NS)
#define RETRACE_PATIENCE_NS (10 * SECOND_NS)
// Attaching crashes the thread that finalized CUPTI, if that has yet to get out of the callback. It
// has once it has run for a moment, is asleep, or has had ample time to.
#define LEAVING_CPU_NS (2 * MILLISECOND_NS)
#define LEAVING_LEAST_NS (20 * MILLISECOND_NS)
#define LEAVING_POLL_NS (5 * MILLISECOND_NS)
#define LEAVING_MOST_NS SECOND_NS

#define NEVER (-1)

// The number of windows after which each holds.
static _Atomic int64_t due_after = NEVER;
static _Atomic int64_t retraced_after = NEVER;
static int64_t requested_after = NEVER;
static uint64_t retrace_deadline;

static _Atomic uint64_t last_node_time; // 0 before the first.
static _Atomic unsigned contexts;
static _Atomic uint64_t next_attempt;
// Looking at the context would spoil a capture, so none may begin meanwhile.
static pthread_mutex_t capture_lock = PTHREAD_MUTEX_INITIALIZER;
static int captures;

static struct {
    _Atomic uint64_t time; // 0 unless CUPTI is out. It is stored last.
    pid_t thread;
    clockid_t thread_clock;
    uint64_t thread_time;
} departure;

// Older versions crash programs that make graphs afterwards, too.
static bool is_wanted(void)
{
    return session() && session()->settings.runs_on && cupti.Finalize &&
           cupti.version >= CUPTI_VERSION_12_6;
}

static bool is_pinned_by_graphs(void)
{
    return (last_node_time || traced_graphs_exist()) &&
           (cupti.version < CUPTI_VERSION_13_0 || sinks_for(HGPTI_ACTIVITY_KIND_GRAPH_TRACE));
}

// A trigger, an allocation or an instantiation would be missed while CUPTI is out. Until the first
// window it waits for the program's graphs, since it costs next to nothing until there are any.
static bool can_leave_for_now(uint32_t window)
{
    uint64_t last_node = last_node_time;
    return !session()->is_starting && session()->settings.trigger == TRIGGER_NONE &&
           !sinks_for(HGPTI_ACTIVITY_KIND_MEMORY_CHANGE) &&
           !sinks_for(HGPTI_ACTIVITY_KIND_GRAPH_TRACE) &&
           (last_node ? record_clock_ns() - last_node > GRAPH_QUIET_NS : window > 0);
}

static bool can_leave(uint64_t state)
{
    return (state & STATE_ENDED) || can_leave_for_now(state_window(state));
}

void detach_request(uint64_t state)
{
    uint32_t window = state_window(state);
    if (window == requested_after || !is_wanted() || !source_is_attached() || !can_leave(state))
        return;
    requested_after = window;
    if (contexts > 1 || is_pinned_by_graphs())
        return;
    if (traced_graphs_exist()) {
        retrace_deadline = record_clock_ns() + RETRACE_PATIENCE_NS;
        retraced_after = window;
    }
    due_after = window;
    source_reconfigure();
}

static bool is_last_window(int64_t window)
{
    return window == state_window(session_state());
}

bool detach_is_due(void)
{
    return is_last_window(due_after);
}

bool detach_has_retraced(void)
{
    return is_last_window(retraced_after);
}

bool detach_retraces(void)
{
    return detach_is_due() && detach_has_retraced();
}

// UINT64_MAX once the thread has ended.
static uint64_t read_thread_clock(void)
{
    struct timespec time;
    if (clock_gettime(departure.thread_clock, &time) != 0)
        return UINT64_MAX;
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static bool has_left(void)
{
    uint64_t absence = record_clock_ns() - departure.time;
    if (absence < LEAVING_LEAST_NS)
        return false;
    ProcStat stat;
    return absence >= LEAVING_MOST_NS ||
           read_thread_clock() - departure.thread_time >= LEAVING_CPU_NS ||
           (proc_stat_read(departure.thread, &stat) && stat.state == 'S');
}

static void come_back(void)
{
    uint64_t began = record_clock_ns();
    while (!has_left())
        nanosleep(&(struct timespec){.tv_nsec = LEAVING_POLL_NS}, NULL);
    if (source_attach() != HGPTI_SUCCESS)
        emit_diagnostic("no_cupti", 0, "GPU work and CUDA calls are missing from the report. %s",
                        source_problem());
    source_reconfigure();
    if (state_is_recording(session_state()))
        emit_diagnostic("late_start", 0,
                        "Recording began before CUPTI was attached again, so up to %d ms at its "
                        "start lack GPU work.",
                        (int)((record_clock_ns() - began) / MILLISECOND_NS));
    detach_end_absence();
}

// The front end starts the count again when it has waited long enough.
static void count_out_no_more(void)
{
    int32_t count = session()->detached;
    while (count > 0 && !atomic_compare_exchange_weak(&session()->detached, &count, count - 1))
        continue;
}

void detach_end_absence(void)
{
    if (atomic_exchange(&departure.time, 0))
        count_out_no_more();
}

bool detach_poll(void)
{
    if (departure.time && (session()->is_starting || state_is_recording(session_state())))
        come_back();
    if (detach_retraces() && record_clock_ns() > retrace_deadline) {
        due_after = NEVER;
        source_reconfigure();
    }
    return detach_retraces();
}

// A CUPTI that is attached afresh may announce the first again.
void detach_count_context(CUcontext context)
{
    static CUcontext _Atomic first;
    CUcontext none = NULL;
    if (atomic_compare_exchange_strong(&first, &none, context) || none != context)
        contexts++;
}

// These come again for the contexts that were made while CUPTI was out.
void detach_note_context_record(uint32_t id)
{
    static _Atomic uint32_t first = HGPTI_NO_ID;
    uint32_t none = HGPTI_NO_ID;
    if (!atomic_compare_exchange_strong(&first, &none, id) && none != id)
        contexts += 2;
}

bool detach_watches_graphs(void)
{
    return is_wanted();
}

void detach_note_graph(void)
{
    last_node_time = record_clock_ns();
}

static bool concerns_graph(const CallInfo *call)
{
    return call->role == CALL_ROLE_LAUNCHES_GRAPH || call->role == CALL_ROLE_CHANGES_GRAPH ||
           call->role == CALL_ROLE_DESTROYS_GRAPH;
}

bool detach_watches(uint32_t domain, const CallInfo *call)
{
    if (call->role == CALL_ROLE_BEGINS_CAPTURE || call->role == CALL_ROLE_ENDS_CAPTURE)
        return domain == CUPTI_CB_DOMAIN_DRIVER_API && is_wanted();
    if (concerns_graph(call))
        return domain == CUPTI_CB_DOMAIN_DRIVER_API && is_wanted() && state_window(session_state());
    return call->role == CALL_ROLE_SYNCHRONIZES && detach_is_due();
}

#define DRIVER_FUNCTION(name) __typeof__(&(name)) name##_ = loaded_driver_function(#name)

static bool is_idle(CUcontext context)
{
    DRIVER_FUNCTION(cuEventCreate);
    DRIVER_FUNCTION(cuCtxRecordEvent);
    DRIVER_FUNCTION(cuEventQuery);
    DRIVER_FUNCTION(cuEventDestroy_v2);
    LOCK(&capture_lock);
    CUevent event;
    if (captures || !cuEventCreate_ || !cuCtxRecordEvent_ || !cuEventQuery_ ||
        !cuEventDestroy_v2_ || cuEventCreate_(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    CUresult result = cuCtxRecordEvent_(context, event);
    uint64_t deadline = record_clock_ns() + IDLE_PATIENCE_NS;
    if (result == CUDA_SUCCESS) {
        do
            result = cuEventQuery_(event);
        while (result == CUDA_ERROR_NOT_READY && record_clock_ns() < deadline);
    }
    cuEventDestroy_v2_(event);
    return result == CUDA_SUCCESS;
}

static bool is_safe(void)
{
    return contexts <= 1 && can_leave(session_state()) && !is_pinned_by_graphs() &&
           !traced_graphs_are_stale();
}

static void attempt(CUcontext context)
{
    uint64_t now = record_clock_ns();
    uint64_t due = next_attempt;
    if (!context || now < due)
        return;
    detach_count_context(context);
    if (!is_safe() ||
        !atomic_compare_exchange_strong(&next_attempt, &due, now + RETRY_INTERVAL_NS) ||
        !is_idle(context))
        return;
    // Counted first, so that either we see a start or it waits for us.
    session()->detached++;
    if (!is_safe() || !source_finalize()) {
        count_out_no_more();
        return;
    }
    due_after = NEVER;
    traced_graphs_forget();
    departure.thread = gettid();
    pthread_getcpuclockid(pthread_self(), &departure.thread_clock);
    departure.thread_time = read_thread_clock();
    departure.time = record_clock_ns();
    // A start may be waiting.
    futex_bump(&session()->changes);
}

void detach_follow_call(const CallInfo *call, const CUpti_CallbackData *data, bool is_outermost)
{
    if (concerns_graph(call)) {
        traced_graphs_follow_call(call, data);
        return;
    }
    bool is_exit = data->callbackSite == CUPTI_API_EXIT;
    bool has_succeeded = is_exit && *(const int *)data->functionReturnValue == CUDA_SUCCESS;
    if (call->role == CALL_ROLE_SYNCHRONIZES) {
        if (has_succeeded && is_outermost)
            attempt(data->context);
        return;
    }
    // An ending that fails may or may not have ended its capture, and is taken not to have.
    LOCK(&capture_lock);
    if (call->role == CALL_ROLE_BEGINS_CAPTURE)
        captures += is_exit ? -!has_succeeded : 1;
    else
        captures -= has_succeeded && captures;
}
