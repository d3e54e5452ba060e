// Writes a timeline's events, a lane at a time and in the order of their starts.

#include "report/import/collectives.h"
#include "report/import/timeline.h"
#include "report/write/batch.h"

enum {
    CONTEXT_STEP = 1 << 16,
    EVENTS_PER_NOTE = 1 << 14,
};

typedef struct {
    Timeline *timeline;
    ReportWriter *writer;
    const Lane *lane;
    Track *track;
    GHashTable *open_ends; // By domain: the ends of the lane's open ranges, outermost first.
    GHashTable *stream_devices;
    Batch *ranges, *arguments;
    int64_t kernels, unlaunched;
    int64_t last_end;
} Store;

static void end_unpaired(Timeline *timeline, GArray *open, int64_t *lost)
{
    for (unsigned i = 0; i < open->len; i++) {
        Event *begin = &g_array_index(open, Event, i);
        if (begin->table == TABLE_RANGES)
            timeline_add(timeline, timeline->lanes->pdata[begin->lane], begin);
        else
            ++*lost;
    }
    g_array_set_size(open, 0);
}

static void join(Timeline *timeline, Event *begin, const Event *end)
{
    const Lane *lane = timeline->lanes->pdata[begin->lane];
    const Lane *last = timeline->lanes->pdata[end->lane];
    begin->duration = end->start - begin->start;
    if (begin->table == TABLE_RANGES && begin->values[RANGE_TYPE] == RANGE_START_END &&
        end->values[END_HAS_LANE])
        begin->values[RANGE_END_TID] = last->tid;
    timeline_add(timeline, lane, begin);
}

static void pair_halves(Timeline *timeline)
{
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(Event));
    int64_t lost = 0;
    for (Event *half; !timeline->refusal && (half = sorter_next(timeline->halves));) {
        if (open->len && g_array_index(open, Event, 0).group != half->group)
            end_unpaired(timeline, open, &lost);
        if (!half->is_end) {
            g_array_append_vals(open, half, 1);
        } else if (open->len) {
            join(timeline, &g_array_index(open, Event, open->len - 1), half);
            g_array_set_size(open, open->len - 1);
        } else {
            lost++;
        }
        if (open->len > IMPORT_MAX_OPEN_RANGES)
            timeline_refuse(timeline, "it has over %d ranges open at once, the limit",
                            IMPORT_MAX_OPEN_RANGES);
    }
    end_unpaired(timeline, open, &lost);
    if (lost)
        writer_add_diagnostic(timeline->writer, "unpaired", lost,
                              "Events had an end and no beginning, or were GPU work or calls that "
                              "never ended.");
}

// The report knows a stream by its context, which some traces leave out or repeat on each device.
static Track *track_of_stream(Store *store, const Lane *lane)
{
    HGpti_ActivityWork work = {
        .deviceId = lane->device, .contextId = lane->context, .streamId = lane->stream};
    for (;; work.contextId++) {
        char *key =
            g_strdup_printf("%p %u %u", (void *)lane->process, work.contextId, lane->stream);
        const Lane *other = g_hash_table_lookup(store->stream_devices, key);
        g_hash_table_insert(store->stream_devices, key, (void *)(other ? other : lane));
        if (!other || other->device == lane->device)
            return stream_track(store->writer, lane->process->stored, &work);
        work.contextId += CONTEXT_STEP + lane->index;
    }
}

static void enter_lane(Store *store, const Lane *lane)
{
    store->lane = lane;
    store->track = lane->is_stream ? track_of_stream(store, lane)
                                   : thread_track(store->writer, lane->process->stored, lane->tid);
    g_hash_table_remove_all(store->open_ends);
}

static int64_t depth_of(Store *store, int64_t domain, EventKey key)
{
    GArray *ends = g_hash_table_lookup(store->open_ends, GSIZE_TO_POINTER(domain));
    if (!ends) {
        ends = g_array_new(FALSE, FALSE, sizeof(int64_t));
        g_hash_table_insert(store->open_ends, GSIZE_TO_POINTER(domain), ends);
    }
    int64_t end = key.duration == DB_NULL ? INT64_MAX : key.start + key.duration;
    unsigned depth = ends->len;
    while (depth && g_array_index(ends, int64_t, depth - 1) < MAX(end, key.start + 1))
        depth--;
    g_array_set_size(ends, depth + 1);
    g_array_index(ends, int64_t, depth) = end;
    return depth;
}

static void insert_whole_range(Store *store, EventKey key, const int64_t *values)
{
    DbValue payload = DB_INT(values[RANGE_PAYLOAD]);
    if (values[RANGE_PAYLOAD_TYPE] == HGPTI_PAYLOAD_DOUBLE ||
        values[RANGE_PAYLOAD_TYPE] == HGPTI_PAYLOAD_FLOAT)
        payload.type = SQLITE_FLOAT;
    db_run(store->writer->db,
           "INSERT INTO asight_ranges VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, iif(?8 > 0, ?8, NULL), "
           "(SELECT name FROM live_rare_names WHERE id = -?8), ?9, ?10, ?11, ?12, ?13, ?14)",
           DB_INT(store->track->rows.id), DB_INT(key.start), DB_INT(key.id), DB_INT(key.duration),
           DB_INT(values[RANGE_TYPE]), DB_INT(values[RANGE_DOMAIN]), DB_INT(values[RANGE_DEPTH]),
           DB_INT(values[RANGE_NAME]), DB_INT(values[RANGE_ID]), DB_INT(values[RANGE_END_TID]),
           DB_INT(values[RANGE_CATEGORY]), DB_INT(values[RANGE_COLOR]),
           DB_INT(values[RANGE_PAYLOAD_TYPE]), payload);
}

#define COMMON_RANGE_COLUMNS                                                                       \
    "track, start, id, duration, eventType, domainId, depth, textId, category, payloadType, "      \
    "payload"

static void store_range(Store *store, EventKey key, int64_t *values)
{
    if (values[RANGE_TYPE] == RANGE_PUSH_POP)
        values[RANGE_DEPTH] = depth_of(store, values[RANGE_DOMAIN], key);
    bool is_common = values[RANGE_NAME] > 0 && values[RANGE_ID] == DB_NULL &&
                     values[RANGE_END_TID] == DB_NULL && values[RANGE_COLOR] == DB_NULL &&
                     values[RANGE_PAYLOAD_TYPE] <= HGPTI_PAYLOAD_INT64;
    int64_t first[] = {store->track->rows.id, key.start, key.id, key.duration};
    if (is_common)
        batch_add(store->ranges, first, G_N_ELEMENTS(first),
                  (int64_t[]){values[RANGE_TYPE], values[RANGE_DOMAIN], values[RANGE_DEPTH],
                              values[RANGE_NAME], values[RANGE_CATEGORY],
                              values[RANGE_PAYLOAD_TYPE], values[RANGE_PAYLOAD]});
    else
        insert_whole_range(store, key, values);
    rows_summarise(store->writer->rows, TABLE_RANGES, &store->track->rows, key);
}

static uint64_t launches_near(const Process *process, uint64_t correlation)
{
    return GPOINTER_TO_SIZE(
        g_hash_table_lookup(process->launches, GSIZE_TO_POINTER(correlation / 64)));
}

static void note_call(Store *store, const Event *call, EventKey key)
{
    Process *process = store->lane->process;
    uint64_t correlation = call->values[0];
    uint64_t bits = launches_near(process, correlation) | UINT64_C(1) << correlation % 64;
    if (call->values[0] != DB_NULL)
        g_hash_table_insert(process->launches, GSIZE_TO_POINTER(correlation / 64),
                            GSIZE_TO_POINTER(bits));
    if (call->values[CALL_STACK] > 0)
        db_run(store->writer->db, "INSERT OR REPLACE INTO asight_call_stacks VALUES (?, ?, ?)",
               DB_INT(store->track->rows.id), DB_INT(key.start), DB_INT(call->values[CALL_STACK]));
}

static void note_kernel(Store *store, uint64_t correlation)
{
    store->kernels++;
    store->unlaunched +=
        !(launches_near(store->lane->process, correlation) >> correlation % 64 & 1);
}

static bool make_key(Store *store, const Event *event, EventKey *key)
{
    bool is_open = event->table == TABLE_RANGES && event->duration == INT64_MAX;
    bool has_duration = !is_open && event->duration != DB_NULL;
    uint64_t start = store->writer->origin + event->start - store->timeline->origin;
    bool is_bad = event->start < store->timeline->earliest || (has_duration && event->duration < 0);
    if (!make_event_key(store->writer, is_bad ? 0 : start,
                        start + (has_duration ? event->duration : 0), key))
        return false;
    if (!has_duration)
        key->duration = DB_NULL;
    return true;
}

static void store_event(Store *store, Event *event)
{
    EventKey key;
    if (!make_key(store, event, &key))
        return;
    store->last_end = MAX(store->last_end, key.start + MAX(key.duration, 0));
    if (!store->lane || store->lane->index != event->lane)
        enter_lane(store, store->timeline->lanes->pdata[event->lane]);
    if (event->table == TABLE_RANGES)
        store_range(store, key, event->values);
    else
        rows_add(store->writer->rows, event->table, &store->track->rows, key, event->values);
    if (event->table == TABLE_CALLS)
        note_call(store, event, key);
    else if (event->table == TABLE_KERNELS)
        note_kernel(store, event->values[0]);
    if (event->arguments)
        batch_add(store->arguments, &key.id, 1, &event->arguments);
}

static void store_events(Store *store)
{
    Timeline *timeline = store->timeline;
    size_t done = 0;
    for (Event *event; !timeline->refusal && (event = sorter_next(timeline->events)); done++) {
        store_event(store, event);
        if (done % EVENTS_PER_NOTE == 0)
            timeline_note_progress(timeline, READING_SHARE + (1 - READING_SHARE) * (double)done /
                                                                 (double)timeline->event_count);
    }
}

static void free_array(void *array)
{
    g_array_unref(array);
}

bool timeline_store(Timeline *timeline, GError **error)
{
    pair_halves(timeline);
    timeline_settle_memory(timeline);
    if (timeline->refusal)
        return fail(error, "%s", timeline->refusal);
    g_autoptr(GHashTable) open_ends = g_hash_table_new_full(NULL, NULL, NULL, free_array);
    g_autoptr(GHashTable) devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ReportWriter *writer = timeline->writer;
    g_autoptr(Batch) ranges = batch_new(writer->db, "asight_ranges", COMMON_RANGE_COLUMNS);
    g_autoptr(Batch) arguments = batch_new(writer->db, "asight_arguments", "eventId, setId");
    Store store = {timeline, writer, NULL, NULL, open_ends, devices, ranges, arguments};
    store_events(&store);
    batch_flush(ranges);
    batch_flush(arguments);
    db_exec(writer->db, "DROP TABLE live_rare_names");
    if (timeline->refusal)
        return fail(error, "%s", timeline->refusal);
    rows_flush(writer->rows);
    report_summarise_stacks(writer->db);
    collectives_derive(writer);
    timeline_store_samples(timeline, timeline->origin + store.last_end);

    writer_set_number(writer, "kernels_without_launch", store.unlaunched);
    if (store.unlaunched)
        writer_add_diagnostic(writer, "no_launch", 0,
                              "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                              " kernels have no launch in the trace. They are kept, but belong to "
                              "no call or range.",
                              store.unlaunched, store.kernels);
    return sorter_check(timeline->halves, error) && sorter_check(timeline->memory, error) &&
           sorter_check(timeline->samples, error) && sorter_check(timeline->events, error);
}
