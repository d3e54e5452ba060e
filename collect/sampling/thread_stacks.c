#include "collect/sampling/thread_stacks.h"

#include "collect/sampling/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

enum {
    MAX_FRAMES = 64,
    COPY_BYTES = 256 * 1024,
    STOP_POLL_US = 200,
    STOP_POLLS = 500,
    MAX_NAME_SHOWN = 120,
    MAPS_FIELDS = 6,
    FRAME_SEARCH_BYTES = 16 * 1024,
};

typedef struct {
    uint32_t pid;
    int memory;
    AddressSpace *space;
    CodeCache *code;
    pid_t tid;
    int failure; // An errno, when the thread could not be stopped.
    StackCopy copy;
    uint8_t bytes[COPY_BYTES];
    char text[STACK_TEXT_BYTES];
} Inspection;

static char *read_task_file(const Inspection *inspection, const char *name)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%u/task/%d/%s", inspection->pid, inspection->tid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

static void load_mappings(Inspection *inspection)
{
    g_autofree char *maps = read_task_file(inspection, "maps");
    g_auto(GStrv) lines = g_strsplit(maps ? maps : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        // START-END PERMISSIONS OFFSET DEVICE INODE PATH
        g_auto(GStrv) fields = g_strsplit(*line, " ", MAPS_FIELDS);
        if (g_strv_length(fields) < MAPS_FIELDS || !strchr(fields[1], 'x'))
            continue;
        char *dash;
        uint64_t start = g_ascii_strtoull(fields[0], &dash, 16);
        address_space_map(inspection->space, start, g_ascii_strtoull(dash + 1, NULL, 16) - start,
                          g_ascii_strtoull(fields[2], NULL, 16), g_strchug(fields[5]));
    }
}

static void copy_stack(Inspection *inspection)
{
    StackCopy *copy = &inspection->copy;
    ssize_t size = pread(inspection->memory, inspection->bytes, COPY_BYTES,
                         (off_t)copy->registers[REGISTER_RSP]);
    copy->bytes = inspection->bytes;
    copy->size = MAX(size, 0);
}

// Gives the number of its system call. The kernel shows no frame pointer here.
static bool copy_sleeper(Inspection *inspection, long *call)
{
    // "running", or the call, its arguments, the stack pointer and the program counter.
    g_autofree char *text = read_task_file(inspection, "syscall");
    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);
    unsigned count = g_strv_length(words);
    if (count < 3)
        return false;
    *call = strtol(words[0], NULL, 10);
    inspection->copy = (StackCopy){{
        [REGISTER_RBP] = UINT64_MAX,
        [REGISTER_RSP] = g_ascii_strtoull(words[count - 2], NULL, 16),
        [REGISTER_RIP] = g_ascii_strtoull(words[count - 1], NULL, 16),
    }};
    copy_stack(inspection);
    return true;
}

// It polls, since the thread that reaps the program may be the one to hear of the stop.
static void *stop_and_copy(void *data)
{
    Inspection *inspection = data;
    pid_t tid = inspection->tid;
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0) {
        inspection->failure = errno;
        return NULL;
    }
    struct user_regs_struct now;
    for (int polls = 0; ptrace(PTRACE_GETREGS, tid, 0, &now) != 0; g_usleep(STOP_POLL_US)) {
        if (++polls == STOP_POLLS) {
            inspection->failure = ETIMEDOUT;
            return NULL;
        }
    }
    inspection->copy =
        (StackCopy){{now.rax, now.rdx, now.rcx, now.rbx, now.rsi, now.rdi, now.rbp, now.rsp, now.r8,
                     now.r9, now.r10, now.r11, now.r12, now.r13, now.r14, now.r15, now.rip}};
    copy_stack(inspection);
    // It may have stopped for a signal of its own, which it must still get.
    siginfo_t cause;
    bool has_signal =
        ptrace(PTRACE_GETSIGINFO, tid, 0, &cause) == 0 && cause.si_code >> 8 != PTRACE_EVENT_STOP;
    ptrace(PTRACE_DETACH, tid, 0, has_signal ? (long)cause.si_signo : 0L);
    return NULL;
}

// A thread that will not stop cannot be detached from, except by its tracer's exit.
static bool copy_stopped(Inspection *inspection)
{
    inspection->failure = 0;
    g_thread_join(g_thread_new("stack", stop_and_copy, inspection));
    return !inspection->failure;
}

// Others, such as epoll_wait, fail with EINTR after a stop.
static bool resumes_unseen(long call)
{
    return call == SYS_futex || call == SYS_nanosleep || call == SYS_clock_nanosleep ||
           call == SYS_poll || call == SYS_ppoll || call == SYS_select || call == SYS_pselect6 ||
           call == SYS_wait4 || call == SYS_waitid;
}

// False when it did not reach the start of the thread.
static bool unwind_copy(Inspection *inspection)
{
    StackText stack = stack_text_begin(inspection->text, sizeof inspection->text);
    address_space_unwind(inspection->space, inspection->code, &inspection->copy, MAX_FRAMES,
                         &stack);
    return !g_str_has_suffix(stack.text, STACK_FRAME_END "." STACK_FRAME_END);
}

static bool is_at_depth_limit(const char *text)
{
    int frames = 0;
    for (; *text; text++)
        frames += *text == *STACK_FRAME_END;
    return frames > MAX_FRAMES;
}

// Code with frame pointers, as all of Ubuntu 24.04 is, cannot be unwound without the one that the
// kernel does not show. So each place near the top is tried for it, until the stack is whole.
static void unwind_by_search(Inspection *inspection)
{
    StackCopy *copy = &inspection->copy;
    uint64_t top = copy->registers[REGISTER_RSP];
    for (size_t offset = 0; offset + sizeof top <= MIN(copy->size, FRAME_SEARCH_BYTES);
         offset += sizeof top) {
        copy->registers[REGISTER_RBP] = top + offset;
        if (unwind_copy(inspection) || is_at_depth_limit(inspection->text))
            return;
    }
    copy->registers[REGISTER_RBP] = UINT64_MAX;
    unwind_copy(inspection);
}

static char *name_frames(const char *text, CodeNames *names)
{
    g_auto(GStrv) frames = g_strsplit(text, STACK_FRAME_END, -1);
    GString *named = g_string_new(NULL);
    const char *module = "";
    for (char **frame = frames; *frame && **frame; frame++) {
        char *rest;
        uint64_t address = g_ascii_strtoull(*frame + 1, &rest, 16);
        if (**frame == STACK_TAG_NATIVE)
            module = rest + 1;
        g_string_append_printf(
            named, "%s%.*s", named->len ? " < " : "", MAX_NAME_SHOWN,
            **frame == STACK_TAG_CUT ? "..." : code_names_find(names, module, address).function);
    }
    return g_string_free(named, FALSE);
}

static char *describe_thread(Inspection *inspection, CodeNames *names)
{
    long call = -1;
    bool sleeps = copy_sleeper(inspection, &call);
    if (sleeps && unwind_copy(inspection))
        return name_frames(inspection->text, names);
    if ((!sleeps || resumes_unseen(call)) && copy_stopped(inspection))
        unwind_copy(inspection);
    else if (sleeps)
        unwind_by_search(inspection);
    else
        return g_strdup_printf("not known (ptrace: %s)", g_strerror(inspection->failure));
    return name_frames(inspection->text, names);
}

void thread_stacks_visit(uint32_t pid, CodeNames *names, ThreadStackVisitor *visit, void *context)
{
    g_autofree char *memory_path = g_strdup_printf("/proc/%u/mem", pid);
    g_autofree char *tasks_path = g_strdup_printf("/proc/%u/task", pid);
    g_autofree Inspection *inspection = g_new0(Inspection, 1);
    inspection->pid = pid;
    inspection->tid = (pid_t)pid;
    inspection->memory = open(memory_path, O_RDONLY | O_CLOEXEC);
    if (inspection->memory < 0) {
        g_autofree char *why =
            g_strdup_printf("not known (%s: %s)", memory_path, g_strerror(errno));
        visit(context, pid, "all threads", why);
        return;
    }
    inspection->space = address_space_new(NULL);
    inspection->code = code_cache_new();
    load_mappings(inspection);
    g_autoptr(GDir) tasks = g_dir_open(tasks_path, 0, NULL);
    for (const char *task; tasks && (task = g_dir_read_name(tasks));) {
        inspection->tid = (pid_t)g_ascii_strtoll(task, NULL, 10);
        g_autofree char *name = read_task_file(inspection, "comm");
        if (!name || g_str_has_prefix(name, "asight-"))
            continue;
        g_autofree char *stack = describe_thread(inspection, names);
        visit(context, inspection->tid, name, stack);
    }
    address_space_free(inspection->space);
    code_cache_free(inspection->code);
    close(inspection->memory);
}
