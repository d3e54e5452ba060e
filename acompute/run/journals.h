// Follows the journals in a folder as they appear and grow.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t id; // The report's, or 0 until it has one.
    int pid;
    uint64_t pid_namespace;
    const char *name;
} CountedProcess;

// How one process's records are read. Each function but the first is given what that returned.
typedef struct {
    void *(*open)(void *data);
    bool (*take)(void *reader, uint32_t type, const void *fields, size_t size); // False if damaged.
    const CountedProcess *(*process)(void *reader); // NULL until its record has come.
    void (*close)(void *reader);
} JournalFormat;

typedef struct Journals Journals;

Journals *journals_new(const char *folder, const JournalFormat *format, void *data);
void journals_free(Journals *journals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journals, journals_free)

// Reads the records that are numbered below `count`, in order, for a short time. True if there are
// more of those.
bool journals_read(Journals *journals, uint64_t count);
// Reads the rest. False if any of it was damaged or could not be read.
bool journals_finish(Journals *journals);
