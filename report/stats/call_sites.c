#include "report/stats/call_sites.h"

#include "report/stats/names.h"

#include <string.h>

// Runtimes that wait on a program's behalf.
static bool is_plumbing(const StackNode *node)
{
    const char *home = node->function->home, *name = node->function->name;
    if (node->is_python)
        return strstr(home, "/lib/python3") && !strstr(home, "-packages/");
    return strstr(home, "/libc.so") || strstr(home, "/libstdc++.so") ||
           strstr(home, "/libcudart.so") || g_str_has_prefix(name, "std::") ||
           g_str_has_prefix(name, "void std::") || g_str_has_prefix(name, "__gthread");
}

// The innermost of the best kind: Python before native, and the program's own before plumbing.
static const StackNode *most_telling(const StackNode *stack)
{
    const StackNode *best = stack;
    int best_rank = 0;
    for (const StackNode *node = stack; node && !node->is_truncation; node = node->caller) {
        int rank = 2 * node->is_python + !is_plumbing(node);
        if (rank > best_rank) {
            best = node;
            best_rank = rank;
        }
    }
    return best;
}

const char *call_site_describe(Report *report, const StackNode *stack, bool is_brief)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const StackNode *node = is_brief ? most_telling(stack) : stack; node;
         node = is_brief ? NULL : node->caller) {
        g_autofree char *name = name_shorten_function(node->function->name);
        stack_node_describe(node, name, true, g_string_append(text, text->len ? " < " : ""));
    }
    return report_intern(report, text->str);
}

Groups *call_sites_read(Query *query, StackSource source, bool is_brief, GHashTable *threads)
{
    Groups *groups = groups_new();
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
    g_autoptr(StackScan) scan = stack_scan_new(query, source);
    for (StackEvent event; stack_scan_next(scan, &event);) {
        if (threads && !g_hash_table_contains(threads, GSIZE_TO_POINTER(event.thread)))
            continue;
        const char *text = g_hash_table_lookup(texts, event.stack);
        if (event.stack && !text) {
            text = call_site_describe(query->report, event.stack, is_brief);
            g_hash_table_insert(texts, (void *)event.stack, (char *)text);
        }
        groups_add(groups, &(GroupKey){event.call_name, .range = text}, event.time);
    }
    return groups;
}
