#include "report/import/protobuf.h"

#include <string.h>

bool bytes_read_varint(Bytes *from, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && from->at < from->end; shift += 7) {
        *value |= (uint64_t)(*from->at & 0x7F) << shift;
        if (*from->at++ < 0x80)
            return true;
    }
    return false;
}

bool field_next(Bytes *message, Field *field)
{
    Bytes rest = *message;
    uint64_t tag, length = 0;
    if (!bytes_read_varint(&rest, &tag) || (uint32_t)(tag >> 3) == 0)
        return false;
    *field = (Field){tag >> 3};
    WireType type = tag & 7;
    if (type == WIRE_FIXED64 || type == WIRE_FIXED32)
        length = type == WIRE_FIXED64 ? 8 : 4;
    else if ((type != WIRE_VARINT && type != WIRE_BYTES) ||
             !bytes_read_varint(&rest, type == WIRE_BYTES ? &length : &field->value))
        return false;
    if (length > bytes_length(rest))
        return false;
    if (type == WIRE_BYTES)
        field->bytes = (Bytes){rest.at, rest.at + length};
    else
        memcpy(&field->value, rest.at, length);
    message->at = rest.at + length;
    return true;
}

Field field_find(Bytes message, uint32_t number)
{
    for (Field field; field_next(&message, &field);) {
        if (field.number == number)
            return field;
    }
    return (Field){0};
}

bool message_is_whole(Bytes message)
{
    for (Field field; field_next(&message, &field);)
        continue;
    return message.at == message.end;
}
