#include "report/import/perfetto.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_NAME_BYTES = 256,
};

// A track has the process and the thread of the one above it.
typedef struct {
    uint64_t pid, tid;
    bool has_tid;
    bool is_group; // Neither a process nor a thread.
    char *name;
    // Of a counter.
    char *group, *category, *unit;
    double multiplier, total;
    bool is_incremental;
} PerfettoTrack;

#define EMIT(token, ...)                                                                           \
    perfetto->reader->callbacks->yajl_##token(perfetto->reader->context __VA_OPT__(, ) __VA_ARGS__)

static Bytes bytes_of(const char *text)
{
    return (Bytes){(const uint8_t *)text, (const uint8_t *)text + strlen(text)};
}

static void emit_key(Perfetto *perfetto, const char *key)
{
    EMIT(map_key, (const uint8_t *)key, strlen(key));
}

static void emit_bytes(Perfetto *perfetto, Bytes text)
{
    EMIT(string, text.at ? text.at : (const uint8_t *)"", bytes_length(text));
}

static void emit_text(Perfetto *perfetto, const char *key, const char *text)
{
    emit_key(perfetto, key);
    emit_bytes(perfetto, bytes_of(text));
}

static void emit_digits(Perfetto *perfetto, uint64_t magnitude, bool is_negative)
{
    char digits[24], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (is_negative)
        *--first = '-';
    EMIT(number, first, digits + sizeof digits - first);
}

static void emit_number(Perfetto *perfetto, const char *key, uint64_t number)
{
    emit_key(perfetto, key);
    emit_digits(perfetto, number, false);
}

static void emit_real(Perfetto *perfetto, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_dtostr(text, sizeof text, real);
    if (isfinite(real))
        EMIT(number, text, strlen(text));
    else
        EMIT(null);
}

static double real_of(Field field)
{
    double real;
    memcpy(&real, &field.value, sizeof real);
    return real;
}

bool perfetto_add_json(Perfetto *perfetto, Bytes json)
{
    // The first pass calls nothing, so that a broken value leaves nothing open.
    bool is_valid = json.at != NULL;
    for (int pass = 0; is_valid && pass < 2; pass++) {
        yajl_handle parser =
            yajl_alloc(pass ? perfetto->reader->callbacks : NULL, NULL, perfetto->reader->context);
        yajl_config(parser, yajl_dont_validate_strings, 1);
        is_valid = yajl_parse(parser, json.at, bytes_length(json)) == yajl_status_ok &&
                   yajl_complete_parse(parser) == yajl_status_ok;
        yajl_free(parser);
    }
    return is_valid;
}

static void emit_members(Perfetto *perfetto, const Sequence *sequence, Bytes message,
                         uint32_t number, bool has_names);

static void emit_value(Perfetto *perfetto, const Sequence *sequence, Bytes annotation)
{
    Field value = {0};
    for (Bytes rest = annotation; !value.number && field_next(&rest, &value);) {
        if (value.number == ANNOTATION_NAME || value.number == ANNOTATION_NAME_ID)
            value.number = 0;
    }
    bool is_negative = value.number == ANNOTATION_INTEGER && (int64_t)value.value < 0;
    switch (value.number) {
    case ANNOTATION_BOOL:
        EMIT(boolean, value.value != 0);
        break;
    case ANNOTATION_INTEGER:
    case ANNOTATION_UNSIGNED:
    case ANNOTATION_POINTER:
        emit_digits(perfetto, is_negative ? -value.value : value.value, is_negative);
        break;
    case ANNOTATION_REAL:
        emit_real(perfetto, real_of(value));
        break;
    case ANNOTATION_TEXT_ID:
        emit_bytes(perfetto,
                   bytes_of(perfetto_interned(sequence, INTERNED_ANNOTATION_TEXT, value.value)));
        break;
    case ANNOTATION_TEXT:
    case ANNOTATION_JSON:
        if (value.number == ANNOTATION_TEXT || !perfetto_add_json(perfetto, value.bytes))
            emit_bytes(perfetto, value.bytes);
        break;
    case ANNOTATION_MEMBER:
    case ANNOTATION_ELEMENT:
        emit_members(perfetto, sequence, annotation, value.number,
                     value.number == ANNOTATION_MEMBER);
        break;
    default:
        EMIT(null);
        break;
    }
}

// The reader refuses deep nesting, which ends the recursion.
static void emit_members(Perfetto *perfetto, const Sequence *sequence, Bytes message,
                         uint32_t number, bool has_names)
{
    if (!(has_names ? EMIT(start_map) : EMIT(start_array)))
        return;
    for (Field member; !perfetto->reader->timeline->refusal && field_next(&message, &member);) {
        if (member.number != number)
            continue;
        Field id = field_find(member.bytes, ANNOTATION_NAME_ID);
        Bytes name = id.number ? (Bytes){0} : field_find(member.bytes, ANNOTATION_NAME).bytes;
        if (has_names && name.at)
            EMIT(map_key, name.at, bytes_length(name));
        else if (has_names)
            emit_key(perfetto, perfetto_interned(sequence, INTERNED_ANNOTATION_NAME, id.value));
        emit_value(perfetto, sequence, member.bytes);
    }
    if (has_names)
        EMIT(end_map);
    else
        EMIT(end_array);
}

void perfetto_track_free(void *data)
{
    PerfettoTrack *track = data;
    g_free(track->name);
    g_free(track->group);
    g_free(track->category);
    g_free(track->unit);
    g_free(track);
}

static char *name_in(Bytes message, uint32_t number)
{
    Bytes text = field_find(message, number).bytes;
    return g_strndup(text.at ? (const char *)text.at : "", MIN(bytes_length(text), MAX_NAME_BYTES));
}

static void begin_event(Perfetto *perfetto, const char *phase, const PerfettoTrack *track)
{
    EMIT(start_map);
    emit_text(perfetto, "ph", phase);
    emit_number(perfetto, "pid", track->pid);
    if (track->has_tid)
        emit_number(perfetto, "tid", track->tid);
    else
        emit_text(perfetto, "tid", track->name);
}

static void emit_name(Perfetto *perfetto, const PerfettoTrack *track, const char *of, Bytes name)
{
    if (!name.at)
        return;
    begin_event(perfetto, "M", track);
    emit_text(perfetto, "name", of);
    emit_key(perfetto, "args");
    EMIT(start_map);
    emit_key(perfetto, "name");
    emit_bytes(perfetto, name);
    EMIT(end_map);
    EMIT(end_map);
}

void perfetto_add_track(Perfetto *perfetto, Bytes descriptor)
{
    const PerfettoTrack *parent = g_hash_table_lookup(
        perfetto->tracks, GSIZE_TO_POINTER(field_find(descriptor, TRACK_PARENT).value));
    Field process = field_find(descriptor, TRACK_PROCESS);
    Field thread = field_find(descriptor, TRACK_THREAD);
    Bytes counter = field_find(descriptor, TRACK_COUNTER).bytes;
    PerfettoTrack *track = g_new(PerfettoTrack, 1);
    *track = (PerfettoTrack){
        .pid = thread.number    ? field_find(thread.bytes, THREAD_PID).value
               : process.number ? field_find(process.bytes, PROCESS_PID).value
               : parent         ? parent->pid
                                : 0,
        .tid = parent && !thread.number ? parent->tid : field_find(thread.bytes, THREAD_TID).value,
        .has_tid = thread.number || (parent && parent->has_tid),
        .is_group = !thread.number && !process.number,
        .name = name_in(descriptor,
                        field_find(descriptor, TRACK_NAME).number ? TRACK_NAME : TRACK_STATIC_NAME),
        .group = g_strdup(parent && parent->is_group ? parent->name : ""),
        .category = name_in(counter, COUNTER_CATEGORY),
        .unit = name_in(counter, COUNTER_UNIT),
        .multiplier = (double)MAX((int64_t)field_find(counter, COUNTER_MULTIPLIER).value, 1),
        .is_incremental = field_find(counter, COUNTER_IS_INCREMENTAL).value,
    };
    emit_name(perfetto, track, "process_name", field_find(process.bytes, PROCESS_NAME).bytes);
    emit_name(perfetto, track, "thread_name", field_find(thread.bytes, THREAD_NAME).bytes);
    if (g_hash_table_insert(perfetto->tracks,
                            GSIZE_TO_POINTER(field_find(descriptor, TRACK_UUID).value), track))
        timeline_count_lane(perfetto->reader->timeline);
}

void perfetto_add_unknown(Perfetto *perfetto, const char *phase)
{
    EMIT(start_map);
    emit_text(perfetto, "ph", phase);
    EMIT(end_map);
}

static void emit_counter(Perfetto *perfetto, PerfettoTrack *track, const Field *fields)
{
    double value = fields[TRACK_EVENT_REAL].number
                       ? real_of(fields[TRACK_EVENT_REAL])
                       : (double)(int64_t)fields[TRACK_EVENT_INTEGER].value;
    track->total = value * track->multiplier + (track->is_incremental ? track->total : 0);
    emit_text(perfetto, "name", track->name);
    emit_text(perfetto, "cat", track->category);
    emit_text(perfetto, "id", track->group);
    emit_key(perfetto, "args");
    EMIT(start_map);
    emit_key(perfetto, *track->unit ? track->unit : "value");
    emit_real(perfetto, track->total);
    EMIT(end_map);
}

// The text is in the event, or behind an id.
static void emit_either(Perfetto *perfetto, const Sequence *sequence, const char *key, Field text,
                        uint32_t kind, Field id)
{
    emit_key(perfetto, key);
    emit_bytes(perfetto,
               text.number ? text.bytes : bytes_of(perfetto_interned(sequence, kind, id.value)));
}

void perfetto_add_event(Perfetto *perfetto, const Sequence *sequence, uint64_t time, Bytes event)
{
    static const char *const phases[] = {"?", "B", "E", "i", "C"};
    Field fields[TRACK_EVENT_FLOW + 1] = {0};
    Bytes rest = event;
    for (Field field; field_next(&rest, &field);) {
        if (field.number < G_N_ELEMENTS(fields))
            fields[field.number] = field;
    }
    uint64_t type =
        fields[TRACK_EVENT_TYPE].value <= TYPE_COUNTER ? fields[TRACK_EVENT_TYPE].value : 0;
    uint64_t uuid = fields[TRACK_EVENT_TRACK].number ? fields[TRACK_EVENT_TRACK].value
                                                     : sequence->default_track;
    PerfettoTrack undescribed = {0, uuid, true, false, "", "", "", "", 1};
    PerfettoTrack *track = g_hash_table_lookup(perfetto->tracks, GSIZE_TO_POINTER(uuid));
    track = track ? track : &undescribed;
    begin_event(perfetto, phases[type], track);
    emit_number(perfetto, "track uuid", uuid & INT64_MAX);
    char microseconds[32];
    emit_key(perfetto, "ts");
    EMIT(number, microseconds, sprintf(microseconds, "%" G_GUINT64_FORMAT "e-3", time));
    if (type == TYPE_COUNTER) {
        emit_counter(perfetto, track, fields);
    } else if (type != TYPE_END) {
        emit_either(perfetto, sequence, "name", fields[TRACK_EVENT_NAME], INTERNED_NAME,
                    fields[TRACK_EVENT_NAME_ID]);
        emit_either(perfetto, sequence, "cat", fields[TRACK_EVENT_CATEGORY], INTERNED_CATEGORY,
                    fields[TRACK_EVENT_CATEGORY_ID]);
        emit_key(perfetto, "args");
        emit_members(perfetto, sequence, event, TRACK_EVENT_ANNOTATION, true);
    }
    if (!perfetto->reader->timeline->refusal)
        EMIT(end_map);
    if (fields[TRACK_EVENT_FLOW].number && !perfetto->is_ours)
        perfetto_add_unknown(perfetto, "s");
}
