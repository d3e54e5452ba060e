#include "report/analysis/places.h"

enum {
    MAX_PHASE_DEPTH = 3,
    MAX_PLACES = 200 * 1000, // Past this, a new range counts as the one around it.
};

struct Places {
    GStringChunk *texts;
    GHashTable *all;
    Place root;
};

static guint hash_place(const void *key)
{
    const Place *place = key;
    return g_direct_hash(place->outer) * 31 + g_direct_hash(place->meaning);
}

static gboolean places_equal(const void *left, const void *right)
{
    const Place *a = left, *b = right;
    return a->outer == b->outer && a->meaning == b->meaning;
}

Places *places_new(GStringChunk *texts)
{
    const char *nothing = g_string_chunk_insert_const(texts, "");
    Places *places = g_new(Places, 1);
    *places = (Places){texts,
                       g_hash_table_new_full(hash_place, places_equal, g_free, NULL),
                       {.use = NO_USE, .phase = nothing, .label = nothing}};
    return places;
}

void places_free(Places *places)
{
    g_hash_table_unref(places->all);
    g_free(places);
}

const Place *places_root(const Places *places)
{
    return &places->root;
}

static void extend_phase(Places *places, Place *place, const char *name)
{
    if (place->phase_depth == MAX_PHASE_DEPTH)
        return;
    g_autofree char *phase =
        g_strconcat(place->phase, place->phase_depth++ ? " > " : "", name, NULL);
    place->phase = g_string_chunk_insert_const(places->texts, phase);
}

const Place *places_enter(Places *places, const Place *outer, const Meaning *range)
{
    Place *place = g_hash_table_lookup(places->all, &(Place){outer, range});
    if (place)
        return place;
    if (g_hash_table_size(places->all) == MAX_PLACES)
        return outer;
    bool marks_step = range->traits & TRAIT_MARKS_STEP;
    place = g_memdup2(marks_step ? &places->root : outer, sizeof *place);
    place->outer = outer;
    place->meaning = range;
    // A compiler runs operators, and a loader can collect garbage.
    if (!marks_step && (place->use == NO_USE || range->use == IDLE_GARBAGE_COLLECTION))
        place->use = range->use;
    if (range->traits & (TRAIT_OPERATOR | TRAIT_LIBRARY)) {
        if (!place->outermost_operator)
            place->outermost_operator = range->text;
    } else if (!(range->traits & TRAIT_FUNCTION) && !marks_step) {
        extend_phase(places, place, range->text);
    }
    bool is_bare = !*place->phase && place->outermost_operator;
    place->label = is_bare ? place->outermost_operator : place->phase;
    g_hash_table_add(places->all, place);
    return place;
}
