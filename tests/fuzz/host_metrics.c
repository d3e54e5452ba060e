// Any text in the files of /proc and the cgroup that the host's metrics come from.

#include "collect/metrics/sources.h"
#include "collect/system_files.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const folders[] = {"proc", "proc/self", "sys", "sys/fs", "sys/fs/cgroup"};
static const char *const files[] = {
    "proc/stat",        "proc/meminfo",          "proc/vmstat",
    "proc/self/cgroup", "sys/fs/cgroup/cpu.max", "sys/fs/cgroup/cpu.stat",
};

static void add_sample(void *context, const char *name, uint64_t start, uint64_t end, double value)
{
    g_assert(start < end && isfinite(value));
    g_assert(!g_str_has_suffix(name, "%") || (value >= 0 && value <= 100));
}

static void remove_root(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(files) + G_N_ELEMENTS(folders); i++) {
        size_t folder = G_N_ELEMENTS(files) + G_N_ELEMENTS(folders) - 1 - i;
        g_autofree char *path = system_path(i < G_N_ELEMENTS(files) ? files[i] : folders[folder]);
        g_remove(path);
    }
    g_rmdir(g_getenv(SYSTEM_ROOT_VARIABLE));
}

static void make_root(void)
{
    g_autofree char *root = g_dir_make_tmp("host-metrics-XXXXXX", NULL);
    g_setenv(SYSTEM_ROOT_VARIABLE, root, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = system_path(folders[i]);
        g_mkdir(path, 0700);
    }
    atexit(remove_root);
}

// The files are links to the first, so that an input costs one write.
static void fill_files(const uint8_t *data, size_t size)
{
    g_autofree char *first = system_path(files[0]);
    g_file_set_contents_full(first, (const char *)data, (gssize)size, 0, 0600, NULL);
    for (size_t i = 1; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = system_path(files[i]);
        g_assert(link(first, path) == 0 || errno == EEXIST);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_root;
    if (!has_root)
        make_root();
    has_root = true;
    static const MeterSink sink = {add_sample};
    g_autoptr(Meter) meter = meter_new(&sink, NULL);
    fill_files(data, size / 2);
    MetricSource *source = host_source_new();
    source->read(source, meter);
    fill_files(data + size / 2, size - size / 2);
    source->read(source, meter);
    source->free(source);
    return 0;
}
