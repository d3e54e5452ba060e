// Writes JSON into a string or a stream. A key is NULL for an item of a list.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

typedef struct yajl_gen_t Json;

// Each opens the outermost object, which json_finish closes.
Json *json_start(GString *out);
Json *json_start_stream(FILE *out);
void json_finish(Json *json);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_finish)

// Text that is NULL is null. Bytes that are not UTF-8 are replaced.
void json_text(Json *json, const char *key, const char *text);
void json_number(Json *json, const char *key, uint64_t number);
void json_integer(Json *json, const char *key, int64_t number);
// With at most this many decimals. What is not finite is null.
void json_real(Json *json, const char *key, double number, int decimals);
void json_bool(Json *json, const char *key, bool value);

void json_key(Json *json, const char *key);

// Each runs its statement once, between the brackets.
#define JSON_NESTED(json, key, open, close)                                                        \
    for (bool G_PASTE(is_open_, __LINE__) = (json_key(json, key), open(json), true);               \
         G_PASTE(is_open_, __LINE__); close(json), G_PASTE(is_open_, __LINE__) = false)
#define JSON_OBJECT(json, key) JSON_NESTED(json, key, yajl_gen_map_open, yajl_gen_map_close)
#define JSON_LIST(json, key) JSON_NESTED(json, key, yajl_gen_array_open, yajl_gen_array_close)
