#include "report/compute/launch_values.h"

#include <string.h>

enum {
    MAX_REMEMBERED_BYTES = 32 << 20
};

// Compared as bytes: it has no padding, and its texts are interned.
typedef struct {
    int64_t instruction;
    const char *instance;
    int32_t metric;
    int32_t reason;
    uint32_t assembled_from;
    int32_t type; // SQLite's.
    union {
        int64_t integer;
        double real;
        const char *text;
    };
} Record;
_Static_assert(sizeof(Record) == 40, "a Record must have no padding");

typedef struct {
    int64_t launch;
    Record whole[];
} Original;

typedef struct {
    const GHashTable *ids;
    const char *text;
    int32_t id;
} Numbered;

struct LaunchValues {
    Database *db;
    GStringChunk *texts;
    GHashTable *metrics, *reasons; // Ids by their text.
    GArray *whole, *parts;         // Record: of the launch, and of its instructions.
    GHashTable *originals;         // By what a repeat must share with them.
    size_t remembered_bytes;
    GArray *last_texts;  // Numbered, in the order that the last launch gave them.
    unsigned text_count; // That this one has given.
};

DbValue db_cell(Cell cell)
{
    return cell.type == CELL_TEXT      ? DB_TEXT(cell.text)
           : cell.type == CELL_REAL    ? DB_REAL(cell.real)
           : cell.type == CELL_INTEGER ? DB_INT(cell.integer)
                                       : DB_INT(DB_NULL);
}

// g_bytes_hash goes byte by byte, which took longer than all the rest of a short launch.
static unsigned hash_key(const void *key)
{
    size_t size;
    const Record *records = g_bytes_get_data((GBytes *)key, &size);
    uint64_t hash = 0;
    for (size_t i = 0; i < size / sizeof *records; i++)
        hash = hash * 1000003 + (uint64_t)records[i].integer + (uint64_t)records[i].metric;
    return (unsigned)(hash ^ hash >> 32);
}

LaunchValues *launch_values_new(Database *db)
{
    LaunchValues *values = g_new(LaunchValues, 1);
    *values = (LaunchValues){
        .db = db,
        .texts = g_string_chunk_new(1 << 14),
        .metrics = g_hash_table_new(g_str_hash, g_str_equal),
        .reasons = g_hash_table_new(g_str_hash, g_str_equal),
        .last_texts = g_array_new(FALSE, TRUE, sizeof(Numbered)),
        .whole = g_array_new(FALSE, FALSE, sizeof(Record)),
        .parts = g_array_new(FALSE, FALSE, sizeof(Record)),
        .originals =
            g_hash_table_new_full(hash_key, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free),
    };
    return values;
}

void launch_values_free(LaunchValues *values)
{
    if (!values)
        return;
    g_hash_table_unref(values->originals);
    g_array_unref(values->last_texts);
    g_array_unref(values->parts);
    g_array_unref(values->whole);
    g_hash_table_unref(values->reasons);
    g_hash_table_unref(values->metrics);
    g_string_chunk_free(values->texts);
    g_free(values);
}

static const char *intern(LaunchValues *values, const char *text)
{
    return g_string_chunk_insert_const(values->texts, text);
}

// Launches mostly give the same names in the same order, and comparing is quicker than hashing.
static int32_t number_text(LaunchValues *values, GHashTable *ids, const char *text, bool *is_new)
{
    if (values->text_count == values->last_texts->len)
        g_array_set_size(values->last_texts, values->text_count + 1);
    Numbered *last = &g_array_index(values->last_texts, Numbered, values->text_count++);
    *is_new = false;
    if (last->ids == ids && g_str_equal(last->text, text))
        return last->id;
    void *kept, *id;
    *is_new = !g_hash_table_lookup_extended(ids, text, &kept, &id);
    if (*is_new)
        g_hash_table_insert(ids, kept = (char *)intern(values, text),
                            id = GUINT_TO_POINTER(g_hash_table_size(ids) + 1));
    *last = (Numbered){ids, kept, GPOINTER_TO_INT(id)};
    return last->id;
}

void launch_values_add(LaunchValues *values, int64_t instruction, const ComputeValue *value)
{
    DbValue stored = db_cell(value->value);
    Record record = {
        .instruction = instruction,
        .instance = value->instance ? intern(values, value->instance) : "",
        .assembled_from = value->assembled_from > 1 ? value->assembled_from : 0,
        .type = stored.type,
        .integer = stored.integer,
    };
    if (stored.type == SQLITE_TEXT)
        record.text = intern(values, stored.text);
    bool is_new;
    record.metric = number_text(values, values->metrics, value->metric, &is_new);
    if (is_new)
        db_run(values->db, "INSERT INTO metrics VALUES (?, ?, ?)", DB_INT(record.metric),
               DB_TEXT(value->metric), DB_TEXT(value->unit ? value->unit : ""));
    if (value->reason) {
        record.reason = number_text(values, values->reasons, value->reason, &is_new);
        if (is_new)
            db_run(values->db, "INSERT INTO reasons VALUES (?, ?)", DB_INT(record.reason),
                   DB_TEXT(value->reason));
    }
    g_array_append_val(instruction ? values->parts : values->whole, record);
}

static void insert(Database *db, int64_t launch, const Record *record)
{
    const char *sql =
        record->instruction
            ? "INSERT OR REPLACE INTO instruction_values VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
            : "INSERT OR REPLACE INTO launch_values VALUES (?1, ?3, ?4, ?5, ?6, ?7)";
    db_run(db, sql, DB_INT(launch), DB_INT(record->instruction), DB_INT(record->metric),
           DB_TEXT(record->instance), ((DbValue){record->type, .integer = record->integer}),
           DB_INT(record->reason ? record->reason : DB_NULL),
           DB_INT(record->assembled_from ? (int64_t)record->assembled_from : DB_NULL));
}

// The function, its instructions' values, and which values the whole has.
static GBytes *make_key(const LaunchValues *values, int64_t function)
{
    size_t count = values->parts->len + values->whole->len + 1;
    Record *key = g_new(Record, count), *next = key;
    *next++ = (Record){.integer = function};
    for (unsigned i = 0; i < values->parts->len; i++)
        *next++ = g_array_index(values->parts, Record, i);
    for (unsigned i = 0; i < values->whole->len; i++) {
        const Record *record = &g_array_index(values->whole, Record, i);
        *next++ = (Record){.metric = record->metric, .instance = record->instance};
    }
    return g_bytes_new_take(key, count * sizeof *key);
}

static void remember(LaunchValues *values, GBytes *key, int64_t launch)
{
    size_t size = sizeof(Original) + values->whole->len * sizeof(Record);
    if (values->remembered_bytes > MAX_REMEMBERED_BYTES) {
        g_hash_table_remove_all(values->originals);
        values->remembered_bytes = 0;
    }
    values->remembered_bytes += size + g_bytes_get_size(key);
    Original *original = g_malloc(size);
    original->launch = launch;
    for (unsigned i = 0; i < values->whole->len; i++)
        original->whole[i] = g_array_index(values->whole, Record, i);
    g_hash_table_insert(values->originals, g_bytes_ref(key), original);
}

static void empty(LaunchValues *values)
{
    values->text_count = 0;
    g_array_set_size(values->whole, 0);
    g_array_set_size(values->parts, 0);
}

void launch_values_store_changes(LaunchValues *values, int64_t launch)
{
    for (unsigned i = 0; i < values->whole->len; i++)
        insert(values->db, launch, &g_array_index(values->whole, Record, i));
    empty(values);
}

int64_t launch_values_store(LaunchValues *values, int64_t launch, int64_t function)
{
    g_autoptr(GBytes) key = make_key(values, function);
    const Original *original = g_hash_table_lookup(values->originals, key);
    for (unsigned i = 0; i < values->whole->len; i++) {
        const Record *record = &g_array_index(values->whole, Record, i);
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): equal bits are what is meant.
        if (!original || memcmp(record, &original->whole[i], sizeof *record) != 0)
            insert(values->db, launch, record);
    }
    if (!original) {
        for (unsigned i = 0; i < values->parts->len; i++)
            insert(values->db, launch, &g_array_index(values->parts, Record, i));
        remember(values, key, launch);
    }
    empty(values);
    return original ? original->launch : DB_NULL;
}
