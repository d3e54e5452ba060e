// Ranges folded by their path of names, with the CPU and GPU time under each.
#pragma once

#include "report/stats/query.h"

typedef struct RangeNode RangeNode;
struct RangeNode {
    RangeNode *parent;   // NULL for the root, which stands for no range.
    const char *pattern; // See name_range_pattern.
    bool is_captured;    // A range that was open when a graph was captured. It has no instances.
    const char *name;    // The pattern, or the one text that all instances have.
    int depth;
    GPtrArray *children; // In the order of their first instances on the first thread.
    GArray *durations;   // int64_t, of the instances.
    int64_t thread_count, first_thread, last_thread;
    int64_t cpu_time, gpu_time, inferred_gpu_time;
    uint64_t credited_work; // The number of the last work that was added.
};

typedef struct {
    Query *query;
    RangeNode *root;       // Its GPU time is that of all work that has a range.
    GPtrArray *nodes;      // Parents before children.
    RangeNode **instances; // For each of query_ranges, the node it is an instance of, or NULL.
    GHashTable *working_processes; // Those that have had work added.
    // The rest are private.
    RangeNode **homes; // For each range, the node that its work goes to.
    GHashTable *by_path, *patterns;
    struct Captures *captures;
    Pairs *launches; // To an index in `links`.
    GPtrArray *links;
    GHashTable *link_indexes;
    uint64_t work_count;
} RangeTree;

RangeTree *range_tree_new(Query *query);
void range_tree_free(RangeTree *tree);

// Add every launch before any work.
void range_tree_add_launch(RangeTree *tree, const Call *call);
void range_tree_add_work(RangeTree *tree, const Work *work);

// At most `limit` of the nodes that matter most, each followed by its descendants among them.
GPtrArray *range_tree_outline(const RangeTree *tree, size_t limit);
