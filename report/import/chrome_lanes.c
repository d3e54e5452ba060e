// A trace's pid and tid can be any text, and the pid of GPU work is its device. This finds the
// threads, streams and processes behind them.

#include "report/import/chrome.h"
#include "report/import/decimal.h"
#include "report/trace_words.h"

#include <string.h>

enum {
    ID_LIMIT = 1 << 24,
    FIRST_INVENTED_ID = 1 << 23, // Above Linux's.
    RECENT_CORRELATIONS = 1 << 16,
    MAX_ID_BYTES = 256,
};

// What one pid, or one pid and tid, stands for.
typedef struct {
    uint32_t number;
    char *name;
    Process *process;
    Lane *lane;
} Place;

typedef struct {
    Process *leader;
    int64_t lead;
} Election;

typedef struct {
    int64_t correlation;
    const Lane *lane;
} Correlated;

struct ChromeLanes {
    Timeline *timeline;
    GHashTable *places;
    GArray *elections; // By lane: which process a stream's launches come from.
    Process *first_caller;
    uint32_t invented_count;
    Correlated recent[RECENT_CORRELATIONS];
};

static void place_free(void *place)
{
    g_free(((Place *)place)->name);
    g_free(place);
}

ChromeLanes *chrome_lanes_new(Timeline *timeline)
{
    ChromeLanes *lanes = g_new0(ChromeLanes, 1);
    lanes->timeline = timeline;
    lanes->places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, place_free);
    lanes->elections = g_array_new(FALSE, TRUE, sizeof(Election));
    return lanes;
}

void chrome_lanes_free(ChromeLanes *lanes)
{
    g_hash_table_unref(lanes->places);
    g_array_unref(lanes->elections);
    g_free(lanes);
}

static Place *find_place(ChromeLanes *lanes, const char *key)
{
    Place *place = g_hash_table_lookup(lanes->places, key);
    if (!place) {
        place = g_new0(Place, 1);
        place->number = g_hash_table_size(lanes->places);
        g_hash_table_insert(lanes->places, g_strdup(key), place);
        timeline_count_lane(lanes->timeline);
    }
    return place;
}

static bool read_id(const Text *text, int64_t *id)
{
    return decimal_read(text->bytes, text->length, 0, id);
}

// An id gives the same key however its number is spelt.
static char *append_number(char *key, uint64_t number)
{
    do
        *key++ = (char)('0' + number % 64);
    while (number /= 64);
    *key++ = ' ';
    return key;
}

static char *append_id(char *key, const Text *text)
{
    int64_t id = 0;
    if (!text->length || read_id(text, &id))
        return append_number(key, id);
    key = mempcpy(key, text->bytes, MIN(text->length, MAX_ID_BYTES));
    *key++ = '\n';
    return key;
}

typedef enum {
    OF_PROCESS = 'p',
    OF_THREAD = 't',
    OF_STREAM = 's',
} PlaceKind;

static Place *place_of(ChromeLanes *lanes, PlaceKind kind, const ChromeEvent *event)
{
    char key[3 * MAX_ID_BYTES];
    key[0] = (char)kind;
    char *end = append_id(key + 1, &event->texts[TEXT_PID]);
    if (kind != OF_PROCESS)
        end = append_id(end, &event->texts[TEXT_TID]);
    for (int field = NUMBER_DEVICE; kind == OF_STREAM && field <= NUMBER_STREAM; field++)
        end = append_number(end, chrome_number(event, field, 0));
    *end = '\0';
    return find_place(lanes, key);
}

// An id that does not fit becomes the name of an invented one.
static uint32_t id_of(ChromeLanes *lanes, Place *place, const Text *text)
{
    int64_t id = 0;
    if (!text->length || (read_id(text, &id) && id >= 0 && id < ID_LIMIT))
        return id;
    if (!place->name)
        place->name = g_strndup(text->bytes, MAX_ID_BYTES);
    return FIRST_INVENTED_ID + lanes->invented_count++;
}

static Process *process_of(ChromeLanes *lanes, const Text *pid)
{
    Place *owner = place_of(lanes, OF_PROCESS, &(ChromeEvent){.texts[TEXT_PID] = *pid});
    if (!owner->process)
        owner->process = timeline_add_process(lanes->timeline, id_of(lanes, owner, pid));
    return owner->process;
}

const Lane *chrome_thread(ChromeLanes *lanes, const ChromeEvent *event)
{
    Place *thread = place_of(lanes, OF_THREAD, event);
    if (thread->lane)
        return thread->lane;
    Lane lane = {.process = process_of(lanes, &event->texts[TEXT_PID])};
    lane.tid = id_of(lanes, thread, &event->texts[TEXT_TID]);
    return thread->lane = timeline_add_lane(lanes->timeline, &lane);
}

int64_t chrome_thread_key(ChromeLanes *lanes, const ChromeEvent *event)
{
    return place_of(lanes, OF_THREAD, event)->number;
}

// As in 7, or "stream 7".
static int64_t last_number(const Text *text)
{
    const char *space = strrchr(text->bytes, ' ');
    const char *word = space ? space + 1 : text->bytes;
    int64_t number;
    return decimal_read(word, strlen(word), 0, &number) ? number : 0;
}

const Lane *chrome_stream(ChromeLanes *lanes, const ChromeEvent *event)
{
    Place *place = place_of(lanes, OF_STREAM, event);
    if (place->lane)
        return place->lane;
    const Text *owner = &event->texts[TEXT_OWNER];
    Lane lane = {
        .process = owner->length ? process_of(lanes, owner) : NULL,
        .is_stream = true,
        .device = chrome_number(event, NUMBER_DEVICE, last_number(&event->texts[TEXT_PID])),
        .context = chrome_number(event, NUMBER_CONTEXT, 0),
        .stream = chrome_number(event, NUMBER_STREAM, last_number(&event->texts[TEXT_TID])),
    };
    return place->lane = timeline_add_lane(lanes->timeline, &lane);
}

// Boyer and Moore's majority vote, since the processes of a merged trace repeat each other's ids.
static void vote(ChromeLanes *lanes, const Lane *stream, Process *process)
{
    if (stream->index >= lanes->elections->len)
        g_array_set_size(lanes->elections, stream->index + 1);
    Election *election = &g_array_index(lanes->elections, Election, stream->index);
    if (!election->lead)
        election->leader = process;
    election->lead += election->leader == process ? 1 : -1;
}

void chrome_correlate(ChromeLanes *lanes, const Lane *lane, int64_t correlation)
{
    if (!lanes->first_caller)
        lanes->first_caller = lane->process;
    Correlated *last = &lanes->recent[(uint64_t)correlation % RECENT_CORRELATIONS];
    if (!last->lane || last->correlation != correlation ||
        last->lane->is_stream == lane->is_stream) {
        *last = (Correlated){correlation, lane};
        return;
    }
    vote(lanes, lane->is_stream ? lane : last->lane,
         (lane->is_stream ? last->lane : lane)->process);
    last->lane = NULL;
}

static void name_place(Place *place, const ChromeEvent *event)
{
    g_free(place->name);
    place->name = g_strndup(chrome_text(event, TEXT_GIVEN_NAME),
                            MIN(event->texts[TEXT_GIVEN_NAME].length, MAX_ID_BYTES));
}

void chrome_name_process(ChromeLanes *lanes, const ChromeEvent *event)
{
    name_place(place_of(lanes, OF_PROCESS, event), event);
}

void chrome_name_thread(ChromeLanes *lanes, const ChromeEvent *event)
{
    name_place(place_of(lanes, OF_THREAD, event), event);
}

static Process *owner_of(ChromeLanes *lanes, const Lane *stream)
{
    GPtrArray *processes = lanes->timeline->processes;
    if (stream->process)
        return stream->process;
    if (stream->index < lanes->elections->len &&
        g_array_index(lanes->elections, Election, stream->index).leader)
        return g_array_index(lanes->elections, Election, stream->index).leader;
    if (lanes->first_caller)
        return lanes->first_caller;
    return processes->len ? processes->pdata[0] : timeline_add_process(lanes->timeline, 0);
}

static void name_process(Timeline *timeline, const Process *process, const char *name)
{
    if (name && g_str_has_prefix(name, RANK_PREFIX)) {
        char *end;
        uint64_t rank = g_ascii_strtoull(name + strlen(RANK_PREFIX), &end, 10);
        if (g_ascii_isdigit(end[-1]) && g_str_has_prefix(end, ": ") && rank <= INT32_MAX) {
            writer_set_rank(timeline->writer, process->stored, (int32_t)rank);
            name = end + strlen(": ");
        }
    }
    timeline_name_process(timeline, process, name);
}

void chrome_lanes_finish(ChromeLanes *lanes)
{
    GHashTableIter places;
    g_hash_table_iter_init(&places, lanes->places);
    for (void *value; g_hash_table_iter_next(&places, NULL, &value);) {
        Place *place = value;
        if (place->lane && place->lane->is_stream)
            place->lane->process = owner_of(lanes, place->lane);
        else if (place->lane && place->name)
            writer_name_thread(lanes->timeline->writer, place->lane->process->stored,
                               place->lane->tid, place->name);
        else if (place->process)
            name_process(lanes->timeline, place->process, place->name);
    }
}
