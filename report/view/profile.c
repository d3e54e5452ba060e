#include "report/view/profile.h"

#include "report/stats/functions.h"
#include "report/stats/names.h"

#include <string.h>

enum {
    MOST_BOTTOM_UP_NODES = 200000,
    MOST_RANGE_NODES = 200000,
    DEEPEST_RANGE = 500,
};

// The events with one stack, and for calls one name.
typedef struct {
    const StackNode *stack;
    const char *call_name;
    SampleWeight weight;
} Leaf;

// Hashes and compares the first two pointers of a Leaf, or of a Function.
static guint pair_hash(const void *key)
{
    const void *pair[2];
    memcpy(pair, key, sizeof pair);
    return g_direct_hash(pair[0]) * 31 + g_direct_hash(pair[1]);
}

static gboolean pair_equal(const void *left, const void *right)
{
    return memcmp(left, right, 2 * sizeof(void *)) == 0;
}

static guint node_hash(const void *key)
{
    const ProfileNode *node = key;
    return g_direct_hash(node->parent) * 31 + g_direct_hash(node->function);
}

static gboolean node_equal(const void *left, const void *right)
{
    const ProfileNode *a = left, *b = right;
    return a->parent == b->parent && a->function == b->function;
}

typedef struct {
    Profile *profile;
    GHashTable *children;
} Builder;

// Functions are known by the report's texts while it is read.
static const Function *own_function(Profile *profile, Function function, bool is_symbol)
{
    Function *own = g_hash_table_lookup(profile->functions, &function);
    if (own)
        return own;
    g_autofree char *name = !is_symbol || strlen(function.name) > LONGEST_SHORTENED_NAME
                                ? g_strdup(function.name)
                                : name_shorten_function(function.name);
    const char *slash = strrchr(function.home, '/');
    own = g_new(Function, 1);
    *own =
        (Function){g_string_chunk_insert(profile->texts, name),
                   g_string_chunk_insert_const(profile->texts, slash ? slash + 1 : function.home)};
    g_hash_table_insert(profile->functions, g_memdup2(&function, sizeof function), own);
    return own;
}

static ProfileNode *child_of(Builder *builder, ProfileNode *parent, const Function *function)
{
    ProfileNode wanted = {parent, .function = function, .depth = parent ? parent->depth + 1 : 0};
    ProfileNode *node = parent ? g_hash_table_lookup(builder->children, &wanted) : NULL;
    if (!node) {
        node = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(builder->children, node);
        g_ptr_array_add(builder->profile->nodes, node);
    }
    return node;
}

static void add_leaf(Builder *builder, const Leaf *leaf)
{
    Profile *profile = builder->profile;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    if (leaf->call_name)
        g_ptr_array_add(path, (void *)own_function(profile, (Function){leaf->call_name, ""}, true));
    for (const StackNode *frame = leaf->stack; frame; frame = frame->caller)
        g_ptr_array_add(path, (void *)own_function(profile, *frame->function, true));
    int64_t weight = profile->is_timed ? leaf->weight.time : leaf->weight.count;
    ProfileNode *node = profile->top_down;
    total_add(&node->total, weight);
    for (guint i = path->len; i-- > 0;) {
        node = child_of(builder, node, path->pdata[i]);
        total_add(&node->total, weight);
    }
    total_add(&node->self, weight);
}

// A level at a time, so that a limit cuts only the farthest callers.
static void invert(Builder *builder)
{
    typedef struct {
        const ProfileNode *frame;
        ProfileNode *inverse;
        int64_t weight;
    } Climb;
    Profile *profile = builder->profile;
    g_autoptr(GArray) climbs = g_array_new(FALSE, FALSE, sizeof(Climb));
    guint top_down_count = profile->nodes->len;
    profile->bottom_up = child_of(builder, NULL, NULL);
    profile->bottom_up->total = profile->top_down->total;
    for (guint i = 1; i < top_down_count; i++) {
        const ProfileNode *node = profile->nodes->pdata[i];
        if (node->self)
            g_array_append_vals(climbs, &(Climb){node, profile->bottom_up, node->self}, 1);
    }
    while (climbs->len && profile->nodes->len - top_down_count < MOST_BOTTOM_UP_NODES) {
        for (guint i = climbs->len; i-- > 0;) {
            Climb *climb = &g_array_index(climbs, Climb, i);
            climb->inverse = child_of(builder, climb->inverse, climb->frame->function);
            total_add(&climb->inverse->total, climb->weight);
            climb->frame = climb->frame->parent;
            if (!climb->frame->parent)
                g_array_remove_index_fast(climbs, i);
        }
    }
    profile->is_cut = climbs->len;
}

static int compare_lightest_first(const void *left, const void *right)
{
    const ProfileNode *a = *(ProfileNode *const *)left, *b = *(ProfileNode *const *)right;
    ORDER_BY(a->total, b->total);
    return g_strcmp0(b->function ? b->function->name : NULL,
                     a->function ? a->function->name : NULL);
}

static void link_children(Profile *profile)
{
    g_ptr_array_sort(profile->nodes, compare_lightest_first);
    for (guint i = 0; i < profile->nodes->len; i++) {
        ProfileNode *node = profile->nodes->pdata[i];
        if (node->parent) {
            node->next_sibling = node->parent->first_child;
            node->parent->first_child = node;
        }
    }
}

static Builder builder_new(void)
{
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){.nodes = g_ptr_array_new_with_free_func(g_free),
                         .functions = g_hash_table_new_full(pair_hash, pair_equal, g_free, g_free),
                         .texts = g_string_chunk_new(1 << 14)};
    Builder builder = {profile, g_hash_table_new(node_hash, node_equal)};
    profile->top_down = child_of(&builder, NULL, NULL);
    return builder;
}

static Profile *builder_finish(Builder *builder)
{
    invert(builder);
    link_children(builder->profile);
    g_hash_table_unref(builder->children);
    return builder->profile;
}

Profile *profile_new(Report *report, const Selection *selection, StackSource source, GError **error)
{
    g_autoptr(Query) query = query_new(report, selection, error);
    if (!query)
        return NULL;
    Builder builder = builder_new();
    g_autoptr(StackScan) scan = stack_scan_new(query, source);
    g_autoptr(GHashTable) leaves = g_hash_table_new_full(pair_hash, pair_equal, g_free, NULL);
    for (StackEvent event; stack_scan_next(scan, &event); builder.profile->event_count++) {
        Leaf wanted = {event.stack, event.call_name}, *leaf = g_hash_table_lookup(leaves, &wanted);
        if (!leaf)
            g_hash_table_add(leaves, leaf = g_memdup2(&wanted, sizeof wanted));
        leaf->weight.count++;
        total_add(&leaf->weight.time, event.time);
        builder.profile->is_timed |= event.time > 0;
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, leaves);
    for (void *leaf; g_hash_table_iter_next(&each, &leaf, NULL);)
        add_leaf(&builder, leaf);
    g_autoptr(Profile) profile = builder_finish(&builder);
    return report_check(report, error) ? g_steal_pointer(&profile) : NULL;
}

typedef struct {
    Builder builder;
    Part part;
    GHashTable *functions; // By a range's text.
    GRegex *torch_frame;
    int depth;
    struct {
        ProfileNode *node;
        int64_t end;
    } open[DEEPEST_RANGE + 1]; // The root, and the ranges around the last one.
} Nesting;

static const Function *function_of_range(Nesting *nesting, const char *text)
{
    Profile *profile = nesting->builder.profile;
    const Function *function = g_hash_table_lookup(nesting->functions, text);
    if (function)
        return function;
    g_autoptr(GMatchInfo) match = NULL;
    bool has_home =
        nesting->part == PART_PYTHON && g_regex_match(nesting->torch_frame, text, 0, &match);
    g_autofree char *name = has_home ? g_match_info_fetch(match, 3) : name_range_pattern(text);
    g_autofree char *home =
        has_home ? g_match_info_expand_references(match, "\\1:\\2", NULL) : g_strdup("");
    function = own_function(profile,
                            (Function){g_string_chunk_insert_const(profile->texts, name),
                                       g_string_chunk_insert_const(profile->texts, home)},
                            false);
    if (g_hash_table_size(nesting->functions) < MOST_RANGE_NODES)
        g_hash_table_insert(nesting->functions, g_strdup(text), (void *)function);
    return function;
}

static bool add_range(Scan *scan, Entry *entry)
{
    Nesting *nesting = scan->data;
    Profile *profile = nesting->builder.profile;
    int64_t start = MAX(entry->span.start, scan->time.start);
    if (entry->part != nesting->part || start >= entry->span.end)
        return true;
    while (nesting->depth && nesting->open[nesting->depth].end <= start)
        nesting->depth--;
    if (nesting->depth == DEEPEST_RANGE)
        return true;
    // Ranges of two domains can overlap without nesting.
    int64_t end = MIN(entry->span.end, nesting->open[nesting->depth].end);
    ProfileNode *parent = nesting->open[nesting->depth].node;
    ProfileNode *node =
        child_of(&nesting->builder, parent, function_of_range(nesting, entry->name->text));
    total_add(&node->total, end - start);
    total_add(&node->self, end - start);
    if (nesting->depth++)
        parent->self -= end - start;
    else
        total_add(&parent->total, end - start);
    nesting->open[nesting->depth].node = node;
    nesting->open[nesting->depth].end = end;
    profile->event_count++;
    profile->is_partial = profile->nodes->len >= MOST_RANGE_NODES;
    return !profile->is_partial;
}

Profile *profile_of_ranges(Scanner *scanner, const GPtrArray *series, Part part, Span time)
{
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    // "torch/nn/module.py(1755): _call_impl"
    g_autoptr(GRegex) torch_frame =
        g_regex_new("^([^(]+)\\((\\d+)\\): (.+)$", G_REGEX_RAW, 0, NULL);
    Nesting nesting = {builder_new(), part, functions, torch_frame};
    Profile *profile = nesting.builder.profile;
    profile->is_timed = true;
    nesting.open[0].node = profile->top_down;
    nesting.open[0].end = time.end;
    for (guint i = 0; i < series->len && !profile->is_partial; i++) {
        nesting.depth = 0;
        scanner_scan(scanner, &(Scan){series->pdata[i], time, add_range, .data = &nesting});
    }
    return builder_finish(&nesting.builder);
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    g_ptr_array_unref(profile->nodes);
    g_hash_table_unref(profile->functions);
    g_string_chunk_free(profile->texts);
    g_free(profile);
}

static int add_row(Sheet *sheet, int parent, const Profile *profile, const ProfileNode *node)
{
    double whole = MAX(profile->top_down->total, 1);
    return sheet_add_under(
        sheet, parent,
        (Cell[]){cell_text(node->function->name), cell_real(100.0 * node->total / whole, 2),
                 cell_integer(node->total), cell_real(100.0 * node->self / whole, 2),
                 cell_integer(node->self), cell_text(node->function->home)});
}

static void add_children(Sheet *sheet, int row, const Profile *profile, const ProfileNode *parent)
{
    for (const ProfileNode *node = parent->first_child; node; node = node->next_sibling)
        add_children(sheet, add_row(sheet, row, profile, node), profile, node);
}

// A function that calls itself counts once. `depth` says how often each is on the path.
static void sum_functions(GHashTable *sums, const ProfileNode *parent)
{
    for (const ProfileNode *node = parent->first_child; node; node = node->next_sibling) {
        ProfileNode *sum = g_hash_table_lookup(sums, node->function);
        if (!sum) {
            sum = g_memdup2(&(ProfileNode){.function = node->function}, sizeof *sum);
            g_hash_table_insert(sums, (void *)node->function, sum);
        }
        total_add(&sum->self, node->self);
        total_add(&sum->total, sum->depth++ ? 0 : node->total);
        sum_functions(sums, node);
        sum->depth--;
    }
}

static int compare_own_time(const void *left, const void *right)
{
    const ProfileNode *a = left, *b = right;
    ORDER_BY(b->self, a->self);
    ORDER_BY(b->total, a->total);
    return strcmp(a->function->name, b->function->name);
}

Sheet *profile_sheet(const Profile *profile, ProfileShape shape)
{
    ColumnStyle weight = profile->is_timed ? SHOW_TIME : SHOW_NUMBER;
    bool is_inverse = shape == PROFILE_BOTTOM_UP;
    SheetColumn columns[] = {
        {is_inverse ? "Function, then its callers" : "Function", SHOW_NAME},
        {is_inverse ? "Share" : "Total share", SHOW_PERCENT},
        {is_inverse ? "Self" : "Total", weight},
        {"Self share", is_inverse ? SHOW_HIDDEN : SHOW_PERCENT},
        {"Self", is_inverse ? SHOW_HIDDEN : weight},
        {"Where"},
    };
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    if (shape != PROFILE_FLAT) {
        add_children(sheet, NO_ROW, profile, is_inverse ? profile->bottom_up : profile->top_down);
        return sheet;
    }
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    sum_functions(sums, profile->top_down);
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(sums), compare_own_time);
    for (GList *sum = sorted; sum; sum = sum->next)
        add_row(sheet, NO_ROW, profile, sum->data);
    return sheet;
}
