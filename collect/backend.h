// Chooses what a program's CUDA calls run on.
#pragma once

#include "collect/device.h"
#include "common/options.h"

#include <stdint.h>

#define BACKEND_VARIABLE "ASIGHT_BACKEND"

typedef enum {
    BACKEND_AUTO,
    BACKEND_GPU,
    BACKEND_BUILTIN,
    BACKEND_NONE,
} Backend;

extern const Choice backend_choices[];

// Where no option chose one, so that *backend is negative, takes the environment's or `fallback`.
bool backend_default(int *backend, Backend fallback, GError **error);

typedef enum {
    DRIVER_ABSENT,
    DRIVER_WITHOUT_GPU,
    DRIVER_FAILING,
    DRIVER_WORKING,
} DriverState;

enum {
    MAX_PROBED_GPUS = 64,
    MAX_PROBE_TEXT = 4608,
};

typedef struct {
    uint8_t uuid[16];
    char name[128];
    char bus[32];
    int64_t memory_clock; // Hz
    int capability;       // 90 is 9.0.
} ProbedGpu;

typedef struct {
    DriverState state;
    char problem[256]; // Unless it is working.
    int cuda_version;
    int gpu_count;
    ProbedGpu gpus[MAX_PROBED_GPUS];
    bool has_cupti;
    char cupti[MAX_PROBE_TEXT]; // Which was found, or why none.
} DriverProbe;

// Tries the driver in a child process, since a broken one can crash or hang. It also looks for
// CUPTI when given libhgpti's path. Call it before any thread starts.
void backend_probe(DriverProbe *probe, const char *hgpti_path);

// Much quicker than a probe, where there is one.
bool backend_has_driver(void);

// Turns BACKEND_AUTO into another, unless there is no driver: then each process chooses between
// the built-in device and none. A driver that is present but failing is an error.
bool backend_choose(Backend *backend, DriverProbe *probe, GError **error);

// For a back end that was chosen.
DeviceUse backend_device_use(Backend backend);
