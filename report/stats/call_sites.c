#include "report/stats/call_sites.h"

#include "common/source_paths.h"
#include "report/stats/names.h"

#include <string.h>

static bool is_in_one_of(const StackNode *node, const char *const *modules)
{
    while (*modules && !strstr(node->function->home, *modules))
        modules++;
    return *modules;
}

// Both also judge by name, for what is linked into the program.
static bool is_of_runtime(const StackNode *node)
{
    static const char *const modules[] = {"[kernel]", "[vdso]",     "/ld-linux",  "/libc.so",
                                          "/libm.so", "/libgcc_s.", "/libstdc++", NULL};
    const char *name = node->function->name;
    if (is_in_one_of(node, modules) || g_str_equal(name, "_start"))
        return true;
    if (node->file)
        return source_is_of_toolchain(node->file);
    return g_str_has_prefix(name, "std::") || g_str_has_prefix(name, "void std::") ||
           g_str_has_prefix(name, "__gthread");
}

static bool is_of_framework(const StackNode *node)
{
    static const char *const modules[] = {"/libcuda.",  "/libcudart.", "/libcupti.",  "/libcublas",
                                          "/libcudnn",  "/libnccl",    "/libc10",     "/libtorch",
                                          "/libhgpti.", "/libasys-",   "/libasight-", NULL};
    const char *name = node->function->name;
    return is_in_one_of(node, modules) || g_str_has_prefix(name, "libcudart_static_") ||
           g_str_has_prefix(name, "__device_stub_") ||
           (g_str_has_prefix(name, "cuda") && g_ascii_isupper(name[strlen("cuda")]));
}

CodeOwner stack_node_owner(const StackNode *node)
{
    const char *home = node->function->home, *name = node->function->name;
    if (node->is_python && strstr(home, "-packages/"))
        return CODE_OF_PACKAGE;
    if (node->is_python)
        return strstr(home, "/lib/python3") || strstr(home, "/lib64/python3") ||
                       g_str_has_prefix(home, "<frozen")
                   ? CODE_OF_PYTHON_ITSELF
                   : CODE_OF_SCRIPT;
    if (is_of_runtime(node))
        return CODE_OF_RUNTIME;
    if (!is_of_framework(node))
        return strstr(name, "+0x") ? CODE_NAMELESS : CODE_NATIVE;
    if (g_str_has_prefix(name, "torch::autograd::") && strstr(name, "::apply("))
        return CODE_OF_BACKWARD_NODE;
    return g_str_has_prefix(name, "at::_ops::") && strstr(name, "::call(") ? CODE_OF_OPERATOR
                                                                           : CODE_OF_FRAMEWORK;
}

// Its callers are the parent's frames, as they were at the fork, or the command that spawned it.
static bool begins_worker(const StackNode *node)
{
    return node->is_python && node->file &&
           g_str_has_suffix(node->file, "/multiprocessing/process.py") &&
           g_str_has_suffix(node->function->name, "_bootstrap");
}

const StackNode *call_site_choose(const StackNode *stack)
{
    const StackNode *best = stack;
    CodeOwner best_owner = CODE_OF_RUNTIME;
    for (const StackNode *node = stack; node && !node->is_truncation; node = node->caller) {
        CodeOwner owner = stack_node_owner(node);
        if (owner > best_owner) {
            best = node;
            best_owner = owner;
        }
        if (begins_worker(node))
            break;
    }
    return best;
}

const char *call_site_describe(Report *report, const StackNode *stack, bool is_brief)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const StackNode *node = is_brief ? call_site_choose(stack) : stack; node;
         node = is_brief ? NULL : node->caller) {
        g_autofree char *name = name_shorten_function(node->function->name);
        stack_node_describe(node, name, true, g_string_append(text, text->len ? " < " : ""));
    }
    return report_intern(report, text->str);
}

Groups *call_sites_read(Query *query, StackSource source)
{
    Groups *groups = groups_new();
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
    g_autoptr(StackScan) scan = stack_scan_new(query, source);
    for (StackEvent event; stack_scan_next(scan, &event);) {
        const char *text = g_hash_table_lookup(texts, event.stack);
        if (event.stack && !text) {
            text = call_site_describe(query->report, event.stack, false);
            g_hash_table_insert(texts, (void *)event.stack, (char *)text);
        }
        groups_add(groups, &(GroupKey){event.call_name, .range = text}, event.time);
    }
    return groups;
}
