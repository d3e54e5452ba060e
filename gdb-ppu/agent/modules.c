#include "gdb-ppu/agent/modules.h"

#include "binary/ptx/text.h"
#include "gdb-ppu/agent/stage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// GDB's interface for code that is made at run time. Its manual gives these names and layouts.
typedef struct JitEntry {
    struct JitEntry *next, *previous;
    const void *object;
    uint64_t size;
} JitEntry;

typedef struct {
    uint32_t version;
    uint32_t action;
    JitEntry *relevant, *first;
} JitDescriptor;

enum {
    JIT_REGISTER = 1
};

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
GUEST_EXPORT JitDescriptor __jit_debug_descriptor = {1};
GUEST_EXPORT void __jit_debug_register_code(void);

__attribute__((noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" : : : "memory");
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Shadow *_Atomic shadows;

// For free().
static char *write_listing(const Shadow *shadow)
{
    char name[32];
    snprintf(name, sizeof name, "%016" PRIx64 ".ptx", shadow->digest);
    char *path = link_path(name);
    FILE *file = path && shadow->uses_listing ? fopen(path, "we") : NULL;
    if (file) {
        fputs(ptx_text(shadow->module), file);
        fclose(file);
    }
    return path;
}

static bool map_image(Shadow *shadow, Problem *problem)
{
    uint8_t *image =
        mmap(NULL, shadow->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return problem_set(problem, "%s", strerror(errno));
    shadow->base = (uintptr_t)image;
    shadow_write_image(shadow, image, stage_thunk_pointer());
    if (!mprotect(image + shadow->code_offset, shadow->size - shadow->code_offset,
                  PROT_READ | PROT_EXEC))
        return true;
    problem_set(problem, "its stubs cannot be made executable: %s", strerror(errno));
    munmap(image, shadow->size);
    return false;
}

static bool hand_to_gdb(Shadow *shadow, Problem *problem)
{
    JitEntry *entry = calloc(1, sizeof *entry);
    char *listing = write_listing(shadow);
    problem_set(problem, "out of memory");
    if (entry && listing && map_image(shadow, problem))
        entry->object = shadow_write_object(shadow, NULL, listing, &entry->size, problem);
    free(listing);
    if (!entry || !entry->object) {
        free(entry);
        return false;
    }
    JitDescriptor *descriptor = &__jit_debug_descriptor;
    if ((entry->next = descriptor->first))
        entry->next->previous = entry;
    descriptor->relevant = descriptor->first = entry;
    descriptor->action = JIT_REGISTER;
    __jit_debug_register_code();
    ppu_gdb_notice(NOTICE_MODULE, "");
    return true;
}

static bool add(Shadow *shadow, Problem *problem)
{
    if (!shadow || (page && !hand_to_gdb(shadow, problem))) {
        agent_say("some device code cannot be debugged: %s", problem->text);
        shadow_destroy(shadow);
        return false;
    }
    if (page && *shadow->warning.text)
        agent_say("the variables of %s cannot be read: %s", shadow_file_name(shadow, 1),
                  shadow->warning.text);
    shadow->next = shadows;
    shadows = shadow;
    return true;
}

bool modules_add(Shadow *shadow)
{
    LOCK(&lock);
    Problem problem;
    return add(shadow, &problem);
}

Shadow *modules_shadow_of(const char *text, size_t size)
{
    KEEP_ERRNO;
    LOCK(&lock);
    if (size >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3)) {
        text += 3;
        size -= 3;
    }
    uint64_t digest = shadow_digest(text, size);
    for (Shadow *shadow = shadows; shadow; shadow = shadow->next) {
        if (shadow->digest == digest && !strncmp(ptx_text(shadow->module), text, size))
            return shadow;
    }
    Problem problem;
    Shadow *shadow = shadow_create(text, size, &problem);
    return add(shadow, &problem) ? shadow : NULL;
}
