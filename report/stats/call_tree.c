#include "report/stats/call_tree.h"

#include "report/frames.h"

#include <string.h>

enum {
    MAX_DEPTH = 2048, // No recorded stack is as deep, and this bounds the work on a crafted one.
};

#define PYTHON_COLUMNS "start, start + duration, globalTid, state, stackId, NULL"
#define CALL_COLUMNS "start, end, globalTid, nameId, callchainId, callchainId"

// Of the columns, the last two are the stack's id in our tables and in nsys's.
static const struct {
    const char *columns, *events, *chains;
} sources[] = {
    [STACKS_OF_CPU_SAMPLES] = {"start, start + coalesce(duration, 0), globalTid, NULL, stackId, id",
                               "cpu_samples WHERE cpuCycles", "sample_chains"},
    [STACKS_OF_PYTHON_SAMPLES] = {PYTHON_COLUMNS, "python_samples", NULL},
    [STACKS_OF_BUSY_PYTHON_SAMPLES] = {PYTHON_COLUMNS, "python_samples WHERE state NOT IN (4, 6)",
                                       NULL},
    [STACKS_OF_OS_CALLS] = {CALL_COLUMNS, "os_calls WHERE eventClass IS NOT 31", "os_call_chains"},
    [STACKS_OF_GPU_CALLS] = {CALL_COLUMNS, "calls WHERE callchainId", "call_chains"},
};

struct StackScan {
    Query *query;
    StackSource source;
    Rows *events;
    int id_column; // 0 until the stacks are loaded.
    GHashTable *functions;
    GHashTable *stacks; // By id.
    GPtrArray *nodes;
};

static unsigned function_hash(const void *key)
{
    const Function *function = key;
    return g_direct_hash(function->name) * 31 + g_direct_hash(function->home);
}

static gboolean function_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(Function)) == 0;
}

static StackNode *add_node(StackScan *scan, int64_t id, const StackNode *caller, Function function)
{
    StackNode *node = g_new0(StackNode, 1);
    if (caller && caller->depth < MAX_DEPTH)
        *node = (StackNode){caller, .depth = caller->depth + 1};
    node->function = g_hash_table_lookup(scan->functions, &function);
    if (!node->function) {
        node->function = g_memdup2(&function, sizeof function);
        g_hash_table_add(scan->functions, (void *)node->function);
    }
    g_ptr_array_add(scan->nodes, node);
    g_hash_table_insert(scan->stacks, GSIZE_TO_POINTER(id), node);
    return node;
}

static const StackNode *find_stack(const StackScan *scan, Rows *rows, int column)
{
    int64_t id = column_id(rows, column);
    return id == NO_ID ? NULL : g_hash_table_lookup(scan->stacks, GSIZE_TO_POINTER(id));
}

static void load_own_stacks(StackScan *scan)
{
    Report *report = scan->query->report;
    g_autoptr(Rows) rows = report_select(
        report, "SELECT s.id, parentId, kind, nameId, moduleId, fileId, line, functionLine "
                "FROM stacks s JOIN frames f ON f.id = frameId ORDER BY s.id");
    while (report_next(report, rows)) {
        int kind = sqlite3_column_int(rows, 2);
        const char *file = report_string(report, rows, 5);
        Function function = {report_string(report, rows, 3), report_string(report, rows, 4)};
        if (kind == FRAME_PYTHON) {
            g_autofree char *home = g_strdup_printf("%s:%d", file, sqlite3_column_int(rows, 7));
            function.home = report_intern(report, home);
        }
        StackNode *node =
            add_node(scan, sqlite3_column_int64(rows, 0), find_stack(scan, rows, 1), function);
        node->file = *file ? file : NULL;
        node->line = sqlite3_column_int64(rows, 6);
        node->is_python = kind == FRAME_PYTHON;
        node->is_truncation = kind == FRAME_TRUNCATED;
    }
}

// nsys has a row for each frame of each stack.
static void load_chains(StackScan *scan, const char *view)
{
    Report *report = scan->query->report;
    g_autoptr(Rows) rows = report_select(
        report, "SELECT id, symbol, module FROM %s ORDER BY id, stackDepth DESC", view);
    while (report_next(report, rows))
        add_node(scan, sqlite3_column_int64(rows, 0), find_stack(scan, rows, 0),
                 (Function){report_string(report, rows, 1), report_string(report, rows, 2)});
}

static void load_stacks(StackScan *scan)
{
    load_own_stacks(scan);
    scan->id_column = scan->nodes->len ? 4 : 5;
    if (!scan->nodes->len && sources[scan->source].chains)
        load_chains(scan, sources[scan->source].chains);
}

StackScan *stack_scan_new(Query *query, StackSource source)
{
    StackScan *scan = g_new(StackScan, 1);
    *scan = (StackScan){
        .query = query,
        .source = source,
        .events = report_select(query->report, "SELECT %s FROM %s", sources[source].columns,
                                sources[source].events),
        .functions = g_hash_table_new_full(function_hash, function_equal, g_free, NULL),
        .stacks = g_hash_table_new(NULL, NULL),
        .nodes = g_ptr_array_new_with_free_func(g_free),
    };
    return scan;
}

void stack_scan_free(StackScan *scan)
{
    sqlite3_finalize(scan->events);
    g_hash_table_unref(scan->functions);
    g_hash_table_unref(scan->stacks);
    g_ptr_array_unref(scan->nodes);
    g_free(scan);
}

bool stack_scan_next(StackScan *scan, StackEvent *event)
{
    Report *report = scan->query->report;
    Rows *rows = scan->events;
    bool is_call = scan->source >= STACKS_OF_OS_CALLS;
    while (report_next(report, rows)) {
        Span span = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)};
        if (span.start > span.end || !span_contains(ALL_TIME, span)) {
            scan->query->notes.impossible_times++;
            continue;
        }
        // A sample is taken at an instant, whatever time it stands for.
        Call call = {{span.start, is_call ? span.end : span.start}, sqlite3_column_int64(rows, 2)};
        if (!query_has_call(scan->query, &call))
            continue;
        if (!scan->id_column)
            load_stacks(scan);
        *event = (StackEvent){call.thread, span_length(span), NULL,
                              find_stack(scan, rows, scan->id_column), span.start};
        if (is_call)
            event->call_name = call_plain_name(report, report_string(report, rows, 3));
        else
            event->state = sqlite3_column_int64(rows, 3);
        if (is_call || event->stack)
            return true;
    }
    return false;
}

const StackNode *stack_scan_find(StackScan *scan, int64_t id)
{
    if (!scan->id_column)
        load_stacks(scan);
    return g_hash_table_lookup(scan->stacks, GSIZE_TO_POINTER(id));
}

void stack_node_describe(const StackNode *node, const char *name, bool with_line, GString *out)
{
    g_string_append(out, name);
    if (!with_line || !node->file)
        return;
    const char *slash = strrchr(node->file, '/');
    g_string_append_printf(out, " (%s:%" G_GINT64_FORMAT ")", slash ? slash + 1 : node->file,
                           node->line);
}
