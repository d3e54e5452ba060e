// What hgpti and asys's audit library agree on. The loader shows that library each binding to a
// traced function, and it answers with a stub, which enters the hook.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

// hgpti exports a variable of this name. A dlsym of it is answered with the audit library's own.
#define BINDING_HOOK_SYMBOL "asight_binding_hook"

// Functions of libc10, which PyTorch's allocators call for each tensor.
#define TORCH_REPORTS_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define TORCH_REPORTS_NO_MEMORY "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

enum {
    LIBRARY_TORCH = 4, // After those of TracedLibrary.
    MAX_BINDINGS = 4096,
    MAX_BINDING_NAME = 100,
    REGISTER_ARGUMENTS = 6,
    STACK_ARGUMENTS = 32, // cuDNN's longest signature has 30 parameters in all.
};

typedef struct {
    uint64_t words[STACK_ARGUMENTS];
} StackArguments;

// Whichever register holds it.
typedef struct {
    int64_t integer;
    double real;
} AnyResult;

// Passes on any call of these libraries. No function has eight floating-point parameters, so the
// stub puts the address of its Binding in that register.
#define ANY_PARAMETERS                                                                             \
    uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, double f0, double f1,  \
        double f2, double f3, double f4, double f5, double f6, double binding_bits,                \
        StackArguments rest
#define ANY_ARGUMENTS a, b, c, d, e, f, f0, f1, f2, f3, f4, f5, f6, binding_bits, rest
typedef AnyResult AnyFunction(ANY_PARAMETERS);

typedef struct {
    AnyFunction *real; // The stubs know that this is first.
    const char *library_path;
    const void *_Atomic meaning; // For the hook to remember what the name means.
    uint32_t library;
    char name[MAX_BINDING_NAME];
} Binding;

typedef struct {
    AnyFunction *_Atomic enter; // The stubs know that this is first.
    atomic_bool ran_out_of_stubs;
} BindingHook;
