// Appends the fields of a protocol buffer.
#pragma once

#include "report/perfetto_fields.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline void put_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static inline void put_number(GString *out, uint32_t field, uint64_t value)
{
    put_varint(out, field << 3 | WIRE_VARINT);
    put_varint(out, value);
}

// A double, or a fixed64.
static inline void put_eight_bytes(GString *out, uint32_t field, const void *value)
{
    put_varint(out, field << 3 | WIRE_FIXED64);
    g_string_append_len(out, value, 8);
}

static inline void put_bytes(GString *out, uint32_t field, const char *bytes, size_t length)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, length);
    g_string_append_len(out, bytes, (gssize)length);
}

static inline void put_text(GString *out, uint32_t field, const char *text)
{
    put_bytes(out, field, text, strlen(text));
}

// Returns where its contents start, for close_message.
static inline size_t open_message(GString *out, uint32_t field)
{
    put_bytes(out, field, "", 0);
    return out->len;
}

// One byte was left for the length, which is enough for most.
static inline void close_message(GString *out, size_t start)
{
    size_t length = out->len - start;
    for (; length >= 0x80; length >>= 7)
        g_string_insert_c(out, (gssize)start++ - 1, (char)(length | 0x80));
    out->str[start - 1] = (char)length;
}
