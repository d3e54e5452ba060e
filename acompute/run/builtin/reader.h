// Reads one process's journal, trusting nothing in it.
#pragma once

#include "acompute/agent/protocol.h"
#include "acompute/run/builtin/instruction_kind.h"
#include "acompute/run/journals.h"
#include "acompute/run/machine_code.h"

// Each `id` is the report's, and is 0 until the sink sets it.

typedef struct {
    int64_t id;
    char *ptx;
    GBytes *cubin; // May be NULL.
} CountedModule;

typedef struct {
    int64_t id;
    InstructionHeader header;
    InstructionKind kind;
    CountedModule *module;
    const char *function;
    const char *text;
    const char *file; // May be NULL.
    unsigned line;
    unsigned opcode; // Among its kernel's.
    bool starts_function;
} CountedInstruction;

typedef struct {
    KernelHeader header;
    const char *name;
    CountedModule *module;
    GArray *instructions; // Its own, and then each function's that it calls.
    GPtrArray *opcodes;
    // The sink's.
    bool is_written;
    KernelResources resources;
    GBytes *original_counts; // Of its last launch that repeated none. The reader frees it.
    int64_t original;
} CountedKernel;

typedef struct {
    LaunchHeader header;
    CountedProcess *process;
    CountedKernel *kernel;
    char *ranges, *fault; // May be empty.
    PointCounts *points;
    SiteCounts *sites;
} CountedLaunch;

typedef void LaunchSink(void *data, const CountedLaunch *launch);

typedef struct Reader Reader;

Reader *counts_reader_new(LaunchSink *sink, void *data);
void counts_reader_free(Reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, counts_reader_free)

// Gives the sink a launch that the record ends. False if the record is damaged.
bool counts_reader_take(Reader *reader, uint32_t type, const void *fields, size_t size);
// Gives the sink the launches that never ended, as they were last seen.
void counts_reader_finish(Reader *reader);

// NULL until its record has come.
const CountedProcess *counts_reader_process(const Reader *reader);
