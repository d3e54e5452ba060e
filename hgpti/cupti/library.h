// Finds and loads NVIDIA's CUPTI at run time.
#pragma once

#include <cupti.h>
#include <limits.h>
#include <stdbool.h>

#define CUPTI_REQUIRED_FUNCTIONS(X)                                                                \
    X(GetVersion)                                                                                  \
    X(GetResultString)                                                                             \
    X(Subscribe)                                                                                   \
    X(Unsubscribe)                                                                                 \
    X(EnableCallback)                                                                              \
    X(GetCallbackName)                                                                             \
    X(SetThreadIdType)                                                                             \
    X(GetGraphNodeId)                                                                              \
    X(ActivityRegisterCallbacks)                                                                   \
    X(ActivityRegisterTimestampCallback)                                                           \
    X(ActivitySetAttribute)                                                                        \
    X(ActivityEnable)                                                                              \
    X(ActivityDisable)                                                                             \
    X(ActivityFlushAll)                                                                            \
    X(ActivityGetNextRecord)                                                                       \
    X(ActivityGetNumDroppedRecords)

// NULL in versions that lack them.
#define CUPTI_OPTIONAL_FUNCTIONS(X)                                                                \
    X(Finalize)                                                                                    \
    X(Subscribe_v2)                                                                                \
    X(ActivityEnableAndDump)                                                                       \
    X(ActivityEnableAllSyncRecords)

// API versions that brought something we use.
enum {
    CUPTI_VERSION_12_0 = 18,
    CUPTI_VERSION_12_4 = 22,
    CUPTI_VERSION_12_6 = 24,
    CUPTI_VERSION_12_8 = 26,
    CUPTI_VERSION_13_0 = 130000,
};

typedef struct {
#define DECLARE_FUNCTION(name) __typeof__(&cupti##name) name;
    CUPTI_REQUIRED_FUNCTIONS(DECLARE_FUNCTION)
    CUPTI_OPTIONAL_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
    uint32_t version;
    char path[PATH_MAX];
} Cupti;

extern Cupti cupti;

// Fills `cupti`, or writes a sentence that gives the cause and the remedy.
bool cupti_load(char *problem, size_t size);

// The function of that name in the driver that the process has loaded, or NULL.
void *loaded_driver_function(const char *name);

const char *cupti_result_text(CUptiResult result);
