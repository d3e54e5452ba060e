// Says what each of a Chrome trace's events is, from its phase and torch.profiler's categories.

#include "hgpti/python/settings.h"
#include "report/import/chrome.h"
#include "report/trace_words.h"

#include <string.h>

enum {
    MEMORY_KIND_UNKNOWN = 7
};

typedef enum {
    KIND_KERNEL,
    KIND_COPY,
    KIND_MEMSET,
    KIND_GRAPH,
    KIND_SYNC,
    KIND_RUNTIME_CALL,
    KIND_DRIVER_CALL,
    KIND_OVERHEAD,
    KIND_OS_CALL,
    KIND_LIBRARY_CALL,
    KIND_COLLECTIVE,
    KIND_CPU_SLICE,
    KIND_OPERATOR,
    KIND_PYTHON,
    KIND_START_END,
    KIND_OTHER,
    KIND_PROFILER_SPAN, // From when the profiler started until it stopped.
    KIND_DERIVED,       // Says again what other events say.
} Kind;

static const struct {
    const char *name;
    Kind kind;
} categories[] = {
    {"cpu_op", KIND_OPERATOR},
    {"ac2g", KIND_DERIVED},
    {"cuda_runtime", KIND_RUNTIME_CALL},
    {"kernel", KIND_KERNEL},
    {"python_function", KIND_PYTHON},
    {"fwdbwd", KIND_DERIVED},
    {"cpu_instant_event", KIND_OPERATOR},
    {"user_annotation", KIND_OPERATOR},
    {"gpu_memcpy", KIND_COPY},
    {"gpu_memset", KIND_MEMSET},
    {"cuda_driver", KIND_DRIVER_CALL},
    {"cuda_sync", KIND_SYNC},
    {"overhead", KIND_OVERHEAD},
    {"gpu_user_annotation", KIND_DERIVED},
    {"Trace", KIND_PROFILER_SPAN},
    {"hip_runtime", KIND_RUNTIME_CALL},
    // The names before PyTorch 1.13.
    {"Operator", KIND_OPERATOR},
    {"Runtime", KIND_RUNTIME_CALL},
    {"Kernel", KIND_KERNEL},
    {"Memcpy", KIND_COPY},
    {"Memset", KIND_MEMSET},
    // Those of our exports.
    {CATEGORY_GRAPH, KIND_GRAPH},
    {CATEGORY_OS_CALL, KIND_OS_CALL},
    {CATEGORY_LIBRARY_CALL, KIND_LIBRARY_CALL},
    {CATEGORY_COLLECTIVE, KIND_COLLECTIVE},
    {CATEGORY_CPU_SLICE, KIND_CPU_SLICE},
    {CATEGORY_START_END, KIND_START_END},
    {CATEGORY_MEMORY_HELD, KIND_DERIVED},
};

// The flows that repeat a correlation id or a sequence number, under their older names.
static const char *const derived_flows[] = {"async", "async_cpu_to_gpu", "async_gpu",
                                            "forward_backward", NULL};

static const char *const directions[] = {COPY_DIRECTION_WORDS, NULL};
static const char *const memory_kinds[] = {MEMORY_KIND_WORDS, NULL};
static const char *const sync_types[] = {SYNC_TYPE_WORDS, NULL};

static Kind kind_of(const char *category)
{
    for (size_t i = 0; i < G_N_ELEMENTS(categories); i++) {
        if (*category == *categories[i].name && g_str_equal(category, categories[i].name))
            return categories[i].kind;
    }
    return KIND_OTHER;
}

// The last of `words` that follows `marker` in the name, or `fallback`.
static int64_t word_after(const char *name, const char *marker, const char *const *words,
                          int64_t fallback)
{
    const char *at = strstr(name, marker);
    for (int64_t i = 0; at && words[i]; i++) {
        if (g_str_has_prefix(at + strlen(marker), words[i]))
            fallback = i;
    }
    return fallback;
}

// NULL if there are none. With `has_columns`, without those that an event's row holds.
static const char *arguments_of(Chrome *chrome, const ChromeEvent *source, bool has_columns)
{
    const Text *columns = &source->texts[TEXT_COLUMN_ARGUMENTS];
    const Text *others = &source->texts[TEXT_OTHER_ARGUMENTS];
    if (!others->length && (has_columns || !columns->length))
        return NULL;
    GString *json = g_string_assign(chrome->arguments, has_columns ? "" : columns->bytes);
    g_string_append_len(json, others->bytes, (gssize)others->length);
    g_string_append_c(json, '}');
    json->str[0] = '{';
    return json->str;
}

// For the events of our exports, whose arguments are their columns. A text gives its id.
static int64_t argument(Chrome *chrome, const ChromeEvent *source, const char *key)
{
    Database *db = chrome->timeline->writer->db;
    sqlite3_stmt *row = db_query(db, "SELECT iif(json_valid(?1), ?1, NULL) ->> ?2",
                                 DB_TEXT(arguments_of(chrome, source, true)), DB_TEXT(key));
    if (!db_step(db, row))
        return DB_NULL;
    int64_t value = sqlite3_column_type(row, 0) == SQLITE_TEXT
                        ? timeline_name(chrome->timeline, (const char *)sqlite3_column_text(row, 0))
                        : db_column(row, 0);
    sqlite3_reset(row);
    return value;
}

static int64_t kernel_shape(Chrome *chrome, const ChromeEvent *source)
{
    uint32_t dynamic = chrome_number(source, NUMBER_DYNAMIC_SHARED_MEMORY, 0);
    HGpti_ActivityKernel kernel = {
        .gridX = chrome_number(source, NUMBER_GRID, 0),
        .gridY = chrome_number(source, NUMBER_GRID + 1, 0),
        .gridZ = chrome_number(source, NUMBER_GRID + 2, 0),
        .blockX = chrome_number(source, NUMBER_BLOCK, 0),
        .blockY = chrome_number(source, NUMBER_BLOCK + 1, 0),
        .blockZ = chrome_number(source, NUMBER_BLOCK + 2, 0),
        .staticSharedMemory = (uint32_t)chrome_number(source, NUMBER_SHARED_MEMORY, 0) - dynamic,
        .dynamicSharedMemory = dynamic,
        .registersPerThread = chrome_number(source, NUMBER_REGISTERS, 0),
    };
    return timeline_shape(chrome->timeline, &kernel,
                          timeline_kernel(chrome->timeline, chrome_text(source, TEXT_NAME)));
}

// Copies are named as in "Memcpy HtoD (Pageable -> Device)".
static Event describe_activity(Chrome *chrome, const ChromeEvent *source, Kind kind)
{
    const char *name = chrome_text(source, TEXT_NAME);
    int64_t correlation = source->numbers[NUMBER_CORRELATION];
    int64_t result = source->numbers[NUMBER_RESULT];
    int64_t bytes = chrome_number(source, NUMBER_BYTES, 0);
    int64_t node = zero_as_null(chrome_number(source, NUMBER_GRAPH_NODE, 0));
#define ROW(name, ...) ((Event){.table = TABLE_##name, .values = {correlation, __VA_ARGS__}})
    switch (kind) {
    case KIND_KERNEL:
        return ROW(KERNELS, kernel_shape(chrome, source), DB_NULL, node);
    case KIND_COPY:
        return ROW(COPIES, bytes, word_after(name, " ", directions, -1) + 1,
                   word_after(name, "(", memory_kinds, MEMORY_KIND_UNKNOWN),
                   word_after(name, "-> ", memory_kinds, MEMORY_KIND_UNKNOWN), DB_NULL, DB_NULL,
                   node, 1);
    case KIND_MEMSET:
        return ROW(MEMSETS, bytes, DB_NULL,
                   word_after(name, "(", memory_kinds, MEMORY_KIND_UNKNOWN), node);
    case KIND_SYNC:
        return ROW(SYNCS, word_after(name, "", sync_types, -1) + 1,
                   chrome_number(source, NUMBER_WAITED_EVENT, HGPTI_NO_ID), DB_NULL);
    case KIND_OVERHEAD:
        return ROW(OVERHEADS, timeline_name(chrome->timeline, name));
#define ARGUMENT(key) argument(chrome, source, "$.\"" key "\"")
    case KIND_GRAPH:
        return ROW(GRAPHS, ARGUMENT("graph id"));
    case KIND_COLLECTIVE:
        correlation = ARGUMENT("work correlation");
        return ROW(COLLECTIVES, timeline_name(chrome->timeline, name), ARGUMENT("communicator"),
                   ARGUMENT("rank"), ARGUMENT("ranks"), ARGUMENT("sequence"), ARGUMENT("peer"),
                   source->numbers[NUMBER_BYTES], ARGUMENT("data type"), ARGUMENT("reduction"));
    case KIND_CPU_SLICE:
        return (Event){.table = TABLE_CPU_SLICES,
                       .values = {ARGUMENT("cpu"), ARGUMENT("end state")}};
    case KIND_LIBRARY_CALL:
        return (Event){
            .table = TABLE_LIBRARY_CALLS,
            .values = {ARGUMENT("library"), timeline_name(chrome->timeline, name), result}};
    case KIND_OS_CALL:
        return (Event){.table = TABLE_OS_CALLS,
                       .values = {timeline_name(chrome->timeline, name), result, DB_NULL}};
    default:
        return ROW(CALLS, kind == KIND_DRIVER_CALL, timeline_name(chrome->timeline, name), result,
                   DB_NULL);
    }
}

// The domains are those of --pytorch and --python-functions-trace. Steps are the program's own.
static const char *domain_of(const ChromeEvent *source, Kind kind)
{
    const char *name = chrome_text(source, TEXT_NAME);
    const char *given = chrome_text(source, TEXT_DOMAIN);
    if (*given)
        return g_str_equal(given, DEFAULT_DOMAIN_NAME) ? NULL : given;
    if (kind == KIND_PYTHON)
        return PYTHON_FUNCTION_DOMAIN;
    if (kind == KIND_OPERATOR)
        return g_str_has_prefix(name, "ProfilerStep#") ? NULL : PYTORCH_DOMAIN;
    return source->texts[TEXT_CATEGORY].length ? chrome_text(source, TEXT_CATEGORY) : NULL;
}

static Event describe_range(Chrome *chrome, const ChromeEvent *source, Kind kind, int64_t type,
                            const Lane *lane)
{
    const char *name = chrome_text(source, TEXT_NAME);
    int64_t domain = timeline_domain(chrome->timeline, lane->process, domain_of(source, kind));
    Event range = timeline_range(type, domain, timeline_range_name(chrome->timeline, name));
    // The engine's range around a backward node has the node's number too.
    if (source->numbers[NUMBER_SEQUENCE] >= 0 && !g_str_has_prefix(name, "autograd::engine::")) {
        bool is_backward = source->numbers[NUMBER_FORWARD_THREAD] > 0;
        range.values[RANGE_CATEGORY] =
            is_backward ? PYTORCH_CATEGORY_BACKWARD : PYTORCH_CATEGORY_FORWARD;
        range.values[RANGE_PAYLOAD_TYPE] = HGPTI_PAYLOAD_INT64;
        range.values[RANGE_PAYLOAD] = source->numbers[NUMBER_SEQUENCE];
    } else if (source->numbers[NUMBER_PAYLOAD] != DB_NULL) {
        range.values[RANGE_PAYLOAD_TYPE] = HGPTI_PAYLOAD_INT64;
        range.values[RANGE_PAYLOAD] = source->numbers[NUMBER_PAYLOAD];
    }
    return range;
}

static int64_t keep_arguments(Chrome *chrome, const ChromeEvent *source, Kind kind)
{
    if (kind >= KIND_LIBRARY_CALL && kind <= KIND_CPU_SLICE)
        return 0;
    const char *json = arguments_of(chrome, source, kind < KIND_OPERATOR);
    return json ? timeline_arguments(chrome->timeline, json) : 0;
}

static bool note_time(Chrome *chrome, const ChromeEvent *source, Kind kind, bool needs_duration)
{
    int64_t start = source->numbers[NUMBER_START], duration = source->numbers[NUMBER_DURATION];
    if (start <= -IMPORT_MAX_TIME || start >= IMPORT_MAX_TIME ||
        (needs_duration && (duration < 0 || duration >= IMPORT_MAX_TIME)) ||
        (kind <= KIND_SYNC && !start && !duration)) {
        chrome->timeline->writer->bad_times++;
        return false;
    }
    chrome->first_time = MIN(chrome->first_time, start);
    if (start > 0)
        chrome->first_positive_time = MIN(chrome->first_positive_time, start);
    if (start >= EARLIEST_UTC_NS)
        chrome->first_utc_time = MIN(chrome->first_utc_time, start);
    chrome->utc_lead += start >= EARLIEST_UTC_NS ? 1 : -1;
    return true;
}

// Negative, so that it meets no thread's key.
static int64_t async_pairing(const ChromeEvent *source)
{
    static const TextField fields[] = {TEXT_PID, TEXT_CATEGORY, TEXT_ID};
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const Text *text = &source->texts[fields[i]];
        for (size_t at = 0; at <= text->length; at++)
            hash = (hash ^ (unsigned char)text->bytes[at]) * UINT64_C(0x100000001b3) + 1;
    }
    return (int64_t)(hash | UINT64_C(1) << 63);
}

// An end need not repeat its category, so a pair is known by pid and tid alone, or by its track.
static void add_half(Chrome *chrome, const ChromeEvent *source, bool is_async, const Lane *lane,
                     Event *event)
{
    int64_t pairing = source->numbers[NUMBER_TRACK];
    if (pairing == DB_NULL)
        pairing = is_async ? async_pairing(source) : chrome_thread_key(chrome->lanes, source);
    timeline_add_half(chrome->timeline, lane, pairing, event);
}

// `phase` is X, i, B or b.
static void add_timed(Chrome *chrome, const ChromeEvent *source, Kind kind, char phase)
{
    // A complete event with no duration had not ended when the trace was written.
    bool is_range = kind >= KIND_OPERATOR;
    bool is_open = is_range && source->numbers[NUMBER_DURATION] == DB_NULL;
    if (!note_time(chrome, source, kind, phase == 'X' && !is_open))
        return;
    const Lane *lane = (kind <= KIND_SYNC ? chrome_stream : chrome_thread)(chrome->lanes, source);
    bool is_start_end = phase == 'b' || kind == KIND_START_END;
    int64_t type = phase == 'i' ? RANGE_MARK : is_start_end ? RANGE_START_END : RANGE_PUSH_POP;
    Event event = is_range ? describe_range(chrome, source, kind, type, lane)
                           : describe_activity(chrome, source, kind);
    event.start = source->numbers[NUMBER_START];
    event.duration = phase == 'X' ? source->numbers[NUMBER_DURATION] : DB_NULL;
    event.arguments = keep_arguments(chrome, source, kind);
    if (kind <= KIND_DRIVER_CALL && event.values[0] != DB_NULL)
        chrome_correlate(chrome->lanes, lane, event.values[0]);
    if (phase == 'B' || phase == 'b')
        add_half(chrome, source, phase == 'b', lane, &event);
    else
        timeline_add(chrome->timeline, lane, &event);
}

static void add_end(Chrome *chrome, const ChromeEvent *source, bool is_async)
{
    Event end = {.start = source->numbers[NUMBER_START], .is_end = true};
    if (note_time(chrome, source, KIND_OTHER, false))
        add_half(chrome, source, is_async, is_async ? chrome_thread(chrome->lanes, source) : NULL,
                 &end);
}

static void add_mark(Chrome *chrome, const ChromeEvent *source, Kind kind)
{
    const char *name = chrome_text(source, TEXT_NAME);
    // torch.profiler marks the ends of its span, in processes that do not exist.
    if (g_str_equal(name, "Record Window End") || g_str_has_prefix(name, "Iteration Start: "))
        return;
    bool is_memory = g_str_equal(name, "[memory]");
    if (!is_memory || !chrome_is_gpu_memory(source))
        add_timed(chrome, source, is_memory || kind == KIND_OPERATOR ? KIND_OPERATOR : KIND_OTHER,
                  'i');
    else if (note_time(chrome, source, KIND_OTHER, false))
        chrome_add_memory(chrome, source);
}

static void add_span(Chrome *chrome, const ChromeEvent *source, Kind kind, char phase)
{
    if (kind == KIND_PROFILER_SPAN &&
        g_str_has_prefix(chrome_text(source, TEXT_NAME), "PyTorch Profiler"))
        note_time(chrome, source, kind, false);
    else if (kind != KIND_DERIVED || phase != 'X')
        add_timed(chrome, source, MIN(kind, KIND_OTHER), phase);
}

static void add_metadata(Chrome *chrome, const ChromeEvent *source)
{
    if (g_str_equal(chrome_text(source, TEXT_NAME), "process_name"))
        chrome_name_process(chrome->lanes, source);
    else if (g_str_equal(chrome_text(source, TEXT_NAME), "thread_name"))
        chrome_name_thread(chrome->lanes, source);
}

static bool is_empty(const ChromeEvent *source)
{
    return !source->texts[TEXT_PHASE].length && !source->texts[TEXT_NAME].length &&
           source->numbers[NUMBER_START] == DB_NULL;
}

void chrome_add_event(Chrome *chrome, const ChromeEvent *source)
{
    const char *category = chrome_text(source, TEXT_CATEGORY);
    // A PyTorch built without Kineto writes no categories.
    bool is_legacy = !*category && g_str_equal(chrome_text(source, TEXT_PID), "CPU functions");
    Kind kind = is_legacy ? KIND_OPERATOR : kind_of(category);
    char phase = *chrome_text(source, TEXT_PHASE);
    switch (source->texts[TEXT_PHASE].length == 1 ? phase : '\0') {
    case 'X':
    case 'B':
        add_span(chrome, source, kind, phase);
        break;
    case 'b':
    case 'S':
        add_timed(chrome, source, kind == KIND_CPU_SLICE ? kind : KIND_OTHER, 'b');
        break;
    case 'E':
    case 'e':
    case 'F':
        add_end(chrome, source, phase != 'E');
        break;
    case 'i':
    case 'I':
    case 'n':
    case 'R':
        add_mark(chrome, source, kind);
        break;
    case 's':
    case 't':
    case 'f':
        chrome->flows += kind != KIND_DERIVED && !g_strv_contains(derived_flows, category);
        break;
    case 'C':
        if (kind != KIND_DERIVED && note_time(chrome, source, KIND_OTHER, false))
            chrome_add_counter(chrome, source, arguments_of(chrome, source, false));
        break;
    case 'P':
        chrome->samples++;
        break;
    case 'M':
        add_metadata(chrome, source);
        break;
    default:
        // Writers end their list with {} to absorb the last comma.
        chrome->unknown += !is_empty(source);
        break;
    }
}
