#include "report/analysis/ledger.h"

#define STACK_SHARE 0.34
#define LEAST_STACK_SHARE 0.05

enum {
    MAX_SITES = 200 * 1000, // Past this, a new site adds only to the totals.
};

typedef struct {
    Site site;
    int64_t weights[2]; // By Weighing.
} Charge;

static guint hash_site(const void *key)
{
    const Site *site = key;
    guint hash = g_direct_hash(site->place) * 31 + g_direct_hash(site->meaning);
    return (hash * 31 + g_direct_hash(site->stack)) * 31 + site->topic;
}

static gboolean sites_equal(const void *left, const void *right)
{
    const Site *a = left, *b = right;
    return a->topic == b->topic && a->place == b->place && a->meaning == b->meaning &&
           a->stack == b->stack;
}

void ledger_init(Ledger *ledger)
{
    *ledger = (Ledger){.by_site = g_hash_table_new_full(hash_site, sites_equal, g_free, NULL)};
}

void ledger_clear(Ledger *ledger)
{
    g_hash_table_unref(ledger->by_site);
}

void ledger_add(Ledger *ledger, Site site, Amount amount)
{
    Amount *total = &ledger->totals[site.topic];
    total_add(&total->time, amount.time);
    total_add(&total->bytes, amount.bytes);
    total->count += amount.count;
    total->gaps += amount.gaps;
    if (span_length(amount.worst) > span_length(total->worst))
        total->worst = amount.worst;
    if (!site.place)
        return;
    Charge *charge = g_hash_table_lookup(ledger->by_site, &site);
    if (!charge && g_hash_table_size(ledger->by_site) < MAX_SITES)
        g_hash_table_add(ledger->by_site, charge = g_memdup2(&(Charge){site}, sizeof(Charge)));
    if (charge) {
        total_add(&charge->weights[BY_TIME], amount.time);
        charge->weights[BY_COUNT] += amount.count;
    }
}

typedef const void *Aspect(const Site *site);

static const void *label_of(const Site *site)
{
    return site->place->label;
}

static const void *place_of(const Site *site)
{
    return site->place;
}

static const void *operator_of(const Site *site)
{
    return site->place->outermost_operator;
}

static const void *meaning_of(const Site *site)
{
    return site->meaning;
}

static const void *stack_of(const Site *site)
{
    return site->stack;
}

typedef struct {
    const void *key;
    double weight, total;
} Heaviest;

// Ties go by name, so that the answer does not depend on addresses.
static int compare_charges(const void *left, const void *right)
{
    const Site *a = *(const Site *const *)left, *b = *(const Site *const *)right;
    int order = g_strcmp0(a->place->label, b->place->label);
    if (!order)
        order = g_strcmp0(a->place->outermost_operator, b->place->outermost_operator);
    if (!order)
        order =
            g_strcmp0(a->meaning ? a->meaning->text : NULL, b->meaning ? b->meaning->text : NULL);
    if (order || !a->stack || !b->stack)
        return order ? order : !a->stack - !b->stack;
    ORDER_BY(a->stack->line, b->stack->line);
    return 0;
}

// Among the charges with this label, or all if it is NULL. A NULL aspect is never the heaviest.
static Heaviest find_heaviest(const GPtrArray *charges, Weighing weighing, const char *label,
                              Aspect *aspect)
{
    g_autoptr(GHashTable) weights = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Heaviest heaviest = {0};
    for (size_t i = 0; i < charges->len; i++) {
        const Charge *charge = charges->pdata[i];
        if (label && charge->site.place->label != label)
            continue;
        const void *key = aspect(&charge->site);
        double *weight = g_hash_table_lookup(weights, key);
        if (!weight)
            g_hash_table_insert(weights, (void *)key, weight = g_new0(double, 1));
        *weight += (double)charge->weights[weighing];
        heaviest.total += (double)charge->weights[weighing];
        if (key && *weight > heaviest.weight) {
            heaviest.key = key;
            heaviest.weight = *weight;
        }
    }
    return heaviest;
}

// Samples end in many different frames, so a stack's weight is also its callers'. This is the
// deepest that has a large share of all, or else the heaviest.
static const StackNode *find_stack(const GPtrArray *charges, Weighing weighing, const char *label)
{
    Heaviest heaviest = find_heaviest(charges, weighing, label, stack_of);
    g_autoptr(GHashTable) weights = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const StackNode *deepest = NULL;
    for (size_t i = 0; i < charges->len; i++) {
        const Charge *charge = charges->pdata[i];
        const StackNode *node = charge->site.place->label == label ? charge->site.stack : NULL;
        for (; node; node = node->caller) {
            double *weight = g_hash_table_lookup(weights, node);
            if (!weight)
                g_hash_table_insert(weights, (void *)node, weight = g_new0(double, 1));
            *weight += (double)charge->weights[weighing];
            if (*weight > STACK_SHARE * heaviest.total && !node->is_truncation &&
                (!deepest || node->depth > deepest->depth))
                deepest = node;
        }
    }
    return deepest                                                ? deepest
           : heaviest.weight > LEAST_STACK_SHARE * heaviest.total ? heaviest.key
                                                                  : NULL;
}

Culprit ledger_culprit(const Ledger *ledger, int topic, Weighing weighing)
{
    g_autoptr(GPtrArray) charges = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ledger->by_site);
    for (Charge *charge; g_hash_table_iter_next(&iterator, (gpointer *)&charge, NULL);) {
        if (charge->site.topic == topic)
            g_ptr_array_add(charges, charge);
    }
    g_ptr_array_sort(charges, compare_charges);
    Heaviest label = find_heaviest(charges, weighing, NULL, label_of);
    if (!label.key)
        return (Culprit){0};
    Heaviest operation = find_heaviest(charges, weighing, label.key, operator_of);
    Heaviest meaning = find_heaviest(charges, weighing, label.key, meaning_of);
    return (Culprit){
        .place = find_heaviest(charges, weighing, label.key, place_of).key,
        .operator_name = operation.weight > operation.total / 2 ? operation.key : NULL,
        .share = label.weight / label.total,
        .meaning = meaning.weight > meaning.total / 4 ? meaning.key : NULL,
        .stack = find_stack(charges, weighing, label.key),
    };
}
