#include "report/export/scene.h"
#include "report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FLUSH_BYTES = 256 * 1024
};

void scene_flush(Scene *scene, bool is_last)
{
    if (scene->out->len < FLUSH_BYTES && !is_last)
        return;
    if (!scene->failure &&
        gzfwrite(scene->out->str, 1, scene->out->len, scene->file) != scene->out->len)
        scene->failure = errno ? errno : EIO;
    g_string_truncate(scene->out, 0);
}

// Closes the descriptor, and returns an errno or 0.
static int write_timeline(Report *report, TimelineFormat which, int64_t rank, int descriptor,
                          bool is_compressed)
{
    const SceneFormat *format = which == TIMELINE_CHROME ? &chrome_format : &perfetto_format;
    g_autoptr(GString) out = g_string_new(NULL);
    // The fastest level, since the others would take most of the time.
    Scene scene = {report, rank, .file = gzdopen(descriptor, is_compressed ? "wb1" : "wbT"),
                   .out = out};
    scene_read(&scene);
    void *writer = format->begin(&scene);
    scene_walk(&scene, format, writer);
    format->end(writer);
    scene_flush(&scene, true);
    scene_clear(&scene);
    if (gzclose(scene.file) != Z_OK && !scene.failure)
        scene.failure = errno ? errno : EIO;
    return scene.failure;
}

bool report_export_timeline(Report *report, TimelineFormat format, int64_t rank, const char *path,
                            GError **error)
{
    bool is_stdout = g_str_equal(path, "-");
    g_autofree char *owner = g_uuid_string_random();
    g_autofree char *draft = output_staging_path(path, owner);
    int descriptor =
        is_stdout ? dup(STDOUT_FILENO) : open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail_errno(error, "cannot write %s", path);
    errno = write_timeline(report, format, rank, descriptor, g_str_has_suffix(path, ".gz"));
    if (is_stdout)
        return errno ? fail_errno(error, "cannot write the output") : report_check(report, error);
    bool is_written = !errno && report_check(report, NULL) && rename(draft, path) == 0;
    if (!is_written && report_check(report, error))
        fail_errno(error, "cannot write %s", path);
    unlink(draft);
    return is_written;
}
