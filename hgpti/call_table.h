// The driver and runtime API calls that the loaded CUPTI or the built-in device knows, by id.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    CALL_ROLE_NONE,
    CALL_ROLE_LAUNCHES_KERNEL, // Only for these is CUPTI's symbolName valid.
    CALL_ROLE_STARTS_PROFILER,
    CALL_ROLE_STOPS_PROFILER,
    CALL_ROLE_SYNCHRONIZES,
    CALL_ROLE_BEGINS_CAPTURE,
    CALL_ROLE_ENDS_CAPTURE,
    CALL_ROLE_INSTANTIATES_GRAPH,
    // Of an executable graph, which is the first parameter.
    CALL_ROLE_LAUNCHES_GRAPH,
    CALL_ROLE_CHANGES_GRAPH,
    CALL_ROLE_DESTROYS_GRAPH,
} CallRole;

typedef struct {
    const char *name;
    uint8_t class; // CallClass
    uint8_t role;
    uint8_t memory_effect; // 0 unless it is the driver's, and allocates or frees.
    bool returns_status;   // A few calls return a string or a struct.
} CallInfo;

// CUPTI's name for a callback id, or NULL.
typedef const char *CallNamer(uint32_t domain, uint32_t cbid);

void call_table_build(CallNamer *name_of);

// NULL for an id that is no call.
const CallInfo *call_table_find(uint32_t domain, uint32_t cbid);
