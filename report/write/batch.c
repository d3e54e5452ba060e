#include "report/write/batch.h"

#include <string.h>

enum {
    BATCH_ROWS = 64
};

struct Batch {
    Database *db;
    char *start;                           // Of its statements.
    sqlite3_stmt *insert_one, *insert_all; // Prepared when first needed: most tables stay empty.
    int width;
    int used;
    int64_t values[];
};

Batch *batch_new(Database *db, const char *table, const char *columns)
{
    int width = 1;
    for (const char *letter = columns; *letter; letter++)
        width += *letter == ',';
    Batch *batch = g_malloc(sizeof(Batch) + sizeof(int64_t) * BATCH_ROWS * width);
    *batch = (Batch){db, g_strdup_printf("INSERT OR REPLACE INTO %s (%s)", table, columns),
                     .width = width};
    return batch;
}

void batch_free(Batch *batch)
{
    g_free(batch->start);
    g_free(batch);
}

static sqlite3_stmt *prepare(const Batch *batch, int count)
{
    g_autoptr(GString) sql = g_string_new(batch->start);
    g_string_append(sql, " VALUES (?");
    for (int i = 1; i < count; i++)
        g_string_append(sql, i % batch->width ? ",?" : "),(?");
    return db_prepare(batch->db, g_string_append_c(sql, ')')->str);
}

static void insert(Batch *batch, sqlite3_stmt **statement, const int64_t *values, int count)
{
    if (!*statement)
        *statement = prepare(batch, count);
    for (int i = 0; i < count; i++) {
        if (values[i] == DB_NULL)
            sqlite3_bind_null(*statement, i + 1);
        else
            sqlite3_bind_int64(*statement, i + 1, values[i]);
    }
    db_step(batch->db, *statement);
}

void batch_add(Batch *batch, const int64_t *key, int key_count, const int64_t *rest)
{
    int64_t *row = batch->values + batch->used;
    memcpy(row, key, key_count * sizeof *row);
    memcpy(row + key_count, rest, (batch->width - key_count) * sizeof *row);
    batch->used += batch->width;
    if (batch->used < BATCH_ROWS * batch->width)
        return;
    insert(batch, &batch->insert_all, batch->values, batch->used);
    batch->used = 0;
}

void batch_flush(Batch *batch)
{
    for (int done = 0; done < batch->used; done += batch->width)
        insert(batch, &batch->insert_one, batch->values + done, batch->width);
    batch->used = 0;
}
