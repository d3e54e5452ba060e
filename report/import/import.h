// Turns another tool's trace into a report. The report has no name while it is written, so a kill
// leaves nothing behind.
#pragma once

#include "report/reader.h"
#include "report/write/writer.h"

typedef struct Import Import;

// Whether a file that starts with these bytes is for import_json: Chrome JSON, or a Perfetto trace.
bool import_is_json(const void *start, size_t length);
// The same for a file. A pipe can be read only once, and can only hold JSON.
bool import_path_is_json(const char *path);

// The report and the temporary files are in `folder`.
Import *import_new(const char *folder, GError **error);
void import_free(Import *import);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Import, import_free)

// The report's name until it is filled. What opens it before then can read it afterwards.
const char *import_draft_path(const Import *import);

// Called many times a second while importing, with the share done, or a negative one where that is
// not known. Returning false ends the import with an error.
typedef bool ImportWatcher(void *data, double share);
void import_watch(Import *import, ImportWatcher *watcher, void *data);

// Call one of these, once.
bool import_json(Import *import, const char *path, GError **error);
bool import_export(Import *import, Report *export, GError **error);

// For a caller that fills the report itself, through import_writer: call one before and one after.
void import_begin(Import *import);
bool import_commit(Import *import, GError **error);

// The finished report's descriptor, which is then the caller's.
int import_take_file(Import *import);
int64_t import_size(const Import *import);
ReportWriter *import_writer(const Import *import);
// Copies the report to `path`, which is replaced only once the copy is whole.
bool import_save(const Import *import, const char *path, GError **error);
