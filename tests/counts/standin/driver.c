// These are weak, so that any which tests/standin has come first.

#include "tests/counts/standin/counting.h"
#include "tests/standin/standin.h"

#include <string.h>
#include <unistd.h>

#define WEAK __attribute__((weak))
#define SUCCEEDS(name)                                                                             \
    WEAK CUresult stand_in_##name(void) __asm__(#name);                                            \
    CUresult stand_in_##name(void)                                                                 \
    {                                                                                              \
        return CUDA_SUCCESS;                                                                       \
    }

static CUfunction cache_flusher;

bool standin_is_in_pass;
uint64_t standin_memory;
Activity standin_last_kernel;
unsigned standin_kernel_count;

void real_tell_activity(const Activity *activity) __asm__("__real_tell_activity");
void watch_activity(const Activity *activity) __asm__("__wrap_tell_activity");

void watch_activity(const Activity *activity)
{
    if (activity->kernel && activity->kernel != cache_flusher) {
        while (standin_is_in_pass && strcmp(activity->kernel->name, "stuck") == 0)
            pause();
        standin_memory++;
        standin_kernel_count++;
        standin_last_kernel = *activity;
    }
    real_tell_activity(activity);
}

CUresult real_context_ensure(void) __asm__("__real_context_ensure");
CUresult refuse_large(void) __asm__("__wrap_context_ensure");

// A launch begins with this, and in a pass it repeats the last kernel.
CUresult refuse_large(void)
{
    return standin_is_in_pass && strcmp(standin_last_kernel.kernel->name, "large") == 0
               ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
               : real_context_ensure();
}

WEAK CUresult cuCtxGetDevice(CUdevice *device)
{
    *device = 0;
    return CUDA_SUCCESS;
}

WEAK CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    *pi = attrib == CU_FUNC_ATTRIBUTE_NUM_REGS ? 64 : 0;
    return CUDA_SUCCESS;
}

WEAK CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func,
                                                          int blockSize, size_t dynamicSMemSize)
{
    *numBlocks = 1024 / blockSize;
    return CUDA_SUCCESS;
}

// Only acu asks, for the kernel that flushes the caches.
WEAK CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    *hfunc = cache_flusher = cache_flusher ? cache_flusher : standin_kernel(name, 33000);
    return CUDA_SUCCESS;
}

// A kernel with arguments has one, a pointer.
WEAK CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                                 size_t *paramSize)
{
    *paramSize = sizeof(void *);
    return paramIndex ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

// Every pointer is to pinned memory.
WEAK CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes,
                                     void **data, CUdeviceptr ptr)
{
    *(unsigned *)data[0] = CU_MEMORYTYPE_HOST;
    return CUDA_SUCCESS;
}

SUCCEEDS(cuDeviceTotalMem_v2)
SUCCEEDS(cuCtxGetLimit)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuStreamIsCapturing)
SUCCEEDS(cuMemAlloc_v2)
SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuKernelGetFunction)
SUCCEEDS(cuFuncLoad)
SUCCEEDS(cuOccupancyMaxActiveClusters)
SUCCEEDS(cuOccupancyMaxPotentialClusterSize)
SUCCEEDS(cuLaunchKernelEx)
SUCCEEDS(cuLaunchCooperativeKernel)
