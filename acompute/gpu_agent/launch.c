#include "acompute/gpu_agent/launch.h"

#include <string.h>

enum {
    LOWEST_ADDRESS = 1 << 20
};

Launch launch_from(LaunchKind kind, bool has_own_stream, const void *parameters, const char *kernel)
{
    Launch launch = {kind, kernel ? kernel : "unnamed"};
    if (kind == LAUNCH_EXTENDED) {
        const cuLaunchKernelEx_params *given = parameters;
        launch.config = given->config ? *given->config : (CUlaunchConfig){0};
        launch.handle = given->f;
        launch.arguments = given->kernelParams;
        launch.extra = given->extra;
    } else {
        // A plain launch's parameters only add one at the end.
        const cuLaunchCooperativeKernel_params *given = parameters;
        launch.config = (CUlaunchConfig){given->gridDimX,       given->gridDimY,  given->gridDimZ,
                                         given->blockDimX,      given->blockDimY, given->blockDimZ,
                                         given->sharedMemBytes, given->hStream};
        launch.handle = given->f;
        launch.arguments = given->kernelParams;
        if (kind == LAUNCH_PLAIN)
            launch.extra = ((const cuLaunchKernel_params *)parameters)->extra;
    }
    if (has_own_stream && !launch.config.hStream)
        launch.config.hStream = CU_STREAM_PER_THREAD;
    return launch;
}

void launch_load(Launch *launch)
{
    int ignored;
    launch->function = launch->handle;
    if (cu.FuncGetAttribute(&ignored, CU_FUNC_ATTRIBUTE_NUM_REGS, launch->handle) != CUDA_SUCCESS)
        cu.KernelGetFunction(&launch->function, (CUkernel)launch->handle);
    cu.FuncLoad(launch->function);
}

static int attribute(const Launch *launch, CUfunction_attribute which)
{
    int value = 0;
    cu.FuncGetAttribute(&value, which, launch->function);
    return value;
}

static void describe_clusters(const Launch *launch, LaunchFacts *facts)
{
    const CUlaunchConfig *config = &launch->config;
    facts->cluster_size = attribute(launch, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) *
                          attribute(launch, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT) *
                          attribute(launch, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH);
    facts->cluster_policy =
        attribute(launch, CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            facts->cluster_size = value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
            facts->cluster_policy = value->clusterSchedulingPolicyPreference;
    }
    cu.OccupancyMaxPotentialClusterSize(&facts->largest_cluster, launch->function, config);
    if (facts->cluster_size)
        cu.OccupancyMaxActiveClusters(&facts->resident_clusters, launch->function, config);
}

void launch_describe(const Launch *launch, LaunchFacts *facts)
{
    const CUlaunchConfig *config = &launch->config;
    const uint32_t grid[] = {config->gridDimX, config->gridDimY, config->gridDimZ};
    const uint32_t block[] = {config->blockDimX, config->blockDimY, config->blockDimZ};
    memcpy(facts->grid, grid, sizeof grid);
    memcpy(facts->block, block, sizeof block);
    facts->dynamic_shared = config->sharedMemBytes;
    facts->registers = attribute(launch, CU_FUNC_ATTRIBUTE_NUM_REGS);
    facts->static_shared = attribute(launch, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    facts->local = attribute(launch, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    cu.OccupancyMaxActiveBlocksPerMultiprocessor(&facts->resident_blocks, launch->function,
                                                 (int)(block[0] * block[1] * block[2]),
                                                 config->sharedMemBytes);
    cu.CtxGetLimit(&facts->stack_limit, CU_LIMIT_STACK_SIZE);
    cu.CtxGetLimit(&facts->persisting_l2, CU_LIMIT_PERSISTING_L2_CACHE_SIZE);
    describe_clusters(launch, facts);
}

static bool is_foreign(CUdeviceptr address, CUdevice gpu)
{
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0, is_managed = 0;
    int owner = gpu;
    cu.PointerGetAttributes(COUNT_OF(asked), asked, (void *[]){&type, &is_managed, &owner},
                            address);
    return type && !is_managed && (type == CU_MEMORYTYPE_HOST || owner != gpu);
}

// Structs are searched too, so any aligned word may be a pointer.
static bool holds_foreign(const char *bytes, size_t size, CUdevice gpu)
{
    CUdeviceptr word;
    for (size_t at = 0; bytes && at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (word >= LOWEST_ADDRESS && is_foreign(word, gpu))
            return true;
    }
    return false;
}

bool launch_has_foreign_memory(const Launch *launch, CUdevice gpu)
{
    size_t offset, size = 0;
    for (size_t i = 0; launch->arguments &&
                       cu.FuncGetParamInfo(launch->function, i, &offset, &size) == CUDA_SUCCESS;
         i++) {
        if (holds_foreign(launch->arguments[i], size, gpu))
            return true;
    }
    const char *buffer = NULL;
    for (void **pair = launch->extra; pair && *pair != CU_LAUNCH_PARAM_END; pair += 2) {
        if (*pair == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = pair[1];
        else if (*pair == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(size_t *)pair[1];
    }
    return holds_foreign(buffer, size, gpu);
}

bool launch_is_cooperative(const Launch *launch)
{
    const CUlaunchConfig *config = &launch->config;
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            return config->attrs[i].value.cooperative;
    }
    return launch->kind == LAUNCH_COOPERATIVE;
}

CUresult launch_again(const Launch *launch)
{
    const CUlaunchConfig *c = &launch->config;
    switch (launch->kind) {
    case LAUNCH_EXTENDED:
        return cu.LaunchKernelEx(c, launch->handle, launch->arguments, launch->extra);
    case LAUNCH_COOPERATIVE:
        return cu.LaunchCooperativeKernel(launch->handle, c->gridDimX, c->gridDimY, c->gridDimZ,
                                          c->blockDimX, c->blockDimY, c->blockDimZ,
                                          c->sharedMemBytes, c->hStream, launch->arguments);
    default:
        return cu.LaunchKernel(launch->handle, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX,
                               c->blockDimY, c->blockDimZ, c->sharedMemBytes, c->hStream,
                               launch->arguments, launch->extra);
    }
}
