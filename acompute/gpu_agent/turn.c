#include "acompute/gpu_agent/turn.h"

#include "acompute/gpu_agent/context.h"

#include <unistd.h>

enum {
    NAP_US = 50
};

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned sharers;

void turn_share(void)
{
    LOCK(&turn);
    sharers++;
}

void turn_stop_sharing(void)
{
    sharers--;
}

bool turn_take(uint64_t patience_ns)
{
    pthread_mutex_lock(&turn);
    for (uint64_t start = now_ns(); sharers && now_ns() - start < patience_ns;)
        usleep(NAP_US);
    return !sharers;
}

void turn_give_back(void)
{
    pthread_mutex_unlock(&turn);
}
