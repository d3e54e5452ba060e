#include "report/import/timeline.h"

#include "common/demangle.h"
#include "report/import/short_name.h"

#include <string.h>

enum {
    MAX_CACHED_ARGUMENT_BYTES = 16 << 20,
    ENTRY_OVERHEAD_BYTES = 64,
};

Timeline *timeline_new(ReportWriter *writer, const char *folder)
{
    Timeline *timeline = g_new(Timeline, 1);
    *timeline = (Timeline){
        .writer = writer,
        .events = sorter_new(folder),
        .halves = sorter_new(folder),
        .memory = sorter_new(folder),
        .samples = sorter_new(folder),
        .metrics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .processes = g_ptr_array_new(),
        .lanes = g_ptr_array_new_with_free_func(g_free),
        .kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .argument_sets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .earliest = -IMPORT_MAX_TIME,
    };
    db_exec(writer->db, "CREATE TABLE live_rare_names (id INTEGER PRIMARY KEY, name TEXT)");
    return timeline;
}

void timeline_free(Timeline *timeline)
{
    for (unsigned i = 0; i < timeline->processes->len; i++) {
        Process *process = timeline->processes->pdata[i];
        g_hash_table_unref(process->domains);
        g_hash_table_unref(process->launches);
        g_free(process);
    }
    g_ptr_array_unref(timeline->processes);
    g_ptr_array_unref(timeline->lanes);
    g_hash_table_unref(timeline->kernels);
    g_hash_table_unref(timeline->argument_sets);
    sorter_free(timeline->events);
    sorter_free(timeline->halves);
    sorter_free(timeline->memory);
    sorter_free(timeline->samples);
    g_hash_table_unref(timeline->metrics);
    g_free(timeline->refusal);
    g_free(timeline);
}

void timeline_refuse(Timeline *timeline, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!timeline->refusal)
        timeline->refusal = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void timeline_note_progress(Timeline *timeline, double share)
{
    if (timeline->watcher && !timeline->watcher(timeline->watcher_data, share))
        timeline_refuse(timeline, "the import was cancelled");
}

void timeline_count_lane(Timeline *timeline)
{
    if (++timeline->lane_count > IMPORT_MAX_LANES)
        timeline_refuse(timeline,
                        "it has over %d processes, threads, streams and counters, the limit",
                        IMPORT_MAX_LANES);
}

Process *timeline_add_process(Timeline *timeline, uint32_t pid)
{
    ProcessFacts facts = {timeline->processes->len + 1, timeline->writer->origin, pid};
    Process *process = g_new(Process, 1);
    *process = (Process){
        writer_add_process(timeline->writer, &facts, NULL),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new(NULL, NULL),
    };
    g_ptr_array_add(timeline->processes, process);
    return process;
}

void timeline_name_process(Timeline *timeline, const Process *process, const char *name)
{
    db_run(timeline->writer->db, "UPDATE asight_processes SET name = ? WHERE globalPid = ?",
           DB_TEXT(name), DB_INT(process->stored->global_pid));
}

Lane *timeline_add_lane(Timeline *timeline, const Lane *lane)
{
    Lane *copy = g_memdup2(lane, sizeof *lane);
    copy->index = timeline->lanes->len;
    g_ptr_array_add(timeline->lanes, copy);
    return copy;
}

void timeline_count_name(Timeline *timeline, const char *name)
{
    timeline->name_bytes += strlen(name) + ENTRY_OVERHEAD_BYTES;
    if (timeline->name_bytes > IMPORT_MAX_NAME_BYTES)
        timeline_refuse(timeline, "its different names take over %d MiB, the limit",
                        IMPORT_MAX_NAME_BYTES >> 20);
}

int64_t timeline_name(Timeline *timeline, const char *name)
{
    int64_t id = names_id(timeline->writer->names, name);
    if (id > timeline->last_name) {
        timeline->last_name = id;
        timeline_count_name(timeline, name);
    }
    return id;
}

// A name that is not shared waits in a table, under a negative id, until its range is stored.
int64_t timeline_range_name(Timeline *timeline, const char *name)
{
    int64_t id = names_range_id(timeline->writer->names, &(RecordText){name});
    if (id != DB_NULL)
        return id;
    db_run(timeline->writer->db, "INSERT INTO live_rare_names VALUES (?, ?)",
           DB_INT(++timeline->last_rare_name), DB_TEXT(name));
    return -timeline->last_rare_name;
}

int64_t timeline_domain(Timeline *timeline, Process *process, const char *name)
{
    if (!name)
        return 0;
    int64_t id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(process->domains, name));
    if (!id) {
        id =
            names_domain(timeline->writer->names, process->stored->global_pid, &(RecordText){name});
        g_hash_table_insert(process->domains, g_strdup(name), GSIZE_TO_POINTER(id));
        timeline_count_name(timeline, name);
    }
    return id;
}

const KernelNames *timeline_kernel(Timeline *timeline, const char *name)
{
    KernelNames *names = g_hash_table_lookup(timeline->kernels, name);
    if (!names) {
        g_autofree char *full = demangle(name);
        g_autofree char *brief = short_name(full);
        names = g_new(KernelNames, 1);
        names->demangled = timeline_name(timeline, full);
        names->short_name = timeline_name(timeline, brief);
        names->mangled = timeline_name(timeline, name);
        g_hash_table_insert(timeline->kernels, g_strdup(name), names);
    }
    return names;
}

int64_t timeline_shape(Timeline *timeline, const HGpti_ActivityKernel *kernel,
                       const KernelNames *names)
{
    return names_kernel_shape(timeline->writer->names, kernel, &(RecordText){.cached_data = names});
}

int64_t timeline_arguments(Timeline *timeline, const char *json)
{
    int64_t id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(timeline->argument_sets, json));
    if (id)
        return id;
    timeline->argument_bytes += strlen(json) + ENTRY_OVERHEAD_BYTES;
    if (timeline->argument_bytes > MAX_CACHED_ARGUMENT_BYTES) {
        g_hash_table_remove_all(timeline->argument_sets);
        timeline->argument_bytes = 0;
    }
    id = ++timeline->last_argument_set;
    g_hash_table_insert(timeline->argument_sets, g_strdup(json), GSIZE_TO_POINTER(id));
    db_run(timeline->writer->db, "INSERT INTO asight_argument_sets VALUES (?, ?)", DB_INT(id),
           DB_TEXT(json));
    return id;
}

Event timeline_range(int64_t type, int64_t domain, int64_t name)
{
    return (Event){
        .duration = DB_NULL,
        .table = TABLE_RANGES,
        .values = {type, domain, DB_NULL, name, DB_NULL, DB_NULL, DB_NULL, DB_NULL, DB_NULL,
                   DB_NULL},
    };
}

// Threads come before streams, so that every launch is known before its kernel.
void timeline_add(Timeline *timeline, const Lane *lane, Event *event)
{
    event->lane = lane->index;
    event->group = (int64_t)lane->is_stream << 32 | lane->index;
    // What never ended is around all that starts with it.
    bool is_open = event->table == TABLE_RANGES && event->values[RANGE_TYPE] != RANGE_MARK;
    if (is_open && event->duration == DB_NULL)
        event->duration = INT64_MAX;
    sorter_add(timeline->events, event);
    timeline->event_count++;
}

void timeline_add_half(Timeline *timeline, const Lane *lane, int64_t pairing, Event *event)
{
    event->lane = lane ? lane->index : 0;
    if (event->is_end)
        event->values[END_HAS_LANE] = lane != NULL;
    event->group = pairing;
    event->duration = DB_NULL;
    sorter_add(timeline->halves, event);
}
