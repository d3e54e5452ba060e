// CUPTI's callback API, with its one subscriber.

#include "tests/standin/cupti_private.h"
#include "tests/standin/switches.h"

#include <stdio.h>

enum {
    CALLBACK_IDS = 1024
};

struct CUpti_Subscriber_st {
    CUpti_CallbackFunc callback;
    void *userdata;
    char name[CUPTI_SUBSCRIBER_NAME_MAX_LEN];
    atomic_bool enabled[CUPTI_CB_DOMAIN_SIZE][CALLBACK_IDS];
};

static struct CUpti_Subscriber_st the_subscriber;
static atomic_bool is_taken;

#define DRIVER(name) [CUPTI_CB_DOMAIN_DRIVER_API][CUPTI_DRIVER_TRACE_CBID_##name] = #name
#define RUNTIME(name) [CUPTI_CB_DOMAIN_RUNTIME_API][CUPTI_RUNTIME_TRACE_CBID_##name] = #name
static const char *const call_names[CUPTI_CB_DOMAIN_SIZE][CALLBACK_IDS] = {
    DRIVER(cuCtxSynchronize),
    DRIVER(cuGraphInstantiateWithFlags),
    DRIVER(cuGraphLaunch),
    DRIVER(cuLaunchKernel),
    DRIVER(cuMemcpyDtoHAsync_v2),
    DRIVER(cuMemcpyHtoDAsync_v2),
    DRIVER(cuMemsetD8Async),
    DRIVER(cuProfilerStart),
    DRIVER(cuProfilerStop),
    DRIVER(cuStreamBeginCapture_v2),
    DRIVER(cuStreamCreate),
    DRIVER(cuStreamEndCapture),
    DRIVER(cuStreamSynchronize),
    RUNTIME(cudaDeviceSynchronize_v3020),
    RUNTIME(cudaGetDevice_v3020),
    RUNTIME(cudaGraphInstantiateWithFlags_v11040),
    RUNTIME(cudaGraphLaunch_v10000),
    RUNTIME(cudaLaunchKernel_v7000),
    RUNTIME(cudaMemcpyAsync_v3020),
    RUNTIME(cudaMemsetAsync_v3020),
    RUNTIME(cudaProfilerStart_v4000),
    RUNTIME(cudaProfilerStop_v4000),
    RUNTIME(cudaStreamBeginCapture_v10000),
    RUNTIME(cudaStreamCreate_v3020),
    RUNTIME(cudaStreamEndCapture_v10000),
    RUNTIME(cudaStreamSynchronize_v3020),
};

static CUptiResult subscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                             void *userdata, CUpti_SubscriberParams *naming)
{
    enter_api();
    const char *owner = getenv("STANDIN_OWNER");
    if (owner || atomic_exchange(&is_taken, true)) {
        if (naming && naming->oldSubscriberName)
            snprintf(naming->oldSubscriberName, naming->oldSubscriberSize, "%s",
                     owner ? owner : the_subscriber.name);
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    the_subscriber.callback = callback;
    the_subscriber.userdata = userdata;
    snprintf(the_subscriber.name, sizeof the_subscriber.name, "%s",
             naming && naming->subscriberName ? naming->subscriberName : "");
    *subscriber = &the_subscriber;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    return subscribe(subscriber, callback, userdata, NULL);
}

// Resolved when it is looked up, so that dlsym finds nothing in a CUDA 12.
__attribute__((used)) static __typeof__(&subscribe) find_subscribe_v2(void)
{
    return read_switch("STANDIN_CUPTI_VERSION", CUDA_13_0) >= CUDA_13_0 ? subscribe : NULL;
}

// NOLINTNEXTLINE(readability-redundant-declaration): with the attribute, this defines it.
__typeof__(subscribe) cuptiSubscribe_v2 __attribute__((ifunc("find_subscribe_v2")));

static void drop_subscriber(void)
{
    for (int domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; domain++) {
        for (int cbid = 0; cbid < CALLBACK_IDS; cbid++)
            the_subscriber.enabled[domain][cbid] = false;
    }
    is_taken = false;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    enter_api();
    if (subscriber != &the_subscriber || !is_taken)
        return CUPTI_ERROR_INVALID_PARAMETER;
    drop_subscriber();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    enter_api();
    standin_wait_for_device();
    drop_subscriber();
    activity_reset();
    faults_forget_clock();
    standin_note_finalize();
    if (read_switch("STANDIN_TELL_FINALIZE", false))
        fputs("CUPTI is finalized\n", stderr);
    return CUPTI_SUCCESS;
}

static bool is_callback(CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    return domain > CUPTI_CB_DOMAIN_INVALID && domain < CUPTI_CB_DOMAIN_SIZE && cbid < CALLBACK_IDS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    enter_api();
    if (subscriber != &the_subscriber || !is_taken || !is_callback(domain, cbid))
        return CUPTI_ERROR_INVALID_PARAMETER;
    subscriber->enabled[domain][cbid] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    enter_api();
    *name = is_callback(domain, cbid) ? call_names[domain][cbid] : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

void callbacks_on_event(CUpti_CallbackDomain domain, CUpti_CallbackId cbid, const void *data)
{
    if (!the_subscriber.enabled[domain][cbid])
        return;
    standin_count_tracing_cost();
    the_subscriber.callback(the_subscriber.userdata, domain, cbid, data);
}

void callbacks_on_call(Call *call, CUpti_ApiCallbackSite site)
{
    CUpti_CallbackData data = {
        .callbackSite = site,
        .functionName = call->name,
        .functionParams = call->parameters,
        .functionReturnValue = site == CUPTI_API_EXIT ? &call->result : NULL,
        .symbolName = call->symbol,
        .context = THE_CONTEXT,
        .contextUid = CONTEXT_ID,
        .correlationData = &call->subscriber_data,
        .correlationId = call->correlation,
    };
    callbacks_on_event(call->domain, call->cbid, &data);
}
