// The variables that ask for core dumps. Each name follows UMD_, or else CUDA_.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Within lib/.
#define DEBUG_AGENT_FILE "asight/libppu-gdb-agent.so"

#define CORE_ON_EXCEPTION_VARIABLE "ENABLE_COREDUMP_ON_EXCEPTION"
#define CORE_LIGHTWEIGHT_VARIABLE "ENABLE_LIGHTWEIGHT_COREDUMP"
#define CORE_FILE_VARIABLE "COREDUMP_FILE"

// NULL when neither is set.
static inline const char *core_setting(const char *name)
{
    static const char *const prefixes[] = {"UMD_", "CUDA_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        char variable[64];
        snprintf(variable, sizeof variable, "%s%s", prefixes[i], name);
        const char *value = secure_getenv(variable);
        if (value && *value)
            return value;
    }
    return NULL;
}

static inline bool core_setting_is_on(const char *name)
{
    const char *value = core_setting(name);
    return value && strcmp(value, "0") != 0;
}
