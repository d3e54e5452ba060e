// A launch in one form, whichever of the driver's functions made it.
#pragma once

#include "acompute/gpu_agent/vendor.h"

typedef enum {
    LAUNCH_PLAIN,
    LAUNCH_EXTENDED,
    LAUNCH_COOPERATIVE,
} LaunchKind;

// Its pointers are the caller's, and last until the call returns.
typedef struct {
    LaunchKind kind;
    const char *kernel;
    CUlaunchConfig config;
    CUfunction handle;   // As it was given: it may be a CUkernel.
    CUfunction function; // NULL until launch_load.
    void **arguments, **extra;
} Launch;

// `has_own_stream` is for the functions whose stream 0 is the thread's.
Launch launch_from(LaunchKind kind, bool has_own_stream, const void *parameters,
                   const char *kernel);
// The driver loads code on first use, which must not fall within a pass or after a checkpoint.
void launch_load(Launch *launch);
// Fills in the shape, and what the driver says of the kernel.
void launch_describe(const Launch *launch, LaunchFacts *facts);
// Whether an argument points to the host's or another GPU's memory, which others may be
// writing.
bool launch_has_foreign_memory(const Launch *launch, CUdevice gpu);
bool launch_is_cooperative(const Launch *launch);
CUresult launch_again(const Launch *launch);
