// Finds the steps of a program that marks none: from one launch of a kernel that runs once in each
// step to the next.
#include "report/analysis/boundaries.h"

#include "report/stats/groups.h"

#include <math.h>

// This share of the kernels may run less often than each step, as those that log do.
#define RARE_SHARE 0.15
// Most steps must have about the same number of launches, and together hold most of the work.
#define COUNT_TOLERANCE 0.25
#define REGULAR_SHARE 0.7
#define WORK_SHARE 0.5
// With this many times the mean number of launches, a stretch lies between two bursts.
#define BETWEEN_BURSTS 1.5

enum {
    MIN_REPEATS = 4,
    MAX_ATTEMPTS = 4,
};

// A kernel, a kind of copy, or a whole graph.
typedef struct {
    gpointer key;
    const char *name;
    int64_t count, first, last; // Positions among the launches.
} Symbol;

static gpointer key_of(const Entry *work)
{
    // Addresses are even.
    return work->is_in_graph
               ? GSIZE_TO_POINTER(2 * (uint64_t)(work->meaning->use == USE_COPY ? 0 : work->graph) +
                                  1)
               : (gpointer)work->meaning;
}

static bool begins_launch(const Entry *work, int64_t *previous)
{
    bool begins = work->correlation <= 0 || work->correlation != *previous;
    *previous = work->correlation;
    return begins;
}

static int compare_symbols(const void *left, const void *right)
{
    const Symbol *a = left, *b = right;
    ORDER_BY(a->count, b->count);
    ORDER_BY(a->first, b->first);
    return 0;
}

static GArray *count_symbols(const LaneSource *source)
{
    GArray *symbols = g_array_new(FALSE, FALSE, sizeof(Symbol));
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(TapeReader) reader = tape_read(source->trace->tape, source->gpu->reel);
    int64_t position = 0, previous = NO_ID;
    for (Entry work; tape_take(reader, &work);) {
        if (!begins_launch(&work, &previous))
            continue;
        gpointer key = key_of(&work), index;
        if (!g_hash_table_lookup_extended(indexes, key, NULL, &index)) {
            index = GUINT_TO_POINTER(symbols->len);
            g_hash_table_insert(indexes, key, index);
            Symbol symbol = {key, work.is_in_graph ? "a graph" : work.meaning->text, 0, position};
            g_array_append_val(symbols, symbol);
        }
        Symbol *symbol = &g_array_index(symbols, Symbol, GPOINTER_TO_UINT(index));
        symbol->count++;
        symbol->last = position++;
    }
    return symbols;
}

// Those that set the program up can be many too, but come close together.
static GArray *recurring_symbols(const LaneSource *source)
{
    g_autoptr(GArray) all = count_symbols(source);
    const Symbol *symbols = (const Symbol *)all->data;
    g_autoptr(GArray) reaches = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i < all->len; i++) {
        int64_t reach = symbols[i].last - symbols[i].first;
        if (symbols[i].count >= MIN_REPEATS)
            g_array_append_val(reaches, reach);
    }
    int64_t usual = reaches->len ? values_at_rank(reaches, reaches->len * 3 / 4) : 0;
    GArray *recurring = g_array_new(FALSE, FALSE, sizeof(Symbol));
    for (size_t i = 0; i < all->len; i++) {
        if (symbols[i].count >= MIN_REPEATS && symbols[i].last - symbols[i].first >= usual / 2)
            g_array_append_val(recurring, symbols[i]);
    }
    g_array_sort(recurring, compare_symbols);
    return recurring;
}

static bool are_regular(GArray *counts)
{
    double median = values_median(counts), regular = 0;
    for (size_t i = 0; i < counts->len; i++)
        regular +=
            fabs((double)g_array_index(counts, int64_t, i) - median) <= COUNT_TOLERANCE * median;
    return regular >= REGULAR_SHARE * counts->len;
}

// An anchor can run several times in a row, as an optimizer's kernels do. Most launches then lie in
// the few long stretches between its bursts, and each of those ends a step. NULL if that is not so.
static GArray *join_bursts(const GArray *stretches, const int64_t *counts)
{
    double total = 0, between_bursts = 0;
    for (size_t i = 0; i < stretches->len; i++)
        total += (double)counts[i];
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(LaneStep));
    g_autoptr(GArray) step_counts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    const LaneStep *all = (const LaneStep *)stretches->data;
    int64_t count = 0;
    for (size_t first = 0, i = 0; i < stretches->len; i++) {
        count += counts[i];
        if ((double)counts[i] * stretches->len <= BETWEEN_BURSTS * total)
            continue;
        between_bursts += (double)counts[i];
        LaneStep step = {{all[first].span.start, all[i].span.end},
                         {all[first].host.start, all[i].host.end},
                         steps->len};
        g_array_append_val(steps, step);
        g_array_append_val(step_counts, count);
        first = i + 1;
        count = 0;
    }
    bool are_steps = steps->len >= MIN_REPEATS - 1 && between_bursts > WORK_SHARE * total &&
                     are_regular(step_counts);
    return are_steps ? g_steal_pointer(&steps) : NULL;
}

// The pause before the anchor belongs to the step that it begins.
static GArray *cut_at(const LaneSource *source, const Symbol *anchor)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(LaneStep));
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(Linker) linker = linker_new(source);
    LaneStep step = {0};
    int64_t previous = NO_ID, finished = -TIME_LIMIT, launched = -TIME_LIMIT, count = 0;
    double work_time = 0, time_in_steps = 0;
    bool has_begun = false;
    for (LinkedWork linked; steps->len <= MAX_STEPS && linker_next(linker, &linked);) {
        Span span = linked.work.span, launch = linked.has_launch ? linked.launch.span : span;
        bool begins = begins_launch(&linked.work, &previous);
        if (begins && key_of(&linked.work) == anchor->key) {
            step.span.end =
                has_begun ? MAX(step.span.start, MIN(finished, span.start)) : span.start;
            step.host.end = has_begun ? launched : MAX(launched, launch.start);
            if (has_begun) {
                g_array_append_val(steps, step);
                g_array_append_val(counts, count);
                time_in_steps += work_time;
            }
            step = (LaneStep){{step.span.end}, {step.host.end}, steps->len};
            launched = step.host.start;
            has_begun = true;
            work_time = 0;
            count = 0;
        }
        count += begins;
        work_time += (double)span_length(span);
        finished = MAX(finished, span.end);
        launched = MAX(launched, launch.start + 1);
    }
    bool hold_work =
        steps->len > MAX_STEPS || time_in_steps >= WORK_SHARE * (double)source->gpu->busy;
    if (!steps->len || !hold_work)
        return NULL;
    GArray *joined = steps->len > MAX_STEPS ? NULL : join_bursts(steps, (int64_t *)counts->data);
    return !joined && are_regular(counts) ? g_steal_pointer(&steps) : joined;
}

GArray *repetition_find_steps(const LaneSource *source, const char **anchor)
{
    g_autoptr(GArray) recurring = recurring_symbols(source);
    const Symbol *symbols = (const Symbol *)recurring->data;
    size_t next = (size_t)(RARE_SHARE * recurring->len);
    while (next && symbols[next - 1].count == symbols[next].count)
        next--;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && next < recurring->len; attempt++) {
        const Symbol *symbol = &symbols[next];
        GArray *steps = cut_at(source, symbol);
        if (steps) {
            *anchor = symbol->name;
            return steps;
        }
        while (next < recurring->len && symbols[next].count == symbol->count)
            next++;
    }
    return NULL;
}
