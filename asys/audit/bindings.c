// An audit library (see rtld-audit(7)), which brings the calls of cuBLAS, cuDNN, NCCL and PyTorch's
// allocator to hgpti. Unlike a preload it needs no list of functions, sees dlsym on a handle, and
// defines no name that a program could mistake for the library.

#include "hgpti/guest.h"
#include "hgpti/libraries/binding.h"
#include "hgpti/stacks/records.h"
#include "runtime/reach/static_tls.h"

#include <stdbool.h>
#include <string.h>

#define STUB_BYTES 32
#define STUB_COUNT 4096
#define BINDING_BYTES 128
#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)

_Static_assert(STUB_COUNT == MAX_BINDINGS && sizeof(Binding) == BINDING_BYTES, "as in the stubs");

static const struct {
    const char *file;
    const char *symbol;
    uint32_t library;
} prefixes[] = {
    {"libcublas", "cublas", LIBRARY_BLAS},
    {"libcudnn", "cudnn", LIBRARY_DNN},
    {"libnccl.", "nccl", LIBRARY_COLLECTIVES},
    {"libnccl-", "nccl", LIBRARY_COLLECTIVES},
    {"libc10.", TORCH_REPORTS_MEMORY, LIBRARY_TORCH},
    {"libc10.", TORCH_REPORTS_NO_MEMORY, LIBRARY_TORCH},
    {"libhgpti.", BINDING_HOOK_SYMBOL, 0},
};

extern char stubs[STUB_COUNT][STUB_BYTES] __attribute__((visibility("hidden")));
extern AnyFunction pass_on __attribute__((visibility("hidden")));

static __attribute__((used)) Binding bindings[MAX_BINDINGS];
static __attribute__((used)) BindingHook hook = {pass_on};
static atomic_uint binding_count;
static bool has_program;
static bool has_started;

// clang-format off
__asm__(".pushsection .text\n"
        ".balign " NUMBER(STUB_BYTES) "\n"
        "stubs:\n"
        ".cfi_startproc\n"
        ".set offset, 0\n"
        ".rept " NUMBER(STUB_COUNT) "\n"
        "endbr64\n"
        "lea bindings+offset(%rip), %r11\n"
        "movq %r11, %xmm7\n"
        "jmp *hook(%rip)\n"
        ".balign " NUMBER(STUB_BYTES) "\n"
        ".set offset, offset + " NUMBER(BINDING_BYTES) "\n"
        ".endr\n"
        "pass_on:\n"
        "endbr64\n"
        "jmp *(%r11)\n"
        ".cfi_endproc\n"
        ".popsection");
// clang-format on

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The row for a function of this object, or with no symbol for any. -1 when there is none.
static int find_prefix(const struct link_map *object, const char *symbol)
{
    for (int i = 0; i < (int)COUNT_OF(prefixes); i++) {
        if (starts_with(basename(object->l_name), prefixes[i].file) &&
            (!symbol || starts_with(symbol, prefixes[i].symbol)))
            return i;
    }
    return -1;
}

// Threads that bind lazily can come here at once, and may each make a stub for one function.
static uintptr_t stub_for(AnyFunction *real, const char *name, uint32_t library, const char *path)
{
    for (unsigned i = 0; i < binding_count && i < MAX_BINDINGS; i++) {
        if (__atomic_load_n(&bindings[i].real, __ATOMIC_ACQUIRE) == real &&
            strcmp(bindings[i].name, name) == 0) {
            bindings[i].library_path = path; // It may have been unloaded and loaded again.
            return (uintptr_t)stubs[i];
        }
    }
    unsigned index = binding_count++;
    if (index >= MAX_BINDINGS) {
        hook.ran_out_of_stubs = true;
        return (uintptr_t)real;
    }
    bindings[index].library_path = path;
    bindings[index].library = library;
    memcpy(bindings[index].name, name, strnlen(name, MAX_BINDING_NAME - 1));
    __atomic_store_n(&bindings[index].real, real, __ATOMIC_RELEASE);
    return (uintptr_t)stubs[index];
}

GUEST_EXPORT unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

GUEST_EXPORT unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    if (lmid != LM_ID_BASE)
        return 0;
    if (has_program && !has_started)
        static_tls_make_room(map);
    has_program = true;
    return LA_FLG_BINDFROM | (find_prefix(map, NULL) >= 0 ? LA_FLG_BINDTO : 0);
}

GUEST_EXPORT void la_activity(uintptr_t *cookie, unsigned flag)
{
    has_started |= flag == LA_ACT_CONSISTENT && has_program;
}

// NOLINTBEGIN(performance-no-int-to-ptr): a cookie is its object's link_map.
GUEST_EXPORT uintptr_t la_symbind64(Elf64_Sym *sym, unsigned ndx, uintptr_t *refcook,
                                    uintptr_t *defcook, unsigned *flags, const char *name)
{
    const struct link_map *library = (const struct link_map *)*defcook;
    int row = find_prefix(library, name);
    if (row >= 0 && !prefixes[row].library)
        return (uintptr_t)&hook;
    // What these libraries call in one another is their own business, and partly undocumented.
    if (row < 0 || ELF64_ST_TYPE(sym->st_info) != STT_FUNC ||
        find_prefix((const struct link_map *)*refcook, NULL) >= 0)
        return sym->st_value;
    return stub_for((AnyFunction *)sym->st_value, name, prefixes[row].library, library->l_name);
}
// NOLINTEND(performance-no-int-to-ptr)
