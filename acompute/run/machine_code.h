// What kernels need of a chosen GPU, and their SASS. Both come from a cubin: the program's own, or
// failing that, the one that the user's ptxas makes of its PTX.
#pragma once

#include "report/compute/gpus.h"
#include "report/compute/writer.h"

typedef struct {
    const char *unknown; // Why there is no cubin, or NULL.
    uint32_t registers;
    uint32_t stack; // CUBIN_UNKNOWN_STACK with recursion.
    uint64_t static_shared;
} KernelResources;

// Whether it was built with -G.
bool ptx_is_for_debugging(const char *ptx);

typedef struct MachineCode MachineCode;

// What the user should know goes to the writer, as notes.
MachineCode *machine_code_new(const Gpu *gpu, ComputeWriter *writer);
void machine_code_free(MachineCode *code);

// `cubin` may be NULL, and then `ptx` is assembled, unless that is NULL too.
KernelResources machine_code_resources(MachineCode *code, const char *kernel, GBytes *cubin,
                                       const char *ptx);

// Of the kernels that were asked about and have a cubin of their own, if there is an nvdisasm.
void machine_code_write_sass(MachineCode *code);
