#include "asys/cpu_sampler.h"

#include "asys/cpu_watch.h"

#include <sys/utsname.h>

enum {
    READ_INTERVAL_MS = 50,
};

// Older kernels can raise a CPU timer's signal inside a system call, which it then interrupts.
#define FIRST_KERNEL_FOR_TIMERS "5.10"

struct CpuSampler {
    PerfEvents *events; // NULL where they are forbidden.
    char *note;         // What the user should know, or NULL.
    bool is_slowed;     // By the timer that Python's frames need.
    bool is_on;
    OwnSpool spool;
    GThread *thread;
};

static bool are_timers_safe(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, FIRST_KERNEL_FOR_TIMERS) >= 0;
}

// The coarse clock moves at each tick of the kernel.
static int ticks_per_second(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return (int)((SECOND_NS + tick.tv_nsec / 2) / tick.tv_nsec);
}

static char *explain_fallback(const PerfRequest *request, const char *reason)
{
    g_autofree char *by_timer = g_strdup_printf(
        "there are no context switches, and CPU samples come from a timer: at most %d a second for "
        "each thread, the kernel's tick, each weighted by the CPU time that it stands for",
        ticks_per_second());
    const char *outcome = !request->period     ? "there are no context switches"
                          : !are_timers_safe() ? "there are no CPU samples: a timer can stand in "
                                                 "only from Linux " FIRST_KERNEL_FOR_TIMERS
                                               : by_timer;
    return g_strdup_printf("Perf events are not available (%s), so %s.", reason, outcome);
}

CpuSampler *cpu_sampler_new(TraceSettings *settings, bool records_from_start)
{
    PerfRequest request = {
        .period = settings->kinds & KIND_BIT(CPU_SAMPLE) ? settings->stacks.sample_period : 0,
        .depth = settings->stacks.sample_depth,
        .switches = settings->kinds & KIND_BIT(CPU_SLICE),
        .starts_on = records_from_start,
    };
    // Only the thread itself can take its native and its Python stack at one instant.
    bool is_slowed = false;
    if (request.period && settings->python.sampling_frequency && are_timers_safe()) {
        settings->stacks.samples_by_timer = true;
        is_slowed = request.period < (uint64_t)(SECOND_NS / ticks_per_second());
        request.period = 0;
    }
    if (!request.period && !request.switches && !is_slowed)
        return NULL;
    CpuSampler *sampler = g_new0(CpuSampler, 1);
    sampler->is_slowed = is_slowed;
    if (!request.period && !request.switches)
        return sampler;
    g_autoptr(GError) error = NULL;
    sampler->is_on = records_from_start;
    sampler->events = perf_events_open(&request, &error);
    if (!sampler->events) {
        sampler->note = explain_fallback(&request, error->message);
        settings->stacks.samples_by_timer |= request.period && are_timers_safe();
    } else if (request.period && !perf_events_see_kernel(sampler->events)) {
        sampler->note = g_strdup("CPU samples leave out the time in system calls and page faults, "
                                 "because kernel.perf_event_paranoid is above 1.");
    }
    return sampler;
}

static void *read_events(void *data)
{
    CpuSampler *sampler = data;
    Control *control = sampler->spool.target.control;
    CpuWatch *watch = cpu_watch_new(&sampler->spool);
    if (sampler->is_on)
        cpu_watch_resume(watch, 0);
    for (;;) {
        uint32_t changes = control->changes;
        uint64_t state = control->state;
        uint64_t now = record_clock_ns();
        bool was_on = sampler->is_on;
        sampler->is_on = state_is_recording(state);
        if (sampler->is_on != was_on)
            perf_events_turn(sampler->events, sampler->is_on);
        perf_events_read(sampler->events, now, cpu_watch_handle, watch);
        if (sampler->is_on != was_on)
            (sampler->is_on ? cpu_watch_resume : cpu_watch_pause)(watch, now);
        if (state & STATE_ENDED)
            break;
        // A window's opening must be seen at once. Its closing can wait, since records have times.
        if (sampler->is_on)
            perf_events_wait(sampler->events, READ_INTERVAL_MS);
        else
            futex_wait(&control->changes, changes, READ_INTERVAL_MS * MILLISECOND_NS);
    }
    cpu_watch_free(watch);
    return NULL;
}

void cpu_sampler_start(CpuSampler *sampler, const SessionFolder *folder)
{
    if (!sampler)
        return;
    own_spool_open(&sampler->spool, folder);
    if (sampler->note)
        own_spool_diagnose(&sampler->spool, sampler->events ? "perf_user_only" : "no_perf", 0, "%s",
                           sampler->note);
    if (sampler->is_slowed)
        own_spool_diagnose(&sampler->spool, "timer_for_python", 0,
                           "To have Python's frames, CPU samples come from a timer: at most %d a "
                           "second for each thread, the kernel's tick.",
                           ticks_per_second());
    if (sampler->events)
        sampler->thread = g_thread_new("cpu-sampler", read_events, sampler);
}

void cpu_sampler_finish(CpuSampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->thread) {
        perf_events_wake(sampler->events);
        g_thread_join(sampler->thread);
    }
    own_spool_close(&sampler->spool);
    perf_events_close(sampler->events);
    g_free(sampler->note);
    g_free(sampler);
}

bool cpu_sampler_describe(char **text)
{
    g_autofree TraceSettings *settings = g_new0(TraceSettings, 1);
    settings->kinds = KIND_BIT(CPU_SAMPLE) | KIND_BIT(CPU_SLICE);
    settings->stacks.sample_period = MILLISECOND_NS;
    CpuSampler *sampler = cpu_sampler_new(settings, false);
    bool is_whole = !sampler->note;
    *text = g_strdup(is_whole ? "perf events, with context switches" : sampler->note);
    cpu_sampler_finish(sampler);
    return is_whole;
}
