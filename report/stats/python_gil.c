// Reports that divide Python's samples by what the thread was doing about the GIL.
#include "report/stats/python_gil.h"

#include "hgpti/stacks/records.h"
#include "report/stats/call_tree.h"
#include "report/stats/output.h"

#include <string.h>

// In the order of their fields.
typedef enum {
    HOLDS,
    WAITS,
    RUNS_WITHOUT,
    SLEEPS,
    ACTIVITY_COUNT,
} Activity;

// Of a thread, or of a function on all threads.
typedef struct {
    int64_t thread;
    const Function *function;
    int64_t votes; // For a thread's `function`.
    int64_t count;
    int64_t times[ACTIVITY_COUNT];
} GilUse;

static Activity activity_of(int64_t state)
{
    return state & PYTHON_SAMPLE_HOLDS_GIL       ? HOLDS
           : state & PYTHON_SAMPLE_WAITS_FOR_GIL ? WAITS
           : state & PYTHON_SAMPLE_IS_BLOCKED    ? SLEEPS
                                                 : RUNS_WITHOUT;
}

const char *python_state_name(int64_t state)
{
    static const char *const names[ACTIVITY_COUNT] = {"Holds GIL", "Waits for GIL",
                                                      "Runs without GIL", "Sleeps"};
    return names[activity_of(state)];
}

static int compare_uses(const void *left, const void *right)
{
    const GilUse *a = *(const GilUse *const *)left, *b = *(const GilUse *const *)right;
    for (Activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        ORDER_BY(b->times[activity], a->times[activity]);
    ORDER_BY(a->thread, b->thread);
    ORDER_BY(strcmp(a->function->name, b->function->name), 0);
    return strcmp(a->function->home, b->function->home);
}

// A thread is known by where its own code begins, since the system's name is just the program's.
// What most of its samples agree on wins the vote.
static void vote_on_origin(GilUse *use, const StackNode *stack)
{
    const Function *origin = NULL;
    for (; stack; stack = stack->caller) {
        if (stack->is_truncation)
            return;
        if (!origin || !stack->file || !g_str_has_suffix(stack->file, "/threading.py"))
            origin = stack->function;
    }
    if (!use->votes)
        use->function = origin;
    use->votes += use->function == origin ? 1 : -1;
}

static void output_uses(Output *output, GPtrArray *uses)
{
    g_ptr_array_sort(uses, compare_uses);
    for (size_t i = 0; i < uses->len; i++) {
        const GilUse *use = uses->pdata[i];
        Row row = {0};
        for (Activity activity = 0; activity < ACTIVITY_COUNT; activity++)
            row.at[FIELD_GIL_HELD + activity] = cell_integer(use->times[activity]);
        row_set_thread(&row, use->thread);
        row.at[FIELD_COUNT] = cell_integer(use->count);
        row.at[FIELD_NAME] = cell_text(use->function->name);
        row.at[FIELD_HOME] = cell_text(use->function->home);
        if (!output_row(output, &row))
            return;
    }
}

static void summarise(Query *query, Output *output, bool by_thread)
{
    g_autoptr(GPtrArray) uses = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    g_autoptr(StackScan) scan = stack_scan_new(query, STACKS_OF_PYTHON_SAMPLES);
    for (StackEvent event; stack_scan_next(scan, &event);) {
        if (!event.stack)
            continue;
        void *key = by_thread ? GSIZE_TO_POINTER(event.thread) : (void *)event.stack->function;
        GilUse *use = g_hash_table_lookup(by_key, key);
        if (!use) {
            use = g_new(GilUse, 1);
            *use = (GilUse){by_thread ? event.thread : 0, event.stack->function};
            g_ptr_array_add(uses, use);
            g_hash_table_insert(by_key, key, use);
        }
        if (by_thread)
            vote_on_origin(use, event.stack);
        use->count++;
        total_add(&use->times[activity_of(event.state)], event.time);
    }
    output_uses(output, uses);
}

void fill_gil_thread_summary(Query *query, Output *output)
{
    summarise(query, output, true);
}

void fill_gil_function_summary(Query *query, Output *output)
{
    summarise(query, output, false);
}
