// The settings of CUPTI's activity API. As in NVIDIA's, anyone in the process may change them,
// subscriber or not.

#include "tests/standin/cupti_private.h"

#include <pthread.h>
#include <unistd.h>

enum {
    CLOCK_TOLERANCE_NS = 1000,
    CLOCK_ATTEMPTS = 100,
};

static uint64_t wall_clock(void)
{
    return read_clock(CLOCK_REALTIME);
}

static atomic_bool enabled_kinds[CUPTI_ACTIVITY_KIND_COUNT];
static _Atomic CUpti_TimestampCallbackFunc client_clock = wall_clock;
static _Atomic CUpti_ActivityThreadIdType thread_id_type;

bool activity_collects(CUpti_ActivityKind kind)
{
    return enabled_kinds[kind];
}

void activity_reset(void)
{
    for (int kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        enabled_kinds[kind] = false;
    client_clock = wall_clock;
}

static CUptiResult set_enabled(CUpti_ActivityKind kind, bool enable)
{
    enter_api();
    if (kind == CUPTI_ACTIVITY_KIND_INVALID || kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_INVALID_KIND;
    enabled_kinds[kind] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return set_enabled(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return set_enabled(kind, false);
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
    CUptiResult result = set_enabled(kind, true);
    standin_describe(kind);
    return result;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    enter_api();
    if (!valueSize || !value)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (attr == CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT) {
        if (*valueSize < sizeof(size_t))
            return CUPTI_ERROR_PARAMETER_SIZE_NOT_SUFFICIENT;
        faults_set_pool_limit(*(size_t *)value);
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    enter_api();
    thread_id_type = type;
    return CUPTI_SUCCESS;
}

uint32_t activity_thread_id(void)
{
    return thread_id_type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM ? (uint32_t)gettid()
                                                                  : (uint32_t)pthread_self();
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    enter_api();
    if (!funcTimestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    client_clock = funcTimestamp;
    faults_note_clock_registration();
    return CUPTI_SUCCESS;
}

uint64_t activity_clock_offset(void)
{
    // A reading during which the thread lost the CPU would shift a whole buffer.
    for (int attempt = 1;; attempt++) {
        uint64_t before = device_clock();
        uint64_t theirs = client_clock();
        uint64_t spread = device_clock() - before;
        if (spread < CLOCK_TOLERANCE_NS || attempt == CLOCK_ATTEMPTS)
            return theirs - (before + spread / 2);
    }
}
