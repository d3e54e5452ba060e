// The sections of the details page, and the sets that group them.
#pragma once

#include "report/compute/reader.h"

#include <stdint.h>

// Each set includes those before it.
typedef enum {
    SET_DEFAULT,
    SET_DETAILED,
    SET_FULL,
    SET_COUNT,
} SectionSet;

typedef enum {
    SECTION_SPEED_OF_LIGHT,
    SECTION_ROOFLINE,
    SECTION_COMPUTE,
    SECTION_MEMORY,
    SECTION_LAUNCH,
    SECTION_OCCUPANCY,
    SECTION_MEMORY_TABLES,
    SECTION_SCHEDULER,
    SECTION_WARP_STATE,
    SECTION_INSTRUCTIONS,
    SECTION_SOURCE,
    SECTION_MEMORY_CHART,
    SECTION_COUNT,
} SectionId;

typedef uint32_t SectionMask;
#define SECTION_BIT(id) ((SectionMask)1 << (id))

typedef struct {
    const char *label;
    MetricId metric;
    bool is_for_gpus; // The built-in device does not even list it as unavailable.
} SectionItem;

typedef struct {
    const char *identifier;
    const char *title;
    SectionSet set;
    const SectionItem *items; // Ends with a NULL label.
} Section;

extern const Section sections[SECTION_COUNT];
extern const char *const set_names[SET_COUNT];

// Each back end leaves out some rows that only the other could fill.
bool section_item_is_for(const SectionItem *item, bool is_gpu);
bool section_item_applies(const SectionItem *item, const Launch *launch);

SectionMask sections_of_set(SectionSet set);
// Each adds to *mask, or suggests near names. A section may be "regex:" and a pattern.
bool sections_choose_set(SectionMask *mask, const char *word, GError **error);
bool sections_choose(SectionMask *mask, const char *word, GError **error);
// Identifiers joined with `separator`. Newly allocated.
char *sections_join(SectionMask mask, const char *separator);
