#include "hgpti/stacks/own_stack.h"

#include "hgpti/guest.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <ucontext.h>

enum {
    PAGE_BYTES = 4096,
    MAX_STACK_BYTES = 64 * 1024 * 1024,
};

typedef struct {
    UnwindTarget target;
    Recorder *recorder;
    bool skips_tools; // Until the first frame of anything else.
    bool skips_hgpti; // Which also stands between a traced library and its caller.
    uint64_t checked_page;
    const struct link_map *object; // Which `module` describes.
    UnwindModule module;
    unsigned next_path;
} OwnProcess;

static char program_path[PATH_MAX];
static char first_folder[PATH_MAX];
static pthread_t first_thread;
// Not linked, so that the rest of the library still loads with glibc 2.34.
static __typeof__(&_dl_find_object) find_object;

bool own_stack_set_up(void)
{
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        *program_path = '\0';
    if (!getcwd(first_folder, sizeof first_folder))
        *first_folder = '\0';
    if (gettid() == getpid())
        first_thread = pthread_self();
    find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
    return find_object != NULL;
}

// The kernel reads the mask before it finds that the request is none that it knows.
bool own_address_is_readable(uint64_t address)
{
    return address && syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

// Only the thread's own stack stays as long as the thread. Fibers' and signal stacks can go, so
// their pages are checked in every walk.
static void learn_stack(Recorder *recorder, uint64_t pointer)
{
    if (!recorder->stack_high) {
        // glibc keeps a thread's descriptor above its stack, and the kernel these bytes.
        uint64_t top = pthread_self() == first_thread ? getauxval(AT_RANDOM) : pthread_self();
        recorder->stack_high = top;
        recorder->stack_low = top & -(uint64_t)PAGE_BYTES;
        recorder->stack_floor = top - MAX_STACK_BYTES;
    }
    while (pointer < recorder->stack_low && pointer >= recorder->stack_floor) {
        if (own_address_is_readable(recorder->stack_low - PAGE_BYTES))
            recorder->stack_low -= PAGE_BYTES;
        else
            recorder->stack_floor = recorder->stack_low;
    }
}

static __attribute__((no_sanitize("address", "thread"))) bool
read_word(UnwindTarget *target, uint64_t address, uint64_t *word)
{
    OwnProcess *process = (OwnProcess *)target;
    if (address % sizeof *word)
        return false;
    uint64_t page = address & -(uint64_t)PAGE_BYTES;
    if (address < process->recorder->stack_low || address >= process->recorder->stack_high) {
        if (page != process->checked_page && !own_address_is_readable(page))
            return false;
        process->checked_page = page;
    }
    *word = *(const uint64_t *)address; // NOLINT(performance-no-int-to-ptr)
    return true;
}

static bool is_tool(const char *path)
{
    static const char *const prefixes[] = {"libhgpti.", "libasys-", "libasight-", "libcupti.",
                                           "libcuda."};
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(slash ? slash + 1 : path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

static bool complete_path(char path[PATH_MAX], const char *name)
{
    size_t length = strlen(path);
    if (length + strlen(name) + 2 > PATH_MAX)
        return false;
    path[length] = '/';
    memcpy(path + length + 1, name, strlen(name) + 1);
    return access(path, F_OK) == 0;
}

// The loader keeps a name as it was given, which may be relative to a folder since left.
static const char *full_path(OwnProcess *process, const struct dl_find_object *found)
{
    const char *name = found->dlfo_link_map->l_name;
    if (*name == '/')
        return name;
    if (!*name)
        return program_path;
    if ((uint64_t)found->dlfo_map_start == getauxval(AT_SYSINFO_EHDR))
        return STACK_VDSO_MODULE;
    // Two in turn, since a stack's text knows its last module by address.
    char *path = process->recorder->paths[process->next_path++ % 2];
    memcpy(path, first_folder, strlen(first_folder) + 1);
    return complete_path(path, name) || (getcwd(path, PATH_MAX) && complete_path(path, name))
               ? path
               : name;
}

static const UnwindModule *find_module(UnwindTarget *target, uint64_t address)
{
    OwnProcess *process = (OwnProcess *)target;
    struct dl_find_object found;
    // Code that was compiled at run time is in no module.
    if (find_object((void *)address, &found) != 0) // NOLINT(performance-no-int-to-ptr)
        return own_address_is_readable(address) ? &unwind_no_module : NULL;
    const struct link_map *object = found.dlfo_link_map;
    if (object == process->object)
        return &process->module;
    process->object = object;
    process->skips_tools = process->skips_tools && is_tool(object->l_name);
    bool is_skipped = process->skips_tools || (process->skips_hgpti && object->l_ld == _DYNAMIC);
    const uint8_t *index = found.dlfo_eh_frame;
    const uint8_t *start = found.dlfo_map_start;
    const uint8_t *end = found.dlfo_map_end;
    process->module = (UnwindModule){
        .path = is_skipped ? NULL : full_path(process, &found),
        .bias = object->l_addr,
        .identity = (uint64_t)index * 31 + (uint64_t)end,
    };
    if (index >= start && index < end)
        process->module.tables =
            (CfiTables){{index, end - index, (uint64_t)index - object->l_addr},
                        {start, end - start, (uint64_t)start - object->l_addr}};
    return &process->module;
}

static void add_frames(Recorder *recorder, const uint64_t registers[REGISTER_COUNT],
                       bool skips_tools, unsigned depth, StackText *stack)
{
    if (!find_object)
        return;
    learn_stack(recorder, registers[REGISTER_RSP]);
    OwnProcess process = {
        {find_module, read_word}, recorder, skips_tools, skips_tools, .checked_page = 1};
    unwind(&process.target, (UnwindCache){recorder->cache, RECORDER_CACHE_SLOTS}, registers, depth,
           stack);
}

void own_stack_add_interrupted(Recorder *recorder, const void *signal_context, unsigned depth,
                               StackText *stack)
{
    static const uint8_t in_dwarf_order[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    const ucontext_t *context = signal_context;
    uint64_t registers[REGISTER_COUNT];
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers[i] = context->uc_mcontext.gregs[in_dwarf_order[i]];
    add_frames(recorder, registers, false, depth, stack);
}

void own_stack_add_callers(Recorder *recorder, unsigned depth, StackText *stack)
{
    uint64_t registers[REGISTER_COUNT] = {0};
    // Those that a call preserves. getcontext would cost a system call.
    __asm__ volatile("mov %%rbx, 8*3(%0); mov %%rbp, 8*6(%0); mov %%rsp, 8*7(%0);"
                     "mov %%r12, 8*12(%0); mov %%r13, 8*13(%0); mov %%r14, 8*14(%0);"
                     "mov %%r15, 8*15(%0); lea 0(%%rip), %%rax; mov %%rax, 8*16(%0)"
                     :
                     : "D"(registers)
                     : "rax", "memory");
    add_frames(recorder, registers, true, depth, stack);
}
