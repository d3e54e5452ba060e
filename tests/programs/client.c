// client CASE: a tool built on hgpti's public API, tracing itself and printing what it gets.

#include "tests/standin/standin.h"

#include <cupti.h>
#include <hgpti.h>
#include <hgtx3/hgToolsExt.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) must(call, #call)

// Small, so that records fill several.
static size_t buffer_bytes = 512;
static uint64_t began;

static void must(HGptiResult result, const char *call)
{
    if (result == HGPTI_SUCCESS)
        return;
    const char *name;
    hgptiGetResultString(result, &name);
    printf("%s: %s: %s\n", call, name, hgptiGetLastErrorMessage());
    exit(1);
}

static const char *judge(const HGpti_ActivityWork *work)
{
    uint64_t now;
    MUST(hgptiGetTimestamp(&now));
    if (work->flags & HGPTI_ACTIVITY_FLAG_UNFINISHED)
        return "unfinished";
    return began < work->start && work->start < work->end && work->start < now ? "timed" : "bad";
}

static void print_record(const void *record)
{
    const HGpti_Activity *header = record;
    const HGpti_ActivityKernel *kernel = record;
    const HGpti_ActivityMemcpy *copy = record;
    const HGpti_ActivityAPI *call = record;
    const HGpti_ActivityMarker *marker = record;
    const HGpti_ActivityExternalCorrelation *link = record;
    switch (header->kind) {
    case HGPTI_ACTIVITY_KIND_KERNEL:
        printf("kernel %s grid %u %s id %lu\n", header->name, kernel->gridX, judge(record),
               kernel->correlationId);
        break;
    case HGPTI_ACTIVITY_KIND_MEMCPY:
        printf("copy of %lu %s\n", copy->bytes, judge(record));
        break;
    case HGPTI_ACTIVITY_KIND_RUNTIME:
        printf("call %s id %lu\n", header->name, call->correlationId);
        break;
    case HGPTI_ACTIVITY_KIND_MARKER:
        printf("marker %u %s\n", marker->type, header->name ? header->name : "-");
        break;
    case HGPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        printf("external %lu id %lu\n", link->externalId, link->correlationId);
        break;
    case HGPTI_ACTIVITY_KIND_DEVICE:
        printf("device %s\n", header->name);
        break;
    default:
        printf("unasked kind %u\n", header->kind);
    }
}

static void on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = buffer_bytes ? malloc(buffer_bytes) : NULL;
    *size = buffer_bytes;
    *max_records = 0;
}

static void on_complete(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_size)
{
    HGpti_Activity *record = NULL;
    while (hgptiActivityGetNextRecord(buffer, valid_size, &record) == HGPTI_SUCCESS)
        print_record(record);
    free(buffer);
}

static void launch(const char *name, uint64_t duration)
{
    cudaLaunchKernel(standin_kernel(name, duration), (dim3){6, 1, 1}, (dim3){1, 1, 1}, NULL, 0,
                     NULL);
}

static void launch_and_wait(const char *name)
{
    launch(name, 1000);
    cudaDeviceSynchronize();
}

static void trace_activity(void)
{
    MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_MEMCPY));
    MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_RUNTIME));
    MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION));
    launch("first", 1000);
    MUST(hgptiActivityPushExternalCorrelationId(HGPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 77));
    launch("second", 1000);
    MUST(hgptiActivityPopExternalCorrelationId(HGPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, NULL));
    cudaMemcpyAsync(NULL, NULL, 4096, cudaMemcpyHostToDevice, NULL);
    cudaMemsetAsync(NULL, 0, 64, NULL);
    cudaDeviceSynchronize();
    MUST(hgptiActivityFlushAll(0));

    MUST(hgptiActivityDisable(HGPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    MUST(hgptiActivityDisable(HGPTI_ACTIVITY_KIND_RUNTIME));
    launch_and_wait("after_disabling");
    MUST(hgptiFinalize());
    launch_and_wait("after_finalizing");
}

static void trace_ranges(void)
{
    MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_MARKER));
    hgtxRangePushA("step");
    hgtxMarkA("half way");
    hgtxRangePop();
    MUST(hgptiFinalize());
}

static void start_late(void)
{
    launch_and_wait("before");
    MUST(hgptiActivityFlushAll(0));
    MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_DEVICE));
    MUST(hgptiFinalize());
}

static void start_thrice(void)
{
    for (int i = 0; i < 3; i++) {
        MUST(hgptiActivityRegisterCallbacks(on_request, on_complete));
        MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_KERNEL));
        launch_and_wait("again");
        MUST(hgptiFinalize());
    }
}

static void force_flush(void)
{
    MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_KERNEL));
    launch("stuck", STANDIN_FOREVER);
    MUST(hgptiActivityFlushAll(0));
    puts("forcing");
    MUST(hgptiActivityFlushAll(HGPTI_ACTIVITY_FLAG_FLUSH_FORCED));
}

static void refuse_buffers(void)
{
    buffer_bytes = 0;
    MUST(hgptiActivityEnable(HGPTI_ACTIVITY_KIND_KERNEL));
    for (int i = 0; i < 5; i++)
        launch_and_wait("lost");
    MUST(hgptiActivityFlushAll(0));
    for (int i = 0; i < 2; i++) {
        size_t dropped;
        MUST(hgptiActivityGetNumDroppedRecords(NULL, 0, &dropped));
        printf("dropped %zu\n", dropped);
    }
}

static void on_launch(void *label, HGpti_CallbackDomain domain, HGpti_CallbackId cbid,
                      const void *data)
{
    const HGpti_CallbackData *call = data;
    const cuLaunchKernel_params *arguments = call->functionParams;
    if (call->callbackSite == HGPTI_API_ENTER) {
        *call->correlationData = arguments->gridDimX;
        printf("%s enters %s for %s\n", (char *)label, call->functionName, call->symbolName);
    } else {
        printf("%s leaves with %d and grid %lu\n", (char *)label,
               *(CUresult *)call->functionReturnValue, *call->correlationData);
    }
}

static void on_resource(void *label, HGpti_CallbackDomain domain, HGpti_CallbackId cbid,
                        const void *data)
{
    if (cbid == HGPTI_CBID_RESOURCE_CONTEXT_CREATED)
        printf("%s sees a context\n", (char *)label);
}

static void subscribe_twice(void)
{
    HGpti_SubscriberHandle launches;
    HGpti_SubscriberHandle resources;
    HGpti_CallbackId cbid;
    MUST(hgptiSubscribe(&launches, on_launch, "one"));
    MUST(hgptiSubscribe(&resources, on_resource, "two"));
    MUST(hgptiFindCallback(HGPTI_CB_DOMAIN_DRIVER_API, "cuLaunchKernel", &cbid));
    MUST(hgptiEnableCallback(1, launches, HGPTI_CB_DOMAIN_DRIVER_API, cbid));
    MUST(hgptiEnableDomain(1, resources, HGPTI_CB_DOMAIN_RESOURCE));
    launch_and_wait("watched");
    MUST(hgptiUnsubscribe(launches));
    launch_and_wait("unwatched");
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"activity", trace_activity},   {"ranges", trace_ranges}, {"late", start_late},
    {"thrice", start_thrice},       {"stuck", force_flush},   {"refuse", refuse_buffers},
    {"callbacks", subscribe_twice},
};

int main(int argc, char **argv)
{
    MUST(hgptiGetTimestamp(&began));
    MUST(hgptiActivityRegisterCallbacks(on_request, on_complete));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
