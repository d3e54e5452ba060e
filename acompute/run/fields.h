// Reads the fields of an agent's record, trusting nothing in it.
#pragma once

#include "binary/cursor.h"

// After the first field that does not fit, all read as zero or empty.
typedef struct {
    Cursor rest;
    bool is_damaged;
} Fields;

static inline void take_bytes(Fields *fields, void *value, size_t size)
{
    Problem ignored;
    if (fields->is_damaged || !cursor_read(&fields->rest, value, size, "a field", &ignored)) {
        fields->is_damaged = true;
        memset(value, 0, size);
    }
}

static inline uint64_t take_number(Fields *fields)
{
    uint64_t number;
    take_bytes(fields, &number, sizeof number);
    return number;
}

static inline const char *take_text(Fields *fields)
{
    Problem ignored;
    Cursor text;
    size_t length = strnlen((const char *)fields->rest.data, fields->rest.size);
    fields->is_damaged =
        fields->is_damaged || !cursor_take(&fields->rest, length + 1, &text, "a text", &ignored);
    return fields->is_damaged ? "" : (const char *)text.data;
}

#define FOR_EACH_ITEM(fields)                                                                      \
    for (uint64_t left = take_number(fields); left && !(fields)->is_damaged; left--)
