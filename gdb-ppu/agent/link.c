#include "gdb-ppu/agent/agent.h"
#include "gdb-ppu/agent/stand_in.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

Page *page;

static char *folder;

static bool is_traced(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    char line[256];
    bool found = false;
    while (status && !found && fgets(line, sizeof line, status))
        found = !strncmp(line, "TracerPid:", strlen("TracerPid:"));
    if (status)
        fclose(status);
    return found && strtol(line + strlen("TracerPid:"), NULL, 10) != 0;
}

char *link_path(const char *name)
{
    char *path;
    return folder && asprintf(&path, "%s/%s", folder, name) >= 0 ? path : NULL;
}

// GDB lets a child go, and it has no stand-in.
static void leave_after_fork(void)
{
    page = NULL;
}

bool link_open(void)
{
    const char *named = secure_getenv(DEBUG_FOLDER_VARIABLE);
    if (!named || !is_traced() || !(folder = strdup(named)))
        return false;
    char *path = link_path(PAGE_FILE);
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    free(path);
    Page *mapped = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0)
        close(file);
    if (mapped != MAP_FAILED) {
        mapped->running = mapped->host_thread = mapped->allocation_count = mapped->launch = 0;
        page = mapped;
    }
    if (page && stand_in_start())
        return pthread_atfork(NULL, NULL, leave_after_fork) == 0;
    page = NULL;
    agent_say("kernels cannot be debugged, since %s cannot be used: %s", folder, strerror(errno));
    return false;
}

__attribute__((noinline)) void ppu_gdb_notice(NoticeKind kind, const char *text)
{
    __asm__ volatile("" : : "r"(kind), "r"(text) : "memory");
}

// GDB resumes threads one by one, and an older one fails if the first ends the process meanwhile.
__attribute__((destructor)) static void let_gdb_catch_up(void)
{
    if (page)
        ppu_gdb_notice(NOTICE_EXIT, "");
}

void agent_say(const char *format, ...)
{
    KEEP_ERRNO;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (page)
        ppu_gdb_notice(NOTICE_MESSAGE, text);
    else
        dprintf(STDERR_FILENO, "asight: %s\n", text);
}
