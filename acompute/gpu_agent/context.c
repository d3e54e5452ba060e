#include "acompute/gpu_agent/context.h"

#include "acompute/agent/journal.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

enum {
    SPIN_NS = 2000000,
    NAP_US = 200,
    READER_THREADS = 256,
    SECTOR_BYTES = 32,
    BALLAST_PER_L2 = 2,
};

// Each thread reads one sector. Reading leaves clean lines, so that the measured kernel is not
// charged for writing ours back.
static const char reader_ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                                 ".visible .entry asight_flush_caches(.param .u64 ballast) {\n"
                                 "  .reg .u64 %address;\n"
                                 "  .reg .u32 %thread, %block, %word;\n"
                                 "  ld.param.u64 %address, [ballast];\n"
                                 "  mov.u32 %thread, %tid.x;\n"
                                 "  mov.u32 %block, %ctaid.x;\n"
                                 "  mad.lo.u32 %thread, %block, 256, %thread;\n"
                                 "  mad.wide.u32 %address, %thread, 32, %address;\n"
                                 "  ld.volatile.global.u32 %word, [%address];\n"
                                 "  ret;\n"
                                 "}\n";

static Context *contexts;

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void record_gpu(const Context *context)
{
    GpuFacts facts = {.ordinal = context->gpu};
    char name[256] = "", bus[32] = "";
    for (int i = 0; i < GPU_ATTRIBUTE_COUNT; i++) {
        if (cu.DeviceGetAttribute(&facts.attributes[i], i, context->gpu) != CUDA_SUCCESS)
            facts.attributes[i] = UNKNOWN_ATTRIBUTE;
    }
    cu.DriverGetVersion(&facts.driver_version);
    cu.DeviceTotalMem_v2(&facts.memory, context->gpu);
    cu.DeviceGetUuid_v2((CUuuid *)facts.uuid, context->gpu);
    cu.DeviceGetName(name, sizeof name - 1, context->gpu);
    cu.DeviceGetPCIBusId(bus, sizeof bus - 1, context->gpu);
    Record record;
    if (!record_begin(&record, RECORD_GPU))
        return;
    record_bytes(&record, &facts, sizeof facts);
    record_text(&record, name);
    record_text(&record, bus);
    record_text(&record, context->chip);
    record_end(&record);
}

static void find_chip(Context *context)
{
    PARAMETERS(CUpti_Profiler_Initialize_Params, start);
    PARAMETERS(CUpti_Device_GetChipName_Params, chip, context->gpu);
    if (!(context->chip_result = cupti.ProfilerInitialize(&start)) &&
        !(context->chip_result = cupti.DeviceGetChipName(&chip)))
        context->chip = chip.pChipName;
}

// Before any checkpoint, which would not know of later memory.
static void prepare_flushing(Context *context)
{
    int l2_size = 0;
    CUmodule module;
    cu.DeviceGetAttribute(&l2_size, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, context->gpu);
    context->ballast_size = BALLAST_PER_L2 * (size_t)l2_size;
    if (cu.ModuleLoadData(&module, reader_ptx) != CUDA_SUCCESS ||
        cu.MemAlloc_v2(&context->ballast, context->ballast_size) != CUDA_SUCCESS ||
        cu.ModuleGetFunction(&context->reader, module, "asight_flush_caches") != CUDA_SUCCESS)
        control->gpu.has_warm_caches = true;
}

Context *context_for(CUcontext handle)
{
    Context *context;
    LL_SEARCH_SCALAR(contexts, context, handle, handle);
    if (context || !(context = calloc(1, sizeof *context)))
        return context;
    context->handle = handle;
    cu.CtxGetDevice(&context->gpu);
    cu.EventCreate(&context->drained, CU_EVENT_DISABLE_TIMING);
    find_chip(context);
    record_gpu(context);
    LL_PREPEND(contexts, context);
    return context;
}

Context *context_take(CUcontext handle)
{
    Context *context;
    LL_SEARCH_SCALAR(contexts, context, handle, handle);
    if (context)
        LL_DELETE(contexts, context);
    return context;
}

Context *context_first(void)
{
    return contexts;
}

CUresult context_drain(Context *context, uint64_t patience_ns)
{
    if (context->is_stuck && cu.EventQuery(context->drained) == CUDA_ERROR_NOT_READY)
        return CUDA_ERROR_NOT_READY;
    CUresult result = cu.CtxRecordEvent(context->handle, context->drained);
    uint64_t start = now_ns();
    while (result == CUDA_SUCCESS &&
           (result = cu.EventQuery(context->drained)) == CUDA_ERROR_NOT_READY &&
           now_ns() - start < patience_ns) {
        if (now_ns() - start > SPIN_NS)
            usleep(NAP_US);
        result = CUDA_SUCCESS;
    }
    context->is_stuck = result == CUDA_ERROR_NOT_READY;
    return result;
}

void context_flush_caches(Context *context)
{
    if (!control->gpu.flushes_caches)
        return;
    if (!context->ballast_size)
        prepare_flushing(context);
    if (!context->reader)
        return;
    cu.LaunchKernel(context->reader, context->ballast_size / SECTOR_BYTES / READER_THREADS, 1, 1,
                    READER_THREADS, 1, 1, 0, NULL, (void *[]){&context->ballast}, NULL);
    cu.CtxSynchronize();
}
