// Events in a nameless file, to be read in order of time as often as needed, in bounded memory.
#pragma once

#include "report/analysis/meanings.h"

// Of entries with the same times, the earlier kind comes first.
typedef enum {
    ENTRY_RANGE,
    ENTRY_COLLECTIVE, // The host's call.
    ENTRY_CALL_STACK, // Of the call that has the same times.
    ENTRY_CALL,
    ENTRY_OVERHEAD,
    ENTRY_PYTHON_SAMPLE,
    ENTRY_NATIVE_SAMPLE, // Or an OS call.
    ENTRY_WORK,
} EntryKind;

typedef struct {
    Span span;
    const Meaning *meaning;
    int64_t correlation;
    union {
        const StackNode *stack;
        int64_t bytes; // Of a copy.
        int64_t graph; // Of a kernel that is a graph's node.
    };
    uint32_t reel;        // Each is read by itself.
    uint32_t thread : 24; // An index in its process.
    uint32_t kind : 4;
    uint32_t is_in_graph : 1;
    uint32_t may_overlap : 1; // A start/end range, which need not nest.
} Entry;

typedef struct Tape Tape;

Tape *tape_new(GError **error);
void tape_free(Tape *tape);
uint32_t tape_add_reel(Tape *tape);
// Add every entry before reading any.
void tape_add(Tape *tape, const Entry *entry);
// Failure is sticky: after it entries are dropped, and none come out.
bool tape_check(const Tape *tape, GError **error);

// Gives a reel's entries by start, and then the longest first.
typedef struct TapeReader TapeReader;
TapeReader *tape_read(Tape *tape, uint32_t reel);
void tape_reader_free(TapeReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TapeReader, tape_reader_free)

// NULL after the last. The entry lasts until the next is taken.
const Entry *tape_peek(const TapeReader *reader);
bool tape_take(TapeReader *reader, Entry *entry);
