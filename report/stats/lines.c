#include "report/stats/lines.h"

#include "report/stats/call_sites.h"
#include "report/stats/output.h"
#include "report/stats/python_gil.h"

typedef struct {
    const char *line;
    bool is_own;
} Site;

static Site find_site(Report *report, GHashTable *sites, const StackNode *stack)
{
    if (!stack)
        return (Site){0};
    Site *site = g_hash_table_lookup(sites, stack);
    if (!site) {
        const StackNode *node = call_site_choose(stack);
        CodeOwner owner = stack_node_owner(node);
        site = g_new(Site, 1);
        *site = (Site){call_site_describe(report, stack, true),
                       owner == CODE_OF_SCRIPT || (owner == CODE_NATIVE && node->file)};
        g_hash_table_insert(sites, (void *)stack, site);
    }
    return *site;
}

static Groups *group_by_thread(Query *query, StackSource source, LineFilter *keeps, void *context)
{
    Groups *groups = groups_new();
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(StackScan) scan = stack_scan_new(query, source);
    for (StackEvent event; stack_scan_next(scan, &event);) {
        Site site = find_site(query->report, sites, event.stack);
        const char *name =
            source == STACKS_OF_PYTHON_SAMPLES ? python_state_name(event.state) : event.call_name;
        if (!keeps || keeps(context, event.thread, site.is_own))
            groups_add(groups, &(GroupKey){name, .range = site.line, .thread = event.thread},
                       event.time);
    }
    return groups;
}

static int compare_uses(const void *left, const void *right)
{
    const LineUse *a = left, *b = right;
    ORDER_BY(b->time, a->time);
    ORDER_BY(b->count, a->count);
    int order = g_strcmp0(a->line, b->line);
    return order ? order : g_strcmp0(a->name, b->name);
}

LineUses line_uses_read(Query *query, StackSource source, LineFilter *keeps, void *context)
{
    g_autoptr(Groups) threads = group_by_thread(query, source, keeps, context);
    g_autoptr(Groups) lines = groups_new();
    LineUses uses = {g_array_new(FALSE, TRUE, sizeof(LineUse)), threads->total};
    for (size_t i = 0; i < threads->all->len; i++) {
        const Group *thread = threads->all->pdata[i];
        GroupKey key = {thread->key.name, .range = thread->key.range};
        const Group *line = groups_add(lines, &key, thread->total);
        g_array_set_size(uses.lines, lines->all->len);
        LineUse *use = &g_array_index(uses.lines, LineUse, line->index);
        bool is_top = !use->count || thread->total > use->top_time;
        *use = (LineUse){key.name,
                         key.range,
                         line->total,
                         use->count + thread->values->len,
                         line->values->len,
                         is_top ? thread->key.thread : use->top_thread,
                         is_top ? thread->total : use->top_time};
        uses.count += thread->values->len;
    }
    g_array_sort(uses.lines, compare_uses);
    return uses;
}

void line_uses_clear(LineUses *uses)
{
    g_clear_pointer(&uses->lines, g_array_unref);
}

static void summarise_lines(Query *query, Output *output, StackSource source)
{
    g_auto(LineUses) uses = line_uses_read(query, source, NULL, NULL);
    for (size_t i = 0; i < uses.lines->len; i++) {
        const LineUse *use = &g_array_index(uses.lines, LineUse, i);
        Row row = {0};
        // nsys's samples have no times.
        if (uses.time) {
            row_set_thread(&row, use->top_thread);
            row.at[FIELD_PERCENT] = cell_ratio(100.0 * (double)use->time, (double)uses.time);
            row.at[FIELD_TOTAL] = cell_integer(use->time);
            row.at[FIELD_OWN_PERCENT] =
                cell_ratio(100.0 * (double)use->top_time, (double)use->time);
        } else {
            row.at[FIELD_PERCENT] = cell_ratio(100.0 * (double)use->count, (double)uses.count);
        }
        row.at[FIELD_COUNT] = cell_integer(use->count);
        row.at[FIELD_THREAD_COUNT] = cell_integer(use->thread_count);
        row.at[FIELD_NAME] = cell_text(use->name);
        row.at[FIELD_RANGE] = cell_text(use->line);
        if (!output_row(output, &row))
            return;
    }
}

void fill_cpu_line_summary(Query *query, Output *output)
{
    summarise_lines(query, output, STACKS_OF_CPU_SAMPLES);
}

void fill_python_line_summary(Query *query, Output *output)
{
    summarise_lines(query, output, STACKS_OF_PYTHON_SAMPLES);
}

void fill_os_call_line_summary(Query *query, Output *output)
{
    summarise_lines(query, output, STACKS_OF_OS_CALLS);
}

void fill_call_line_summary(Query *query, Output *output)
{
    summarise_lines(query, output, STACKS_OF_GPU_CALLS);
}
