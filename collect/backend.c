#include "collect/backend.h"

#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROBE_SECONDS = 120 // Eight ranks waking eight idle GPUs can take most of a minute.
};

const Choice backend_choices[] = {
    {"auto", NULL, BACKEND_AUTO},
    {"gpu", NULL, BACKEND_GPU},
    {"builtin", NULL, BACKEND_BUILTIN},
    {"none", NULL, BACKEND_NONE},
    {0},
};

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit)                                                                                      \
    X(cuGetErrorName)                                                                              \
    X(cuDriverGetVersion)                                                                          \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuDeviceGetAttribute)

typedef struct {
#define DECLARE_FUNCTION(name) __typeof__(&(name)) name;
    DRIVER_FUNCTIONS(DECLARE_FUNCTION)
} Driver;

static G_GNUC_PRINTF(3, 4) void conclude(DriverProbe *probe, DriverState state, const char *format,
                                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(probe->problem, sizeof probe->problem, format, arguments);
    va_end(arguments);
    probe->state = state;
}

static bool load_driver(Driver *driver, DriverProbe *probe)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library) {
        const char *cause = dlerror();
        if (g_str_has_prefix(cause, "libcuda.so.1: cannot open"))
            conclude(probe, DRIVER_ABSENT, "NVIDIA's driver (libcuda.so.1) is not installed");
        else
            conclude(probe, DRIVER_FAILING, "%s", cause);
        return false;
    }
    if (dlsym(library, "asight_entry_points")) {
        conclude(probe, DRIVER_ABSENT, "this command itself runs on the built-in device");
        return false;
    }
    const char *missing = NULL;
#define FIND_FUNCTION(name) missing = (driver->name = dlsym(library, #name)) ? missing : #name;
    DRIVER_FUNCTIONS(FIND_FUNCTION)
    if (missing)
        conclude(probe, DRIVER_FAILING, "it lacks %s, so it is older than CUDA 12", missing);
    return !missing;
}

static void describe_gpu(const Driver *driver, int index, ProbedGpu *gpu)
{
    CUdevice device = 0;
    int kilohertz = 0;
    driver->cuDeviceGet(&device, index);
    driver->cuDeviceGetUuid_v2((CUuuid *)gpu->uuid, device);
    driver->cuDeviceGetName(gpu->name, sizeof gpu->name - 1, device);
    driver->cuDeviceGetPCIBusId(gpu->bus, sizeof gpu->bus - 1, device);
    driver->cuDeviceGetAttribute(&kilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, device);
    gpu->memory_clock = kilohertz * INT64_C(1000);
    int major = 0, minor = 0;
    driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    gpu->capability = 10 * major + minor;
}

static void try_driver(DriverProbe *probe)
{
    Driver driver;
    if (!load_driver(&driver, probe))
        return;
    driver.cuDriverGetVersion(&probe->cuda_version);
    CUresult result = driver.cuInit(0);
    int count = 0;
    if (result == CUDA_SUCCESS)
        result = driver.cuDeviceGetCount(&count);
    if (result == CUDA_ERROR_STUB_LIBRARY) {
        conclude(probe, DRIVER_ABSENT, "libcuda.so.1 is the toolkit's stub, not a driver");
    } else if (result == CUDA_ERROR_NO_DEVICE || (result == CUDA_SUCCESS && count == 0)) {
        conclude(probe, DRIVER_WITHOUT_GPU, "the driver sees no GPU");
    } else if (result != CUDA_SUCCESS) {
        const char *name = NULL;
        driver.cuGetErrorName(result, &name);
        conclude(probe, DRIVER_FAILING, "cuInit returned %d (%s)", result, name ? name : "unknown");
    } else {
        probe->gpu_count = MIN(count, MAX_PROBED_GPUS);
        for (int i = 0; i < probe->gpu_count; i++)
            describe_gpu(&driver, i, &probe->gpus[i]);
        probe->state = DRIVER_WORKING;
    }
}

static void try_cupti(DriverProbe *probe, const char *hgpti_path)
{
    void *hgpti = dlopen(hgpti_path, RTLD_LAZY);
    bool (*describe)(char *, size_t) = hgpti ? dlsym(hgpti, "asight_describe_cupti") : NULL;
    if (describe)
        probe->has_cupti = describe(probe->cupti, sizeof probe->cupti);
    else
        g_strlcpy(probe->cupti, dlerror(), sizeof probe->cupti);
}

void backend_probe(DriverProbe *probe, const char *hgpti_path)
{
    *probe = (DriverProbe){0};
    conclude(probe, DRIVER_FAILING, "it crashed, or hung for %d s, while starting", PROBE_SECONDS);
    DriverProbe *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        g_error("out of memory");
    *shared = *probe;
    pid_t child = fork();
    if (child == 0) {
        alarm(PROBE_SECONDS);
        g_unsetenv("CUDA_INJECTION64_PATH");
        try_driver(shared);
        if (hgpti_path)
            try_cupti(shared, hgpti_path);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    else
        conclude(shared, DRIVER_FAILING, "no process could be started to try it");
    *probe = *shared;
    munmap(shared, sizeof *shared);
}

bool backend_has_driver(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(dlopen("libcuda.so.1", RTLD_LAZY) != NULL);
    int status;
    return child < 0 || waitpid(child, &status, 0) != child || status != 0;
}

bool backend_choose(Backend *backend, DriverProbe *probe, GError **error)
{
    if (*backend == BACKEND_NONE || *backend == BACKEND_BUILTIN)
        return true;
    backend_probe(probe, NULL);
    if (probe->state == DRIVER_FAILING)
        return fail(error,
                    "NVIDIA's driver is installed but does not work: %s. Check nvidia-smi, or pass "
                    "--backend builtin to run kernels on the CPU, or --backend none to trace only "
                    "the CPU side",
                    probe->problem);
    if (probe->state != DRIVER_WORKING && *backend == BACKEND_GPU)
        return fail(error, "the gpu backend was asked for, but %s", probe->problem);
    if (probe->state != DRIVER_ABSENT)
        *backend = probe->state == DRIVER_WORKING ? BACKEND_GPU : BACKEND_NONE;
    return true;
}

bool backend_default(int *backend, Backend fallback, GError **error)
{
    const char *named = g_getenv(BACKEND_VARIABLE);
    if (*backend >= 0)
        return true;
    *backend = fallback;
    if (!named || !*named || choice_find(backend_choices, named, backend, error))
        return true;
    g_prefix_error(error, BACKEND_VARIABLE ": ");
    return false;
}

DeviceUse backend_device_use(Backend backend)
{
    return backend == BACKEND_BUILTIN ? DEVICE_USE_ALWAYS
           : backend == BACKEND_AUTO  ? DEVICE_USE_AUTO
                                      : DEVICE_USE_NEVER;
}
