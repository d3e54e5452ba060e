#include "hgpti/call_table.h"

#include "hgpti/control.h"
#include "hgpti/guest.h"
#include "hgpti/memory/driver_calls.h"
#include "hgpti/subscribers.h"

#include <fnmatch.h>
#include <string.h>

// Matched against a name without its "cu" or "cuda"; the first match wins. Going by name, the
// table also holds for calls newer than our headers.
static const struct {
    const char *pattern;
    CallClass class;
    CallRole role;
} rules[] = {
    {"Launch*MultiDevice*", CALLS_LAUNCH, CALL_ROLE_NONE},
    {"Launch*Kernel*", CALLS_LAUNCH, CALL_ROLE_LAUNCHES_KERNEL},
    {"Launch*", CALLS_LAUNCH, CALL_ROLE_NONE},
    {"GraphLaunch*", CALLS_LAUNCH, CALL_ROLE_LAUNCHES_GRAPH},
    {"Memcpy*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"Memset*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"Malloc*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"Free*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"HostAlloc*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"Host*egister*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemAlloc*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemFree*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemHostAlloc*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemHost*egister*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemCreate*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemRelease*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemMap*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemUnmap*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemSetAccess*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"MemPrefetch*", CALLS_MEMORY, CALL_ROLE_NONE},
    {"*Synchronize*", CALLS_WAIT, CALL_ROLE_SYNCHRONIZES},
    {"StreamWait*", CALLS_WAIT, CALL_ROLE_NONE},
    {"EventRecord*", CALLS_WAIT, CALL_ROLE_NONE},
    {"StreamBeginCapture*", CALLS_WAIT, CALL_ROLE_BEGINS_CAPTURE},
    {"StreamEndCapture*", CALLS_WAIT, CALL_ROLE_ENDS_CAPTURE},
    {"GraphInstantiate*", CALLS_WAIT, CALL_ROLE_INSTANTIATES_GRAPH},
    {"GraphUpload*", CALLS_WAIT, CALL_ROLE_CHANGES_GRAPH},
    {"GraphExec*Set*", CALLS_OTHER, CALL_ROLE_CHANGES_GRAPH},
    {"GraphExecUpdate*", CALLS_OTHER, CALL_ROLE_CHANGES_GRAPH},
    {"GraphNodeSetEnabled*", CALLS_OTHER, CALL_ROLE_CHANGES_GRAPH},
    {"GraphExecDestroy*", CALLS_OTHER, CALL_ROLE_DESTROYS_GRAPH},
    {"ModuleLoad*", CALLS_WAIT, CALL_ROLE_NONE},
    {"LibraryLoad*", CALLS_WAIT, CALL_ROLE_NONE},
    {"DeviceReset*", CALLS_WAIT, CALL_ROLE_NONE},
    {"ProfilerStart*", CALLS_WAIT, CALL_ROLE_STARTS_PROFILER},
    {"ProfilerStop*", CALLS_WAIT, CALL_ROLE_STOPS_PROFILER},
    {"*", CALLS_OTHER, CALL_ROLE_NONE},
};

static CallInfo driver_calls[MAX_CALLBACK_ID];
static CallInfo runtime_calls[MAX_CALLBACK_ID];

static void describe_calls(CallInfo *calls, CallNamer *name_of, uint32_t domain, const char *prefix)
{
    for (uint32_t cbid = 1; cbid < MAX_CALLBACK_ID; cbid++) {
        const char *name = name_of(domain, cbid);
        if (!name)
            continue;
        const char *verb = strstr(name, prefix);
        size_t rule = 0;
        while (fnmatch(rules[rule].pattern, verb ? verb + strlen(prefix) : "", 0) != 0)
            rule++;
        bool returns_status = !strstr(name, "cudaGetError") && !strstr(name, "ChannelDesc");
        calls[cbid] = (CallInfo){name, rules[rule].class, rules[rule].role, memory_effect_of(name),
                                 returns_status};
    }
}

void call_table_build(CallNamer *name_of)
{
    describe_calls(driver_calls, name_of, HGPTI_CB_DOMAIN_DRIVER_API, "cu");
    describe_calls(runtime_calls, name_of, HGPTI_CB_DOMAIN_RUNTIME_API, "cuda");
}

const CallInfo *call_table_find(uint32_t domain, uint32_t cbid)
{
    const CallInfo *calls = domain == HGPTI_CB_DOMAIN_DRIVER_API    ? driver_calls
                            : domain == HGPTI_CB_DOMAIN_RUNTIME_API ? runtime_calls
                                                                    : NULL;
    return calls && cbid < MAX_CALLBACK_ID && calls[cbid].name ? &calls[cbid] : NULL;
}
