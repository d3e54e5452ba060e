// Turns the records of what the host does into rows: samples, CPU slices, OS calls and stacks.

#include "report/write/state.h"

// The samples of one stack in one finest bucket that are not yet stored.
typedef struct {
    int64_t track;
    int64_t table;
    int64_t bucket;
    int64_t stack;
    int64_t count;
    int64_t total_duration;
} StackBucket;

static unsigned bucket_hash(const void *key)
{
    const StackBucket *bucket = key;
    return (uint64_t)bucket->stack * 31 + (uint64_t)bucket->track * 65599 + bucket->bucket;
}

static gboolean bucket_equal(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(StackBucket, count)) == 0;
}

static void summarise_sample(ReportWriter *writer, EventTable table, const Track *track,
                             EventKey key, int64_t stack)
{
    if (!writer->stack_buckets)
        writer->stack_buckets = g_hash_table_new_full(bucket_hash, bucket_equal, g_free, NULL);
    StackBucket wanted = {track->rows.id, table, key.start >> STACK_ZOOM_FINEST_SHIFT, stack};
    StackBucket *bucket = g_hash_table_lookup(writer->stack_buckets, &wanted);
    if (!bucket) {
        bucket = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(writer->stack_buckets, bucket);
    }
    bucket->count++;
    bucket->total_duration = (int64_t)((uint64_t)bucket->total_duration + key.duration);
}

static gboolean store_bucket(void *key, void *value, void *db)
{
    const StackBucket *bucket = key;
    for (int shift = STACK_ZOOM_FINEST_SHIFT; shift <= ZOOM_COARSEST_SHIFT;
         shift += ZOOM_SHIFT_STEP) {
        db_run(db,
               "INSERT INTO asight_stack_zoom VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT "
               "DO UPDATE SET count = count + ?6, totalDuration = totalDuration + ?7",
               DB_INT(bucket->track), DB_TEXT(event_table_name(bucket->table)), DB_INT(shift),
               DB_INT(bucket->bucket >> (shift - STACK_ZOOM_FINEST_SHIFT)), DB_INT(bucket->stack),
               DB_INT(bucket->count), DB_INT(bucket->total_duration));
    }
    return TRUE;
}

void host_store_pending(ReportWriter *writer)
{
    if (writer->stack_buckets)
        g_hash_table_foreach_remove(writer->stack_buckets, store_bucket, writer->db);
}

// A name that the program gave through NVTX stays.
static Track *observed_track(ReportWriter *writer, ReportProcess *process, uint32_t tid,
                             RecordText *name)
{
    Track *track = thread_track(writer, process, tid);
    int64_t name_id = name->text ? names_cached_id(writer->names, name) : track->observed_name;
    if (name_id != track->observed_name)
        db_run(writer->db,
               "INSERT INTO asight_threads VALUES (?1, ?2) "
               "ON CONFLICT DO UPDATE SET nameId = ?2 WHERE nameId = ?3",
               DB_INT(global_tid(process, tid)), DB_INT(name_id), DB_INT(track->observed_name));
    track->observed_name = name_id;
    return track;
}

static void add_sample(ReportWriter *writer, ReportProcess *process, const SampleRecord *sample,
                       RecordText *name, RecordText *stack_text)
{
    EventKey key;
    if (!make_event_key(writer, sample->time, sample->time + sample->weight, &key))
        return;
    bool is_python = sample->kind == HGPTI_ACTIVITY_KIND_PYTHON_SAMPLE;
    EventTable table = is_python ? TABLE_PYTHON_SAMPLES : TABLE_CPU_SAMPLES;
    Track *track = observed_track(writer, process, sample->thread_id, name);
    int64_t stack = stacks_id(writer->stacks, stack_text);
    rows_add(writer->rows, table, &track->rows, key, (int64_t[]){stack, id_or_null(sample->state)});
    if (stack != DB_NULL)
        summarise_sample(writer, table, track, key, stack);
}

static void add_slice(ReportWriter *writer, ReportProcess *process, const SliceRecord *slice,
                      RecordText *name)
{
    EventKey key;
    if (!make_event_key(writer, slice->start, slice->end, &key))
        return;
    rows_add(writer->rows, TABLE_CPU_SLICES,
             &observed_track(writer, process, slice->thread_id, name)->rows, key,
             (int64_t[]){slice->cpu, slice->end_state});
    if (slice->end_state == SLICE_EXITED && slice->thread_id == process->pid)
        process->end = slice->end;
}

static void add_os_call(ReportWriter *writer, ReportProcess *process, const OsCallRecord *call,
                        RecordText *name, RecordText *stack)
{
    EventKey key;
    if (!make_event_key(writer, call->start, call->end, &key))
        return;
    int64_t values[] = {names_cached_id(writer->names, name), call->result,
                        stacks_id(writer->stacks, stack)};
    rows_add(writer->rows, TABLE_OS_CALLS, &thread_track(writer, process, call->thread_id)->rows,
             key, values);
}

static void add_call_stack(ReportWriter *writer, ReportProcess *process,
                           const CallStackRecord *call, RecordText *stack_text)
{
    int64_t start;
    if (!session_time(writer, call->start, &start))
        return;
    int64_t track = thread_track(writer, process, call->thread_id)->rows.id;
    int64_t stack = stacks_id(writer->stacks, stack_text);
    db_run(writer->db, "INSERT OR REPLACE INTO asight_call_stacks VALUES (?, ?, ?)", DB_INT(track),
           DB_INT(start), DB_INT(stack));
}

void host_add(ReportWriter *writer, ReportProcess *process, const Record *record, RecordText *name,
              RecordText *stack)
{
    uint32_t kind = record->header.kind;
    bool is_slice = kind == HGPTI_ACTIVITY_KIND_CPU_SLICE;
    bool is_sample =
        kind == HGPTI_ACTIVITY_KIND_CPU_SAMPLE || kind == HGPTI_ACTIVITY_KIND_PYTHON_SAMPLE;
    const ObservedProcess *observed = is_slice ? &record->slice.process : &record->sample.process;
    if ((is_slice || is_sample) && observed->pid)
        process = observed_process(writer, observed, name->text);
    if (!process)
        return;
    if (is_sample)
        add_sample(writer, process, &record->sample, name, stack);
    else if (is_slice)
        add_slice(writer, process, &record->slice, name);
    else if (kind == HGPTI_ACTIVITY_KIND_OS_CALL)
        add_os_call(writer, process, &record->os_call, name, stack);
    else if (kind == HGPTI_ACTIVITY_KIND_CALL_STACK)
        add_call_stack(writer, process, &record->call_stack, stack);
    else
        libraries_add(writer, process, record, name, stack);
}
