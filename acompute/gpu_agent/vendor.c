#include "acompute/gpu_agent/vendor.h"

#include "hgpti/private.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

Driver cu;
Profiler cupti;

// The one that belongs to this CUPTI lies beside it.
static void load_checkpoints(void)
{
    Dl_info info;
    const char *slash =
        dladdr((void *)cupti.GetCubinCrc, &info) ? strrchr(info.dli_fname, '/') : NULL;
    if (!slash)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/libcheckpoint.so", (int)(slash - info.dli_fname),
             info.dli_fname);
    void *library = dlopen(path, RTLD_LAZY);
    if (library && (cupti.restore = dlsym(library, "cuptiCheckpointRestore")) &&
        (cupti.forget = dlsym(library, "cuptiCheckpointFree")))
        cupti.save = dlsym(library, "cuptiCheckpointSave");
}

const char *vendor_load(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    const char *missing = NULL;
#define X(name) missing = driver && (cu.name = dlsym(driver, "cu" #name)) ? missing : "cu" #name;
    DRIVER_FUNCTIONS(X)
#undef X
#define X(name)                                                                                    \
    missing = (cupti.name = asight_loaded_cupti_function("cupti" #name)) ? missing : "cupti" #name;
    COMMON_FUNCTIONS(X)
#undef X
    if (missing)
        return missing;
#define X(name) (cupti.name = asight_loaded_cupti_function("cupti" #name)) &&
    cupti.has[INSTRUMENT_COUNTERS] = COUNTER_FUNCTIONS(X) true;
    cupti.has[INSTRUMENT_SAMPLES] = SAMPLE_FUNCTIONS(X) true;
    cupti.has[INSTRUMENT_PATCHES] = PATCH_FUNCTIONS(X) true;
#undef X
    load_checkpoints();
    return NULL;
}
