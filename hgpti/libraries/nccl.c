#include "hgpti/libraries/nccl.h"

#include "hgpti/emit.h"
#include "hgpti/libraries/communicators.h"

#include <cupti.h>

#define PREFIX "nccl"

enum {
    NCCL_IN_PROGRESS = 7,
    UNIQUE_ID_BYTES = 128,
    NO_COLOR = -1,
    MAX_LAUNCHES = 64,
    NONE = 0, // No function has its count, type, reduction or peer first.
};

typedef enum {
    DOES_NOTHING_OF_NOTE,
    MOVES_DATA,
    STARTS_GROUP,
    ENDS_GROUP,
    DISCARDS_GROUP,
    JOINS_BY_ID,
    JOINS_BY_IDS,
    MAKES_ALL_RANKS,
    SPLITS,
    SHRINKS,
    DESTROYS,
} Effect;

// Where each argument is. The stream follows the communicator.
typedef struct {
    const char *function;
    Effect effect;
    uint8_t count, type, reduction, peer, communicator;
    bool is_count_per_rank;
    SequenceKind sequence;
    const char *recorded_as;
} Meaning;

static const Meaning meanings[] = {
    {"AllReduce", MOVES_DATA, 2, 3, 4, NONE, 5},
    {"AllGather", MOVES_DATA, 2, 3, NONE, NONE, 4, true},
    {"ReduceScatter", MOVES_DATA, 2, 3, 4, NONE, 5, true},
    {"Broadcast", MOVES_DATA, 2, 3, NONE, 4, 5},
    {"Bcast", MOVES_DATA, 1, 2, NONE, 3, 4, .recorded_as = "Broadcast"},
    {"Reduce", MOVES_DATA, 2, 3, 4, 5, 6},
    {"AlltoAll", MOVES_DATA, 2, 3, NONE, NONE, 4, true},
    {"Gather", MOVES_DATA, 2, 3, NONE, 4, 5, true},
    {"Scatter", MOVES_DATA, 2, 3, NONE, 4, 5, true},
    {"Send", MOVES_DATA, 1, 2, NONE, 3, 4, false, SEQUENCE_OF_SENDS},
    {"Recv", MOVES_DATA, 1, 2, NONE, 3, 4, false, SEQUENCE_OF_RECEIVES},
    {"GroupStart", STARTS_GROUP},
    {"GroupEnd", ENDS_GROUP},
    {"GroupSimulateEnd", DISCARDS_GROUP},
    {"CommInitRank", JOINS_BY_ID},
    {"CommInitRankConfig", JOINS_BY_ID},
    {"CommInitRankScalable", JOINS_BY_IDS},
    {"CommInitAll", MAKES_ALL_RANKS},
    {"CommSplit", SPLITS},
    {"CommShrink", SHRINKS},
    {"CommDestroy", DESTROYS},
    {"CommAbort", DESTROYS},
    {NULL, DOES_NOTHING_OF_NOTE},
};

// By ncclDataType_t.
static const struct {
    const char *name;
    unsigned bytes;
} data_types[] = {
    {"int8", 1},    {"uint8", 1},    {"int32", 4},      {"uint32", 4},
    {"int64", 8},   {"uint64", 8},   {"float16", 2},    {"float32", 4},
    {"float64", 8}, {"bfloat16", 2}, {"float8e4m3", 1}, {"float8e5m2", 1},
};

// What waits for the end of the group: a collective, or a communicator that is not yet made.
typedef struct {
    CollectiveRecord record;
    const void *handle;
    const void *stream;
    const void *const *newborn;
} Pending;

typedef struct {
    uint64_t correlation;
    const void *stream;
    const void *owner; // The communicator that was found to have made it.
} Launch;

struct NcclThread {
    bool is_inside_call;
    unsigned group_depth;
    uint64_t last_work; // The correlation id of the call's last launch or copy.
    Launch launches[MAX_LAUNCHES];
    size_t launch_count;
    uint64_t nodes[MAX_LAUNCHES]; // Of a graph that is being captured.
    size_t node_count;
    Pending *pending;
    size_t pending_count;
    size_t pending_capacity;
};

static atomic_bool has_seen_nccl;

static const Meaning *meaning_of(Binding *binding)
{
    const Meaning *meaning = binding->meaning;
    if (meaning)
        return meaning;
    for (meaning = meanings; meaning->function; meaning++) {
        if (strcmp(binding->name + strlen(PREFIX), meaning->function) == 0)
            break;
    }
    binding->meaning = meaning;
    return meaning;
}

static void *pointer_argument(const NcclCall *call, unsigned index)
{
    return (void *)call->arguments[index]; // NOLINT(performance-no-int-to-ptr)
}

static uint32_t id_argument(const NcclCall *call, unsigned index)
{
    return index == NONE ? HGPTI_NO_ID : (uint32_t)call->arguments[index];
}

void nccl_enter(Thread *thread, NcclCall *call)
{
    KEEP_ERRNO;
    has_seen_nccl = true;
    const Meaning *meaning = meaning_of(call->binding);
    if (meaning->effect == DOES_NOTHING_OF_NOTE)
        return;
    if (meaning->effect == DESTROYS)
        communicator_remove(pointer_argument(call, 0));
    if (meaning->effect == MOVES_DATA)
        call->is_described = communicator_describe(pointer_argument(call, meaning->communicator),
                                                   call->binding, &call->record);
    if (!thread->nccl)
        thread->nccl = calloc(1, sizeof *thread->nccl);
    if (thread->nccl) {
        thread->nccl->is_inside_call = true;
        thread->nccl->last_work = thread->nccl->launch_count = thread->nccl->node_count = 0;
    }
}

static const void *stream_of_launch(const CallInfo *call, const void *parameters)
{
    if (strncmp(call->name, "cuLaunchKernelEx", strlen("cuLaunchKernelEx")) == 0)
        return ((const cuLaunchKernelEx_params *)parameters)->config->hStream;
    if (strncmp(call->name, "cuLaunchKernel", strlen("cuLaunchKernel")) == 0)
        return ((const cuLaunchKernel_params *)parameters)->hStream;
    return NULL;
}

void nccl_note_cuda_call(NcclThread *nccl, const CallInfo *call, const HGpti_CallbackData *data)
{
    bool is_launch = call->role == CALL_ROLE_LAUNCHES_KERNEL;
    if (!nccl->is_inside_call || !(is_launch || strstr(call->name, "Memcpy")))
        return;
    // A runtime call returns after the driver call that it made, which told the stream.
    if (is_launch && nccl->last_work != data->correlationId && nccl->launch_count < MAX_LAUNCHES)
        nccl->launches[nccl->launch_count++] =
            (Launch){data->correlationId, stream_of_launch(call, data->functionParams)};
    nccl->last_work = data->correlationId;
}

void nccl_note_graph_node(NcclThread *nccl, uint64_t node)
{
    if (nccl->is_inside_call && nccl->node_count < MAX_LAUNCHES)
        nccl->nodes[nccl->node_count++] = node;
}

void nccl_check_launch(const char *kernel)
{
    const Control *control = session();
    if (!control || !(control->settings.libraries >> LIBRARY_COLLECTIVES & 1) || has_seen_nccl ||
        !kernel || !(strstr(kernel, "ncclDevKernel") || strstr(kernel, "ncclKernel")))
        return;
    has_seen_nccl = true;
    emit_diagnostic("library_calls", 0,
                    "NCCL's kernels ran, but its calls could not be seen, so their collectives are "
                    "missing. NCCL must be a shared library, called through the PLT or by dlsym.");
}

static void add_pending(NcclThread *nccl, const Pending *item)
{
    if (nccl->pending_count == nccl->pending_capacity) {
        size_t capacity = 2 * nccl->pending_capacity + 4;
        Pending *larger = realloc(nccl->pending, capacity * sizeof *larger);
        if (!larger) {
            emit_drop(SINK_SESSION);
            return;
        }
        nccl->pending = larger;
        nccl->pending_capacity = capacity;
    }
    nccl->pending[nccl->pending_count++] = *item;
}

static void note_collective(Thread *thread, const NcclCall *call, const Meaning *meaning)
{
    Pending item = {call->record, pointer_argument(call, meaning->communicator),
                    pointer_argument(call, meaning->communicator + 1)};
    CollectiveRecord *record = &item.record;
    record->kind = HGPTI_ACTIVITY_KIND_COLLECTIVE;
    record->size = sizeof *record;
    record->name = meaning->recorded_as ? meaning->recorded_as : meaning->function;
    record->start = call->start;
    record->end = call->end;
    record->thread_id = thread->id;
    record->peer = id_argument(call, meaning->peer);
    record->reduction = id_argument(call, meaning->reduction);
    record->sequence = communicator_next_sequence(item.handle, meaning->sequence, record->peer);
    uint32_t type = id_argument(call, meaning->type);
    if (type < COUNT_OF(data_types)) {
        record->data_type = data_types[type].name;
        record->bytes = call->arguments[meaning->count] * data_types[type].bytes *
                        (meaning->is_count_per_rank ? record->rank_count : 1);
    }
    // With one rank, NCCL makes a collective a copy, a scaling or nothing, and does so at once.
    if (record->rank_count == 1 && meaning->sequence == SEQUENCE_OF_COLLECTIVES) {
        record->correlation = thread->nccl->last_work;
        record->graph_node = thread->nccl->node_count ? thread->nccl->nodes[0] : 0;
        item.handle = NULL;
    }
    add_pending(thread->nccl, &item);
}

// Inside a group, a split's handle is not set until the end.
static void note_birth(NcclThread *nccl, const void *const *newborn, uint64_t identity)
{
    if (*newborn)
        communicator_add(*newborn, identity);
    else
        add_pending(nccl, &(Pending){.record.communicator = identity, .newborn = newborn});
}

static void note_child(NcclThread *nccl, const NcclCall *call, int32_t color)
{
    uint64_t seed = communicator_next_child(pointer_argument(call, 0));
    if (seed && color != NO_COLOR)
        note_birth(nccl, pointer_argument(call, 3),
                   communicator_identity(seed, &color, sizeof color));
}

static void note_all_ranks(const NcclCall *call)
{
    uint64_t identity = communicator_identity(getpid(), &call->start, sizeof call->start);
    const void *const *handles = pointer_argument(call, 0);
    for (uint32_t i = 0; i < id_argument(call, 1); i++)
        communicator_add(handles[i], identity);
}

// A group has one kernel for each communicator, on the stream of its first call.
static uint64_t claim_launch(NcclThread *nccl, const Pending *item)
{
    Launch *best = NULL;
    for (Launch *launch = nccl->launches; launch < nccl->launches + nccl->launch_count; launch++) {
        if (launch->owner == item->handle)
            return launch->correlation;
        bool is_better = !best || (launch->stream == item->stream && best->stream != item->stream);
        if (!launch->owner && is_better)
            best = launch;
    }
    if (!best)
        return 0;
    best->owner = item->handle;
    return best->correlation;
}

static bool has_one_communicator(const NcclThread *nccl)
{
    for (size_t i = 1; i < nccl->pending_count; i++) {
        if (nccl->pending[i].record.communicator != nccl->pending[0].record.communicator)
            return false;
    }
    return true;
}

// Graphs are followed before the window too. Of these nodes only the kernel will leave work.
static void record_captured(const NcclThread *nccl, CollectiveRecord *record)
{
    for (size_t i = 0; i < nccl->node_count; i++) {
        record->graph_node = nccl->nodes[i];
        emit(record, SINK_SESSION);
    }
}

static void tell_once(atomic_bool *has_told, const char *message)
{
    if (!atomic_exchange(has_told, true))
        emit_diagnostic("library_calls", 0, "%s", message);
}

static void finish_collective(NcclThread *nccl, Pending *item, int result)
{
    static atomic_bool has_told_of_graph, has_told_of_thread;
    CollectiveRecord *record = &item->record;
    if (item->handle && nccl->node_count) {
        if (has_one_communicator(nccl))
            record_captured(nccl, record);
        else
            tell_once(&has_told_of_graph, "A graph captured an NCCL group of several "
                                          "communicators, so its replays lack those collectives.");
    } else if (record->graph_node || state_is_recording(session_state())) {
        if (item->handle)
            record->correlation = claim_launch(nccl, item);
        emit(record, SINK_SESSION);
        if (result == NCCL_IN_PROGRESS && !record->correlation)
            tell_once(&has_told_of_thread,
                      "A non-blocking NCCL communicator launches from a thread of its own, so its "
                      "collectives are not linked to their kernels.");
    }
}

static void finish_group(NcclThread *nccl, int result)
{
    for (Pending *item = nccl->pending; item < nccl->pending + nccl->pending_count; item++) {
        if (item->newborn)
            communicator_add(*item->newborn, item->record.communicator);
        else
            finish_collective(nccl, item, result);
    }
    nccl->pending_count = 0;
}

static void note_success(Thread *thread, const NcclCall *call, const Meaning *meaning)
{
    NcclThread *nccl = thread->nccl;
    switch (meaning->effect) {
    case MOVES_DATA:
        if (call->is_described)
            note_collective(thread, call, meaning);
        else
            emit_drop(SINK_SESSION);
        break;
    case STARTS_GROUP:
        nccl->group_depth++;
        break;
    case JOINS_BY_ID:
    case JOINS_BY_IDS: {
        const void *id =
            meaning->effect == JOINS_BY_ID ? call->on_stack : pointer_argument(call, 4);
        communicator_add(*(void **)pointer_argument(call, 0),
                         communicator_identity(0, id, UNIQUE_ID_BYTES));
        break;
    }
    case MAKES_ALL_RANKS:
        note_all_ranks(call);
        break;
    case SPLITS:
    case SHRINKS:
        note_child(nccl, call, meaning->effect == SPLITS ? (int32_t)call->arguments[1] : 0);
        break;
    default:
        break;
    }
}

void nccl_leave(Thread *thread, NcclCall *call, int result)
{
    const Meaning *meaning = meaning_of(call->binding);
    NcclThread *nccl = thread->nccl;
    if (meaning->effect == DOES_NOTHING_OF_NOTE)
        return;
    if (!nccl) {
        emit_drop(SINK_SESSION);
        return;
    }
    nccl->is_inside_call = false;
    if (result == 0 || result == NCCL_IN_PROGRESS)
        note_success(thread, call, meaning);
    if ((meaning->effect == ENDS_GROUP || meaning->effect == DISCARDS_GROUP) && nccl->group_depth)
        nccl->group_depth--;
    if (nccl->group_depth)
        return;
    if (meaning->effect == DISCARDS_GROUP)
        nccl->pending_count = 0;
    finish_group(nccl, result);
}

void nccl_thread_free(NcclThread *nccl)
{
    if (nccl)
        free(nccl->pending);
    free(nccl);
}
