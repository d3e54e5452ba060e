#include "report/write/rows.h"

#include "report/write/batch.h"

static const struct {
    const char *name;
    const char *columns;
} tables[] = {
#define EVENT_TABLE_TEXT(id, name, columns) {name, "track, start, id, duration, " columns},
    EVENT_TABLES(EVENT_TABLE_TEXT)};

struct EventRows {
    Database *db;
    Batch *batches[EVENT_TABLE_COUNT];
};

const char *event_table_name(EventTable table)
{
    return tables[table].name;
}

EventRows *rows_new(Database *db)
{
    EventRows *rows = g_new0(EventRows, 1);
    rows->db = db;
    for (EventTable table = 0; table < EVENT_TABLE_COUNT; table++)
        rows->batches[table] = batch_new(db, tables[table].name, tables[table].columns);
    return rows;
}

void rows_free(EventRows *rows)
{
    for (EventTable table = 0; rows && table < EVENT_TABLE_COUNT; table++)
        batch_free(rows->batches[table]);
    g_free(rows);
}

static void store_bucket(Database *db, EventTable table, TrackRows *track)
{
    ZoomBucket *zoom = &track->zoom[table];
    for (int shift = ZOOM_FINEST_SHIFT; zoom->count && shift <= ZOOM_COARSEST_SHIFT;
         shift += ZOOM_SHIFT_STEP) {
        db_run(db,
               "INSERT INTO asight_zoom VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE "
               "SET count = count + ?5, totalDuration = totalDuration + ?6, "
               "lastEnd = max(lastEnd, ?7)",
               DB_INT(track->id), DB_TEXT(tables[table].name), DB_INT(shift),
               DB_INT(zoom->bucket >> (shift - ZOOM_FINEST_SHIFT)), DB_INT(zoom->count),
               DB_INT(zoom->total_duration), DB_INT(zoom->last_end));
    }
    zoom->count = 0;
}

void rows_summarise(EventRows *rows, EventTable table, TrackRows *track, EventKey key)
{
    ZoomBucket *zoom = &track->zoom[table];
    int64_t bucket = key.start >> ZOOM_FINEST_SHIFT;
    if (!zoom->count || zoom->bucket != bucket) {
        store_bucket(rows->db, table, track);
        *zoom = (ZoomBucket){.bucket = bucket, .last_end = key.start};
    }
    int64_t duration = key.duration == DB_NULL ? 0 : key.duration;
    zoom->count++;
    zoom->total_duration = (int64_t)((uint64_t)zoom->total_duration + duration);
    zoom->last_end = MAX(zoom->last_end, key.start + duration);
}

void rows_add(EventRows *rows, EventTable table, TrackRows *track, EventKey key,
              const int64_t *values)
{
    int64_t first[] = {track->id, key.start, key.id, key.duration};
    batch_add(rows->batches[table], first, G_N_ELEMENTS(first), values);
    rows_summarise(rows, table, track, key);
}

void rows_flush(EventRows *rows)
{
    for (EventTable table = 0; table < EVENT_TABLE_COUNT; table++)
        batch_flush(rows->batches[table]);
}

void rows_flush_zoom(EventRows *rows, TrackRows *track)
{
    for (EventTable table = 0; table < EVENT_TABLE_COUNT; table++)
        store_bucket(rows->db, table, track);
}
