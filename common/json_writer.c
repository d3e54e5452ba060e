#include "common/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void append(void *out, const char *text, size_t length)
{
    g_string_append_len(out, text, (gssize)length);
}

static void print(void *out, const char *text, size_t length)
{
    fwrite(text, 1, length, out);
}

static Json *start(yajl_print_t write, void *out)
{
    Json *json = yajl_gen_alloc(NULL);
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
    yajl_gen_config(json, yajl_gen_print_callback, write, out);
    yajl_gen_map_open(json);
    return json;
}

Json *json_start(GString *out)
{
    return start(append, out);
}

Json *json_start_stream(FILE *out)
{
    return start(print, out);
}

void json_finish(Json *json)
{
    yajl_gen_map_close(json);
    yajl_gen_free(json);
}

void json_key(Json *json, const char *key)
{
    if (key)
        yajl_gen_string(json, (const unsigned char *)key, strlen(key));
}

void json_text(Json *json, const char *key, const char *text)
{
    json_key(json, key);
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    if (valid)
        yajl_gen_string(json, (const unsigned char *)valid, strlen(valid));
    else
        yajl_gen_null(json);
}

void json_number(Json *json, const char *key, uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    json_key(json, key);
    yajl_gen_number(json, digits, snprintf(digits, sizeof digits, "%" PRIu64, number));
}

void json_integer(Json *json, const char *key, int64_t number)
{
    json_key(json, key);
    yajl_gen_integer(json, number);
}

void json_real(Json *json, const char *key, double number, int decimals)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    double scale = pow(10, decimals);
    json_key(json, key);
    // Adding zero turns -0 into 0.
    g_ascii_formatd(digits, sizeof digits, "%.15g", round(number * scale) / scale + 0.0);
    if (isfinite(number * scale))
        yajl_gen_number(json, digits, strlen(digits));
    else
        yajl_gen_null(json);
}

void json_bool(Json *json, const char *key, bool value)
{
    json_key(json, key);
    yajl_gen_bool(json, value);
}
