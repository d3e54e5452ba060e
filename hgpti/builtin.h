// The built-in device as a source of records, in CUPTI's place. Its work is recorded as it ends, so
// only running work is ever pending.
#pragma once

#include "hgpti/call_table.h"
#include "hgpti/record.h"

#include "hgpti.h"

#include <stdbool.h>

typedef struct BuiltinWork {
    Record record;
    unsigned sinks;
    bool is_listed;
    struct BuiltinWork *next, *prev;
} BuiltinWork;

// What the device calls. It may change in any release.
#pragma GCC visibility push(default)

void asight_builtin_attach(CallNamer *name_of, int (*get_device)(int *device));

// 0 when nothing traces this process.
uint64_t asight_builtin_next_correlation(void);
// Whether anyone needs the context of a call, and the driver calls inside a runtime call.
bool asight_builtin_has_subscribers(void);
void asight_builtin_call(uint32_t domain, uint32_t cbid, HGpti_CallbackData *data);

bool asight_builtin_is_in_window(void);
bool asight_builtin_wants(HGpti_ActivityKind kind);
void asight_builtin_begin(BuiltinWork *work, bool was_queued_in_window);
// For work that was given sinks as it began.
void asight_builtin_end(BuiltinWork *work);

void asight_builtin_describe(const Record *record);
// An original of 0 means that the node is new.
void asight_builtin_graph_node(uint64_t node, uint64_t original);
void asight_builtin_notify(uint32_t domain, uint32_t cbid, const void *data);

#pragma GCC visibility pop

// Whether this process uses the device, or under hgrun is sure to.
bool builtin_find(void);
bool builtin_is_attached(void);

// Gives a client that has just asked for them the devices, contexts and streams that exist.
void builtin_reconfigure(void);

uint32_t builtin_running_work(void);
// Records the running work as unfinished.
void builtin_give_up_on_work(void);

void builtin_after_fork(void);
