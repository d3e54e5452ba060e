// This process's file of records. A record is built in memory and appended whole.
#pragma once

#include "acompute/agent/agent.h"

typedef struct {
    FILE *out;
    char *bytes; // These two are as of the last fflush.
    size_t size;
} RecordBuffer;

typedef struct {
    FILE *out; // The buffer's.
    RecordBuffer *buffer;
} Record;

// Keeps the folder's path.
void journal_start(const char *folder);

bool record_begin(Record *record, uint32_t type);
void record_bytes(Record *record, const void *bytes, size_t size);
void record_number(Record *record, uint64_t number);
void record_text(Record *record, const char *text);
// Appends it and frees it. False if it is lost.
bool record_end(Record *record);
void record_discard(Record *record);
