#include "report/analysis/series.h"

GHashTable *series_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static Series *series_of(GHashTable *table, const char *name)
{
    Series *series = g_hash_table_lookup(table, name);
    if (!series)
        g_hash_table_insert(table, (char *)name,
                            series = g_memdup2(&(Series){name}, sizeof(Series)));
    return series;
}

Series *series_add(GHashTable *table, const char *name, const LaneStep *step, Use use, int64_t time)
{
    Series *series = series_of(table, name);
    if (series->step != step) {
        series->squares += series->step_time * series->step_time;
        series->step_time = 0;
        series->step = step;
    }
    series->step_time += (double)time;
    total_add(&series->split.time[use], time);
    return series;
}

void series_merge(GHashTable *job, GHashTable *lane)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, lane);
    for (const Series *part; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&part);) {
        Series *whole = series_of(job, part->name);
        whole->count += part->count;
        whole->squares += part->squares + part->step_time * part->step_time;
        split_add(&whole->split, &part->split);
    }
}
