// An export's CPU samples, context switches, OS calls and call chains.

#include "hgpti/stacks/text.h"
#include "report/import/nsys.h"

enum {
    THREAD_TERMINATED = 5,
    THREAD_UNSCHEDULED = 6,
    THREAD_WAITING = 7,
};

typedef struct {
    GHashTable *symbols; // Of the chain's addresses.
    StackText text;
    bool is_cut;
} Chain;

static void name_frame(void *context, const char *module, uint64_t address, Symbol *symbol)
{
    const char *name = g_hash_table_lookup(((Chain *)context)->symbols, GSIZE_TO_POINTER(address));
    symbol->name = name ? name : "";
}

static void add_frame(Nsys *nsys, Rows *rows, Chain *chain)
{
    // Frames are told apart by address, so one that has none is known by its symbol.
    uint64_t address = db_column(rows, db_column(rows, 3) == DB_NULL ? 1 : 3);
    g_hash_table_insert(chain->symbols, GSIZE_TO_POINTER(address),
                        (char *)nsys_string(nsys, rows, 1));
    chain->is_cut =
        chain->is_cut || !stack_text_add_native(&chain->text, nsys_string(nsys, rows, 2), address);
}

static void store_chain(Nsys *nsys, Chain *chain, int64_t id, GHashTable *stacks)
{
    if (chain->is_cut)
        stack_text_add_cut(&chain->text);
    int64_t stack = stacks_id(nsys->timeline->writer->stacks, &(RecordText){chain->text.text});
    if (stack != DB_NULL)
        g_hash_table_insert(stacks, GSIZE_TO_POINTER(id), GSIZE_TO_POINTER(stack));
    g_hash_table_remove_all(chain->symbols);
    *chain = (Chain){chain->symbols, stack_text_begin(chain->text.text, STACK_TEXT_BYTES)};
}

int64_t nsys_name(Nsys *nsys, Rows *rows, int column)
{
    return db_column(rows, column) == DB_NULL
               ? DB_NULL
               : timeline_name(nsys->timeline, nsys_string(nsys, rows, column));
}

void nsys_import_own_stacks(Nsys *nsys)
{
    g_autoptr(Rows) rows = nsys_select(
        nsys, "asight_frames", "id kind nameId moduleId address fileId line functionLine", "");
    nsys->has_own_stacks = rows != NULL;
    while (nsys_next(nsys, rows))
        db_run(nsys->timeline->writer->db,
               "INSERT OR IGNORE INTO asight_frames VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
               DB_INT(db_column(rows, 0)), DB_INT(db_column(rows, 1)),
               DB_INT(nsys_name(nsys, rows, 2)), DB_INT(nsys_name(nsys, rows, 3)),
               DB_INT(db_column(rows, 4)), DB_INT(nsys_name(nsys, rows, 5)),
               DB_INT(db_column(rows, 6)), DB_INT(db_column(rows, 7)));
    if (nsys->has_own_stacks)
        nsys_copy_rows(nsys, "asight_stacks", "id parentId frameId",
                       "INSERT OR IGNORE INTO asight_stacks VALUES (CAST(? AS INTEGER), ?, ?)");
}

GHashTable *nsys_read_stacks(Nsys *nsys, const char *table)
{
    if (nsys->has_own_stacks) {
        g_hash_table_add(nsys->tables_read, (char *)table);
        return NULL;
    }
    GHashTable *stacks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) symbols = g_hash_table_new(NULL, NULL);
    g_autofree char *buffer = g_malloc(STACK_TEXT_BYTES);
    Chain chain = {symbols, stack_text_begin(buffer, STACK_TEXT_BYTES)};
    writer_set_symbolizer(nsys->timeline->writer, name_frame, &chain);
    g_autoptr(Rows) rows = nsys_select(nsys, table, "id symbol module originalIP stackDepth",
                                       "ORDER BY id, stackDepth");
    int64_t id = 0;
    while (nsys_next(nsys, rows)) {
        if (db_column(rows, 0) != id)
            store_chain(nsys, &chain, id, stacks);
        id = db_column(rows, 0);
        add_frame(nsys, rows, &chain);
    }
    store_chain(nsys, &chain, id, stacks);
    writer_set_symbolizer(nsys->timeline->writer, NULL, NULL);
    return stacks;
}

int64_t nsys_stack(GHashTable *stacks, Rows *rows, int column)
{
    if (!stacks)
        return zero_as_null(sqlite3_column_int64(rows, column));
    void *id = GSIZE_TO_POINTER(db_column(rows, column));
    return zero_as_null(GPOINTER_TO_SIZE(g_hash_table_lookup(stacks, id)));
}

static void import_os_calls(Nsys *nsys)
{
    g_autoptr(GHashTable) stacks = nsys_read_stacks(nsys, "OSRT_CALLCHAINS");
    // Class 31 marks the start of nsys's OS tracing, and is no call.
    g_autoptr(Rows) rows = nsys_select(
        nsys, "OSRT_API", "start end globalTid nameId returnValue callchainId eventClass",
        "WHERE eventClass IS NOT 31");
    while (nsys_next(nsys, rows)) {
        Event call = {
            .table = TABLE_OS_CALLS,
            .values = {timeline_name(nsys->timeline, nsys_string(nsys, rows, 3)),
                       db_column(rows, 4), nsys_stack(stacks, rows, 5)},
        };
        nsys_add(nsys, rows, nsys_thread(nsys, db_column(rows, 2)), &call);
    }
}

// A sample's second column is its duration, which nsys does not give.
static void add_sample(Nsys *nsys, Rows *rows, Event *sample)
{
    sample->start = db_column(rows, 0);
    sample->duration = db_column(rows, 1);
    if (sample->start > -IMPORT_MAX_TIME && sample->start < IMPORT_MAX_TIME)
        timeline_add(nsys->timeline, nsys_thread(nsys, db_column(rows, 2)), sample);
    else
        nsys->timeline->writer->bad_times++;
}

static void import_python_samples(Nsys *nsys)
{
    g_autoptr(Rows) rows = nsys_select(nsys, "asight_python_sample_events",
                                       "start duration globalTid stackId state", "");
    while (nsys_next(nsys, rows))
        add_sample(nsys, rows,
                   &(Event){.table = TABLE_PYTHON_SAMPLES,
                            .values = {db_column(rows, 3), db_column(rows, 4)}});
}

static void import_samples(Nsys *nsys)
{
    g_autoptr(GHashTable) stacks = nsys_read_stacks(nsys, "SAMPLING_CALLCHAINS");
    g_autoptr(Rows) rows = nsys_select(nsys, "COMPOSITE_EVENTS",
                                       "start duration globalTid id cpu cpuCycles stackId", "");
    int64_t switches = 0;
    while (nsys_next(nsys, rows)) {
        Event sample = {.table = TABLE_CPU_SAMPLES,
                        .values = {nsys_stack(stacks, rows, stacks ? 3 : 6), db_column(rows, 4)}};
        if (db_column(rows, 5))
            add_sample(nsys, rows, &sample);
        else
            switches++;
    }
    if (switches)
        writer_add_diagnostic(nsys->timeline->writer, "not_imported", switches,
                              "Stacks taken at context switches have no place in a report, and "
                              "were not imported.");
}

static SliceEnd slice_end(int64_t state)
{
    return state == THREAD_WAITING       ? SLICE_BLOCKED
           : state == THREAD_UNSCHEDULED ? SLICE_PREEMPTED
           : state == THREAD_TERMINATED  ? SLICE_EXITED
                                         : SLICE_GOES_ON;
}

static void import_slices(Nsys *nsys)
{
    g_autoptr(Rows) rows =
        nsys_select(nsys, "SCHED_EVENTS", "start globalTid isSchedIn cpu threadState",
                    "WHERE start BETWEEN -1e18 AND 1e18 AND typeof(start) = 'integer' "
                    "ORDER BY globalTid, start, isSchedIn");
    int64_t thread = DB_NULL, start = DB_NULL;
    while (nsys_next(nsys, rows)) {
        bool is_in = db_column(rows, 2) == 1;
        if (!is_in && start != DB_NULL && thread == db_column(rows, 1)) {
            Event slice = {.start = start,
                           .duration = db_column(rows, 0) - start,
                           .table = TABLE_CPU_SLICES,
                           .values = {db_column(rows, 3), slice_end(db_column(rows, 4))}};
            timeline_add(nsys->timeline, nsys_thread(nsys, thread), &slice);
        }
        thread = db_column(rows, 1);
        start = is_in ? db_column(rows, 0) : DB_NULL;
    }
}

void nsys_import_host(Nsys *nsys)
{
    import_os_calls(nsys);
    import_samples(nsys);
    import_python_samples(nsys);
    import_slices(nsys);
}
