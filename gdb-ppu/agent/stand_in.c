#include "gdb-ppu/agent/stand_in.h"

#include "gdb-ppu/agent/requests.h"
#include "gdb-ppu/agent/stage.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STACK_SIZE = 1 << 20,
    MOST_FILES_CLOSED = 1024,
};

static char *asked_path, *answered_path;

// Between requests the program runs, and libc may have GDB's breakpoints in it.
static long bare_call(long number, long first, long second, long third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
}

static int serve(void *shared)
{
    Page *own = shared;
    // It has a copy of the table of files, which must not keep the program's pipes open.
    for (long file = 0; file < MOST_FILES_CLOSED; file++) {
        if (file != STDERR_FILENO)
            bare_call(SYS_close, file, 0, 0);
    }
    long asked = bare_call(SYS_open, (long)asked_path, O_RDONLY | O_NONBLOCK, 0);
    bare_call(SYS_fcntl, asked, F_SETFL, 0);
    long answered = bare_call(SYS_open, (long)answered_path, O_RDWR, 0);
    for (char bell; bare_call(SYS_read, asked, (long)&bell, 1) > 0;) {
        uint64_t number = own->asked;
        if (number == own->answered)
            continue;
        own->answer[0] = '\0';
        if (own->host_thread) {
            bare_call(SYS_arch_prctl, ARCH_SET_FS, (long)stage.thread_pointer, 0);
            requests_answer();
        }
        own->answered = number;
        bare_call(SYS_write, answered, (long)&bell, 1);
    }
    return 0;
}

bool stand_in_start(void)
{
    asked_path = link_path(ASKED_PIPE);
    answered_path = link_path(ANSWERED_PIPE);
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    DEFER_SIGNALS;
    // As a thread, it would hide the program's exit from GDB. As GDB's child, the program never
    // waits for it.
    return asked_path && answered_path && stack != MAP_FAILED && stage_open() &&
           clone(serve, stack + STACK_SIZE, CLONE_VM | CLONE_PARENT | CLONE_UNTRACED, page) > 0;
}
