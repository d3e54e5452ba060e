// Everything that a report says of one event.
#pragma once

#include "report/view/links.h"

typedef struct {
    GPtrArray *facts; // A name, then its value, and so on.
    GArray *links;    // Link
    GArray *ranges;   // Entry: those around it or its launch, outermost first.
    guint inferred;   // How many of the first of those were open on another thread.
    GPtrArray *stack; // Its own or its launch's, innermost first.
} Details;

Details *details_new(Scanner *scanner, const Entry *entry);
void details_free(Details *details); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Details, details_free)

// The acu command that profiles this launch of a kernel. Newly allocated.
char *details_acu_command(Scanner *scanner, const Entry *kernel);
