#include "report/merge/align.h"

#include "report/stats/spans.h"
#include "report/write/state.h"

#include <math.h>

#define MAX_DRIFT 1e-3 // Crystals are within a tenth of this.

enum {
    MIN_DRIFT_MATCHES = 8,
    MIN_MATCHES = 3,
    // For collectives that have no numbers.
    TOLERANCE_NS = 1000 * 1000,
    FINEST_NS = 2000,
    PROBES = 5,
    REACH = 48, // A probe's match is looked for this many places to each side of a guess.
    NEIGHBOURS = 24,
    SAMPLED_MATCHES = 128,
};

static int64_t bounded(double time)
{
    return llround(CLAMP(time, (double)-MAX_SESSION_NS, (double)MAX_SESSION_NS));
}

int64_t clock_apply(Clock clock, int64_t time)
{
    time = CLAMP(time, -MAX_SESSION_NS, MAX_SESSION_NS);
    return time + clock.offset + bounded(clock.drift * (double)time);
}

Clock clock_compose(Clock outer, Clock inner)
{
    int64_t offset = clock_apply(outer, inner.offset);
    return (Clock){CLAMP(offset, -MAX_SESSION_NS, MAX_SESSION_NS),
                   outer.drift + inner.drift + outer.drift * inner.drift};
}

Channel *channel_new(int64_t key)
{
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){key, g_array_new(FALSE, FALSE, sizeof(Mark)), true};
    return channel;
}

void channel_free(void *channel)
{
    g_array_unref(((Channel *)channel)->marks);
    g_free(channel);
}

static Mark *mark_at(const Channel *channel, size_t place)
{
    return &g_array_index(channel->marks, Mark, place);
}

static int compare_reals(const void *left, const void *right)
{
    ORDER_BY(*(const double *)left, *(const double *)right);
    return 0;
}

// Sorts the values.
static double quantile(double *values, size_t count, double share)
{
    qsort(values, count, sizeof *values, compare_reals);
    double place = share * (double)(count - 1);
    return share == 0.5 ? (values[(size_t)place] + values[(size_t)ceil(place)]) / 2
                        : values[(size_t)ceil(place)];
}

static int compare_matches(const void *left, const void *right)
{
    ORDER_BY(((const Match *)left)->own->end, ((const Match *)right)->own->end);
    return 0;
}

static double residual(Clock clock, const Match *match)
{
    return (double)(match->known->end - clock_apply(clock, match->own->end));
}

// Leaves in `scratch` how far each match is from the clock.
static Clock fit_offset(const Match *matches, size_t count, double drift, double *scratch)
{
    for (size_t i = 0; i < count; i++)
        scratch[i] = residual((Clock){0, drift}, &matches[i]);
    Clock clock = {bounded(quantile(scratch, count, 0.5)), drift};
    for (size_t i = 0; i < count; i++)
        scratch[i] = fabs(scratch[i] - (double)clock.offset);
    return clock;
}

// The median of the slopes between matches half the run apart, if noise cannot explain it.
static double fit_drift(const Match *matches, size_t count, double *scratch)
{
    size_t half = count / 2;
    if (count < MIN_DRIFT_MATCHES)
        return 0;
    for (size_t i = 0; i < half; i++) {
        const Match *early = &matches[i], *late = &matches[count - half + i];
        scratch[i] = (residual((Clock){0}, late) - residual((Clock){0}, early)) /
                     (double)MAX(late->own->end - early->own->end, 1);
    }
    double drift = quantile(scratch, half, 0.5);
    double span = (double)(matches[count - 1].own->end - matches[0].own->end);
    fit_offset(matches, count, drift, scratch);
    // A slope's standard error is about 8 median deviations over the span and the count's root.
    double noise = 8 * quantile(scratch, count, 0.5) / (span * sqrt((double)count));
    return fabs(drift) > 3 * noise && fabs(drift) <= MAX_DRIFT ? drift : 0;
}

// Medians throughout, so that a few ends far from their peers' move nothing.
static Alignment fit(GArray *matches)
{
    g_autoptr(GArray) mutual = g_array_new(FALSE, FALSE, sizeof(Match));
    int64_t inherited = 0;
    g_array_sort(matches, compare_matches);
    for (unsigned i = 0; i < matches->len; i++) {
        const Match *match = &g_array_index(matches, Match, i);
        if (match->own->is_mutual)
            g_array_append_val(mutual, *match);
        inherited = MAX(inherited, match->channel->error);
    }
    const GArray *used = mutual->len >= MIN_MATCHES ? mutual : matches;
    if (!used->len)
        return (Alignment){.error = DB_NULL, .matches = matches};
    const Match *first = (const Match *)used->data;
    g_autofree double *scratch = g_new(double, used->len);
    Clock clock = fit_offset(first, used->len, fit_drift(first, used->len, scratch), scratch);
    int64_t error = bounded(quantile(scratch, used->len, 0.95) + (double)inherited);
    return (Alignment){clock, used->len > 1 ? error : DB_NULL, matches};
}

static void add_match(GArray *matches, const Mark *own, const Channel *known, size_t place)
{
    Match match = {own, mark_at(known, place), place, known};
    g_array_append_val(matches, match);
}

static void match_by_number(const Channel *own, const Channel *known, GArray *matches)
{
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < known->marks->len; i++)
        g_hash_table_insert(places, GSIZE_TO_POINTER(mark_at(known, i)->sequence),
                            GSIZE_TO_POINTER(i + 1));
    for (size_t i = 0; i < own->marks->len; i++) {
        size_t place = GPOINTER_TO_SIZE(
            g_hash_table_lookup(places, GSIZE_TO_POINTER(mark_at(own, i)->sequence)));
        if (place)
            add_match(matches, mark_at(own, i), known, place - 1);
    }
}

// Of the first that ends at or after the time.
static size_t place_of(const Channel *channel, int64_t time)
{
    size_t low = 0;
    for (size_t high = channel->marks->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (mark_at(channel, middle)->end < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool may_match(const Mark *a, const Mark *b)
{
    return a->signature == b->signature &&
           (a->step == b->step || a->step == DB_NULL || b->step == DB_NULL);
}

// The nearest like it within the tolerance, or NULL.
static const Mark *nearest(const Channel *known, const Mark *own, Clock clock)
{
    int64_t time = clock_apply(clock, own->end), distance = TOLERANCE_NS;
    size_t middle = place_of(known, time);
    const Mark *best = NULL;
    for (size_t i = middle - MIN(middle, 4); i < MIN(middle + 4, known->marks->len); i++) {
        const Mark *mark = mark_at(known, i);
        if (may_match(own, mark) && llabs(mark->end - time) < distance) {
            best = mark;
            distance = llabs(mark->end - time);
        }
    }
    return best;
}

typedef struct {
    const Channel *own, *known;
    size_t probe;
    Clock clock;
    double score;
} Search;

// A step later, a loop's collectives end at much the same times. But only the true offset repeats
// their jitter too, so each close match counts for more the closer it is.
static void try_match(Search *best, size_t probe, size_t place)
{
    const Channel *own = best->own, *known = best->known;
    if (place >= known->marks->len || !may_match(mark_at(own, probe), mark_at(known, place)))
        return;
    Clock clock = {mark_at(known, place)->end - mark_at(own, probe)->end};
    double score = 0;
    for (size_t i = probe - MIN(probe, NEIGHBOURS); i < MIN(probe + NEIGHBOURS, own->marks->len);
         i++) {
        const Mark *other = nearest(known, mark_at(own, i), clock);
        if (other)
            score += log(
                (double)TOLERANCE_NS /
                (double)MAX(llabs(other->end - mark_at(own, i)->end - clock.offset), FINEST_NS));
    }
    // The likelier guesses come first, and keep a tie.
    if (score > 1.05 * best->score)
        *best = (Search){own, known, probe, clock, score};
}

static Search search(const Channel *own, const Channel *known, int64_t guess)
{
    Search best = {own, known};
    for (size_t distance = 0; distance <= REACH; distance++) {
        for (size_t i = 0; i < PROBES; i++) {
            // From the middle outwards.
            size_t probe = (2 * ((i + PROBES / 2) % PROBES) + 1) * own->marks->len / PROBES / 2;
            size_t by_time =
                guess == DB_NULL ? probe : place_of(known, mark_at(own, probe)->end + guess);
            try_match(&best, probe, probe + distance);
            try_match(&best, probe, probe - distance);
            if (by_time != probe) {
                try_match(&best, probe, by_time + distance);
                try_match(&best, probe, by_time - distance);
            }
        }
    }
    return best;
}

// Of several that are nearest to one known end, the closest has it.
static void match_by_time(const Channel *own, size_t from, size_t until, const Channel *known,
                          Clock clock, GArray *matches)
{
    for (size_t i = from; i < until; i++) {
        const Mark *mark = nearest(known, mark_at(own, i), clock);
        if (!mark)
            continue;
        add_match(matches, mark_at(own, i), known, mark - mark_at(known, 0));
        Match *last = &g_array_index(matches, Match, matches->len - 1);
        if (matches->len > 1 && last[-1].known == mark)
            g_array_remove_index(
                matches,
                matches->len - 1 - (fabs(residual(clock, last)) < fabs(residual(clock, last - 1))));
    }
}

// Outwards from the probe, so that drift is known before it matters. Ends that meet by chance are
// spread over the whole tolerance.
static bool grow(const Search *found, Clock *clock)
{
    size_t count = found->own->marks->len, possible = MIN(count, found->known->marks->len);
    bool is_sound = false;
    *clock = found->clock;
    for (size_t reach = NEIGHBOURS; reach < 2 * count || reach == NEIGHBOURS; reach *= 2) {
        g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(Match));
        match_by_time(found->own, found->probe - MIN(found->probe, reach),
                      MIN(found->probe + reach, count), found->known, *clock, matches);
        Alignment fitted = fit(matches);
        *clock = matches->len ? fitted.clock : *clock;
        is_sound = matches->len >= MAX(MIN_MATCHES, possible / 4) &&
                   fitted.error - found->known->error < TOLERANCE_NS / 2;
    }
    return found->score > 0 && is_sound;
}

// Pairs each with the one `shift` places on, or up to `limit` of them spread evenly. Adds nothing
// if any two differ, or if half of the shorter series is left over.
static bool match_in_order(const Channel *own, const Channel *known, int64_t shift, int64_t limit,
                           GArray *matches)
{
    int64_t from = MAX(-shift, 0), count = MIN(own->marks->len, known->marks->len - shift) - from;
    if (2 * count <= MIN(own->marks->len, known->marks->len))
        return false;
    unsigned first = matches->len;
    for (int64_t i = 0, taken = MIN(count, limit); i < taken; i++) {
        int64_t place = from + i * count / taken;
        if (!may_match(mark_at(own, place), mark_at(known, place + shift))) {
            g_array_set_size(matches, first);
            return false;
        }
        add_match(matches, mark_at(own, place), known, place + shift);
    }
    return true;
}

typedef struct {
    int64_t shift; // DB_NULL if none serves.
    int64_t error;
    bool has_rival; // Another fits about as well.
} Order;

// Two whole traces differ only in where they begin. The wrong shift adds the steps' jitter to the
// error, and that adds up over a run.
static Order find_order(const Channel *own, const Channel *known, int64_t guess)
{
    size_t middle = own->marks->len / 2;
    int64_t by_time = guess == DB_NULL
                          ? 0
                          : (int64_t)(place_of(known, mark_at(own, middle)->end + guess) - middle);
    Order best = {DB_NULL, INT64_MAX};
    for (int64_t distance = 0; distance <= REACH; distance++) {
        int64_t shifts[] = {distance, -distance, by_time + distance, by_time - distance};
        for (int i = 0; i < (by_time ? 4 : 2); i++) {
            g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(Match));
            if (shifts[i] == best.shift ||
                !match_in_order(own, known, shifts[i], SAMPLED_MATCHES, matches) ||
                (shifts[i] && matches->len < MIN_MATCHES))
                continue;
            int64_t error = MAX(fit(matches).error, known->error) - known->error + FINEST_NS;
            // By chance, the errors of so few matches differ by up to this factor.
            double chance = 1 + 2.5 / sqrt(matches->len);
            if ((double)error * chance < (double)best.error)
                best = (Order){shifts[i], error};
            else
                best.has_rival |= (double)error < (double)best.error * chance;
        }
    }
    return best;
}

// Ranks count their steps alike, which tells more than the wall clock does.
static int64_t guess_by_steps(const Channel *own, const Channel *known, int64_t guess)
{
    for (size_t i = 0, j = 0; i < own->marks->len && j < known->marks->len;) {
        const Mark *ours = mark_at(own, i), *theirs = mark_at(known, j);
        if (ours->step == theirs->step && ours->step != DB_NULL)
            return theirs->end - ours->end;
        ++*(ours->step < theirs->step ? &i : &j);
    }
    return guess;
}

// Ends can be further apart than the tolerance, so where the times agree with an order, that
// decides.
static void match_by_clock(const Channel *own, const Channel *known, Clock clock, GArray *matches)
{
    g_autoptr(GArray) near = g_array_new(FALSE, FALSE, sizeof(Match));
    match_by_time(own, 0, own->marks->len, known, clock, near);
    if (!near->len)
        return;
    const Match *all = (const Match *)near->data;
    int64_t shift = all[near->len / 2].number - (all[near->len / 2].own - mark_at(own, 0));
    unsigned in_order = 0;
    for (unsigned i = 0; i < near->len; i++)
        in_order += all[i].number - (all[i].own - mark_at(own, 0)) == shift;
    if (in_order < near->len || !match_in_order(own, known, shift, INT64_MAX, matches))
        g_array_append_vals(matches, all, near->len);
}

// For the first channel, with no clock to go by. A trace that has holes fits no order. False if
// other matches would do as well.
static bool match_blind(const Channel *own, const Channel *known, int64_t guess, GArray *matches)
{
    guess = guess_by_steps(own, known, guess);
    Order order = find_order(own, known, guess);
    if (order.error < TOLERANCE_NS && match_in_order(own, known, order.shift, INT64_MAX, matches))
        return !order.has_rival;
    Search found = search(own, known, guess);
    Clock clock;
    if (grow(&found, &clock)) {
        match_by_time(own, 0, own->marks->len, known, clock, matches);
        return true;
    }
    return order.shift == DB_NULL || !match_in_order(own, known, order.shift, INT64_MAX, matches) ||
           !order.has_rival;
}

static int compare_sizes(const void *left, const void *right)
{
    ORDER_BY(((const Search *)right)->own->marks->len, ((const Search *)left)->own->marks->len);
    return 0;
}

Alignment align(const GPtrArray *own, GHashTable *known, int64_t guess)
{
    GArray *matches = g_array_new(FALSE, FALSE, sizeof(Match));
    g_autoptr(GArray) unnumbered = g_array_new(FALSE, FALSE, sizeof(Search));
    for (unsigned i = 0; i < own->len; i++) {
        Search pair = {own->pdata[i]};
        pair.known = g_hash_table_lookup(known, GSIZE_TO_POINTER(pair.own->key));
        if (pair.known && pair.own->is_numbered && pair.known->is_numbered)
            match_by_number(pair.own, pair.known, matches);
        else if (pair.known)
            g_array_append_val(unnumbered, pair);
    }
    g_array_sort(unnumbered, compare_sizes);
    const Search *pairs = (const Search *)unnumbered->data;
    unsigned done = 0;
    bool is_certain = true;
    for (; !matches->len && done < unnumbered->len; done++)
        is_certain = match_blind(pairs[done].own, pairs[done].known, guess, matches);
    Clock clock = done < unnumbered->len ? fit(matches).clock : (Clock){0};
    for (; done < unnumbered->len; done++)
        match_by_clock(pairs[done].own, pairs[done].known, clock, matches);
    Alignment alignment = fit(matches);
    alignment.error = is_certain ? alignment.error : DB_NULL;
    return alignment;
}
