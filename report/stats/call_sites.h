// Where calls were made: the whole stack, or the one frame that is to answer for it.
#pragma once

#include "report/stats/call_tree.h"
#include "report/stats/groups.h"

// Whose code a frame is. The best asked for the work, and the worst only passed the request on.
typedef enum {
    CODE_OF_RUNTIME,   // C's and C++'s.
    CODE_OF_FRAMEWORK, // NVIDIA's, PyTorch's and ours.
    CODE_NAMELESS,
    CODE_OF_OPERATOR,
    CODE_OF_BACKWARD_NODE, // The backward pass has no Python frames.
    CODE_NATIVE,
    CODE_OF_PYTHON_ITSELF,
    CODE_OF_PACKAGE,
    CODE_OF_SCRIPT,
} CodeOwner;

CodeOwner stack_node_owner(const StackNode *node);
// The innermost frame of the best kind.
const StackNode *call_site_choose(const StackNode *stack);
// As in "load (data.c:7) < main", or with `is_brief` only the chosen frame. It is interned.
const char *call_site_describe(Report *report, const StackNode *stack, bool is_brief);

// A key's `name` is the call's, and its `range` the stack's text, or NULL for calls that have none.
Groups *call_sites_read(Query *query, StackSource source);
