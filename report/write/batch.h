// Inserts rows of integers, many to a statement.
#pragma once

#include "report/write/database.h"

typedef struct Batch Batch;

// `columns` has commas between its names. A row with the key of another replaces it.
Batch *batch_new(Database *db, const char *table, const char *columns);
void batch_free(Batch *batch); // Drops what is not flushed.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

// A row is the `key_count` values of `key`, and then as many of `rest` as it has further columns.
void batch_add(Batch *batch, const int64_t *key, int key_count, const int64_t *rest);
void batch_flush(Batch *batch);
