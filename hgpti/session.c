#include "hgpti/session.h"

#include "hgpti/emit.h"
#include "hgpti/fork.h"
#include "hgpti/guest.h"
#include "hgpti/private.h"
#include "hgpti/proc_stat.h"
#include "hgpti/stacks/capture.h"

#include <sys/mman.h>
#include <sys/prctl.h>

Control *_Atomic session_control;

static char folder[PATH_MAX];
static SpoolTarget target = {.folder = folder};
static pthread_mutex_t greeting_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool greeted;
static SpoolStatus *status;

static Control *map_control(void)
{
    char path[sizeof folder + sizeof CONTROL_FILE];
    snprintf(path, sizeof path, "%s/" CONTROL_FILE, folder);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat file_status;
    Control *control = MAP_FAILED;
    if (fstat(file, &file_status) == 0 && file_status.st_size == sizeof *control)
        control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return control != MAP_FAILED && control->magic == CONTROL_MAGIC ? control : NULL;
}

static __attribute__((noinline)) void greet(void)
{
    static SpoolStatus unseen_status;
    KEEP_ERRNO;
    DEFER_CANCEL;
    // A signal handler's OS call may want to be recorded, and would wait for this lock.
    DEFER_SIGNALS;
    LOCK(&greeting_lock);
    if (greeted)
        return;
    ProcStat stat = {0};
    proc_stat_read(0, &stat);
    target.process = (SpoolProcess){
        .serial = ++target.control->next_process,
        .start = record_clock_ns(),
        .pid_namespace = proc_own_pid_namespace(),
        .birth_ticks = stat.birth_ticks,
        .pid = getpid(),
        .parent_pid = getppid(),
    };
    memcpy(target.process.name, stat.name, sizeof stat.name);
    SpoolHeader *greeting =
        spool_create_greeting(&target, settings_own_rank(&target.control->settings));
    status = greeting ? &greeting->status : &unseen_status;
    greeted = true;
}

void asight_note_exit(int exit_status)
{
    // After vfork, the greeting is the parent's.
    if (greeted && target.process.pid == (uint32_t)getpid())
        status->exited_cleanly = exit_status == 0;
}

static void note_exit_call(int exit_status, void *unused)
{
    asight_note_exit(exit_status);
}

static bool is_chosen_by_name(const TraceSettings *settings)
{
    char name[PROCESS_NAME_SIZE] = "";
    prctl(PR_GET_NAME, name);
    return settings_include_name(settings, name);
}

static void join(void)
{
    KEEP_ERRNO;
    DEFER_CANCEL;
    fork_watch();
    const char *named_folder = secure_getenv(CONTROL_FOLDER_VARIABLE);
    if (!named_folder)
        return;
    snprintf(folder, sizeof folder, "%s", named_folder);
    Control *control = map_control();
    if (!control || (control->state & STATE_ENDED) || !is_chosen_by_name(&control->settings) ||
        !settings_include_rank(&control->settings, settings_own_rank(&control->settings)))
        return;
    target.control = control;
    greet();
    const TraceSettings *settings = &control->settings;
    if (settings->notes_exits)
        on_exit(note_exit_call, NULL);
    bool can_unwind = !(settings->kinds & KINDS_WITH_STACKS) || stacks_set_up();
    session_control = control;
    if (!can_unwind && ((settings->kinds & (KIND_BIT(OS_CALL) | KIND_BIT(MEMORY_CHANGE))) ||
                        settings->stacks.calls || settings->stacks.samples_by_timer))
        emit_diagnostic(
            "no_stacks", 0,
            "Calls and the timer's samples have no native stacks, since those need glibc 2.35.");
}

__attribute__((constructor)) void session_join(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, join);
}

void session_update_rank(void)
{
    Control *control = session();
    if (!control)
        return;
    int32_t rank = settings_own_rank(&control->settings);
    session_status()->rank = rank;
    if (!settings_include_rank(&control->settings, rank))
        session_control = NULL;
}

const SpoolTarget *session_target(void)
{
    if (!LIKELY(atomic_load_explicit(&greeted, memory_order_acquire)))
        greet();
    return &target;
}

SpoolStatus *session_status(void)
{
    session_target();
    return status;
}

bool session_trigger_began(void)
{
    KEEP_ERRNO;
    Control *control = session();
    return control && control_hold_window(control);
}

void session_trigger_ended(void)
{
    KEEP_ERRNO;
    if (target.control->settings.trigger_closes)
        control_release_window(target.control);
}

void session_after_fork(void)
{
    greeting_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    greeted = false;
}
