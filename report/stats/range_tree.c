#include "report/stats/range_tree.h"

#include "report/stats/captures.h"
#include "report/stats/names.h"

#include <string.h>

// A push that is never popped can nest without end.
enum {
    MAX_DEPTH = 32
};

typedef struct {
    RangeNode *own, *inferred;
} Link;

static guint hash_path(const void *key)
{
    const RangeNode *node = key;
    return g_direct_hash(node->parent) * 31 + g_direct_hash(node->pattern);
}

static gboolean paths_equal(const void *left, const void *right)
{
    const RangeNode *a = left, *b = right;
    return a->parent == b->parent && a->pattern == b->pattern && a->is_captured == b->is_captured;
}

static guint hash_link(const void *key)
{
    const Link *link = key;
    return g_direct_hash(link->own) * 31 + g_direct_hash(link->inferred);
}

static gboolean links_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Link)) == 0;
}

static void free_node(void *data)
{
    RangeNode *node = data;
    g_ptr_array_unref(node->children);
    g_array_unref(node->durations);
    g_free(node);
}

static RangeNode *add_node(RangeTree *tree, const RangeNode *path)
{
    RangeNode *node = g_memdup2(path, sizeof *path);
    node->children = g_ptr_array_new();
    node->durations = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_ptr_array_add(tree->nodes, node);
    g_hash_table_add(tree->by_path, node);
    if (node->parent) {
        node->depth = node->parent->depth + 1;
        g_ptr_array_add(node->parent->children, node);
    }
    return node;
}

static const char *pattern_of(RangeTree *tree, const char *text)
{
    const char *pattern = g_hash_table_lookup(tree->patterns, text);
    if (!pattern) {
        g_autofree char *made = name_range_pattern(text);
        pattern = report_intern(tree->query->report, made);
        g_hash_table_insert(tree->patterns, (char *)text, (char *)pattern);
    }
    return pattern;
}

static RangeNode *find_child(RangeTree *tree, RangeNode *parent, const char *text, bool is_captured)
{
    RangeNode path = {parent, pattern_of(tree, text), is_captured, text};
    RangeNode *node = g_hash_table_lookup(tree->by_path, &path);
    if (!node)
        return add_node(tree, &path);
    if (node->name != text)
        node->name = node->pattern;
    return node;
}

static void add_instance(RangeNode *node, const Range *range)
{
    int64_t duration = span_length(range->span);
    if (!node->thread_count)
        node->first_thread = range->thread;
    node->thread_count += !node->thread_count || node->last_thread != range->thread;
    node->last_thread = range->thread;
    g_array_append_val(node->durations, duration);
    total_add(&node->cpu_time, duration);
}

static RangeNode *home_of(const RangeTree *tree, const Range *range)
{
    return range ? tree->homes[range - query_ranges(tree->query)->all] : tree->root;
}

static void add_range(RangeTree *tree, const Range *range, size_t index)
{
    RangeNode *parent = tree->homes[index] = home_of(tree, range->container);
    if (parent->depth == MAX_DEPTH)
        return;
    const char *text = range->label[0] == ':' ? range->text : range->label;
    // Start/end ranges of one kind that overlap are side by side, and not part of each other.
    if (!range->is_push_pop && parent->pattern == pattern_of(tree, text))
        parent = parent->parent;
    tree->homes[index] = find_child(tree, parent, text, false);
    if (query_has_range(tree->query, range)) {
        tree->instances[index] = tree->homes[index];
        add_instance(tree->instances[index], range);
    }
}

RangeTree *range_tree_new(Query *query)
{
    const Ranges *ranges = query_ranges(query);
    RangeTree *tree = g_new(RangeTree, 1);
    *tree = (RangeTree){
        .query = query,
        .nodes = g_ptr_array_new_with_free_func(free_node),
        .instances = g_new0(RangeNode *, ranges->count),
        .working_processes = g_hash_table_new(NULL, NULL),
        .homes = g_new0(RangeNode *, ranges->count),
        .by_path = g_hash_table_new(hash_path, paths_equal),
        .patterns = g_hash_table_new(NULL, NULL),
        .captures = captures_load(query->report),
        .launches = pairs_new(),
        .links = g_ptr_array_new_with_free_func(g_free),
        .link_indexes = g_hash_table_new(hash_link, links_equal),
    };
    tree->root = add_node(tree, &(RangeNode){0});
    for (size_t i = 0; i < ranges->count; i++)
        add_range(tree, &ranges->all[i], i);
    return tree;
}

void range_tree_free(RangeTree *tree)
{
    g_hash_table_unref(tree->link_indexes);
    g_ptr_array_unref(tree->links);
    pairs_free(tree->launches);
    captures_free(tree->captures);
    g_hash_table_unref(tree->patterns);
    g_hash_table_unref(tree->by_path);
    g_hash_table_unref(tree->working_processes);
    g_free(tree->homes);
    g_free(tree->instances);
    g_ptr_array_unref(tree->nodes);
    g_free(tree);
}

void range_tree_add_launch(RangeTree *tree, const Call *call)
{
    Owners owners = ranges_find_owners(query_ranges(tree->query), call);
    if (!owners.own && !owners.inferred)
        return;
    Link link = {home_of(tree, owners.own), home_of(tree, owners.inferred)};
    gpointer index;
    if (!g_hash_table_lookup_extended(tree->link_indexes, &link, NULL, &index)) {
        Link *kept = g_memdup2(&link, sizeof link);
        index = GUINT_TO_POINTER(tree->links->len);
        g_ptr_array_add(tree->links, kept);
        g_hash_table_insert(tree->link_indexes, kept, index);
    }
    pairs_add(tree->launches, process_of(call->thread), call->correlation, GPOINTER_TO_UINT(index));
}

static void credit(RangeTree *tree, RangeNode *node, const Work *work, bool is_inferred)
{
    if (node == tree->root)
        return;
    for (; node && node->credited_work != tree->work_count; node = node->parent) {
        node->credited_work = tree->work_count;
        total_add(&node->gpu_time, span_length(work->span));
        total_add(&node->inferred_gpu_time, is_inferred ? span_length(work->span) : 0);
    }
}

static bool is_within(const RangeNode *node, const char *pattern)
{
    while (node && node->pattern != pattern)
        node = node->parent;
    return node;
}

// Hangs the capture-time ranges under the range that replayed the graph.
static RangeNode *find_captured(RangeTree *tree, RangeNode *replayer, const Work *work)
{
    RangeNode *node = replayer;
    for (const char *const *text = captures_find(tree->captures, work); text && *text; text++) {
        if (node->depth < MAX_DEPTH && !is_within(replayer, pattern_of(tree, *text)))
            node = find_child(tree, node, *text, true);
    }
    return node;
}

void range_tree_add_work(RangeTree *tree, const Work *work)
{
    Link link = {tree->root, tree->root};
    uint32_t index;
    if (pairs_find(tree->launches, work->process, work->correlation, &index))
        link = *(Link *)tree->links->pdata[index];
    tree->work_count++;
    g_hash_table_add(tree->working_processes, GSIZE_TO_POINTER(work->process));
    credit(tree, link.own, work, false);
    credit(tree, link.inferred, work, true);
    RangeNode *replayer = link.inferred != tree->root ? link.inferred : link.own;
    credit(tree, find_captured(tree, replayer, work), work, false);
}

// A share of the CPU or GPU time, discounted by depth so that small phases outrank large details.
static double importance(const RangeNode *node, double cpu_time, double gpu_time)
{
    double share = MAX((double)node->cpu_time / cpu_time, (double)node->gpu_time / gpu_time);
    return share / (node->depth * node->depth);
}

static GHashTable *choose_nodes(const RangeTree *tree, size_t limit)
{
    double cpu_time = 1, gpu_time = 1 + (double)tree->root->gpu_time;
    for (size_t i = 0; i < tree->root->children->len; i++)
        cpu_time += (double)((RangeNode *)tree->root->children->pdata[i])->cpu_time;
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    while (g_hash_table_size(chosen) < limit) {
        RangeNode *best = NULL;
        for (size_t i = 1; i < tree->nodes->len; i++) {
            RangeNode *node = tree->nodes->pdata[i];
            bool is_next = (node->durations->len || node->gpu_time) &&
                           !g_hash_table_contains(chosen, node) &&
                           (node->depth == 1 || g_hash_table_contains(chosen, node->parent));
            if (is_next && (!best || importance(node, cpu_time, gpu_time) >
                                         importance(best, cpu_time, gpu_time)))
                best = node;
        }
        if (!best)
            break;
        g_hash_table_add(chosen, best);
    }
    return chosen;
}

static void append_chosen(GPtrArray *outline, const RangeNode *parent, GHashTable *chosen)
{
    for (size_t i = 0; i < parent->children->len; i++) {
        RangeNode *child = parent->children->pdata[i];
        if (g_hash_table_contains(chosen, child)) {
            g_ptr_array_add(outline, child);
            append_chosen(outline, child, chosen);
        }
    }
}

GPtrArray *range_tree_outline(const RangeTree *tree, size_t limit)
{
    g_autoptr(GHashTable) chosen = choose_nodes(tree, limit);
    GPtrArray *outline = g_ptr_array_new();
    append_chosen(outline, tree->root, chosen);
    return outline;
}
