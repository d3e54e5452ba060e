#include "hgpti/fork.h"

#include "hgpti/builtin.h"
#include "hgpti/client_buffer.h"
#include "hgpti/cupti/source.h"
#include "hgpti/libraries/communicators.h"
#include "hgpti/memory/ledger.h"
#include "hgpti/ranges/markers.h"
#include "hgpti/ranges/names.h"
#include "hgpti/session.h"
#include "hgpti/stacks/recorder.h"
#include "hgpti/stacks/timer.h"
#include "hgpti/thread.h"

#include <pthread.h>

// No lock is taken before the fork, so forking can never wait on us. In exchange, each module
// must make do with whatever state another thread left it in.
static void start_afresh(void)
{
    session_after_fork();
    thread_after_fork();
    names_after_fork();
    markers_after_fork();
    client_buffer_after_fork();
    source_after_fork();
    builtin_after_fork();
    recorders_after_fork();
    timer_after_fork();
    communicators_after_fork();
    ledger_after_fork();
}

void fork_watch(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}
