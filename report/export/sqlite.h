// Copies a report into plain tables, for readers that do not look at views.
#pragma once

#include "report/reader.h"

typedef enum {
    EXPORT_SCHEMA_PPU,
    EXPORT_SCHEMA_NSYS,
} ExportSchema;

// Replaces any file at `path`, and only once the export is whole.
bool report_export_sqlite(Report *report, ExportSchema schema, const char *path, GError **error);
