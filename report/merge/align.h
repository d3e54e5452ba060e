// A collective ends at nearly the same moment on every rank, so its ends tie their clocks together.
#pragma once

#include "report/write/database.h"

// Takes a time t to t + offset + drift * t.
typedef struct {
    int64_t offset;
    double drift;
} Clock;

int64_t clock_apply(Clock clock, int64_t time);
// `outer` applied after `inner`.
Clock clock_compose(Clock outer, Clock inner);

// The end of one collective on a GPU.
typedef struct {
    int64_t end, duration;
    int64_t event;      // Its id in asight_collectives, or DB_NULL.
    int64_t sequence;   // DB_NULL if the trace does not number them.
    int64_t step;       // The ProfilerStep that launched it, or DB_NULL.
    uint64_t signature; // Of its name and size.
    bool is_mutual;     // No rank can finish before every other has come.
    bool is_matched;
} Mark;

// One rank's collectives in one communicator, in the order of their ends.
typedef struct {
    int64_t key;
    GArray *marks;
    bool is_numbered;
    int64_t error; // Of the clock that its ends are on.
} Channel;

Channel *channel_new(int64_t key);
void channel_free(void *channel);

typedef struct {
    const Mark *own;
    Mark *known;
    uint32_t number; // The place of `known` in its channel.
    const Channel *channel;
} Match;

typedef struct {
    Clock clock;
    int64_t error;   // DB_NULL when there is one match, or when others would do as well.
    GArray *matches; // Empty if there is no alignment.
} Alignment;

// Fits the clock of the channels in `own` to those of the same keys in `known`. `guess` is the
// offset by the wall clock, or DB_NULL. The matches are the caller's to free.
Alignment align(const GPtrArray *own, GHashTable *known, int64_t guess);
