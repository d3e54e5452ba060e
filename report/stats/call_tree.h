// A report's stacks, as a tree of callers. Texts are the report's interned ones.
#pragma once

#include "report/stats/query.h"

// The events that have stacks.
typedef enum {
    STACKS_OF_CPU_SAMPLES,
    STACKS_OF_PYTHON_SAMPLES,
    STACKS_OF_BUSY_PYTHON_SAMPLES, // Of threads that run, or hold the GIL.
    STACKS_OF_OS_CALLS,
    STACKS_OF_GPU_CALLS,
} StackSource;

typedef struct {
    const char *name;
    const char *home; // Its module; for Python, "FILE:LINE" of its definition.
} Function;

typedef struct StackNode {
    const struct StackNode *caller; // NULL for the outermost.
    const Function *function;       // Equal functions have equal addresses.
    const char *file;               // NULL when the line is not known.
    int64_t line;
    bool is_python;
    bool is_truncation; // It stands for callers that were not recorded.
    uint32_t depth;
} StackNode;

// A sample or a call.
typedef struct {
    int64_t thread;
    int64_t time;           // What it took or stands for. nsys's samples do not say, and have 0.
    const char *call_name;  // NULL for a sample.
    const StackNode *stack; // NULL for a call that has none.
    int64_t start;
    int64_t state; // Of a Python sample.
} StackEvent;

// Reads the selected events. Their stacks last as long as it does.
typedef struct StackScan StackScan;
StackScan *stack_scan_new(Query *query, StackSource source);
bool stack_scan_next(StackScan *scan, StackEvent *event);
// By its id in our own tables; NULL if there is none.
const StackNode *stack_scan_find(StackScan *scan, int64_t id);
void stack_scan_free(StackScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackScan, stack_scan_free)

// Appends its name, followed as in " (train.py:12)" by its line if that is known and wanted.
void stack_node_describe(const StackNode *node, const char *name, bool with_line, GString *out);
