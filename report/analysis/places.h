// Where in the program a thread was: its open ranges, as a node in a tree of their names.
#pragma once

#include "report/analysis/meanings.h"

typedef struct Place {
    const struct Place *outer; // NULL for the root, where no range is open.
    const Meaning *meaning;
    Use use;           // What its ranges say that the time goes to, or NO_USE.
    const char *phase; // The program's own ranges within the step: "forward > attention", or "".
    const char *outermost_operator; // Or NULL.
    const char *label;              // The phase, or else the operator, or else "".
    int phase_depth;
} Place;

typedef struct Places Places;
Places *places_new(GStringChunk *texts);
void places_free(Places *places);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Places, places_free)

const Place *places_root(const Places *places);
const Place *places_enter(Places *places, const Place *outer, const Meaning *range);
