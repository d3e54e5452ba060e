#include "asys/metric_thread.h"

#include "asys/own_spool.h"
#include "hgpti/guest.h"

// Windows can close thousands of times a second, and each closing asks for a reading.
#define CLOSING_INTERVAL_NS (20 * MILLISECOND_NS)
#define IDLE_WAIT_NS SECOND_NS
#define FINISH_TICK_US 1000

struct MetricThread {
    char *title;
    MetricSource *source;
    uint64_t period;
    GThread *thread;
    atomic_bool has_ended;
    // Over the rest, since the session folder does not wait for a thread that hangs.
    pthread_mutex_t lock;
    bool is_abandoned;
    OwnSpool spool;
};

static void add_sample(void *context, const char *name, uint64_t start, uint64_t end, double value)
{
    MetricThread *thread = context;
    LOCK(&thread->lock);
    // The windows are found from the last, and the writer takes samples in order.
    MetricRecord parts[CONTROL_WINDOW_RING];
    size_t count = 0;
    while (!thread->is_abandoned && count < G_N_ELEMENTS(parts) && start < end) {
        MetricRecord part = {HGPTI_ACTIVITY_KIND_METRIC, sizeof part, name, start, end, value};
        if (!control_clip_to_window(thread->spool.target.control, &part.start, &part.end))
            break;
        parts[count++] = part;
        end = part.start - 1;
    }
    while (count)
        own_spool_append(&thread->spool, &parts[--count]);
}

static void add_diagnostic(void *context, const char *kind, uint64_t count, const char *message)
{
    MetricThread *thread = context;
    LOCK(&thread->lock);
    if (!thread->is_abandoned)
        own_spool_diagnose(&thread->spool, kind, count, "%s", message);
}

// Returns the state, once there is a window or no more will come.
static uint64_t await_window(MetricThread *thread)
{
    LOCK(&thread->lock);
    while (!thread->is_abandoned) {
        Control *control = thread->spool.target.control;
        uint32_t changes = control->changes;
        uint64_t state = control->state;
        if (state_is_recording(state) || (state & STATE_ENDED))
            return state;
        futex_wait(&control->changes, changes, IDLE_WAIT_NS);
    }
    return STATE_ENDED;
}

// False when it is the last of this window.
static bool await_reading(MetricThread *thread, uint64_t last_reading, uint64_t due)
{
    LOCK(&thread->lock);
    while (!thread->is_abandoned) {
        Control *control = thread->spool.target.control;
        uint32_t changes = control->changes;
        uint64_t state = control->state;
        uint64_t now = record_clock_ns();
        uint64_t until = state_is_recording(state) ? due : last_reading + CLOSING_INTERVAL_NS;
        if (now >= until || (state & STATE_ENDED))
            return state_is_recording(state);
        futex_wait(&control->changes, changes, (int64_t)(until - now));
    }
    return false;
}

static void follow_window(MetricThread *thread, Meter *meter)
{
    MetricSource *source = thread->source;
    meter_restart(meter);
    if (source->turn)
        source->turn(source, meter, true);
    uint64_t due = record_clock_ns();
    uint64_t now;
    do {
        source->read(source, meter);
        now = record_clock_ns();
        due = MAX(due + thread->period, now);
    } while (await_reading(thread, now, due));
    if (source->turn)
        source->turn(source, meter, false);
    source->read(source, meter);
}

static void *sample(void *data)
{
    static const MeterSink sink = {add_sample, add_diagnostic};
    MetricThread *thread = data;
    g_autoptr(Meter) meter = meter_new(&sink, thread);
    while (!(await_window(thread) & STATE_ENDED))
        follow_window(thread, meter);
    thread->source->free(thread->source);
    thread->has_ended = true;
    return NULL;
}

MetricThread *metric_thread_new(const char *title, MetricSource *source, uint64_t period)
{
    MetricThread *thread = g_new0(MetricThread, 1);
    thread->title = g_strdup(title);
    thread->source = source;
    thread->period = period;
    pthread_mutex_init(&thread->lock, NULL);
    return thread;
}

void metric_thread_start(MetricThread *thread, const SessionFolder *folder)
{
    own_spool_open(&thread->spool, folder);
    thread->thread = g_thread_new("metrics", sample, thread);
}

static void abandon(MetricThread *thread)
{
    LOCK(&thread->lock);
    thread->is_abandoned = true;
    own_spool_diagnose(&thread->spool, "metrics_hung", 0,
                       "%s stopped answering, so its metrics end early.", thread->title);
    own_spool_close(&thread->spool);
}

bool metric_thread_finish(MetricThread *thread, uint64_t deadline)
{
    while (thread->thread && !thread->has_ended) {
        if (record_clock_ns() > deadline) {
            abandon(thread);
            return false;
        }
        g_usleep(FINISH_TICK_US);
    }
    if (thread->thread)
        g_thread_join(thread->thread);
    else
        thread->source->free(thread->source);
    own_spool_close(&thread->spool);
    pthread_mutex_destroy(&thread->lock);
    g_free(thread->title);
    g_free(thread);
    return true;
}
