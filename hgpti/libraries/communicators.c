#include "hgpti/libraries/communicators.h"

#include "hgpti/guest.h"

#include <dlfcn.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

typedef struct {
    const void *handle;
    uint64_t identity; // 0 when its making was not seen.
    uint64_t children;
    uint64_t collectives;
    uint64_t (*transfers)[2]; // Sends and receives, by peer. NULL until it is described.
    int rank;
    int rank_count;
    UT_hash_handle hh;
} Communicator;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Communicator *communicators;

// FNV-1a, kept positive for SQLite.
uint64_t communicator_identity(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash >> 1;
}

static Communicator *find(const void *handle)
{
    Communicator *found;
    HASH_FIND_PTR(communicators, (const void *)&handle, found);
    return found;
}

static Communicator *find_or_add(const void *handle)
{
    Communicator *found = find(handle);
    Communicator *fresh = found || !handle ? NULL : calloc(1, sizeof *fresh);
    if (!fresh)
        return found;
    fresh->handle = handle;
    HASH_ADD_PTR(communicators, handle, fresh);
    if (fresh->hh.tbl)
        return fresh;
    free(fresh);
    return NULL;
}

uint64_t communicator_next_child(const void *parent)
{
    LOCK(&lock);
    Communicator *found = find(parent);
    if (!found || !found->identity)
        return 0;
    found->children++;
    return communicator_identity(found->identity, &found->children, sizeof found->children);
}

void communicator_remove(const void *handle)
{
    LOCK(&lock);
    Communicator *found = find(handle);
    if (!found)
        return;
    HASH_DEL(communicators, found);
    free(found->transfers);
    free(found);
}

void communicator_add(const void *handle, uint64_t identity)
{
    communicator_remove(handle);
    LOCK(&lock);
    Communicator *fresh = find_or_add(handle);
    if (fresh)
        fresh->identity = identity;
}

static bool ask_nccl(const Binding *binding, const char *function, const void *handle, int *answer)
{
    void *library = dlopen(binding->library_path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    int (*ask)(const void *, int *) = dlsym(library, function);
    bool has_answer = ask && ask(handle, answer) == 0;
    dlclose(library);
    return has_answer;
}

static bool copy_description(const void *handle, CollectiveRecord *record)
{
    LOCK(&lock);
    const Communicator *found = find(handle);
    if (!found || !found->transfers)
        return false;
    record->communicator = found->identity;
    record->rank = found->rank;
    record->rank_count = found->rank_count;
    return true;
}

static void store_description(const void *handle, int rank, int rank_count)
{
    LOCK(&lock);
    Communicator *found = find_or_add(handle);
    if (!found || found->transfers)
        return;
    found->rank = rank;
    found->rank_count = rank_count;
    found->transfers = calloc(rank_count, sizeof *found->transfers);
}

bool communicator_describe(const void *handle, const Binding *binding, CollectiveRecord *record)
{
    if (copy_description(handle, record))
        return true;
    int rank;
    int rank_count;
    if (handle && ask_nccl(binding, "ncclCommUserRank", handle, &rank) &&
        ask_nccl(binding, "ncclCommCount", handle, &rank_count))
        store_description(handle, rank, rank_count);
    return copy_description(handle, record);
}

uint64_t communicator_next_sequence(const void *handle, SequenceKind kind, uint32_t peer)
{
    LOCK(&lock);
    Communicator *found = find(handle);
    if (found && kind == SEQUENCE_OF_COLLECTIVES)
        return found->collectives++;
    if (found && found->transfers && peer < (uint32_t)found->rank_count)
        return found->transfers[peer][kind == SEQUENCE_OF_RECEIVES]++;
    return 0;
}

// NCCL's communicators do not survive a fork.
void communicators_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    communicators = NULL;
}
