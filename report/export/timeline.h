// Writes a report's timeline in a format of other viewers, an event at a time.
#pragma once

#include "report/reader.h"

typedef enum {
    TIMELINE_PERFETTO,
    TIMELINE_CHROME,
} TimelineFormat;

#define EVERY_RANK (-1)

// The report must be native. A `path` that ends in .gz is compressed, and "-" is stdout. A file
// there is replaced only once the export is whole.
bool report_export_timeline(Report *report, TimelineFormat format, int64_t rank, const char *path,
                            GError **error);
