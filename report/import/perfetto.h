// Perfetto's protobuf traces. Their track events say what Chrome's do, so they go to the same
// reader, as the tokens of a JSON list. perfetto_file.c follows the packets, with their sequences
// and clocks, and perfetto_events.c spells out their tracks and events.
#pragma once

#include "report/import/json_file.h"
#include "report/import/protobuf.h"

enum {
    FIRST_SEQUENCE_CLOCK = 64,
    SEQUENCE_CLOCKS = 4, // Perfetto's own writers use two.
};

typedef struct {
    uint64_t time, unit; // The last time is in units.
    uint64_t offset;     // To the trace's clock.
    bool is_incremental;
} SequenceClock;

// The packets of one writer, which refer to what its earlier ones said.
typedef struct {
    GHashTable *texts; // By id and kind.
    size_t text_bytes;
    uint64_t default_track, default_clock;
    SequenceClock clocks[SEQUENCE_CLOCKS];
} Sequence;

typedef struct {
    const JsonReader *reader;
    GHashTable *sequences;
    GHashTable *tracks;
    size_t text_bytes;
    uint64_t clock_offsets[FIRST_SEQUENCE_CLOCK];
    bool is_ours;
} Perfetto;

bool perfetto_is_likely(const void *start, size_t length);
// A file that ends within a packet leaves the list open.
bool perfetto_read(Chunks *chunks, const JsonReader *reader, GError **error);

// "" for an id that the sequence has not given.
const char *perfetto_interned(const Sequence *sequence, uint32_t kind, uint64_t id);

// perfetto_events.c
void perfetto_track_free(void *data);
void perfetto_add_track(Perfetto *perfetto, Bytes descriptor);
void perfetto_add_event(Perfetto *perfetto, const Sequence *sequence, uint64_t time, Bytes event);
// An event that the reader will count as not imported.
void perfetto_add_unknown(Perfetto *perfetto, const char *phase);
// False if it is not one whole JSON value.
bool perfetto_add_json(Perfetto *perfetto, Bytes json);
