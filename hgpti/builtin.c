#include "hgpti/builtin.h"

#include "hgpti/calls.h"
#include "hgpti/cupti/last_words.h"
#include "hgpti/cupti/service.h"
#include "hgpti/cupti/source.h"
#include "hgpti/emit.h"
#include "hgpti/memory/driver_calls.h"
#include "hgpti/memory/ledger.h"
#include "hgpti/subscribers.h"
#include "runtime/protocol.h"

#include <dlfcn.h>
#include <string.h>
#include <utlist.h>

// Kept for clients that start late.
enum {
    MAX_DESCRIPTIONS = 1024,
    MAX_DEVICE_NAME = 64,
};

typedef struct {
    Record record;
    char name[MAX_DEVICE_NAME];
} Description;

static atomic_bool attached;
static pthread_once_t first_call = PTHREAD_ONCE_INIT;
static _Atomic uint64_t last_correlation;

// Recursive, since a client's buffer callback may call hgpti.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static BuiltinWork *running;
static _Atomic uint32_t running_count;
static Description *descriptions[MAX_DESCRIPTIONS];
static size_t description_count;
static _Atomic uint32_t kinds_client_knows;

void asight_builtin_attach(CallNamer *name_of, DeviceGetter *get_device)
{
    KEEP_ERRNO;
    session_join();
    call_table_build(name_of);
    memory_set_device_getter(get_device);
    attached = true;
}

bool builtin_is_attached(void)
{
    return attached;
}

bool builtin_find(void)
{
    const char *mode = secure_getenv(DEVICE_MODE_VARIABLE);
    // The audit library answers with the device's, which attaches as it loads.
    if (!attached && mode && strcmp(mode, DEVICE_MODE_ALWAYS) == 0)
        dlopen("libcuda.so.1", RTLD_LAZY);
    return attached;
}

static void begin_serving_session(void)
{
    session_update_rank();
    if (!session() || (session_state() & STATE_ENDED))
        return;
    session_status()->cupti_version = BUILTIN_IN_PLACE_OF_CUPTI;
    if (source_serves_session() && service_start())
        last_words_install();
    else
        session_status()->saw_end = true;
}

uint64_t asight_builtin_next_correlation(void)
{
    pthread_once(&first_call, begin_serving_session);
    bool is_traced = !(session_state() & STATE_ENDED) || client_kinds || subscribers_generation();
    return is_traced ? ++last_correlation : 0;
}

bool asight_builtin_has_subscribers(void)
{
    return subscribers_exist() || ledger_is_kept();
}

void asight_builtin_call(uint32_t domain, uint32_t cbid, HGpti_CallbackData *data)
{
    const CallInfo *call = call_table_find(domain, cbid);
    Thread *thread = thread_current();
    if (!call || !thread)
        return;
    calls_follow(thread, domain, cbid, call, data);
    if (calls_is_trigger(call))
        calls_follow_trigger(call, data->callbackSite);
}

bool asight_builtin_is_in_window(void)
{
    return state_is_recording(session_state());
}

bool asight_builtin_wants(HGpti_ActivityKind kind)
{
    return sinks_for(kind) != 0;
}

// A wait is not pending work: its thread would only be stopped by the end of the process.
static bool is_device_work(const BuiltinWork *work)
{
    return work->record.header.kind != HGPTI_ACTIVITY_KIND_SYNCHRONIZATION;
}

static void count_running(const BuiltinWork *work, int change)
{
    if (!is_device_work(work))
        return;
    running_count += change;
    if (work->sinks & SINK_SESSION)
        session_status()->pending_buffers += change;
}

void asight_builtin_begin(BuiltinWork *work, bool was_queued_in_window)
{
    uint32_t kind = work->record.header.kind;
    work->sinks = sinks_for(kind) & (was_queued_in_window ? ~0u : SINK_CLIENT);
    if (!work->sinks)
        return;
    work->record.header.size = record_layout(kind).size;
    LOCK(&lock);
    DL_APPEND(running, work);
    work->is_listed = true;
    count_running(work, 1);
    work->record.work.start = record_clock_ns();
}

static void take_off_list(BuiltinWork *work)
{
    DL_DELETE(running, work);
    work->is_listed = false;
}

void asight_builtin_end(BuiltinWork *work)
{
    uint64_t end = record_clock_ns();
    {
        LOCK(&lock);
        if (!work->is_listed)
            return;
        take_off_list(work);
    }
    work->record.work.end = end;
    emit(&work->record, work->sinks);
    count_running(work, -1);
}

uint32_t builtin_running_work(void)
{
    return running_count;
}

void builtin_give_up_on_work(void)
{
    LOCK(&lock);
    BuiltinWork *work;
    BuiltinWork *next;
    DL_FOREACH_SAFE(running, work, next)
    {
        if (!is_device_work(work))
            continue;
        take_off_list(work);
        Record unfinished = work->record;
        unfinished.work.flags |= HGPTI_ACTIVITY_FLAG_UNFINISHED;
        emit(&unfinished, work->sinks);
        count_running(work, -1);
    }
}

static void remember(const Record *record)
{
    Description *kept = description_count < MAX_DESCRIPTIONS ? calloc(1, sizeof *kept) : NULL;
    if (!kept)
        return;
    kept->record = *record;
    if (record->header.name)
        kept->record.header.name = strncpy(kept->name, record->header.name, sizeof kept->name - 1);
    descriptions[description_count++] = kept;
}

// Later events refer to these, so they are recorded outside windows too.
static unsigned lasting_sinks(uint32_t kind)
{
    return sinks_for(kind) & (session_state() & STATE_ENDED ? SINK_CLIENT : ~0u);
}

void asight_builtin_describe(const Record *record)
{
    Record whole = {0};
    size_t size = record_layout(record->header.kind).size;
    memcpy(&whole, record, size);
    whole.header.size = size;
    LOCK(&lock);
    builtin_reconfigure();
    remember(&whole);
    emit(&whole, lasting_sinks(whole.header.kind));
}

void builtin_reconfigure(void)
{
    if ((client_kinds & DESCRIPTIONS) == kinds_client_knows)
        return;
    LOCK(&lock);
    uint32_t wanted = client_kinds & DESCRIPTIONS;
    uint32_t fresh = wanted & ~kinds_client_knows;
    kinds_client_knows = wanted;
    for (size_t i = 0; fresh && i < description_count; i++) {
        if (fresh >> descriptions[i]->record.header.kind & 1)
            emit(&descriptions[i]->record, SINK_CLIENT);
    }
}

void asight_builtin_graph_node(uint64_t node, uint64_t original)
{
    calls_note_graph_node(node, original);
}

void asight_builtin_notify(uint32_t domain, uint32_t cbid, const void *data)
{
    if (domain == HGPTI_CB_DOMAIN_RESOURCE && cbid == HGPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        ledger_end_context(((const HGpti_ResourceData *)data)->context);
    subscribers_notify(domain, cbid, data);
}

void builtin_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    first_call = (pthread_once_t)PTHREAD_ONCE_INIT;
    running = NULL;
    running_count = 0;
}
