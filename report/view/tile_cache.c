#include "report/view/tile_cache.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MOST_BYTES ((size_t)128 << 20)

enum {
    MOST_BUILDERS = 3,
    BUILDER_NICENESS = 5, // So that frames come first.
};

typedef struct {
    TileCache *cache;
    GThread *thread;
    bool is_building;
    TileKey key;
    atomic_bool drops_tile;
} Builder;

struct TileCache {
    Survey *survey;

    GHashTable *tiles; // By TileKey.
    GArray *new_wishes;
    GHashTable *wished; // So that two rows ask once for a tile that they share.
    size_t bytes;
    uint64_t frame;

    GMutex lock; // Guards the rest.
    GCond changed, rested;
    GArray *wishes; // TileKey, the most urgent first.
    guint next_wish;
    Builder builders[MOST_BUILDERS];
    bool is_ending;
    GPtrArray *built;
    char *filter;
    unsigned filter_number;
    GError *failure;
};

static guint key_hash(const void *data)
{
    const TileKey *key = data;
    uint64_t source = (uintptr_t)key->source.series ^ (uintptr_t)key->source.projected ^
                      (uintptr_t)key->source.curve;
    return (source + ((uint64_t)key->index * 64 + key->shift) * 0x10001) * 0x9E3779B97F4A7C15 >> 32;
}

static gboolean key_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(TileKey)) == 0;
}

static void *build_tiles(void *data)
{
    Builder *builder = data;
    TileCache *cache = builder->cache;
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + BUILDER_NICENESS);
    g_autoptr(Scanner) scanner = scanner_new(cache->survey, &builder->drops_tile);
    g_autoptr(Matcher) filter = NULL;
    unsigned filter_number = 0;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    while (!cache->is_ending) {
        if (cache->next_wish == cache->wishes->len) {
            builder->is_building = false;
            g_cond_broadcast(&cache->rested);
            g_cond_wait(&cache->changed, &cache->lock);
            continue;
        }
        if (filter_number != cache->filter_number) {
            g_clear_pointer(&filter, matcher_free);
            filter = matcher_new(cache->filter);
            filter_number = cache->filter_number;
        }
        TileKey key = builder->key = g_array_index(cache->wishes, TileKey, cache->next_wish++);
        builder->is_building = true;
        builder->drops_tile = false;
        g_mutex_unlock(&cache->lock);
        g_autoptr(Tile) tile = tile_build(scanner, key, filter);
        tile->filter_number = filter_number;
        g_mutex_lock(&cache->lock);
        if (builder->drops_tile)
            continue;
        if (!cache->failure)
            report_check(scanner_report(scanner), &cache->failure);
        g_ptr_array_add(cache->built, g_steal_pointer(&tile));
    }
    return NULL;
}

TileCache *tile_cache_new(Survey *survey)
{
    TileCache *cache = g_new(TileCache, 1);
    *cache = (TileCache){
        .survey = survey,

        .tiles = g_hash_table_new_full(key_hash, key_equal, NULL, (GDestroyNotify)tile_free),
        .new_wishes = g_array_new(FALSE, FALSE, sizeof(TileKey)),
        .wished = g_hash_table_new_full(key_hash, key_equal, g_free, NULL),
        .wishes = g_array_new(FALSE, FALSE, sizeof(TileKey)),
        .built = g_ptr_array_new(),
    };
    g_mutex_init(&cache->lock);
    g_cond_init(&cache->changed);
    g_cond_init(&cache->rested);
    for (guint i = 0; i < MIN(g_get_num_processors(), MOST_BUILDERS); i++) {
        cache->builders[i].cache = cache;
        cache->builders[i].thread = g_thread_new("tiles", build_tiles, &cache->builders[i]);
    }
    return cache;
}

// The caller of these three holds the lock, or the builders have ended.
static void drop_tiles_in_hand(TileCache *cache)
{
    for (int i = 0; i < MOST_BUILDERS; i++)
        cache->builders[i].drops_tile = true;
}

static bool is_at_work(const TileCache *cache)
{
    bool is_building = false;
    for (int i = 0; i < MOST_BUILDERS; i++)
        is_building |= cache->builders[i].is_building;
    return is_building || cache->next_wish < cache->wishes->len;
}

static void take_built(TileCache *cache)
{
    for (guint i = 0; i < cache->built->len; i++) {
        Tile *tile = cache->built->pdata[i];
        const Tile *old = g_hash_table_lookup(cache->tiles, &tile->key);
        cache->bytes += tile_size(tile) - (old ? tile_size(old) : 0);
        tile->last_use = cache->frame;
        g_hash_table_replace(cache->tiles, &tile->key, tile);
    }
    g_ptr_array_set_size(cache->built, 0);
}

void tile_cache_free(TileCache *cache)
{
    g_mutex_lock(&cache->lock);
    cache->is_ending = true;
    drop_tiles_in_hand(cache);
    g_cond_broadcast(&cache->changed);
    g_mutex_unlock(&cache->lock);
    for (int i = 0; i < MOST_BUILDERS && cache->builders[i].thread; i++)
        g_thread_join(cache->builders[i].thread);
    take_built(cache);
    g_hash_table_unref(cache->tiles);
    g_hash_table_unref(cache->wished);
    g_array_unref(cache->new_wishes);
    g_array_unref(cache->wishes);
    g_ptr_array_unref(cache->built);
    g_clear_error(&cache->failure);
    g_mutex_clear(&cache->lock);
    g_cond_clear(&cache->changed);
    g_cond_clear(&cache->rested);
    g_free(cache->filter);
    g_free(cache);
}

void tile_cache_set_filter(TileCache *cache, const char *text)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    if (g_strcmp0(text ? text : "", cache->filter ? cache->filter : "") == 0)
        return;
    g_free(cache->filter);
    cache->filter = g_strdup(text);
    cache->filter_number++;
    drop_tiles_in_hand(cache);
}

// Drops the older half of what the last frame did not use.
static void evict(TileCache *cache)
{
    GHashTableIter tiles;
    double age_sum = 0;
    g_hash_table_iter_init(&tiles, cache->tiles);
    for (Tile *tile; g_hash_table_iter_next(&tiles, NULL, (void **)&tile);)
        age_sum += (double)(cache->frame - tile->last_use) * tile_size(tile);
    double oldest_kept = age_sum / cache->bytes;
    g_hash_table_iter_init(&tiles, cache->tiles);
    for (Tile *tile; g_hash_table_iter_next(&tiles, NULL, (void **)&tile);) {
        if (cache->frame - tile->last_use > oldest_kept) {
            cache->bytes -= tile_size(tile);
            g_hash_table_iter_remove(&tiles);
        }
    }
}

void tile_cache_begin_frame(TileCache *cache)
{
    g_mutex_lock(&cache->lock);
    take_built(cache);
    g_mutex_unlock(&cache->lock);
    if (cache->bytes > MOST_BYTES)
        evict(cache);
    cache->frame++;
    g_array_set_size(cache->new_wishes, 0);
    g_hash_table_remove_all(cache->wished);
}

const Tile *tile_cache_peek(TileCache *cache, TileKey key)
{
    Tile *tile = g_hash_table_lookup(cache->tiles, &key);
    if (tile)
        tile->last_use = cache->frame;
    return tile;
}

const Tile *tile_cache_want(TileCache *cache, TileKey key)
{
    const Tile *tile = tile_cache_peek(cache, key);
    bool is_current = tile && (tile->filter_number == cache->filter_number || key.source.curve);
    if (!is_current && g_hash_table_add(cache->wished, g_memdup2(&key, sizeof key)))
        g_array_append_val(cache->new_wishes, key);
    return tile;
}

guint tile_cache_end_frame(TileCache *cache)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    // What was built during this frame, or is being built, need not be again.
    for (Builder *builder = cache->builders; builder < cache->builders + MOST_BUILDERS; builder++) {
        if (builder->is_building && !builder->drops_tile &&
            !g_hash_table_remove(cache->wished, &builder->key))
            builder->drops_tile = true;
    }
    for (guint i = 0; i < cache->built->len; i++)
        g_hash_table_remove(cache->wished, &((Tile *)cache->built->pdata[i])->key);
    g_array_set_size(cache->wishes, 0);
    cache->next_wish = 0;
    // Projections cost the most, and add the least.
    for (int are_projections = 0; are_projections < 2; are_projections++) {
        for (guint i = 0; i < cache->new_wishes->len; i++) {
            const TileKey *key = &g_array_index(cache->new_wishes, TileKey, i);
            if ((key->source.projected != NULL) == are_projections &&
                g_hash_table_contains(cache->wished, key))
                g_array_append_val(cache->wishes, *key);
        }
    }
    if (cache->wishes->len)
        g_cond_broadcast(&cache->changed);
    return cache->new_wishes->len;
}

bool tile_cache_has_news(TileCache *cache)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return cache->built->len;
}

bool tile_cache_is_idle(TileCache *cache)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return !is_at_work(cache);
}

void tile_cache_wait(TileCache *cache)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    while (is_at_work(cache))
        g_cond_wait(&cache->rested, &cache->lock);
}

bool tile_cache_check(TileCache *cache, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return !cache->failure || fail(error, "%s", cache->failure->message);
}
