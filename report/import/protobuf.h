// Reads the fields of a protocol buffer. Nothing in it is trusted.
#pragma once

#include "report/perfetto_fields.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at, *end;
} Bytes;

// One that is absent is all zeros.
typedef struct {
    uint32_t number;
    uint64_t value;
    Bytes bytes;
} Field;

bool bytes_read_varint(Bytes *from, uint64_t *value);
// False at the end of the message, or at damage, which leaves it not at its end.
bool field_next(Bytes *message, Field *field);
// The first with that number.
Field field_find(Bytes message, uint32_t number);
bool message_is_whole(Bytes message);

static inline size_t bytes_length(Bytes bytes)
{
    return bytes.at ? (size_t)(bytes.end - bytes.at) : 0;
}
