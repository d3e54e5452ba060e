#include "report/import/import.h"

#include "report/import/chrome.h"
#include "report/import/json_file.h"
#include "report/import/nsys.h"
#include "report/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// The writer's clock has no times at or below zero, and a trace's may.
#define WRITER_ORIGIN (UINT64_C(1) << 63)

struct Import {
    char *folder;
    char *draft; // NULL once it has lost its name.
    int file;
    ReportWriter *writer;
    ImportWatcher *watcher;
    void *watcher_data;
};

bool import_is_json(const void *start, size_t length)
{
    return json_file_is_likely(start, length);
}

bool import_path_is_json(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true;
    char start[64];
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        fclose(file);
    return import_is_json(start, length);
}

Import *import_new(const char *folder, GError **error)
{
    g_autoptr(Import) import = g_new0(Import, 1);
    import->folder = g_strdup(folder);
    g_autofree char *draft = g_build_filename(g_path_is_absolute(folder) ? "/" : ".", folder,
                                              ".asys-import-XXXXXX", NULL);
    import->file = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);
    if (import->file < 0) {
        fail_errno(error, "cannot write in %s", folder);
        return NULL;
    }
    import->draft = g_steal_pointer(&draft);
    import->writer = writer_create(import->draft, WRITER_ORIGIN, error);
    if (!import->writer) {
        g_prefix_error(error, "cannot write in %s: ", folder);
        return NULL;
    }
    // A failed import is thrown away whole, and SQLite keeps no journal for a nameless file.
    db_exec(import->writer->db,
            "COMMIT; PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; BEGIN");
    return g_steal_pointer(&import);
}

static void remove_name(Import *import)
{
    if (!import->draft)
        return;
    g_autofree char *journal = g_strconcat(import->draft, "-journal", NULL);
    unlink(journal);
    unlink(import->draft);
    g_clear_pointer(&import->draft, g_free);
}

void import_free(Import *import)
{
    writer_free(import->writer);
    remove_name(import);
    if (import->file >= 0)
        close(import->file);
    g_free(import->folder);
    g_free(import);
}

const char *import_draft_path(const Import *import)
{
    return import->draft;
}

void import_watch(Import *import, ImportWatcher *watcher, void *data)
{
    import->watcher = watcher;
    import->watcher_data = data;
}

void import_begin(Import *import)
{
    remove_name(import);
}

bool import_commit(Import *import, GError **error)
{
    writer_set_text(import->writer, "state", "complete");
    if (writer_commit(import->writer, error) && writer_finish(import->writer, error))
        return true;
    g_prefix_error(error, "cannot write in %s: ", import->folder);
    return false;
}

static Timeline *begin(Import *import)
{
    remove_name(import);
    Timeline *timeline = timeline_new(import->writer, import->folder);
    timeline->watcher = import->watcher;
    timeline->watcher_data = import->watcher_data;
    return timeline;
}

static bool finish(Import *import, Timeline *timeline, GError **error)
{
    ReportWriter *writer = import->writer;
    if (!timeline_store(timeline, error))
        return false;
    db_exec(writer->db, "INSERT INTO asight_windows VALUES (1, 0, NULL);"
                        "UPDATE asight_processes SET parentPid = NULL, start = NULL");
    return import_commit(import, error);
}

bool import_json(Import *import, const char *path, GError **error)
{
    g_autoptr(Timeline) timeline = begin(import);
    if (chrome_import(path, timeline, error) && finish(import, timeline, error))
        return true;
    g_prefix_error(error, "cannot import %s: ", path);
    return false;
}

bool import_export(Import *import, Report *export, GError **error)
{
    g_autoptr(Timeline) timeline = begin(import);
    nsys_import(export, timeline);
    if (!report_check(export, error))
        return false;
    if (finish(import, timeline, error))
        return true;
    g_prefix_error(error, "cannot import %s: ", report_path(export));
    return false;
}

int import_take_file(Import *import)
{
    int file = import->file;
    import->file = -1;
    return file;
}

int64_t import_size(const Import *import)
{
    struct stat status;
    return fstat(import->file, &status) == 0 ? status.st_size : 0;
}

ReportWriter *import_writer(const Import *import)
{
    return import->writer;
}

bool import_save(const Import *import, const char *path, GError **error)
{
    g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", import->file);
    g_autofree char *owner = g_uuid_string_random();
    g_autofree char *staging = output_staging_path(path, owner);
    if (output_publish(source, staging, path, error))
        return true;
    g_prefix_error(error, "cannot write %s: ", path);
    return false;
}
