// Time that was lost, by what it was lost to and where in the program.
#pragma once

#include "report/analysis/places.h"

// A topic is a Use, or one of these. That of USE_COPY has only the copies that hold up the host.
enum {
    TOPIC_TINY_KERNELS = USE_COUNT, // Idle after a short kernel, for want of the next.
    TOPIC_LONG_QUEUE,               // Idle for long, with work launched.
    TOPIC_ASYNC_COPY,               // Between host and GPU, with nothing beside it.
    TOPIC_COUNT,
};

typedef struct {
    int topic;
    const Place *place;
    const Meaning *meaning; // Of a call or of work, or NULL.
    const StackNode *stack;
} Site;

typedef struct {
    int64_t time;  // Of the GPU.
    int64_t count; // Of calls or of kernels.
    int64_t bytes;
    int64_t gaps; // That had this as their main cause.
    Span worst;   // The longest gap or operation.
} Amount;

typedef struct {
    Amount totals[TOPIC_COUNT];
    GHashTable *by_site;
} Ledger;

void ledger_init(Ledger *ledger);
void ledger_clear(Ledger *ledger);
void ledger_add(Ledger *ledger, Site site, Amount amount);

// What stands out in a topic. The place is NULL if nothing was charged to it.
typedef struct {
    const Place *place;
    const char *operator_name; // If one has most of the place's share.
    double share;              // Of the topic, that places with this label have.
    const Meaning *meaning;
    const StackNode *stack;
} Culprit;

typedef enum {
    BY_TIME,
    BY_COUNT,
} Weighing;

Culprit ledger_culprit(const Ledger *ledger, int topic, Weighing weighing);
