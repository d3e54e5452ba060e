// Keeps the tiles that were drawn lately, and builds those that are wanted on threads of its own,
// so that a frame never waits for the disk. All of its functions are for one thread.
#pragma once

#include "report/view/tile.h"

typedef struct TileCache TileCache;

TileCache *tile_cache_new(Survey *survey);
void tile_cache_free(TileCache *cache);

// Tiles made for an earlier filter stand in until they are made again.
void tile_cache_set_filter(TileCache *cache, const char *text);

// Takes in the new tiles, and drops old ones. Tiles stay valid until the next call.
void tile_cache_begin_frame(TileCache *cache);
// The tile if there is one. Otherwise NULL, and a builder will be asked for it.
const Tile *tile_cache_want(TileCache *cache, TileKey key);
const Tile *tile_cache_peek(TileCache *cache, TileKey key);
// Gives the builders this frame's wishes in place of the last's. Returns how many there are.
guint tile_cache_end_frame(TileCache *cache);

// Whether another frame would have more of its tiles.
bool tile_cache_has_news(TileCache *cache);
bool tile_cache_is_idle(TileCache *cache);
// Blocks until the builders have nothing to do.
void tile_cache_wait(TileCache *cache);
// False once a builder has met damage.
bool tile_cache_check(TileCache *cache, GError **error);
