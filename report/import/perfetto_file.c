#include "report/import/perfetto.h"

#include <string.h>

enum {
    MAX_PACKET_BYTES = 4 * IMPORT_MAX_TEXT_BYTES,
    ENTRY_OVERHEAD_BYTES = 64,
    CLOCK_BOOT = 6,
};

// JSON can start with a newline too, but holds no other control that is not a space.
bool perfetto_is_likely(const void *start, size_t length)
{
    const char *bytes = start;
    if (!length || bytes[0] != (TRACE_PACKET << 3 | WIRE_BYTES))
        return false;
    for (size_t i = 1; i < MIN(length, 64); i++) {
        if (g_ascii_iscntrl(bytes[i]) && !g_ascii_isspace(bytes[i]))
            return true;
    }
    return false;
}

static void *text_key(uint32_t kind, uint64_t id)
{
    return GSIZE_TO_POINTER(id << 5 | kind);
}

const char *perfetto_interned(const Sequence *sequence, uint32_t kind, uint64_t id)
{
    const char *text = g_hash_table_lookup(sequence->texts, text_key(kind, id));
    return text ? text : "";
}

static void sequence_free(void *sequence)
{
    g_hash_table_unref(((Sequence *)sequence)->texts);
    g_free(sequence);
}

static Sequence *find_sequence(Perfetto *perfetto, uint64_t id)
{
    Sequence *sequence = g_hash_table_lookup(perfetto->sequences, GSIZE_TO_POINTER(id));
    if (!sequence) {
        sequence = g_new0(Sequence, 1);
        sequence->texts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_hash_table_insert(perfetto->sequences, GSIZE_TO_POINTER(id), sequence);
        timeline_count_lane(perfetto->reader->timeline);
    }
    return sequence;
}

static void clear_sequence(Perfetto *perfetto, Sequence *sequence)
{
    g_hash_table_remove_all(sequence->texts);
    perfetto->text_bytes -= sequence->text_bytes;
    sequence->text_bytes = sequence->default_track = sequence->default_clock = 0;
}

static void intern(Perfetto *perfetto, Sequence *sequence, Bytes entries)
{
    for (Field entry; field_next(&entries, &entry);) {
        if (entry.number > INTERNED_ANNOTATION_NAME && entry.number != INTERNED_ANNOTATION_TEXT)
            continue;
        Bytes text = field_find(entry.bytes, ENTRY_TEXT).bytes;
        g_hash_table_insert(sequence->texts,
                            text_key(entry.number, field_find(entry.bytes, ENTRY_ID).value),
                            g_strndup((const char *)text.at, bytes_length(text)));
        sequence->text_bytes += bytes_length(text) + ENTRY_OVERHEAD_BYTES;
        perfetto->text_bytes += bytes_length(text) + ENTRY_OVERHEAD_BYTES;
    }
    if (perfetto->text_bytes > IMPORT_MAX_NAME_BYTES)
        timeline_refuse(perfetto->reader->timeline,
                        "its different names take over %d MiB, the limit",
                        IMPORT_MAX_NAME_BYTES >> 20);
}

static SequenceClock *own_clock(Sequence *sequence, uint64_t id)
{
    return id - FIRST_SEQUENCE_CLOCK < SEQUENCE_CLOCKS
               ? &sequence->clocks[id - FIRST_SEQUENCE_CLOCK]
               : NULL;
}

// A snapshot reads several clocks at one moment. Times go on the boot clock, as in Perfetto.
static void set_clocks(Perfetto *perfetto, Sequence *sequence, Bytes snapshot)
{
    uint64_t now = 0;
    Bytes rest = snapshot;
    for (Field clock; field_next(&rest, &clock);) {
        uint64_t id = field_find(clock.bytes, CLOCK_ID).value;
        if (clock.number == SNAPSHOT_CLOCK && id < FIRST_SEQUENCE_CLOCK &&
            (!now || id == CLOCK_BOOT))
            now = field_find(clock.bytes, CLOCK_TIME).value + perfetto->clock_offsets[id];
    }
    for (Field clock; field_next(&snapshot, &clock);) {
        uint64_t id = field_find(clock.bytes, CLOCK_ID).value;
        uint64_t time = field_find(clock.bytes, CLOCK_TIME).value;
        uint64_t unit = MAX(field_find(clock.bytes, CLOCK_UNIT).value, 1);
        if (own_clock(sequence, id))
            *own_clock(sequence, id) = (SequenceClock){
                time, unit, now - time * unit, field_find(clock.bytes, CLOCK_IS_INCREMENTAL).value};
        else if (id && id < FIRST_SEQUENCE_CLOCK && !perfetto->clock_offsets[id])
            perfetto->clock_offsets[id] = now - time;
    }
}

// An impossible one on a clock that is not known.
static uint64_t trace_time(Perfetto *perfetto, Sequence *sequence, uint64_t id, uint64_t time)
{
    SequenceClock *clock = own_clock(sequence, id);
    if (!clock || !clock->unit)
        return id < FIRST_SEQUENCE_CLOCK ? time + perfetto->clock_offsets[id] : UINT64_MAX;
    clock->time = time + (clock->is_incremental ? clock->time : 0);
    return clock->time * clock->unit + clock->offset;
}

// Ours are a Chrome trace of their own, so they come between two lists.
static void add_facts(Perfetto *perfetto, Bytes bundle)
{
    Bytes metadata = field_find(bundle, CHROME_EVENTS_METADATA).bytes;
    Bytes name = field_find(metadata, METADATA_NAME).bytes;
    if (bytes_length(name) != strlen(PERFETTO_FACTS_NAME) ||
        memcmp(name.at, PERFETTO_FACTS_NAME, bytes_length(name)) != 0)
        return;
    const JsonReader *reader = perfetto->reader;
    perfetto->is_ours = true;
    reader->callbacks->yajl_end_array(reader->context);
    perfetto_add_json(perfetto, field_find(metadata, METADATA_TEXT).bytes);
    reader->callbacks->yajl_start_array(reader->context);
}

static void take_packet(Perfetto *perfetto, Bytes packet)
{
    Field fields[PACKET_PERF_SAMPLE + 1] = {0};
    for (Field field; field_next(&packet, &field);) {
        if (field.number == PACKET_COMPRESSED || field.number == PACKET_ZSTD_COMPRESSED)
            timeline_refuse(perfetto->reader->timeline,
                            "its packets are compressed; unpack them with Perfetto's "
                            "'traceconv decompress_packets'");
        if (field.number < G_N_ELEMENTS(fields))
            fields[field.number] = field;
    }
    Sequence *sequence = find_sequence(perfetto, fields[PACKET_SEQUENCE].value);
    if (fields[PACKET_FLAGS].value & FLAG_STATE_CLEARED)
        clear_sequence(perfetto, sequence);
    if (fields[PACKET_DEFAULTS].number) {
        Bytes defaults = fields[PACKET_DEFAULTS].bytes;
        sequence->default_clock = field_find(defaults, PACKET_CLOCK).value;
        sequence->default_track =
            field_find(field_find(defaults, DEFAULTS_TRACK_EVENT).bytes, TRACK_EVENT_TRACK).value;
    }
    intern(perfetto, sequence, fields[PACKET_INTERNED].bytes);
    set_clocks(perfetto, sequence, fields[PACKET_CLOCK_SNAPSHOT].bytes);
    add_facts(perfetto, fields[PACKET_CHROME_EVENTS].bytes);
    uint64_t clock =
        fields[PACKET_CLOCK].number ? fields[PACKET_CLOCK].value : sequence->default_clock;
    uint64_t time = trace_time(perfetto, sequence, clock, fields[PACKET_TIMESTAMP].value);
    if (perfetto->reader->timeline->refusal)
        return;
    if (fields[PACKET_TRACK].number)
        perfetto_add_track(perfetto, fields[PACKET_TRACK].bytes);
    else if (fields[PACKET_TRACK_EVENT].number)
        perfetto_add_event(perfetto, sequence, time, fields[PACKET_TRACK_EVENT].bytes);
    else if (fields[PACKET_PERF_SAMPLE].number || fields[PACKET_FTRACE].number)
        perfetto_add_unknown(perfetto, fields[PACKET_FTRACE].number ? "?" : "P");
}

// Takes the packets that are whole, and leaves the rest. `offset` is the file's, of the bytes' end.
static bool take_packets(Perfetto *perfetto, Bytes *bytes, uint64_t offset, GError **error)
{
    while (bytes->at < bytes->end && !perfetto->reader->timeline->refusal) {
        uint64_t start = offset - bytes_length(*bytes), length = 0;
        bool is_packet = *bytes->at == (TRACE_PACKET << 3 | WIRE_BYTES);
        Bytes header = {bytes->at + 1, bytes->end};
        bytes_read_varint(&header, &length);
        if (is_packet && length > MAX_PACKET_BYTES)
            return fail(error, "it has a packet of over %d MiB, the limit", MAX_PACKET_BYTES >> 20);
        Field packet = {0};
        if (is_packet && !field_next(bytes, &packet) && bytes_length(header) < MAX(length, 1))
            break;
        if (!packet.number || !message_is_whole(packet.bytes))
            return fail(error, "it is not a valid Perfetto trace at byte %" G_GUINT64_FORMAT,
                        start);
        take_packet(perfetto, packet.bytes);
    }
    return true;
}

static bool read_packets(Perfetto *perfetto, Chunks *chunks, GError **error)
{
    g_autoptr(GByteArray) unread = g_byte_array_new();
    for (; chunks->length; chunks_next(chunks)) {
        g_byte_array_append(unread, chunks->bytes, chunks->length);
        Bytes bytes = {unread->data, unread->data + unread->len};
        if (!take_packets(perfetto, &bytes, chunks->offset + chunks->length, error))
            return false;
        g_byte_array_remove_range(unread, 0, bytes.at - unread->data);
    }
    int code;
    gzerror(chunks->file, &code);
    if (!unread->len && code == Z_OK && !chunks->timeline->refusal)
        perfetto->reader->callbacks->yajl_end_array(perfetto->reader->context);
    return true;
}

bool perfetto_read(Chunks *chunks, const JsonReader *reader, GError **error)
{
    g_autoptr(GHashTable) sequences = g_hash_table_new_full(NULL, NULL, NULL, sequence_free);
    g_autoptr(GHashTable) tracks = g_hash_table_new_full(NULL, NULL, NULL, perfetto_track_free);
    Perfetto perfetto = {reader, sequences, tracks};
    reader->callbacks->yajl_start_array(reader->context);
    return read_packets(&perfetto, chunks, error);
}
