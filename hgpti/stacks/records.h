// Records of what the host does. They go only to a session's spools, and are no part of the public
// API, whose kinds stay below these. `stack` is a text of text.h, or NULL.
#pragma once

#include "hgpti_activity.h"

enum {
    HGPTI_ACTIVITY_KIND_COLLECTIVE = 23,
    HGPTI_ACTIVITY_KIND_CPU_SAMPLE = 24,
    HGPTI_ACTIVITY_KIND_CPU_SLICE = 25,
    HGPTI_ACTIVITY_KIND_OS_CALL = 26,
    HGPTI_ACTIVITY_KIND_CALL_STACK = 27,
    HGPTI_ACTIVITY_KIND_PYTHON_SAMPLE = 28,
    HGPTI_ACTIVITY_KIND_LIBRARY_CALL = 29,
    HGPTI_ACTIVITY_KIND_MEMORY_CHANGE = 30,
    RECORD_KIND_LIMIT = 32, // Each kind has a bit.
};

// The front end watches many processes from outside, so its records say which they are about.
typedef struct {
    uint64_t start; // Of its last fork or exec, or else the start in its greeting.
    uint32_t pid;   // 0: the process that wrote the record.
    uint32_t parent_pid;
} ObservedProcess;

// CPU_SAMPLE and PYTHON_SAMPLE. `name` is that of an observed thread, or NULL.
typedef struct {
    HGPTI_ACTIVITY_HEADER;
    uint64_t time;
    uint64_t weight; // The nanoseconds that it stands for.
    const char *stack;
    uint32_t thread_id; // Need not be the thread that wrote the record.
    uint32_t state;     // The CPU's number, or HGPTI_NO_ID; for Python, PythonSampleState bits.
    ObservedProcess process;
} SampleRecord;

typedef enum {
    PYTHON_SAMPLE_HOLDS_GIL = 1 << 0,
    PYTHON_SAMPLE_WAITS_FOR_GIL = 1 << 1,
    PYTHON_SAMPLE_IS_BLOCKED = 1 << 2, // Asleep in the kernel, for the GIL or anything else.
} PythonSampleState;

typedef enum {
    SLICE_GOES_ON = 0, // Recording stopped, or the next slice follows at once.
    SLICE_BLOCKED = 1,
    SLICE_PREEMPTED = 2,
    SLICE_EXITED = 3,
} SliceEnd;

// A thread was on a CPU. `name` is the thread's.
typedef struct {
    HGPTI_ACTIVITY_HEADER;
    uint64_t start;
    uint64_t end;
    uint32_t thread_id;
    uint16_t cpu;
    uint16_t end_state;
    ObservedProcess process;
} SliceRecord;

// `name` is the C library's function.
typedef struct {
    HGPTI_ACTIVITY_HEADER;
    uint64_t start;
    uint64_t end;
    const char *stack;
    int64_t result;
    uint32_t thread_id;
    uint32_t reserved;
} OsCallRecord;

// The stack of the CUDA call that has this thread and start.
typedef struct {
    HGPTI_ACTIVITY_HEADER;
    uint64_t start;
    const char *stack;
    uint32_t thread_id;
    uint32_t reserved;
} CallStackRecord;

typedef enum {
    LIBRARY_BLAS = 1,
    LIBRARY_DNN = 2,
    LIBRARY_COLLECTIVES = 3,
} TracedLibrary;

// `name` is the function.
typedef struct {
    HGPTI_ACTIVITY_HEADER;
    uint64_t start;
    uint64_t end;
    uint32_t thread_id;
    uint32_t library;
    int32_t result;
    uint32_t reserved;
} LibraryCallRecord;

// `name` is NCCL's function without its prefix.
typedef struct {
    HGPTI_ACTIVITY_HEADER;
    uint64_t start;
    uint64_t end;
    uint64_t correlation; // Of its GPU work, or 0.
    uint64_t communicator;
    uint64_t sequence;
    uint64_t bytes;
    const char *data_type;
    uint32_t thread_id;
    uint32_t rank;
    uint32_t rank_count;
    uint32_t peer;      // Or HGPTI_NO_ID.
    uint32_t reduction; // ncclRedOp_t, or HGPTI_NO_ID.
    uint32_t reserved;
    uint64_t graph_node; // Not 0 when it did not run, but was captured as this node.
} CollectiveRecord;

typedef enum {
    HEAP_DEVICE = 0,
    HEAP_PINNED = 1,
    HEAP_MANAGED = 2,
    HEAP_TENSORS = 3, // PyTorch's, which lie inside HEAP_DEVICE.
    HEAP_COUNT,
} MemoryHeap;

typedef enum {
    ALLOCATED_PLAIN = 0,
    ALLOCATED_POOL = 1,
    ALLOCATED_VIRTUAL = 2,
    ALLOCATED_REGISTERED = 3,
    ALLOCATED_ARRAY = 4,
} AllocationSource;

// An allocation, or with negative bytes a free.
typedef struct {
    HGPTI_ACTIVITY_HEADER;
    uint64_t time;
    uint64_t correlation;
    uint64_t allocation;
    uint64_t address;
    int64_t bytes;
    uint64_t held;     // In this heap and on this device, afterwards.
    uint64_t reserved; // By PyTorch.
    const char *stack;
    uint32_t thread_id; // Need not be the thread that wrote the record.
    uint32_t device;    // Or HGPTI_NO_ID.
    uint32_t heap;
    uint32_t source;
} MemoryRecord;
