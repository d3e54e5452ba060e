// What an imported file may hold. docs/import.md states these.
#pragma once

enum {
    IMPORT_MAX_NESTING = 64,
    IMPORT_MAX_TEXT_BYTES = 4 << 20,   // Of one string, and of one event's arguments.
    IMPORT_MAX_NAME_BYTES = 128 << 20, // Of all different names but those of ranges.
    IMPORT_MAX_LANES = 100 * 1000,     // Processes, threads, streams and counters.
    IMPORT_MAX_OPEN_RANGES = 64 * 1024,
};
