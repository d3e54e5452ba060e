#include "acompute/run/gpu/reader.h"

#include "acompute/agent/protocol.h"
#include "acompute/run/fields.h"

struct MeasurementReader {
    MeasuredSink *sink;
    void *data;
    GStringChunk *texts;
    GPtrArray *kept;    // Processes and GPUs, which measurements may outlive.
    GHashTable *cubins; // By checksum.
    GQueue open;        // Measured
    GHashTable *links;  // Into `open`, by id.
    Tally tally;
};

typedef struct {
    MeasurementReader *reader;
    CountedProcess *process;
    GHashTable *gpus;    // By ordinal.
    GHashTable *untimed; // Ids, by the correlation of their first launch.
} Journal;

static void measured_free(void *data)
{
    Measured *measured = data;
    g_clear_pointer(&measured->counters, g_array_unref);
    g_clear_pointer(&measured->sampled, g_array_unref);
    g_clear_pointer(&measured->patched, g_array_unref);
    g_free(measured);
}

MeasurementReader *measurement_reader_new(MeasuredSink *sink, void *data)
{
    MeasurementReader reader = {
        .sink = sink,
        .data = data,
        .texts = g_string_chunk_new(4096),
        .kept = g_ptr_array_new_with_free_func(g_free),
        .cubins = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
        .links = g_hash_table_new(NULL, NULL),
    };
    return g_memdup2(&reader, sizeof reader);
}

void measurement_reader_free(MeasurementReader *reader)
{
    g_queue_clear_full(&reader->open, measured_free);
    g_hash_table_unref(reader->links);
    g_hash_table_unref(reader->cubins);
    g_ptr_array_unref(reader->kept);
    g_string_chunk_free(reader->texts);
    g_free(reader);
}

static const char *keep_text(Journal *journal, Fields *fields)
{
    return g_string_chunk_insert_const(journal->reader->texts, take_text(fields));
}

static void *keep(Journal *journal, const void *value, size_t size)
{
    void *copy = g_memdup2(value, size);
    g_ptr_array_add(journal->reader->kept, copy);
    return copy;
}

static Measured *find(const MeasurementReader *reader, uint64_t id)
{
    const GList *link = g_hash_table_lookup(reader->links, GSIZE_TO_POINTER(id));
    return link ? link->data : NULL;
}

static void deliver(MeasurementReader *reader, Measured *measured)
{
    reader->sink(reader->data, measured);
    void *key = GSIZE_TO_POINTER(measured->id);
    g_queue_delete_link(&reader->open, g_hash_table_lookup(reader->links, key));
    g_hash_table_remove(reader->links, key);
    measured_free(measured);
}

static void deliver_if_whole(MeasurementReader *reader, Measured *measured)
{
    if (measured->progress.has_ended && (measured->traced_ns || !measured->progress.is_timed))
        deliver(reader, measured);
}

static void read_process(Journal *journal, Fields *fields)
{
    CountedProcess process = {.pid = (int)take_number(fields)};
    process.pid_namespace = take_number(fields);
    process.name = keep_text(journal, fields);
    journal->process = keep(journal, &process, sizeof process);
}

static void read_gpu(Journal *journal, Fields *fields)
{
    SeenGpu gpu;
    take_bytes(fields, &gpu.facts, sizeof gpu.facts);
    gpu.name = keep_text(journal, fields);
    gpu.bus = keep_text(journal, fields);
    gpu.chip = keep_text(journal, fields);
    g_hash_table_insert(journal->gpus, GUINT_TO_POINTER(gpu.facts.ordinal),
                        keep(journal, &gpu, sizeof gpu));
}

static void read_cubin(Journal *journal, Fields *fields)
{
    void *checksum = GUINT_TO_POINTER((uint32_t)take_number(fields));
    if (!fields->is_damaged && !g_hash_table_contains(journal->reader->cubins, checksum))
        g_hash_table_insert(journal->reader->cubins, checksum,
                            g_bytes_new(fields->rest.data, fields->rest.size));
}

static void read_begun(Journal *journal, Fields *fields)
{
    MeasurementReader *reader = journal->reader;
    Measured measured = {take_number(fields), .process = journal->process};
    take_bytes(fields, &measured.facts, sizeof measured.facts);
    measured.kernel = keep_text(journal, fields);
    measured.ranges = keep_text(journal, fields);
    measured.gpu = g_hash_table_lookup(journal->gpus, GUINT_TO_POINTER(measured.facts.device));
    fields->is_damaged |= !measured.gpu || !measured.process || find(reader, measured.id);
    if (fields->is_damaged)
        return;
    g_queue_push_tail(&reader->open, g_memdup2(&measured, sizeof measured));
    g_hash_table_insert(reader->links, GSIZE_TO_POINTER(measured.id), reader->open.tail);
    g_hash_table_insert(journal->untimed, GSIZE_TO_POINTER(measured.facts.correlation),
                        GSIZE_TO_POINTER(measured.id));
}

// Launches that were not chosen are traced too.
static void read_duration(Journal *journal, Fields *fields)
{
    void *id, *correlation = GSIZE_TO_POINTER(take_number(fields));
    uint64_t duration = take_number(fields);
    Measured *measured = g_hash_table_steal_extended(journal->untimed, correlation, NULL, &id)
                             ? find(journal->reader, GPOINTER_TO_SIZE(id))
                             : NULL;
    if (!measured)
        return;
    measured->traced_ns = duration;
    deliver_if_whole(journal->reader, measured);
}

static GArray *renew(GArray **array, size_t item_size)
{
    g_clear_pointer(array, g_array_unref);
    return *array = g_array_new(FALSE, FALSE, item_size);
}

static void read_counters(Journal *journal, Fields *fields, Measured *measured)
{
    GArray *counters = renew(&measured->counters, sizeof(double));
    FOR_EACH_ITEM (fields) {
        double value;
        take_bytes(fields, &value, sizeof value);
        g_array_append_val(counters, value);
    }
}

// `place` holds the one before. False at the end.
static bool take_place(Journal *journal, Fields *fields, Place *place)
{
    if (!fields->rest.size)
        return false;
    place->cubin = take_number(fields);
    place->offset = take_number(fields);
    const char *function = keep_text(journal, fields);
    place->function = *function ? function : place->function;
    return !(fields->is_damaged |= !place->function);
}

static void read_samples(Journal *journal, Fields *fields, Measured *measured)
{
    GArray *all = renew(&measured->sampled, sizeof(SampledPlace));
    measured->sample_period = take_number(fields);
    measured->dropped_samples = take_number(fields);
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    FOR_EACH_ITEM (fields)
        g_ptr_array_add(reasons, (char *)keep_text(journal, fields));
    for (SampledPlace sampled = {0}; take_place(journal, fields, &sampled.place);) {
        FOR_EACH_ITEM (fields) {
            uint64_t reason = take_number(fields);
            sampled.samples = take_number(fields);
            if ((fields->is_damaged |= reason >= reasons->len))
                return;
            sampled.metric = reasons->pdata[reason];
            g_array_append_val(all, sampled);
        }
    }
}

static int by_place(const void *left, const void *right)
{
    const Place *one = left, *other = right;
    if (one->function != other->function)
        return strcmp(one->function, other->function);
    return (one->offset > other->offset) - (one->offset < other->offset);
}

static void read_patches(Journal *journal, Fields *fields, Measured *measured)
{
    GArray *all = renew(&measured->patched, sizeof(PatchedPlace));
    for (PatchedPlace patched = {0}; take_place(journal, fields, &patched.place);) {
        take_bytes(fields, patched.counts, sizeof patched.counts);
        g_array_append_val(all, patched);
    }
    // CUPTI gives each count of an instruction apart.
    g_array_sort(all, by_place);
    PatchedPlace *places = (PatchedPlace *)(void *)all->data;
    unsigned kept = 0;
    for (unsigned i = 1; i < all->len; i++) {
        if (by_place(&places[kept], &places[i]) != 0) {
            places[++kept] = places[i];
            continue;
        }
        for (PatchCount count = 0; count < PATCH_COUNT; count++)
            places[kept].counts[count] += places[i].counts[count];
    }
    g_array_set_size(all, MIN(all->len, kept + 1));
}

static void read_progress(Journal *journal, Fields *fields, Measured *measured)
{
    Progress progress;
    take_bytes(fields, &progress, sizeof progress);
    fields->is_damaged |= progress.no_replay.kind >= OBSTACLE_COUNT;
    for (InstrumentId id = 0; id < INSTRUMENT_COUNT; id++)
        fields->is_damaged |= progress.obstacles[id].kind >= OBSTACLE_COUNT;
    if (fields->is_damaged)
        return;
    measured->progress = progress;
    journal->reader->tally.launches++;
    journal->reader->tally.ended += progress.has_ended != 0;
    if (!progress.is_timed)
        g_hash_table_remove(journal->untimed, GSIZE_TO_POINTER(measured->facts.correlation));
    deliver_if_whole(journal->reader, measured);
}

bool measurement_journal_take(void *data, uint32_t type, const void *bytes, size_t size)
{
    static const struct {
        void (*read)(Journal *, Fields *);
        void (*add)(Journal *, Fields *, Measured *); // For those that open with an id.
    } readers[] = {
        [RECORD_PROCESS] = {read_process},         [RECORD_GPU] = {read_gpu},
        [RECORD_GPU_CUBIN] = {read_cubin},         [RECORD_BEGUN] = {read_begun},
        [RECORD_DURATION] = {read_duration},       [RECORD_COUNTERS] = {NULL, read_counters},
        [RECORD_SAMPLES] = {NULL, read_samples},   [RECORD_PATCHES] = {NULL, read_patches},
        [RECORD_PROGRESS] = {NULL, read_progress},
    };
    Journal *journal = data;
    Fields fields = {cursor_over(bytes, size)};
    if (type >= G_N_ELEMENTS(readers) || !size)
        return false;
    Measured *measured = readers[type].add ? find(journal->reader, take_number(&fields)) : NULL;
    if (measured)
        readers[type].add(journal, &fields, measured);
    else if (readers[type].read)
        readers[type].read(journal, &fields);
    else
        return false;
    return !fields.is_damaged;
}

void *measurement_journal_open(MeasurementReader *reader)
{
    Journal journal = {reader, NULL, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return g_memdup2(&journal, sizeof journal);
}

const CountedProcess *measurement_journal_process(void *journal)
{
    return ((Journal *)journal)->process;
}

void measurement_journal_close(void *data)
{
    Journal *journal = data;
    g_hash_table_unref(journal->untimed);
    g_hash_table_unref(journal->gpus);
    g_free(journal);
}

void measurement_reader_finish(MeasurementReader *reader)
{
    while (reader->open.head)
        deliver(reader, reader->open.head->data);
}

GBytes *measurement_reader_cubin(const MeasurementReader *reader, uint32_t checksum)
{
    return g_hash_table_lookup(reader->cubins, GUINT_TO_POINTER(checksum));
}

Tally *measurement_reader_tally(MeasurementReader *reader)
{
    return &reader->tally;
}
