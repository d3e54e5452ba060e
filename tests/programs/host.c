// A program that keeps the host busy or waiting in the ways that its arguments name, in order:
//
//     host split 200 fork 50
//
// The table at the end lists the words. It exits 70 when it finds that it was disturbed.

#include <hgtx3/hgToolsExt.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <ucontext.h>
#include <unistd.h>

// Keeps a function's frame: it is neither inlined nor left by a jump.
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#ifdef __clang__
#undef FRAME
#define FRAME __attribute__((noinline, disable_tail_calls))
#endif

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

enum {
    ROUND = 20000, // Some tens of microseconds.
    ERRNO_CANARY = 4242,
    PAGE_BYTES = 4096,
    SPARE_SIGNAL_STACK_BYTES = 4096,
    SMALL_STACK_BYTES = 64 * 1024,
    TRANSFER_BYTES = 4 * 1024 * 1024,
};

static char **next_word;

static _Noreturn void fail(const char *what)
{
    fprintf(stderr, "host: %s failed (errno %d)\n", what, errno);
    _exit(EX_SOFTWARE);
}

static const char *text(void)
{
    CHECK(*next_word);
    return *next_word++;
}

static long number(void)
{
    return strtol(text(), NULL, 0);
}

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void compute(long steps)
{
    for (unsigned long value = 1; steps-- > 0; value = value * 3 + 1)
        __asm__ volatile("" : "+r"(value));
}

static FRAME void spin(long ms)
{
    errno = ERRNO_CANARY;
    for (long end = cpu_ms() + ms; cpu_ms() < end;)
        compute(10L * ROUND);
    CHECK(errno == ERRNO_CANARY);
}

static FRAME void seventy(long steps)
{
    compute(7 * steps);
}

static FRAME void thirty(long steps)
{
    compute(3 * steps);
}

// The turns vary in length, so that they cannot keep step with the samples.
static FRAME void split(void)
{
    unsigned seed = 1;
    for (long end = cpu_ms() + number(); cpu_ms() < end;) {
        long steps = ROUND + rand_r(&seed) % (4 * ROUND);
        seventy(steps);
        thirty(steps);
    }
}

static FRAME void descend(long depth, long ms) // NOLINT(misc-no-recursion)
{
    if (depth)
        descend(depth - 1, ms);
    else
        spin(ms);
}

static FRAME void deep(void)
{
    long depth = number();
    descend(depth, number());
}

static FRAME void plain(void)
{
    spin(number());
}

static FRAME void nap(void)
{
    CHECK(usleep(number() * 1000) == 0);
}

// None of these restarts after a signal handler.
static void block(void)
{
    int poller = epoll_create1(0);
    for (long end = cpu_ms() + number(); cpu_ms() < end;) {
        compute(5L * ROUND);
        CHECK(nanosleep(&(struct timespec){0, 1000}, NULL) == 0);
        CHECK(ppoll(NULL, 0, &(struct timespec){0, 1000}, NULL) == 0);
        CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, 1}) == 0);
        CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, 0) == 0);
    }
}

static char transferred[TRANSFER_BYTES];

static void *receive_all(void *socket)
{
    ssize_t size;
    while ((size = recv(*(int *)socket, transferred, sizeof transferred, MSG_WAITALL)))
        CHECK(size == sizeof transferred);
    return NULL;
}

// A signal would cut these short, though it may restart calls. They use the CPU in the kernel.
static FRAME void transfer(void)
{
    int ends[2];
    pthread_t thread;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(pthread_create(&thread, NULL, receive_all, &ends[1]) == 0);
    for (long end = cpu_ms() + number(); cpu_ms() < end;)
        CHECK(write(ends[0], transferred, sizeof transferred) == sizeof transferred);
    CHECK(close(ends[0]) == 0 && pthread_join(thread, NULL) == 0);
}

static volatile sig_atomic_t own_ticks;

static void count_tick(int signal_number)
{
    if (signal_number != SIGPROF)
        _exit(EX_SOFTWARE);
    own_ticks++;
}

static FRAME void spin_in_handler(int signal_number)
{
    spin(40);
}

static FRAME void with_handlers(void)
{
    for (int i = 1; i < NSIG; i++)
        signal(i, count_tick);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    spin(40);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    CHECK(own_ticks > 0);
    for (int i = 1; i < NSIG; i++)
        signal(i, SIG_DFL);
}

static FRAME void with_all_blocked(void)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    spin(40);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1 && errno == EAGAIN);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void nap_in_handler(int signal_number)
{
    poll(NULL, 0, 1);
}

// Crash handlers and Rust's threads have little more than a signal's frame needs.
static FRAME void with_small_signal_stack(void)
{
    size_t size = sysconf(_SC_MINSIGSTKSZ) + SPARE_SIGNAL_STACK_BYTES;
    char *memory =
        mmap(NULL, PAGE_BYTES + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory, PAGE_BYTES, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){memory + PAGE_BYTES, 0, size}, NULL) == 0);
    spin(40);
}

static void nap_on_signal_stack(void)
{
    poll(NULL, 0, 0); // So that the loader's own use of the stack is over.
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = nap_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR2);
}

static FRAME void signals(void)
{
    with_small_signal_stack();
    with_handlers();
    with_all_blocked();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = spin_in_handler}, NULL);
    raise(SIGUSR1);
}

static void await_child(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static FRAME void in_child(long ms)
{
    spin(ms);
    usleep(2000);
}

static void fork_with(pid_t (*make_child)(void))
{
    long ms = number();
    pid_t child = make_child();
    if (child == 0) {
        in_child(ms);
        _exit(0);
    }
    await_child(child);
}

static void fork_child(void)
{
    fork_with(fork);
}

// It runs no fork handlers.
static void fork_bare_child(void)
{
    fork_with(_Fork);
}

// The children share this process's memory until they exec.
static void spawn_children(void)
{
    for (long count = number(); count > 0; count--) {
        pid_t child;
        CHECK(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
        compute(20L * ROUND);
        await_child(child);
    }
}

static void exec_rest(void)
{
    next_word[-1] = program_invocation_name;
    execvp(program_invocation_name, next_word - 1);
    fail("exec");
}

static FRAME void load(void)
{
    void *library = dlopen(text(), RTLD_NOW);
    CHECK(library);
    void (*work)(long) = (void (*)(long))dlsym(library, text());
    CHECK(work);
    for (long end = cpu_ms() + number(); cpu_ms() < end;)
        work(10L * ROUND);
    CHECK(dlclose(library) == 0);
}

static FRAME void *load_for_ever(void *path)
{
    for (;;) {
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library);
        ((void (*)(long))dlsym(library, "plugin_one"))(ROUND);
        CHECK(dlclose(library) == 0);
    }
    return NULL;
}

// Samples find this thread inside the loader, and the process exits under it.
static void keep_loading(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, load_for_ever, (void *)text()) == 0);
}

static FRAME void *in_thread(void *ms)
{
    pthread_setname_np(pthread_self(), "worker");
    spin(*(long *)ms);
    return ms;
}

static void threads(void)
{
    long count = number(), ms = number();
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK_BYTES);
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, &small, in_thread, &ms) == 0);
        CHECK(pthread_join(thread, &result) == 0 && result == &ms);
    }
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return NULL;
}

static void cancel(void)
{
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
    usleep(2000);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 &&
          result == PTHREAD_CANCELED);
}

// As in hand-written kernels, its tables do not follow what it does to the stack.
void misdescribed(long steps);
__asm__(".text; .type misdescribed, @function; misdescribed: .cfi_startproc;"
        "push %rbp; push $16; mov $24, %ebp; .cfi_def_cfa %rbp, 0x7fff0000;"
        "1: dec %rdi; jnz 1b; pop %rax; pop %rbp; ret;"
        ".cfi_endproc; .size misdescribed, . - misdescribed");

static FRAME void on_fiber(void)
{
    spin(30);
    usleep(2000);
}

static void strange_stacks(void)
{
    for (long end = cpu_ms() + 30; cpu_ms() < end;)
        misdescribed(10L * ROUND);
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_link = &home;
    fiber.uc_stack = (stack_t){
        mmap(NULL, SMALL_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        0, SMALL_STACK_BYTES};
    makecontext(&fiber, on_fiber, 0);
    swapcontext(&home, &fiber);
    munmap(fiber.uc_stack.ss_sp, SMALL_STACK_BYTES);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int pipe_ends[2];
static int stage;

static void *keep_waiting(void *unused)
{
    pthread_mutex_lock(&mutex);
    usleep(20000);
    CHECK(write(pipe_ends[1], "abc", 3) == 3);
    usleep(100000);
    pthread_mutex_unlock(&mutex);
    for (int seen = 0; !seen; usleep(5000)) {
        pthread_mutex_lock(&mutex);
        seen = stage;
        stage *= 2;
        pthread_mutex_unlock(&mutex);
    }
    pthread_cond_signal(&condition);
    return NULL;
}

static FRAME void waits(void)
{
    pthread_t thread;
    char bytes[8];
    CHECK(pipe(pipe_ends) == 0 && pthread_create(&thread, NULL, keep_waiting, NULL) == 0);
    CHECK(read(pipe_ends[0], bytes, sizeof bytes) == 3);
    CHECK(pthread_mutex_lock(&mutex) == 0);
    for (stage = 1; stage == 1;)
        CHECK(pthread_cond_wait(&condition, &mutex) == 0);
    pthread_mutex_unlock(&mutex);
    CHECK(pthread_join(thread, NULL) == 0);
    errno = ERRNO_CANARY;
    CHECK(poll(NULL, 0, 5) == 0 && errno == ERRNO_CANARY);
    CHECK(open("/no/such/file", O_RDONLY) == -1 && errno == ENOENT);
}

static void push(void)
{
    hgtxRangePushA(text());
}

static void pop(void)
{
    hgtxRangePop();
}

static void touch(void)
{
    FILE *file = fopen(text(), "w");
    CHECK(file && fputs("here\n", file) >= 0 && fclose(file) == 0);
}

// Runs the rest as a command, the way that a container's default profile would.
static void without_perf(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    CHECK(*next_word && execvp(*next_word, next_word) == 0);
}

static const struct {
    const char *word;
    void (*act)(void);
} words[] = {
    {"spin", plain},                // MS of CPU time
    {"split", split},               // MS
    {"deep", deep},                 // FRAMES MS
    {"nap", nap},                   // MS
    {"block", block},               // MS
    {"transfer", transfer},         // MS
    {"spawn", spawn_children},      // COUNT
    {"keep-loading", keep_loading}, // LIBRARY
    {"fork", fork_child},           // MS
    {"bare-fork", fork_bare_child}, // MS
    {"load", load},                 // LIBRARY FUNCTION MS
    {"threads", threads},           // COUNT MS
    {"push", push},                 // NAME
    {"touch", touch},               // FILE
    {"pop", pop},
    {"signals", signals},
    {"nap-in-handler", nap_on_signal_stack},
    {"exec", exec_rest},
    {"cancel", cancel},
    {"strange-stacks", strange_stacks},
    {"waits", waits},
    {"without-perf", without_perf},
};

int main(int argc, char **argv)
{

    for (next_word = argv + 1; *next_word;) {
        const char *word = text();
        size_t i = 0;
        for (; strcmp(words[i].word, word) != 0; i++)
            CHECK(i + 1 < sizeof words / sizeof *words);
        words[i].act();
    }
    return 0;
}
