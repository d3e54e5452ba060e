// Makes a record of each collective from the arguments of NCCL's calls, and finds its GPU work.
#pragma once

#include "hgpti/call_table.h"
#include "hgpti/libraries/binding.h"
#include "hgpti/thread.h"

typedef struct {
    Binding *binding;
    const uint64_t *arguments; // The first eight that are integers or pointers.
    const uint64_t *on_stack;
    uint64_t start;
    uint64_t end;
    bool is_described;
    CollectiveRecord record;
} NcclCall;

void nccl_enter(Thread *thread, NcclCall *call);
void nccl_leave(Thread *thread, NcclCall *call, int result);

// For each CUDA call that returns while thread->nccl is set.
void nccl_note_cuda_call(NcclThread *nccl, const CallInfo *call, const HGpti_CallbackData *data);
void nccl_note_graph_node(NcclThread *nccl, uint64_t node);
// For each launch, so that an NCCL whose calls cannot be seen is reported.
void nccl_check_launch(const char *kernel);

void nccl_thread_free(NcclThread *nccl);
