// Chooses how each source gets on to the first one's clock. Only one rank's collectives are kept
// for each communicator, so time and memory grow with the ranks and no faster.

#include "report/merge/source.h"

enum {
    // Two clocks of one host that are this close to their wall clock's difference are one clock.
    SAME_BOOT_NS = 50 * 1000 * 1000,
    SLACK_NS = 100 * 1000,
    // Collectives that leave more error than this are not the same ones, and NTP does better.
    WORST_FIT_NS = 50 * 1000 * 1000,
};

typedef struct {
    GPtrArray *sources;
    GHashTable *channels; // By key, on the reference's clock.
    GHashTable *owners;   // Of the channels that have no numbers.
    GHashTable *hosts;    // The first aligned source of each.
    const Source *dated;  // The first aligned one that has a wall clock.
    bool can_number;
} Clocks;

static int64_t difference(int64_t a, int64_t b)
{
    int64_t result;
    if (a == DB_NULL || b == DB_NULL || __builtin_sub_overflow(a, b, &result))
        return DB_NULL;
    return result > -MAX_SESSION_NS && result < MAX_SESSION_NS ? result : DB_NULL;
}

static int64_t wall_clock_offset(const Clocks *clocks, const Source *source)
{
    int64_t later =
        clocks->dated ? difference(source->start_utc, clocks->dated->start_utc) : DB_NULL;
    return later == DB_NULL ? DB_NULL : clock_compose(clocks->dated->clock, (Clock){later}).offset;
}

// A source that is aligned, and was recorded on the same clock.
static const Source *find_neighbour(const Clocks *clocks, const Source *source, Clock *clock)
{
    const Source *other = source->host ? g_hash_table_lookup(clocks->hosts, source->host) : NULL;
    int64_t later = other ? difference(source->start_clock, other->start_clock) : DB_NULL;
    int64_t slip =
        other ? difference(later, difference(source->start_utc, other->start_utc)) : DB_NULL;
    if (slip == DB_NULL || llabs(slip) > SAME_BOOT_NS)
        return NULL;
    *clock = clock_compose(other->clock, (Clock){later});
    return other;
}

// Ranks can finish far apart, as when they take turns on one GPU. But none can finish before
// another has begun.
static bool is_possible(Clock clock, const GArray *matches)
{
    int64_t votes = 0;
    for (unsigned i = 0; i < matches->len; i++) {
        const Match *match = &g_array_index(matches, Match, i);
        int64_t later = clock_apply(clock, match->own->end) - match->known->end;
        int64_t allowed = later > 0 ? match->own->duration : match->known->duration;
        if (match->own->is_mutual)
            votes += llabs(later) <= allowed + match->channel->error + SLACK_NS ? 1 : -1;
    }
    return votes >= 0;
}

static void number_matches(Source *source, const GArray *matches)
{
    for (unsigned i = 0; i < matches->len; i++) {
        const Match *match = &g_array_index(matches, Match, i);
        match->known->is_matched = true;
        if (match->own->sequence == DB_NULL)
            pairs_add(source->sequences, 0, match->own->event,
                      match->channel->is_numbered ? match->known->sequence : match->number);
    }
}

// Takes the channels that no earlier source had.
static void adopt(Clocks *clocks, Source *source, GPtrArray *channels)
{
    for (unsigned i = channels->len; i-- > 0;) {
        Channel *channel = channels->pdata[i];
        if (g_hash_table_contains(clocks->channels, GSIZE_TO_POINTER(channel->key)))
            continue;
        g_ptr_array_steal_index_fast(channels, i);
        for (unsigned j = 0; j < channel->marks->len; j++) {
            Mark *mark = &g_array_index(channel->marks, Mark, j);
            mark->end = clock_apply(source->clock, mark->end);
        }
        channel->error = MAX(source->error, 0);
        g_hash_table_insert(clocks->channels, GSIZE_TO_POINTER(channel->key), channel);
        if (!channel->is_numbered)
            g_hash_table_insert(clocks->owners, channel, source);
    }
    if (source->host && source->start_clock != DB_NULL &&
        !g_hash_table_contains(clocks->hosts, source->host))
        g_hash_table_insert(clocks->hosts, source->host, source);
    if (!clocks->dated && source->start_utc != DB_NULL)
        clocks->dated = source;
}

static void settle(Source *source, const char *alignment, Clock clock, int64_t error)
{
    source->alignment = alignment;
    source->clock = clock;
    source->error = error;
}

// Without `must`, it is left for later unless something better than the wall clock serves.
static void choose_clock(Clocks *clocks, Source *source, const GPtrArray *channels, bool must)
{
    int64_t guess = wall_clock_offset(clocks, source);
    Alignment fitted = align(channels, clocks->channels, guess);
    g_autoptr(GArray) matches = fitted.matches;
    if (fitted.error > WORST_FIT_NS && guess != DB_NULL)
        g_array_set_size(matches, 0);
    Clock shared;
    const Source *neighbour = find_neighbour(clocks, source, &shared);
    if (source == clocks->sources->pdata[0])
        settle(source, "reference", (Clock){0}, 0);
    else if (neighbour && is_possible(shared, matches))
        settle(source, "host clock", shared, neighbour->error);
    else if (matches->len)
        settle(source, "collectives", fitted.clock, fitted.error);
    else if (must)
        settle(source, guess == DB_NULL ? "start" : "wall clock",
               (Clock){guess == DB_NULL ? 0 : guess}, DB_NULL);
    source->match_count = matches->len;
    if (fitted.error != DB_NULL)
        number_matches(source, matches);
}

// How much there is to align it by.
static unsigned count_leads(const Clocks *clocks, const Source *source)
{
    unsigned count = source->host && g_hash_table_contains(clocks->hosts, source->host);
    for (unsigned i = 0; i < source->keys->len; i++)
        count += g_hash_table_contains(clocks->channels,
                                       GSIZE_TO_POINTER(g_array_index(source->keys, int64_t, i)));
    return count;
}

static bool try_source(Clocks *clocks, Source *source, bool must, GError **error)
{
    if (!must && source->keys && count_leads(clocks, source) == source->leads_tried)
        return true;
    g_autoptr(Report) report = native_file_open(source->file, error);
    if (!report)
        return false;
    bool has_one_lane;
    g_autoptr(GPtrArray) channels = channels_read(report, &has_one_lane);
    if (!report_check(report, error))
        return false;
    clocks->can_number &= has_one_lane;
    if (!source->keys) {
        source->keys = g_array_new(FALSE, FALSE, sizeof(int64_t));
        for (unsigned i = 0; i < channels->len; i++)
            g_array_append_val(source->keys, ((Channel *)channels->pdata[i])->key);
    }
    source->leads_tried = count_leads(clocks, source);
    choose_clock(clocks, source, channels, must);
    if (source->alignment)
        adopt(clocks, source, channels);
    return true;
}

// A source may share a communicator only with one that comes later, so this goes round until no
// more can be tied in. Then the first that is left starts an island of its own.
static bool align_all(Clocks *clocks, GError **error)
{
    for (bool is_stuck = true, is_done = false; !is_done;) {
        bool must = is_stuck;
        is_stuck = is_done = true;
        for (unsigned i = 0; i < clocks->sources->len; i++) {
            Source *source = clocks->sources->pdata[i];
            if (source->alignment)
                continue;
            if (!try_source(clocks, source, must, error))
                return false;
            must = false;
            is_stuck &= !source->alignment;
            is_done &= source->alignment != NULL;
        }
    }
    return true;
}

static void number_own_marks(void *key, void *owner, void *unused)
{
    const Channel *channel = key;
    for (unsigned i = 0; i < channel->marks->len; i++) {
        const Mark *mark = &g_array_index(channel->marks, Mark, i);
        if (mark->is_matched && mark->sequence == DB_NULL)
            pairs_add(((Source *)owner)->sequences, 0, mark->event, i);
    }
}

bool sources_align(GPtrArray *sources, GError **error)
{
    g_autoptr(GHashTable) channels = g_hash_table_new_full(NULL, NULL, NULL, channel_free);
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    Clocks clocks = {sources, channels, owners, hosts, .can_number = true};
    if (!align_all(&clocks, error))
        return false;
    g_hash_table_foreach(owners, number_own_marks, NULL);
    int64_t earliest = INT64_MAX;
    for (unsigned i = 0; i < sources->len; i++) {
        const Source *source = sources->pdata[i];
        earliest = MIN(earliest, clock_apply(source->clock, source->first_time));
    }
    for (unsigned i = 0; i < sources->len; i++) {
        Source *source = sources->pdata[i];
        source->clock.offset -= earliest;
        // Numbers for some ranks of a file and not for others would mislead.
        if (!clocks.can_number)
            g_clear_pointer(&source->sequences, pairs_free);
    }
    return true;
}
