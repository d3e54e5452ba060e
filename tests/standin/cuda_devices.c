// Starting the driver, and its devices.

#include "tests/standin/cuda_private.h"
#include "tests/standin/switches.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_GPUS = 16
};

static _Atomic CUresult state = CUDA_ERROR_NOT_INITIALIZED;
static int visible_gpus[MAX_GPUS];
static int visible_count;

static void find_visible_gpus(void)
{
    int installed = (int)read_switch("STANDIN_GPUS", 1);
    char *list = getenv("CUDA_VISIBLE_DEVICES");
    while (visible_count < MAX_GPUS) {
        char *end = NULL;
        bool is_uuid = list && strncmp(list, "GPU-a", 5) == 0;
        long gpu = is_uuid ? strtol(list + 5, &end, 16) >> 24
                   : list  ? strtol(list, &end, 10)
                           : visible_count;
        if (gpu < 0 || gpu >= installed || (list && end == list))
            return;
        visible_gpus[visible_count++] = (int)gpu;
        if (list) {
            list = strchrnul(end, ',');
            list += *list == ',';
        }
    }
}

static void enter_injection(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*enter)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (enter)
        enter();
}

static void become_unusable(void)
{
    state = CUDA_ERROR_NOT_INITIALIZED;
}

static void initialize(void)
{
    find_visible_gpus();
    CUresult result =
        read_switch("STANDIN_INIT_ERROR", visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE);
    if (result == CUDA_SUCCESS) {
        pthread_atfork(NULL, NULL, become_unusable);
        enter_injection();
    }
    state = result;
    describe_devices();
}

CUresult cuInit(unsigned int Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    return state;
}

CUresult driver_state(void)
{
    return state;
}

// Every byte of GPU n's is 0xa0 + n.
static CUuuid uuid_of(CUdevice device)
{
    CUuuid uuid;
    memset(&uuid, 0xa0 + visible_gpus[device], sizeof uuid);
    return uuid;
}

void describe_devices(void)
{
    for (int i = 0; state == CUDA_SUCCESS && i < visible_count; i++)
        tell_activity(&(Activity){CUPTI_ACTIVITY_KIND_DEVICE, .device = i, .uuid = uuid_of(i)});
}

static CUresult check_device(CUdevice device)
{
    if (state != CUDA_SUCCESS)
        return CUDA_ERROR_NOT_INITIALIZED;
    return device >= 0 && device < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = (int)read_switch("STANDIN_DRIVER_VERSION", CUDA_VERSION);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = visible_count;
    return check_device(0);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, len, GPU_NAME);
    return check_device(dev);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    CUresult result = check_device(dev);
    if (result == CUDA_SUCCESS)
        *uuid = uuid_of(dev);
    return result;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    CUresult result = check_device(dev);
    if (result == CUDA_SUCCESS)
        snprintf(pciBusId, len, "0000:%02X:00.0", 0x10 + visible_gpus[dev]);
    return result;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 2619000,
    };
    if (attrib >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *pi = values[attrib];
    return check_device(dev);
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
#define NAME(code)                                                                                 \
    case code:                                                                                     \
        *pStr = #code;                                                                             \
        return CUDA_SUCCESS
    switch (error) {
        NAME(CUDA_SUCCESS);
        NAME(CUDA_ERROR_NOT_INITIALIZED);
        NAME(CUDA_ERROR_STUB_LIBRARY);
        NAME(CUDA_ERROR_NO_DEVICE);
        NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
        NAME(CUDA_ERROR_UNKNOWN);
    default:
        *pStr = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}
