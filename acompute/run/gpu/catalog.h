// All the metrics of one of NVIDIA's chips, as CUPTI lists them. It needs no GPU.
#pragma once

#include "common/error.h"

typedef struct Catalog Catalog;

// By a chip's name such as GH100, in either case.
Catalog *catalog_open(const char *chip, GError **error);
void catalog_free(Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

// The first chip of a compute capability such as 90, or NULL. The others have the same metrics.
const char *catalog_chip_for(int capability);

typedef enum {
    CATALOG_BASE,  // With no suffix.
    CATALOG_USUAL, // With the first suffixes, such as .sum and .pct.
    CATALOG_WHOLE,
} CatalogDepth;

// The caller frees the array.
GPtrArray *catalog_names(Catalog *catalog, CatalogDepth depth);
bool catalog_has(Catalog *catalog, const char *name);
// These take a name with or without its suffix. NULL if it is not known.
const char *catalog_unit(Catalog *catalog, const char *name);
const char *catalog_description(Catalog *catalog, const char *name);
