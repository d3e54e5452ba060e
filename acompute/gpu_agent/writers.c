#include "acompute/gpu_agent/writers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

static atomic_bool is_shared, has_pinned;
static atomic_int feeders;
static pthread_key_t feeder_key; // Its destructor tells of a feeder's end.
static __thread bool has_launched;

static void forget_feeder(void *data)
{
    feeders--;
}

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&feeder_key, forget_feeder);
}

void writers_note_sharing(void)
{
    is_shared = true;
}

void writers_note_pinning(void)
{
    has_pinned = true;
    if (!has_launched && !pthread_getspecific(feeder_key) &&
        pthread_setspecific(feeder_key, &feeders) == 0)
        feeders++;
}

bool kernel_is_collective(const char *kernel)
{
    return strcasestr(kernel, "nccl") || strcasestr(kernel, "nvshmem");
}

void writers_note_launch(const char *kernel)
{
    // Peers may write over a network, which no call of the driver's shows. Every library that sets
    // that up pins memory.
    if (has_pinned && !is_shared && kernel && kernel_is_collective(kernel))
        is_shared = true;
    if (!has_launched && pthread_getspecific(feeder_key)) {
        pthread_setspecific(feeder_key, NULL);
        feeders--;
    }
    has_launched = true;
}

bool writers_exist(void)
{
    return is_shared || feeders;
}
