// Follows yajl's tokens through the file, and hands on each event once it is whole.

#include "report/import/chrome.h"
#include "report/import/decimal.h"
#include "report/import/json_file.h"
#include "report/trace_words.h"

#include <string.h>

enum {
    KEY_SLOTS = 256,
    NONE = -1,
    NANOSECOND_DIGITS = 3,
};

typedef struct {
    const char *name;
    int text;   // The field that takes its value, or NONE.
    int number; // The same.
    int copy;   // The field that takes an argument's JSON, or NONE.
} Key;

#define TEXT_KEY(name, field)                                                                      \
    {                                                                                              \
        name, TEXT_##field, NONE, NONE                                                             \
    }
#define NUMBER_KEY(name, field)                                                                    \
    {                                                                                              \
        name, NONE, NUMBER_##field, NONE                                                           \
    }
#define COLUMN_KEY(name, field)                                                                    \
    {                                                                                              \
        name, NONE, NUMBER_##field, TEXT_COLUMN_ARGUMENTS                                          \
    }
#define DROPPED_KEY(name)                                                                          \
    {                                                                                              \
        name, NONE, NONE, NONE                                                                     \
    }

// clang-format off
static const Key event_keys[] = {
    DROPPED_KEY("args"), // First, as ARGUMENTS_KEY.
    TEXT_KEY("ph", PHASE), TEXT_KEY("cat", CATEGORY), TEXT_KEY("name", NAME),
    TEXT_KEY("pid", PID), TEXT_KEY("tid", TID), TEXT_KEY("id", ID), TEXT_KEY("id2", ID),
    NUMBER_KEY("ts", START), NUMBER_KEY("dur", DURATION), NUMBER_KEY("track uuid", TRACK),
    {NULL, NONE, NONE, NONE},
};
#define ARGUMENTS_KEY (&event_keys[0])

static const Key argument_keys[] = {
    COLUMN_KEY("correlation", CORRELATION), COLUMN_KEY("device", DEVICE),
    COLUMN_KEY("context", CONTEXT), COLUMN_KEY("stream", STREAM), COLUMN_KEY("bytes", BYTES),
    COLUMN_KEY("grid", GRID), COLUMN_KEY("block", BLOCK),
    NUMBER_KEY("registers per thread", REGISTERS), NUMBER_KEY("shared memory", SHARED_MEMORY),
    NUMBER_KEY("graph node id", GRAPH_NODE), NUMBER_KEY("wait_on_cuda_event_id", WAITED_EVENT),
    NUMBER_KEY("Sequence number", SEQUENCE), NUMBER_KEY("Fwd thread id", FORWARD_THREAD),
    COLUMN_KEY("Device Type", DEVICE_TYPE), COLUMN_KEY("Device Id", MEMORY_DEVICE),
    COLUMN_KEY("Bytes", CHANGE), COLUMN_KEY("Addr", ADDRESS), COLUMN_KEY("Total Allocated", HELD),
    COLUMN_KEY("Total Reserved", RESERVED), COLUMN_KEY("Heap", HEAP),
    COLUMN_KEY("dynamic shared memory", DYNAMIC_SHARED_MEMORY), COLUMN_KEY("returned", RESULT),
    NUMBER_KEY("NVTX payload", PAYLOAD), TEXT_KEY(ARGUMENT_DOMAIN, DOMAIN),
    TEXT_KEY(ARGUMENT_OWNER, OWNER),
    {"name", TEXT_GIVEN_NAME, NONE, TEXT_OTHER_ARGUMENTS},
    // torch.profiler's own numbering, and figures that follow from the columns.
    DROPPED_KEY("External id"), DROPPED_KEY("external id"), DROPPED_KEY("external ts"),
    DROPPED_KEY("Ev Idx"), DROPPED_KEY("Record function id"), DROPPED_KEY("Python id"),
    DROPPED_KEY("Python parent id"), DROPPED_KEY("Trace name"), DROPPED_KEY("Trace iteration"),
    DROPPED_KEY("cbid"), DROPPED_KEY("cid"), DROPPED_KEY("queued"), DROPPED_KEY("blocks per SM"),
    DROPPED_KEY("warps per SM"), DROPPED_KEY("est. achieved occupancy %"),
    DROPPED_KEY("memory bandwidth (GB/s)"),
    {NULL, NONE, NONE, TEXT_OTHER_ARGUMENTS},
};
// clang-format on

typedef struct {
    const Key *slots[KEY_SLOTS];
    size_t lengths[KEY_SLOTS];
    const Key *unknown;
} KeyIndex;

typedef struct {
    Chrome *chrome;
    size_t token_count;
    int depth;
    int list_depth; // Inside the list of events, or 0.
    bool has_list;
    bool in_event;
    bool in_arguments;
    const Key *key;
    int element; // Of the key's value, if that is a list.
    Text *copy;  // Where this argument's JSON goes, or NULL.
    ChromeEvent event;
    Text section, fact_key, fact;
    KeyIndex event_index, argument_index;
} Parser;

static void text_grow(Text *text, size_t more)
{
    text->capacity = 2 * (text->length + more + 1);
    text->bytes = g_realloc(text->bytes, text->capacity);
}

static inline void text_append(Text *text, const char *bytes, size_t length)
{
    if (G_UNLIKELY(text->length + length >= text->capacity))
        text_grow(text, length);
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

// A report's texts hold no NUL, and only an escape can give one.
static void text_set(Text *text, const char *bytes, size_t length)
{
    text->length = 0;
    text_append(text, bytes, length);
    if (G_LIKELY(!memchr(bytes, 0, length)))
        return;
    for (char *nul = text->bytes; (nul += strlen(nul)) < text->bytes + length;)
        *nul = '?';
}

static void append_quoted(Text *text, const char *bytes, size_t length)
{
    text_append(text, "\"", 1);
    const char *plain = bytes;
    for (const char *at = bytes; at < bytes + length; at++) {
        if (G_LIKELY((unsigned char)*at >= ' ' && *at != '"' && *at != '\\'))
            continue;
        char escape[sizeof "\\u0000"];
        text_append(text, plain, at - plain);
        text_append(
            text, escape,
            g_snprintf(escape, sizeof escape, (unsigned char)*at < ' ' ? "\\u%04x" : "\\%c", *at));
        plain = at + 1;
    }
    text_append(text, plain, bytes + length - plain);
    text_append(text, "\"", 1);
}

static void separate(Text *json)
{
    char last = json->length ? json->bytes[json->length - 1] : '\0';
    if (last != ':' && last != '[' && last != '{')
        text_append(json, ",", 1);
}

static size_t first_slot(const char *name, size_t length)
{
    return length ? (length * 37 + (size_t)name[0] * 11 + name[length - 1]) % KEY_SLOTS : 0;
}

static void index_keys(KeyIndex *index, const Key *key)
{
    for (; key->name; key++) {
        size_t slot = first_slot(key->name, strlen(key->name));
        while (index->slots[slot])
            slot = (slot + 1) % KEY_SLOTS;
        index->slots[slot] = key;
        index->lengths[slot] = strlen(key->name);
    }
    index->unknown = key;
}

static const Key *find_key(const KeyIndex *index, const char *name, size_t length)
{
    for (size_t slot = first_slot(name, length); index->slots[slot];
         slot = (slot + 1) % KEY_SLOTS) {
        if (index->lengths[slot] == length && memcmp(index->slots[slot]->name, name, length) == 0)
            return index->slots[slot];
    }
    return index->unknown;
}

static bool is_within_limit(Parser *parser, size_t length)
{
    parser->token_count++;
    if (G_LIKELY(length <= IMPORT_MAX_TEXT_BYTES &&
                 (!parser->copy || parser->copy->length <= IMPORT_MAX_TEXT_BYTES)))
        return true;
    timeline_refuse(parser->chrome->timeline, "it has %s of over %d MiB, the limit",
                    length > IMPORT_MAX_TEXT_BYTES ? "a string" : "an event with arguments",
                    IMPORT_MAX_TEXT_BYTES >> 20);
    return false;
}

static void take_number(Parser *parser, const char *bytes, size_t length)
{
    int field = parser->key->number;
    int count = field == NUMBER_GRID || field == NUMBER_BLOCK ? 3 : 1;
    if (parser->element >= count)
        return;
    int64_t *number = &parser->event.numbers[field + parser->element++];
    bool is_time = field <= NUMBER_DURATION;
    // An unreadable duration is an impossible one, not a missing one.
    if (!decimal_read(bytes, length, is_time ? NANOSECOND_DIGITS : 0, number))
        *number = field == NUMBER_DURATION ? -1 : DB_NULL;
}

static int take_value(Parser *parser, const char *bytes, size_t length, bool is_string)
{
    if (!is_within_limit(parser, length))
        return false;
    if (!parser->in_event) {
        parser->chrome->unknown += parser->list_depth && parser->depth == parser->list_depth;
        if (!parser->list_depth && parser->depth) {
            text_set(&parser->fact, bytes, length);
            chrome_add_fact(parser->chrome, parser->section.bytes, parser->fact_key.bytes,
                            parser->depth, parser->fact.bytes);
        }
        return !parser->chrome->timeline->refusal;
    }
    if (parser->key->text != NONE)
        text_set(&parser->event.texts[parser->key->text], bytes, length);
    else if (parser->key->number != NONE)
        take_number(parser, bytes, length);
    if (parser->copy) {
        separate(parser->copy);
        (is_string ? append_quoted : text_append)(parser->copy, bytes, length);
    }
    return true;
}

static int on_null(void *context)
{
    Parser *parser = context;
    if (parser->copy) {
        separate(parser->copy);
        text_append(parser->copy, "null", strlen("null"));
    }
    return is_within_limit(parser, 0);
}

static int on_boolean(void *context, int value)
{
    const char *word = value ? "true" : "false";
    return take_value(context, word, strlen(word), false);
}

static int on_number(void *context, const char *bytes, size_t length)
{
    return take_value(context, bytes, length, false);
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    return take_value(context, (const char *)bytes, length, true);
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    Parser *parser = context;
    const char *name = (const char *)bytes;
    if (!is_within_limit(parser, length))
        return false;
    int level = parser->depth - parser->list_depth;
    if (!parser->in_event) {
        text_set(&parser->fact_key, name, parser->depth == 1 ? 0 : length);
        if (parser->depth == 1)
            text_set(&parser->section, name, length);
    } else if (level == 1) {
        parser->key = find_key(&parser->event_index, name, length);
        parser->element = 0;
    } else if (level == 2 && parser->in_arguments) {
        parser->key = find_key(&parser->argument_index, name, length);
        parser->element = 0;
        parser->copy = parser->key->copy == NONE ? NULL : &parser->event.texts[parser->key->copy];
    }
    if (parser->copy) {
        separate(parser->copy);
        append_quoted(parser->copy, name, length);
        text_append(parser->copy, ":", 1);
    }
    return true;
}

static void begin_event(Parser *parser)
{
    parser->in_event = true;
    parser->key = parser->event_index.unknown;
    for (Text *text = parser->event.texts; text < parser->event.texts + TEXT_COUNT; text++) {
        text->length = 0;
        text->bytes[0] = '\0';
    }
    for (int i = 0; i < NUMBER_COUNT; i++)
        parser->event.numbers[i] = DB_NULL;
}

static int open_container(Parser *parser, char bracket)
{
    if (++parser->depth > IMPORT_MAX_NESTING) {
        timeline_refuse(parser->chrome->timeline, "it is nested over %d deep, the limit",
                        IMPORT_MAX_NESTING);
        return false;
    }
    int level = parser->depth - parser->list_depth;
    if (parser->copy) {
        separate(parser->copy);
        text_append(parser->copy, &bracket, 1);
    } else if (parser->in_event) {
        parser->in_arguments |= level == 2 && bracket == '{' && parser->key == ARGUMENTS_KEY;
    } else if (parser->list_depth && level == 1) {
        if (bracket == '{')
            begin_event(parser);
        else
            parser->chrome->unknown++;
    } else if (!parser->list_depth && bracket == '[' &&
               (parser->depth == 1 ||
                (parser->depth == 2 && g_str_equal(parser->section.bytes, "traceEvents")))) {
        parser->list_depth = parser->depth;
        parser->has_list = true;
    }
    return is_within_limit(parser, 0);
}

static int close_container(Parser *parser, char bracket)
{
    int level = parser->depth-- - parser->list_depth;
    if (!parser->list_depth) {
        if (parser->depth == 2 && bracket == '}')
            chrome_end_item(parser->chrome, parser->section.bytes);
    } else if (level == 0) {
        parser->list_depth = 0;
    } else if (level == 1 && parser->in_event) {
        parser->in_event = false;
        chrome_add_event(parser->chrome, &parser->event);
    } else if (level == 2) {
        parser->in_arguments = false;
        parser->copy = NULL;
    } else if (parser->copy) {
        text_append(parser->copy, &bracket, 1);
    }
    return is_within_limit(parser, 0) && !parser->chrome->timeline->refusal;
}

static int on_object(void *context)
{
    return open_container(context, '{');
}

static int on_object_end(void *context)
{
    return close_container(context, '}');
}

static int on_array(void *context)
{
    return open_container(context, '[');
}

static int on_array_end(void *context)
{
    return close_container(context, ']');
}

static void visit_texts(Parser *parser, void (*visit)(Text *text))
{
    for (int i = 0; i < TEXT_COUNT; i++)
        visit(&parser->event.texts[i]);
    visit(&parser->section);
    visit(&parser->fact_key);
    visit(&parser->fact);
}

static void text_init(Text *text)
{
    text_set(text, "", 0);
}

static void text_clear(Text *text)
{
    g_free(text->bytes);
}

bool chrome_parse(Chrome *chrome, const char *path, GError **error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    Parser parser = {chrome};
    index_keys(&parser.event_index, event_keys);
    index_keys(&parser.argument_index, argument_keys);
    visit_texts(&parser, text_init);
    JsonReader reader = {&callbacks, &parser, &parser.token_count, chrome->timeline};
    bool is_read = json_file_read(path, &reader, error);
    visit_texts(&parser, text_clear);
    if (!is_read)
        return false;
    if (!parser.has_list)
        return fail(error, parser.depth ? "it is cut off before its first event"
                                        : "it is not a Chrome trace: it has no traceEvents list");
    if (parser.depth)
        writer_add_diagnostic(chrome->timeline->writer, "cut_off", 1,
                              "The file is cut off. Every whole event was imported, and whatever "
                              "came after them is missing.");
    return true;
}
