#include "acompute/gpu_agent/writers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

static atomic_bool is_shared, has_pinned;
static atomic_int pinners, feeders; // Live threads that have pinned, and those that never launched.
static pthread_key_t pinner_key;    // Its destructor tells of a pinner's end.
static __thread bool has_launched;

static void forget_pinner(void *data)
{
    pinners--;
    feeders -= !has_launched;
}

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&pinner_key, forget_pinner);
}

void writers_note_sharing(void)
{
    is_shared = true;
}

void writers_note_pinning(void)
{
    has_pinned = true;
    if (pthread_getspecific(pinner_key) || pthread_setspecific(pinner_key, &pinners) != 0)
        return;
    pinners++;
    feeders += !has_launched;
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
    if (!has_launched && pthread_getspecific(pinner_key))
        feeders--;
    has_launched = true;
}

bool writers_exist(void)
{
    return is_shared || feeders || pinners > 1;
}
