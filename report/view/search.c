#include "report/view/search.h"

enum {
    FIRST_WINDOW = 1 << ZOOM_FINEST_SHIFT,
    WINDOW_GROWTH = 4,
};

typedef struct {
    Scanner *scanner;
    Matcher *filter;
    Entry from, *found;
    bool is_backward;
} Search;

static int compare_starts(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    ORDER_BY(a->span.start, b->span.start);
    ORDER_BY(a->id, b->id);
    return 0;
}

static int compare_lengths(const void *left, const void *right)
{
    ORDER_BY(span_length(((const Entry *)right)->span), span_length(((const Entry *)left)->span));
    return compare_starts(left, right);
}

static bool consider(Scan *scan, Entry *entry)
{
    Search *search = scan->data;
    int direction = search->is_backward ? -1 : 1;
    if (entry->span.start < scan->time.start ||
        direction * compare_starts(entry, &search->from) <= 0 ||
        !matcher_accepts(search->filter, entry))
        return true;
    if (!search->found->series || direction * compare_starts(entry, search->found) < 0) {
        scanner_keep(search->scanner, entry);
        *search->found = *entry;
    }
    return search->is_backward;
}

bool search_neighbour(Scanner *scanner, Matcher *filter, int64_t from_start, int64_t from_id,
                      bool is_backward, Entry *found)
{
    const Survey *survey = scanner_survey(scanner);
    Search search = {
        scanner, filter, {.span.start = from_start, .id = from_id}, found, is_backward};
    found->series = NULL;
    // Windows grow, so that the cost follows the distance to the match.
    int64_t edge = from_start + is_backward, length = FIRST_WINDOW;
    while (!found->series &&
           (is_backward ? edge > survey->extent.start : edge <= survey->extent.end)) {
        Span window = is_backward ? (Span){edge - length, edge} : (Span){edge, edge + length};
        for (guint i = 0; i < survey->series->len; i++) {
            const Series *series = survey->series->pdata[i];
            if (series->table != TABLE_CPU_SLICES && series->table != TABLE_MEMORY_CHANGES)
                scanner_scan(scanner, &(Scan){series, window, consider, .data = &search});
        }
        edge = is_backward ? window.start : window.end;
        length = MIN(length, TIME_LIMIT / WINDOW_GROWTH) * WINDOW_GROWTH;
    }
    return found->series;
}

bool search_step(Scanner *scanner, const Row *row, int64_t time, bool is_backward, Entry *found)
{
    found->series = NULL;
    for (guint i = 0; i < row->taps->len; i++) {
        const Tap *tap = &g_array_index(row->taps, Tap, i);
        const Series *series = tap->feed->source.series;
        Entry entry = {.span.start = time};
        while (series &&
               (is_backward ? scanner_last(scanner, series, entry.span.start, &entry)
                            : scanner_first(scanner, series, entry.span.start + 1, &entry))) {
            if (found->series && (compare_starts(&entry, found) > 0) != is_backward)
                break;
            if (tap->part == EVERY_PART || tap->part == entry.part)
                *found = entry;
        }
    }
    return found->series;
}

typedef struct {
    Scanner *scanner;
    const EventQuery *query;
    int part;
    GCompareFunc compare;
    GArray *entries;
    Entry cutoff; // Once there are too many, the last that is kept.
} Listing;

static void keep_best(Listing *listing)
{
    g_array_sort(listing->entries, listing->compare);
    if (listing->entries->len > listing->query->limit) {
        g_array_set_size(listing->entries, listing->query->limit);
        listing->cutoff = g_array_index(listing->entries, Entry, listing->query->limit - 1);
    }
}

static bool list_event(Scan *scan, Entry *entry)
{
    Listing *listing = scan->data;
    if (listing->cutoff.series && listing->compare(entry, &listing->cutoff) > 0)
        return listing->query->wants_longest;
    if ((listing->part != EVERY_PART && listing->part != entry->part) ||
        !matcher_accepts(listing->query->filter, entry))
        return true;
    scanner_keep(listing->scanner, entry);
    g_array_append_val(listing->entries, *entry);
    if (listing->entries->len == 2 * listing->query->limit)
        keep_best(listing);
    return true;
}

GArray *search_list(Scanner *scanner, const EventQuery *query, bool *is_cut)
{
    Listing listing = {scanner, query, 0, query->wants_longest ? compare_lengths : compare_starts,
                       g_array_new(FALSE, FALSE, sizeof(Entry))};
    for (guint i = 0; i < query->taps->len; i++) {
        const Tap *tap = &g_array_index(query->taps, Tap, i);
        listing.part = tap->part;
        scanner_scan(scanner,
                     &(Scan){tap->feed->source.series, query->time, list_event, .data = &listing});
    }
    keep_best(&listing);
    *is_cut = listing.cutoff.series;
    return listing.entries;
}

Sheet *search_sheet(const GArray *entries)
{
    static const SheetColumn columns[] = {
        {"Start", SHOW_INSTANT},
        {"Duration", SHOW_TIME},
        {"Kind"},
        {"Name", SHOW_NAME},
        {"Process"},
        {"Where"},
        {"Correlation", SHOW_ID},
    };
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        const Track *track = entry->series->track;
        g_autofree char *process = title_of_process(track->process), *title = title_of_track(track);
        g_autofree char *place =
            track->tid == NO_ID ? g_strdup_printf("GPU %" G_GINT64_FORMAT ", %s", track->gpu, title)
                                : g_strdup(title);
        sheet_add(sheet,
                  (Cell[]){cell_integer(entry->span.start), cell_integer(span_length(entry->span)),
                           cell_text(entry_kind(entry)), cell_text(entry->name->text),
                           cell_text(process), cell_text(place),
                           entry->correlation == NO_ID ? cell_text(NULL)
                                                       : cell_integer(entry->correlation)});
    }
    return sheet;
}
