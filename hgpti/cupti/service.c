#include "hgpti/cupti/service.h"

#include "hgpti/cupti/buffers.h"
#include "hgpti/cupti/detach.h"
#include "hgpti/cupti/source.h"
#include "hgpti/guest.h"
#include "hgpti/session.h"

#include <signal.h>

#define FLUSH_INTERVAL_NS (100 * MILLISECOND_NS)
#define DRAIN_INTERVAL_NS (5 * MILLISECOND_NS)
// CUPTI can be stuck behind a lock that the dying thread holds.
#define GIVE_UP_AFTER_NS (2 * SECOND_NS)

static Control *control;
static _Atomic pid_t owner;
static _Atomic int64_t requested_patience;
static _Atomic uint32_t requests;
static _Atomic uint32_t served; // A futex.
static atomic_bool stopping;

static void flush_all(int64_t patience_ns)
{
    uint64_t deadline = record_clock_ns() + patience_ns;
    source_flush(false);
    while (source_pending() && record_clock_ns() < deadline) {
        nanosleep(&(struct timespec){.tv_nsec = DRAIN_INTERVAL_NS}, NULL);
        source_flush(false);
    }
    source_flush(true);
}

// False when the session needs nothing more from this process.
static bool serve_session(void)
{
    uint64_t state = control->state;
    bool has_ended = state & STATE_ENDED;
    bool forced = control->force_flush;
    detach_poll();
    source_reconfigure();
    if (source_pending())
        source_flush(forced);
    if (!has_ended && !state_is_recording(state) && !source_pending())
        detach_request(state);
    return !has_ended || (source_pending() && !forced && !detach_has_retraced());
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "asight-flush");
    uint32_t request;
    for (;;) {
        uint32_t changes = control->changes;
        bool is_last = stopping;
        request = requests;
        if (request != served || is_last) {
            flush_all(requested_patience);
            if (is_last)
                break;
            served = request;
            syscall(SYS_futex, &served, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
        } else if (!serve_session()) {
            break;
        }
        futex_wait(&control->changes, changes,
                   control->state & STATE_ENDED ? DRAIN_INTERVAL_NS : FLUSH_INTERVAL_NS);
    }
    if (control->state & STATE_ENDED)
        buffers_feed_session(false);
    if (!stopping)
        detach_request(control->state);
    detach_end_absence();
    session_status()->saw_end = true;
    owner = 0;
    futex_bump(&served);
    while (!stopping && detach_poll())
        nanosleep(&(struct timespec){.tv_nsec = FLUSH_INTERVAL_NS}, NULL);
    return NULL;
}

bool service_start(void)
{
    control = session();
    owner = getpid();
    // The program's signals must go to the program's threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, serve, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started)
        pthread_detach(thread);
    else
        owner = 0;
    return started;
}

static void request_flush(int64_t patience_ns, bool is_last)
{
    if (owner != getpid())
        return;
    KEEP_ERRNO;
    requested_patience = patience_ns;
    if (is_last)
        stopping = true;
    uint32_t request = ++requests;
    futex_bump(&control->changes);
    uint64_t deadline = record_clock_ns() + patience_ns + GIVE_UP_AFTER_NS;
    for (;;) {
        uint32_t done = served;
        if (!owner || (!is_last && done >= request) || record_clock_ns() > deadline)
            return;
        futex_wait(&served, done, FLUSH_INTERVAL_NS);
    }
}

void service_flush_all(int64_t patience_ns)
{
    request_flush(patience_ns, false);
}

void service_stop(int64_t patience_ns)
{
    request_flush(patience_ns, true);
}
