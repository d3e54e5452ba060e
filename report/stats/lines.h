// Samples and calls, gathered by the line of the program that led to them.
#pragma once

#include "report/stats/call_tree.h"

typedef struct {
    const char *name; // The call's, or for all Python samples their state; otherwise NULL.
    const char *line; // NULL for calls that have no stack.
    int64_t time, count, thread_count;
    int64_t top_thread, top_time; // Of the thread with the most of that time.
} LineUse;

typedef struct {
    GArray *lines; // LineUse, the most time first.
    int64_t time, count;
} LineUses;

// `is_own` says that the line is in a script, or in native code that has debug lines.
typedef bool LineFilter(void *context, int64_t thread, bool is_own);

// `keeps` may be NULL.
LineUses line_uses_read(Query *query, StackSource source, LineFilter *keeps, void *context);
void line_uses_clear(LineUses *uses);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineUses, line_uses_clear)
