#include "hgpti/thread.h"

#include "hgpti/libraries/nccl.h"

#include <string.h>
#include <utlist.h>

// Each thread numbers its ranges within a block of its own, so a push needs no atomic.
#define RANGE_ID_BLOCK (UINT64_C(1) << 40)

__thread Thread *thread_self __attribute__((tls_model("initial-exec")));
pthread_mutex_t threads_lock = PTHREAD_MUTEX_INITIALIZER;
Thread *threads;

static pthread_key_t exit_key;
static bool has_exit_key;
static uint64_t last_id_block;

static void thread_destroy(void *data)
{
    Thread *thread = data;
    thread_self = NULL;
    spool_close(&thread->spool);
    LOCK(&threads_lock);
    DL_DELETE(threads, thread);
    range_stack_clear(&thread->ranges);
    free(thread->external_ids);
    nccl_thread_free(thread->nccl);
    free(thread);
}

Thread *thread_create(void)
{
    static pthread_once_t clock_once = PTHREAD_ONCE_INIT;
    KEEP_ERRNO;
    DEFER_CANCEL;
    pthread_once(&clock_once, quick_clock_set_up);
    Thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    LOCK(&threads_lock);
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, thread_destroy) == 0;
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
    thread->id = gettid();
    thread->last_range_id = last_id_block += RANGE_ID_BLOCK;
    DL_APPEND(threads, thread);
    thread_self = thread;
    return thread;
}

void thread_after_fork(void)
{
    threads_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    threads = NULL;
    Thread *thread = thread_self;
    if (!thread)
        return;
    DL_APPEND(threads, thread);
    thread->id = gettid();
    memset(&thread->spool, 0, sizeof thread->spool);
    range_stack_disown(&thread->ranges);
}
