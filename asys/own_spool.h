// A spool for a thread of asys that watches the program from outside. Its records are then kept,
// recovered and counted when lost as any guest's are.
#pragma once

#include "collect/session_folder.h"
#include "hgpti/spool.h"

// In place of a process's serial.
#define OWN_SPOOL_SERIAL UINT64_MAX

// For one thread at a time.
typedef struct {
    SpoolTarget target;
    Spool spool;
} OwnSpool;

void own_spool_open(OwnSpool *own, const SessionFolder *folder);
void own_spool_close(OwnSpool *own);

// `record` is a sample or a slice that names its ObservedProcess, a metric or a diagnostic.
void own_spool_append(OwnSpool *own, const void *record);
// `count` records were lost, or with 0, something happened that the user should know.
void own_spool_diagnose(OwnSpool *own, const char *keyword, uint64_t count, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
