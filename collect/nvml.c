#include "collect/nvml.h"

#include <dlfcn.h>

#define NVML_FILE "libnvidia-ml.so.1"

const Nvml *nvml_load(GError **error)
{
    static Nvml nvml;
    static bool is_loaded;
    if (is_loaded)
        return &nvml;
    void *library = dlopen(NVML_FILE, RTLD_LAZY);
    if (!library) {
        fail(error,
             "NVIDIA's " NVML_FILE " cannot be loaded (%s). It comes with the driver; a container "
             "needs `utility` in NVIDIA_DRIVER_CAPABILITIES",
             dlerror());
        return NULL;
    }
    const char *missing = NULL;
#define FIND(name) missing = (nvml.name = dlsym(library, "nvml" #name)) ? missing : "nvml" #name;
    NVML_FUNCTIONS(FIND)
    if (missing) {
        fail(error, NVML_FILE " lacks %s, so the driver is older than CUDA 12", missing);
        return NULL;
    }
    nvmlReturn_t result = nvml.Init_v2();
    is_loaded = result == NVML_SUCCESS ||
                fail(error, "NVML did not start: %s. Check nvidia-smi", nvml.ErrorString(result));
    return is_loaded ? &nvml : NULL;
}

nvmlDevice_t nvml_device(const Nvml *nvml, unsigned number)
{
    nvmlDevice_t device;
    return nvml->DeviceGetHandleByIndex_v2(number, &device) == NVML_SUCCESS ? device : NULL;
}
