// Calls, gathered by where they were made.
#pragma once

#include "report/stats/call_tree.h"
#include "report/stats/groups.h"

// A key's `name` is the call's, and its `range` the stack, as in "load (data.c:7) < main". That is
// NULL for calls that have none. With `is_brief`, it is only the frame that says the most.
// `threads` is a set of globalTids, or NULL for all.
Groups *call_sites_read(Query *query, StackSource source, bool is_brief, GHashTable *threads);
// That text of one stack, interned.
const char *call_site_describe(Report *report, const StackNode *stack, bool is_brief);
