#include "gdb-ppu/shadow/builder.h"

void builder_stop(Builder *builder)
{
    longjmp(builder->failure, 1);
}

static void *needed(Builder *builder, void *memory)
{
    if (memory)
        return memory;
    problem_set(builder->problem, "out of memory for debug information");
    builder_stop(builder);
}

void *builder_keep(Builder *builder, size_t count, size_t size)
{
    return needed(builder, arena_alloc(&builder->shadow->arena, count * size + 1));
}

void *builder_scratch(Builder *builder, size_t count, size_t size)
{
    return needed(builder, arena_alloc(&builder->scratch, count * size + 1));
}

void *builder_append(Builder *builder, Arena *arena, ArenaList *list, size_t size)
{
    return needed(builder, arena_list_extend(arena, list, 1, size));
}

void **builder_slot(Builder *builder, ArenaTable *table, const void *key, size_t size)
{
    return needed(builder, arena_table_slot(&builder->scratch, table, key, size));
}

void put_bytes(Bytes *out, const void *bytes, size_t size)
{
    Builder *builder = out->builder;
    if (size)
        memcpy(needed(builder, arena_list_extend(&builder->scratch, &out->list, size, 1)), bytes,
               size);
}

void put_number(Bytes *out, uint64_t number, size_t size)
{
    put_bytes(out, &number, size);
}

void put_uleb(Bytes *out, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        put_number(out, number | 0x80, 1);
    put_number(out, number, 1);
}

void put_sleb(Bytes *out, int64_t number)
{
    for (; number > 0x3f || number < -0x40; number >>= 7)
        put_number(out, number | 0x80, 1);
    put_number(out, number & 0x7f, 1);
}

void put_string(Bytes *out, const char *text)
{
    put_bytes(out, text, strlen(text) + 1);
}

void patch_number(Bytes *out, size_t at, uint64_t number, size_t size)
{
    memcpy((char *)out->list.items + at, &number, size);
}
