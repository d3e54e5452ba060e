// A stand-in for NCCL that moves no data. As in NCCL, a group launches one kernel for each
// communicator, on the stream of its first call, and not in the order of the calls.

#include "tests/standin/standin.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    INVALID_ARGUMENT = 4,
    MAX_GROUP = 8,
};

typedef struct {
    char bytes[128];
} UniqueId;

typedef struct {
    int rank, count;
    bool is_queued;
    CUstream stream;
} Comm;

static int depth;
static Comm *queued[MAX_GROUP];
static int queued_count;
static Comm **unborn, *newborn;

int ncclGroupStart(void)
{
    depth++;
    return 0;
}

// A kernel's name has its communicator's size, and it takes 1 ms.
int ncclGroupEnd(void)
{
    if (--depth)
        return 0;
    while (queued_count) {
        Comm *comm = queued[--queued_count];
        char name[32];
        snprintf(name, sizeof name, "ncclDevKernel_%d", comm->count);
        cuLaunchKernel(standin_kernel(name, 1000000), 1, 1, 1, 1, 1, 1, 0, comm->stream, NULL,
                       NULL);
        comm->is_queued = false;
    }
    if (unborn)
        *unborn = newborn;
    unborn = NULL;
    return 0;
}

static int enqueue(Comm *comm, CUstream stream)
{
    if (!comm)
        return INVALID_ARGUMENT;
    ncclGroupStart();
    if (!comm->is_queued) {
        comm->is_queued = true;
        comm->stream = stream;
        queued[queued_count++] = comm;
    }
    return ncclGroupEnd();
}

int ncclCommInitRank(Comm **comm, int count, UniqueId id, int rank)
{
    *comm = malloc(sizeof **comm);
    **comm = (Comm){rank, count};
    return 0;
}

// Into pairs.
int ncclCommSplit(Comm *parent, int color, int key, Comm **child, void *config)
{
    *child = NULL;
    ncclGroupStart();
    ncclCommInitRank(&newborn, 2, (UniqueId){{0}}, parent->rank % 2);
    unborn = child;
    return ncclGroupEnd();
}

int ncclCommDestroy(Comm *comm)
{
    free(comm);
    return 0;
}

int ncclCommCount(const Comm *comm, int *count)
{
    *count = comm->count;
    return 0;
}

int ncclCommUserRank(const Comm *comm, int *rank)
{
    *rank = comm->rank;
    return 0;
}

int ncclAllReduce(void *in, void *out, size_t count, int type, int op, Comm *comm, CUstream stream)
{
    return enqueue(comm, stream);
}

int ncclReduce(void *in, void *out, size_t count, int type, int op, int root, Comm *comm,
               CUstream stream)
{
    return enqueue(comm, stream);
}

int ncclAllGather(void *in, void *out, size_t count, int type, Comm *comm, CUstream stream)
{
    return enqueue(comm, stream);
}

int ncclSend(void *in, size_t count, int type, int peer, Comm *comm, CUstream stream)
{
    return enqueue(comm, stream);
}

int ncclRecv(void *out, size_t count, int type, int peer, Comm *comm, CUstream stream)
{
    return enqueue(comm, stream);
}
