// Counters, and the changes in memory that torch.profiler writes as marks.

#include "report/import/chrome.h"
#include "report/trace_words.h"

#include <string.h>

enum {
    DEVICE_TYPE_CUDA = 1,
    DEVICE_TYPE_HIP = 6,
};

bool chrome_is_gpu_memory(const ChromeEvent *source)
{
    int64_t type = source->numbers[NUMBER_DEVICE_TYPE];
    return source->numbers[NUMBER_CHANGE] != DB_NULL &&
           (type == DEVICE_TYPE_CUDA || type == DEVICE_TYPE_HIP ||
            source->numbers[NUMBER_HEAP] != DB_NULL);
}

void chrome_add_memory(Chrome *chrome, const ChromeEvent *source)
{
    const int64_t *numbers = source->numbers;
    Event change = {
        .start = numbers[NUMBER_START],
        .values = {numbers[NUMBER_CORRELATION],
                   numbers[NUMBER_MEMORY_DEVICE] < 0 ? DB_NULL : numbers[NUMBER_MEMORY_DEVICE],
                   chrome_number(source, NUMBER_HEAP, HEAP_TENSORS), ALLOCATED_PLAIN, DB_NULL,
                   numbers[NUMBER_ADDRESS], numbers[NUMBER_CHANGE], numbers[NUMBER_HELD],
                   numbers[NUMBER_RESERVED], DB_NULL},
    };
    timeline_add_memory(chrome->timeline, chrome_thread(chrome->lanes, source), &change);
}

static int64_t metric_of(Chrome *chrome, const ChromeEvent *source, const char *series)
{
    const char *category = chrome_text(source, TEXT_CATEGORY), *id = chrome_text(source, TEXT_ID);
    const char *name = chrome_text(source, TEXT_NAME), *slash = strchr(id, '/');
    if (slash && g_str_has_prefix(category, CATEGORY_METRIC_PREFIX)) {
        g_autofree char *host = g_strndup(id, slash - id);
        const char *unit = g_str_equal(series, "value") ? "" : series;
        return timeline_metric(
            chrome->timeline,
            &(MetricName){host, category + strlen(CATEGORY_METRIC_PREFIX), slash + 1, name, unit});
    }
    g_autoptr(GString) whole = g_string_new(name);
    if (*id)
        g_string_append_printf(whole, " %s", id);
    if (!g_str_equal(series, "value") && !g_str_equal(series, name))
        g_string_append_printf(whole, " %s", series);
    return timeline_metric(
        chrome->timeline,
        &(MetricName){"", "process", chrome_text(source, TEXT_PID), whole->str, ""});
}

void chrome_add_counter(Chrome *chrome, const ChromeEvent *source, const char *arguments)
{
    Database *db = chrome->timeline->writer->db;
    sqlite3_stmt *series = db_query(
        db, "SELECT key, value FROM json_each(iif(json_valid(?1), ?1, '{}'))", DB_TEXT(arguments));
    bool has_value = false;
    while (db_step(db, series)) {
        const char *text = (const char *)sqlite3_column_text(series, 1);
        char *end = NULL;
        if (text)
            g_ascii_strtod(text, &end);
        if (end == text || *end || chrome->timeline->refusal)
            continue;
        has_value = true;
        timeline_add_sample(chrome->timeline,
                            metric_of(chrome, source, (const char *)sqlite3_column_text(series, 0)),
                            source->numbers[NUMBER_START], DB_NULL,
                            sqlite3_column_double(series, 1));
    }
    chrome->counters += !has_value;
}
