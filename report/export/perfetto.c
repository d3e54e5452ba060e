// Perfetto's protobuf trace: track events, and perf samples with their stacks.

#include "report/export/protobuf.h"
#include "report/export/scene.h"

enum {
    SEQUENCE_EVENTS = 1,
    SEQUENCE_CPU_SAMPLES,
    SEQUENCE_PYTHON_SAMPLES,
    SEQUENCE_LIMIT,
    MAX_INTERNED_BYTES = 8 << 20,
    ENTRY_OVERHEAD_BYTES = 64,
    MAX_STACK_DEPTH = 1024,
};

// What the packets of one sequence have given ids to.
typedef struct {
    GHashTable *ids[INTERNED_ANNOTATION_TEXT + 1]; // By kind, as they are needed.
    size_t bytes;
    bool has_begun;
} Sequence;

// A track's slices must nest, so those that overlap go to further tracks of the same name.
typedef struct {
    uint64_t uuid;
    GArray *ends; // Of its open slices, outermost first.
} Lane;

typedef struct {
    Scene *scene;
    GString *out;
    GString *body, *interned; // Of the next packet.
    Sequence sequences[SEQUENCE_LIMIT];
    uint64_t last_uuid;
    GHashTable *named_tracks; // The uuids of groups and counters, by parent and name.
    const SceneTrack *track;
    uint64_t parent;           // Of the track's further lanes.
    GArray *lanes[SHAPE_MARK]; // The track's, by shape.
} Writer;

static void forget_ids(Sequence *sequence)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sequence->ids); i++)
        g_clear_pointer(&sequence->ids[i], g_hash_table_unref);
    *sequence = (Sequence){0};
}

// Wraps the body, which is a message for that field. A time of DB_NULL is left out.
static void add_packet(Writer *writer, int sequence_id, int64_t time, uint32_t field)
{
    GString *out = writer->out;
    Sequence *sequence = &writer->sequences[sequence_id];
    size_t packet = open_message(out, TRACE_PACKET);
    put_number(out, PACKET_SEQUENCE, sequence_id);
    if (time != DB_NULL)
        put_number(out, PACKET_TIMESTAMP, time);
    put_number(out, PACKET_FLAGS,
               FLAG_NEEDS_STATE | (sequence->has_begun ? 0 : FLAG_STATE_CLEARED));
    if (writer->interned->len)
        put_bytes(out, PACKET_INTERNED, writer->interned->str, writer->interned->len);
    put_bytes(out, field, writer->body->str, writer->body->len);
    close_message(out, packet);
    g_string_truncate(writer->body, 0);
    g_string_truncate(writer->interned, 0);
    sequence->has_begun = true;
    if (sequence_id == SEQUENCE_EVENTS && sequence->bytes > MAX_INTERNED_BYTES)
        forget_ids(sequence);
}

static uint64_t intern(Writer *writer, int sequence_id, uint32_t kind, const char *text)
{
    Sequence *sequence = &writer->sequences[sequence_id];
    if (!sequence->ids[kind])
        sequence->ids[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(sequence->ids[kind], text));
    if (id)
        return id;
    id = g_hash_table_size(sequence->ids[kind]) + 1;
    g_hash_table_insert(sequence->ids[kind], g_strdup(text), GSIZE_TO_POINTER(id));
    sequence->bytes += strlen(text) + ENTRY_OVERHEAD_BYTES;
    size_t entry = open_message(writer->interned, kind);
    put_number(writer->interned, ENTRY_ID, id);
    put_text(writer->interned, ENTRY_TEXT, text);
    close_message(writer->interned, entry);
    return id;
}

// The body may hold more of the descriptor already. `name` may be NULL, and `parent` 0.
static uint64_t describe_track(Writer *writer, uint64_t parent, const char *name)
{
    put_number(writer->body, TRACK_UUID, ++writer->last_uuid);
    if (parent)
        put_number(writer->body, TRACK_PARENT, parent);
    if (name)
        put_text(writer->body, TRACK_NAME, name);
    add_packet(writer, SEQUENCE_EVENTS, DB_NULL, PACKET_TRACK);
    return writer->last_uuid;
}

static uint64_t process_uuid(const SceneProcess *process)
{
    return process ? process->index + 1 : 0;
}

// A group, unless `counter` describes it.
static uint64_t named_track(Writer *writer, uint64_t parent, const char *name,
                            const Counter *counter)
{
    g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT " %s %s", parent,
                                           counter ? counter->category : "", name);
    uint64_t uuid = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->named_tracks, key));
    if (uuid)
        return uuid;
    if (counter) {
        size_t descriptor = open_message(writer->body, TRACK_COUNTER);
        put_text(writer->body, COUNTER_CATEGORY, counter->category);
        put_text(writer->body, COUNTER_UNIT, counter->unit);
        close_message(writer->body, descriptor);
    }
    uuid = describe_track(writer, parent, name);
    g_hash_table_insert(writer->named_tracks, g_steal_pointer(&key), GSIZE_TO_POINTER(uuid));
    return uuid;
}

static void add_facts(Writer *writer)
{
    g_autoptr(GString) facts = g_string_new(NULL);
    scene_append_facts(writer->scene, facts);
    size_t metadata = open_message(writer->body, CHROME_EVENTS_METADATA);
    put_text(writer->body, METADATA_NAME, PERFETTO_FACTS_NAME);
    put_text(writer->body, METADATA_TEXT, g_string_append(facts, "]}")->str);
    close_message(writer->body, metadata);
    add_packet(writer, SEQUENCE_EVENTS, DB_NULL, PACKET_CHROME_EVENTS);
}

static void *begin(Scene *scene)
{
    Writer *writer = g_new(Writer, 1);
    *writer =
        (Writer){scene, scene->out, g_string_new(NULL), g_string_new(NULL),
                 .named_tracks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (Shape shape = 0; shape < SHAPE_MARK; shape++)
        writer->lanes[shape] = g_array_new(FALSE, FALSE, sizeof(Lane));
    for (unsigned i = 0; i < scene->processes->len; i++) {
        const SceneProcess *process = scene->processes->pdata[i];
        size_t descriptor = open_message(writer->body, TRACK_PROCESS);
        put_number(writer->body, PROCESS_PID, process->pid);
        if (*process->name)
            put_text(writer->body, PROCESS_NAME, process->name);
        if (*process->host)
            put_text(writer->body, PROCESS_LABEL, process->host);
        close_message(writer->body, descriptor);
        describe_track(writer, 0, NULL);
    }
    add_facts(writer);
    return writer;
}

static void add_event(Writer *writer, uint64_t track, int type, int64_t time)
{
    put_number(writer->body, TRACK_EVENT_TYPE, type);
    put_number(writer->body, TRACK_EVENT_TRACK, track);
    add_packet(writer, SEQUENCE_EVENTS, time, PACKET_TRACK_EVENT);
}

static int64_t innermost_end(const Lane *lane)
{
    return g_array_index(lane->ends, int64_t, lane->ends->len - 1);
}

// A slice that never ended gets no end.
static void end_slices(Writer *writer, Lane *lane, int64_t until)
{
    for (; lane->ends->len && innermost_end(lane) <= until; lane->ends->len--)
        add_event(writer, lane->uuid, TYPE_END, innermost_end(lane));
}

static void end_track(Writer *writer)
{
    for (Shape shape = 0; shape < SHAPE_MARK; shape++) {
        for (unsigned i = 0; i < writer->lanes[shape]->len; i++) {
            Lane *lane = &g_array_index(writer->lanes[shape], Lane, i);
            end_slices(writer, lane, INT64_MAX - 1);
            g_array_unref(lane->ends);
        }
        g_array_set_size(writer->lanes[shape], 0);
    }
}

static Lane *add_lane(GArray *lanes, uint64_t uuid)
{
    Lane lane = {uuid, g_array_new(FALSE, FALSE, sizeof(int64_t))};
    g_array_append_val(lanes, lane);
    return &g_array_index(lanes, Lane, lanes->len - 1);
}

static void add_track(void *data, const SceneTrack *track)
{
    Writer *writer = data;
    end_track(writer);
    writer->track = track;
    if (track->is_stream) {
        g_autofree char *gpu =
            g_strdup_printf("GPU %" G_GINT64_FORMAT " %s", track->gpu, track->name);
        writer->parent = named_track(writer, process_uuid(track->process), g_strchomp(gpu), NULL);
        return;
    }
    size_t descriptor = open_message(writer->body, TRACK_THREAD);
    put_number(writer->body, THREAD_PID, track->process->pid);
    put_number(writer->body, THREAD_TID, track->tid);
    if (*track->name)
        put_text(writer->body, THREAD_NAME, track->name);
    close_message(writer->body, descriptor);
    writer->parent = describe_track(writer, process_uuid(track->process), NULL);
    add_lane(writer->lanes[SHAPE_NESTED], writer->parent);
}

static char *lane_name(const SceneTrack *track, Shape shape)
{
    if (!track->is_stream)
        return g_strdup(shape == SHAPE_ON_CPU      ? "On a CPU"
                        : shape == SHAPE_START_END ? "Start/end ranges"
                                                   : "Overlapping");
    if (track->stream == UINT32_MAX)
        return g_strdup("Context waits");
    return g_strdup_printf("Stream %" G_GINT64_FORMAT "%s", track->stream,
                           shape == SHAPE_WAIT ? " waits" : "");
}

static const Lane *open_slice(Writer *writer, const Slice *slice)
{
    bool is_mark = slice->shape == SHAPE_MARK;
    GArray *lanes = writer->lanes[is_mark ? SHAPE_NESTED : slice->shape];
    int64_t end = slice->duration == DB_NULL ? INT64_MAX : slice->start + slice->duration;
    Lane *lane = NULL;
    for (unsigned i = 0; !lane && i < lanes->len; i++) {
        lane = &g_array_index(lanes, Lane, i);
        end_slices(writer, lane, slice->start);
        if (lane->ends->len && !is_mark &&
            (slice->shape != SHAPE_NESTED || end > innermost_end(lane)))
            lane = NULL;
    }
    if (!lane) {
        g_autofree char *name = lane_name(writer->track, slice->shape);
        lane = add_lane(lanes, describe_track(writer, writer->parent, name));
    }
    if (!is_mark)
        g_array_append_val(lane->ends, end);
    return lane;
}

static void put_argument(Writer *writer, const Argument *argument)
{
    GString *body = writer->body;
    size_t annotation = open_message(body, TRACK_EVENT_ANNOTATION);
    put_number(body, ANNOTATION_NAME_ID,
               intern(writer, SEQUENCE_EVENTS, INTERNED_ANNOTATION_NAME, argument->key));
    if (argument->type == ARGUMENT_INTEGER)
        put_number(body, ANNOTATION_INTEGER, argument->integer);
    else if (argument->type == ARGUMENT_REAL)
        put_eight_bytes(body, ANNOTATION_REAL, &argument->real);
    else if (argument->type == ARGUMENT_JSON)
        put_text(body, ANNOTATION_JSON, argument->text);
    else
        put_number(body, ANNOTATION_TEXT_ID,
                   intern(writer, SEQUENCE_EVENTS, INTERNED_ANNOTATION_TEXT, argument->text));
    close_message(body, annotation);
}

// For frames, stacks and mappings, whose ids are known beforehand. Begins the entry if it is new.
static size_t open_entry(Writer *writer, int sequence_id, uint32_t kind, uint64_t id)
{
    GHashTable **ids = &writer->sequences[sequence_id].ids[kind];
    if (!*ids)
        *ids = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_add(*ids, GSIZE_TO_POINTER(id)))
        return 0;
    size_t entry = open_message(writer->interned, kind);
    put_number(writer->interned, ENTRY_ID, id);
    return entry;
}

static void intern_frame(Writer *writer, int sequence_id, const SceneStack *top)
{
    GString *interned = writer->interned;
    // Perfetto puts a slash before each part of a path.
    uint64_t path = intern(writer, sequence_id, INTERNED_PATH, top->module + (*top->module == '/'));
    uint64_t function = intern(writer, sequence_id, INTERNED_FUNCTION, top->function);
    size_t entry = open_entry(writer, sequence_id, INTERNED_MAPPING, path);
    if (entry) {
        put_number(interned, MAPPING_PATH, path);
        close_message(interned, entry);
    }
    if ((entry = open_entry(writer, sequence_id, INTERNED_FRAME, top->frame))) {
        put_number(interned, FRAME_FUNCTION, function);
        put_number(interned, FRAME_MAPPING, path);
        put_number(interned, FRAME_ADDRESS, top->place);
        close_message(interned, entry);
    }
}

static void intern_stack(Writer *writer, int sequence_id, int64_t id)
{
    GHashTable *known = writer->sequences[sequence_id].ids[INTERNED_STACK];
    if (known && g_hash_table_contains(known, GSIZE_TO_POINTER(id)))
        return;
    int64_t frames[MAX_STACK_DEPTH];
    int depth = 0;
    for (const SceneStack *stack = scene_stack(writer->scene, id); stack && depth < MAX_STACK_DEPTH;
         stack = scene_stack(writer->scene, stack->parent)) {
        intern_frame(writer, sequence_id, stack);
        frames[depth++] = stack->frame;
    }
    size_t entry = open_entry(writer, sequence_id, INTERNED_STACK, id);
    while (depth)
        put_number(writer->interned, STACK_FRAME, frames[--depth]);
    close_message(writer->interned, entry);
}

// Each kind has a sequence of its own, so that Perfetto keeps the two profiles apart.
static void add_sample(Writer *writer, const Slice *slice)
{
    GString *body = writer->body;
    int sequence =
        slice->shape == SHAPE_CPU_SAMPLE ? SEQUENCE_CPU_SAMPLES : SEQUENCE_PYTHON_SAMPLES;
    if (!writer->sequences[sequence].has_begun) {
        size_t defaults = open_message(body, DEFAULTS_PERF_SAMPLE);
        size_t timebase = open_message(body, SAMPLE_DEFAULTS_TIMEBASE);
        put_text(body, TIMEBASE_NAME, slice->category);
        close_message(body, timebase);
        close_message(body, defaults);
        add_packet(writer, sequence, slice->start, PACKET_DEFAULTS);
    }
    if (scene_stack(writer->scene, slice->stack)) {
        intern_stack(writer, sequence, slice->stack);
        put_number(body, SAMPLE_STACK, slice->stack);
    }
    put_number(body, SAMPLE_PID, writer->track->process->pid);
    put_number(body, SAMPLE_TID, writer->track->tid);
    for (size_t i = 0; i < slice->argument_count; i++) {
        if (g_str_equal(slice->arguments[i].key, "cpu") &&
            slice->arguments[i].type == ARGUMENT_INTEGER)
            put_number(body, SAMPLE_CPU, (uint16_t)slice->arguments[i].integer);
    }
    add_packet(writer, sequence, slice->start, PACKET_PERF_SAMPLE);
}

static void add_slice(void *data, const Slice *slice)
{
    Writer *writer = data;
    if (slice->shape >= SHAPE_CPU_SAMPLE) {
        add_sample(writer, slice);
        return;
    }
    uint64_t lane = open_slice(writer, slice)->uuid;
    put_number(writer->body, TRACK_EVENT_CATEGORY_ID,
               intern(writer, SEQUENCE_EVENTS, INTERNED_CATEGORY, slice->category));
    put_number(writer->body, TRACK_EVENT_NAME_ID,
               intern(writer, SEQUENCE_EVENTS, INTERNED_NAME, slice->name));
    for (size_t i = 0; i < slice->argument_count; i++)
        put_argument(writer, &slice->arguments[i]);
    if (slice->link)
        put_eight_bytes(writer->body, TRACK_EVENT_FLOW, &slice->link);
    add_event(writer, lane, slice->shape == SHAPE_MARK ? TYPE_INSTANT : TYPE_BEGIN, slice->start);
}

static void add_value(void *data, const Counter *counter, int64_t time, double value)
{
    Writer *writer = data;
    uint64_t parent = process_uuid(counter->process);
    if (*counter->group)
        parent = named_track(writer, parent, counter->group, NULL);
    uint64_t track = named_track(writer, parent, counter->name, counter);
    put_eight_bytes(writer->body, TRACK_EVENT_REAL, &value);
    add_event(writer, track, TYPE_COUNTER, time);
}

static void end(void *data)
{
    Writer *writer = data;
    end_track(writer);
    for (Shape shape = 0; shape < SHAPE_MARK; shape++)
        g_array_unref(writer->lanes[shape]);
    for (int i = 0; i < SEQUENCE_LIMIT; i++)
        forget_ids(&writer->sequences[i]);
    g_hash_table_unref(writer->named_tracks);
    g_string_free(writer->body, TRUE);
    g_string_free(writer->interned, TRUE);
    g_free(writer);
}

const SceneFormat perfetto_format = {begin, add_track, add_slice, add_value, end};
