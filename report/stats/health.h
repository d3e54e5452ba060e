// What a report lacks, as its reader should be told.
#pragma once

#include "report/reader.h"

// Whole sentences, fit for a terminal.
typedef struct {
    GPtrArray *warnings; // That it is incomplete, and each loss.
    GPtrArray *notes;
    size_t stack_count; // The last of the notes, which are the native stacks at a stall.
} Health;

// What must be said of its times, or NULL.
const char *health_time_caveat(Report *report);

Health health_read(Report *report);
void health_clear(Health *health);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Health, health_clear)
