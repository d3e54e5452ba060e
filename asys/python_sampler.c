#include "asys/python_sampler.h"

#include "asys/own_spool.h"
#include "asys/python_process.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#define IDLE_CHECK_NS (100 * MILLISECOND_NS)
#define LONGEST_WEIGHT_NS (100 * MILLISECOND_NS) // A longer gap is a stop, and not lateness.
#define SHORTEST_SLICE_NS (MILLISECOND_NS / 10)

enum {
    TOLERATED_MISSED_PERCENT = 5,
    TOLERATED_MISSED = 50,
    // A process hides its threads for a moment as it exits or runs another program.
    TOLERATED_HIDDEN = 10,
};

struct PythonSampler {
    const SessionFolder *folder;
    Control *control;
    GThread *usher;
    GThreadPool *followers;
    OwnSpool spool;               // The usher's, until it has ended.
    _Atomic uint32_t is_stopping; // A futex.
    _Atomic uint64_t rounds, missed_rounds;
};

typedef struct {
    PythonSampler *sampler;
    OwnSpool spool;
    ObservedProcess process;
    uint64_t period;
    uint64_t time, weight; // Of the round that is being taken.
} Follower;

// On a busy machine the kernel then runs us as we wake, and not after another's time slice. It is
// no privilege, and kernels before 6.12 ignore the slice.
static void ask_to_wake_on_time(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } scheduling;
    prctl(PR_SET_TIMERSLACK, 1);
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) == 0 &&
        scheduling.policy == SCHED_OTHER) {
        scheduling.slice = SHORTEST_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
}

static void store_sample(void *context, SampleRecord *sample)
{
    Follower *follower = context;
    sample->time = follower->time;
    sample->weight = follower->weight;
    sample->process = follower->process;
    own_spool_append(&follower->spool, sample);
}

// Each period has its sample at a random moment, or a program that repeats in step with it would
// always be caught at the same place. Returns whether the process lives on.
static bool sample_window(Follower *follower, PythonProcess *process)
{
    PythonSampler *sampler = follower->sampler;
    for (uint64_t start = record_clock_ns();; start += follower->period) {
        uint64_t due = start + g_random_int_range(0, (int32_t)follower->period);
        for (uint64_t now; !sampler->is_stopping && (now = record_clock_ns()) < due;)
            futex_wait(&sampler->is_stopping, 0, (int64_t)(due - now));
        if (sampler->is_stopping || !state_is_recording(sampler->control->state))
            return true;
        follower->time = record_clock_ns();
        uint64_t missed = (follower->time - due) / follower->period;
        // It stands for the missed periods too, or times would shrink just when the CPUs are busy.
        follower->weight = follower->period + MIN(missed * follower->period, LONGEST_WEIGHT_NS);
        if (!python_process_sample(process, store_sample, follower))
            return false;
        start += missed * follower->period;
        sampler->rounds += missed + 1;
        sampler->missed_rounds += missed;
    }
}

static void sample_windows(Follower *follower, PythonProcess *process)
{
    Control *control = follower->sampler->control;
    for (bool is_alive = true; is_alive;) {
        uint32_t changes = control->changes;
        if (follower->sampler->is_stopping)
            return;
        if (state_is_recording(control->state)) {
            is_alive = sample_window(follower, process);
        } else {
            futex_wait(&control->changes, changes, IDLE_CHECK_NS);
            is_alive = python_process_is_alive(process);
        }
    }
}

static void follow(void *data, void *context)
{
    g_autofree PythonInvitation *invitation = data;
    PythonSampler *sampler = context;
    const PythonSettings *settings = &sampler->control->settings.python;
    const SpoolProcess *facts = &invitation->process;
    Follower follower = {
        .sampler = sampler,
        .process = {facts->start, facts->pid, facts->parent_pid},
        .period = SECOND_NS / settings->sampling_frequency,
    };
    own_spool_open(&follower.spool, sampler->folder);
    ask_to_wake_on_time();
    g_autoptr(GError) error = NULL;
    g_autoptr(PythonProcess) process =
        python_process_open(invitation, settings->backtrace_depth, &error);
    if (process)
        sample_windows(&follower, process);
    if (process && python_process_count_hidden(process) > TOLERATED_HIDDEN)
        own_spool_diagnose(&follower.spool, "python_states", 0,
                           "The kernel would not say which Python threads slept, in "
                           "/proc/PID/task/TID/syscall. Those that did not hold the GIL count as "
                           "running without it.");
    if (error)
        own_spool_diagnose(&follower.spool, "python_not_sampled", 1,
                           "Python processes were not sampled: %s. The count is of processes.",
                           error->message);
    own_spool_close(&follower.spool);
}

// One that is still being written is left for the next time.
static void accept_invitation(PythonSampler *sampler, const char *name)
{
    g_autofree char *path = g_build_filename(sampler->folder->path, name, NULL);
    g_autofree char *invitation = NULL;
    size_t size;
    if (!g_file_get_contents(path, &invitation, &size, NULL) || size != sizeof(PythonInvitation) ||
        unlink(path) != 0)
        return;
    g_autoptr(GError) error = NULL;
    if (!g_thread_pool_push(sampler->followers, g_steal_pointer(&invitation), &error))
        own_spool_diagnose(&sampler->spool, "python_not_sampled", 1,
                           "Python processes were not sampled from their start: %s. The count is "
                           "of processes.",
                           error->message);
}

static void *usher(void *data)
{
    PythonSampler *sampler = data;
    _Atomic uint32_t *invitations = &sampler->control->python.invitations;
    for (uint32_t seen = 0; !sampler->is_stopping; futex_wait(invitations, seen, SECOND_NS)) {
        if (seen == *invitations)
            continue;
        seen = *invitations;
        g_autoptr(GDir) entries = g_dir_open(sampler->folder->path, 0, NULL);
        for (const char *name; entries && (name = g_dir_read_name(entries));) {
            if (g_str_has_suffix(name, PYTHON_INVITATION_SUFFIX))
                accept_invitation(sampler, name);
        }
        if (sampler->is_stopping)
            break;
    }
    return NULL;
}

// Each sampled thread takes two. The program has already started, so it keeps its own limit.
static void allow_more_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

PythonSampler *python_sampler_start(const SessionFolder *folder)
{
    const PythonSettings *settings = &folder->control->settings.python;
    if (!python_wants_interpreter(settings) && !settings->pytorch)
        return NULL;
    PythonSampler *sampler = g_new0(PythonSampler, 1);
    sampler->folder = folder;
    sampler->control = folder->control;
    own_spool_open(&sampler->spool, folder);
    if (settings->sampling_frequency) {
        allow_more_files();
        sampler->followers = g_thread_pool_new(follow, sampler, -1, FALSE, NULL);
        sampler->usher = g_thread_new("python", usher, sampler);
    }
    return sampler;
}

static void explain_gaps(PythonSampler *sampler)
{
    const Control *control = sampler->control;
    if (!control->python.saw_python)
        own_spool_diagnose(&sampler->spool, "no_python", 0,
                           "No process of the run started as CPython, or linked to it, so the "
                           "Python and PyTorch options recorded nothing.");
    else if (control->settings.python.pytorch && !control->python.saw_pytorch)
        own_spool_diagnose(&sampler->spool, "no_pytorch", 0,
                           "No process of the run imported PyTorch, so --pytorch recorded "
                           "nothing.");
    uint64_t missed = sampler->missed_rounds;
    if (missed > TOLERATED_MISSED && 100 * missed > TOLERATED_MISSED_PERCENT * sampler->rounds)
        own_spool_diagnose(&sampler->spool, "python_rate", missed,
                           "Python sampling reached %.0f%% of its frequency, because the CPUs were "
                           "busy or the threads many. Lower --python-sampling-frequency. The count "
                           "is of the times that a process was not sampled.",
                           100 - 100.0 * (double)missed / (double)sampler->rounds);
}

void python_sampler_stop(PythonSampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->usher) {
        futex_bump(&sampler->is_stopping);
        futex_bump(&sampler->control->python.invitations);
        futex_bump(&sampler->control->changes);
        g_thread_join(sampler->usher);
        g_thread_pool_free(sampler->followers, FALSE, TRUE);
    }
    explain_gaps(sampler);
    own_spool_close(&sampler->spool);
    g_free(sampler);
}
