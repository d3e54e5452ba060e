#include "report/compute/source_file.h"

#include <fts.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_SOURCE_BYTES = 16 << 20
};

static char *read_source(const char *path, char **sha256)
{
    // Files under /proc claim to be empty, and some never end.
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    char *text;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return NULL;
    *sha256 = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size);
    return text;
}

static size_t common_ending(const char *one, const char *other)
{
    size_t length = 0, one_size = strlen(one), other_size = strlen(other);
    while (length < MIN(one_size, other_size) &&
           one[one_size - 1 - length] == other[other_size - 1 - length])
        length++;
    return length;
}

static int most_alike_first(const void *left, const void *right, void *path)
{
    return (int)common_ending(*(char *const *)right, path) -
           (int)common_ending(*(char *const *)left, path);
}

static void add_namesakes(GPtrArray *paths, const char *path, char *folder)
{
    g_autofree char *name = g_path_get_basename(path);
    FTS *tree =
        fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (g_str_equal(entry->fts_name, name))
            g_ptr_array_add(paths, g_strdup(entry->fts_path));
    }
    if (tree)
        fts_close(tree);
}

static bool is_wanted(const char *text, const char *sha256, const char *wanted)
{
    return text && (!wanted || g_str_equal(sha256, wanted));
}

char *source_file_find(const char *path, const GPtrArray *folders, const char *wanted,
                       char **sha256)
{
    char *text = read_source(path, sha256);
    if (is_wanted(text, *sha256, wanted) || !folders)
        return text;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < folders->len; i++)
        add_namesakes(paths, path, folders->pdata[i]);
    g_ptr_array_sort_with_data(paths, most_alike_first, (char *)path);
    for (unsigned i = 0; i < paths->len && !is_wanted(text, *sha256, wanted); i++) {
        g_autofree char *checksum = NULL;
        char *other = read_source(paths->pdata[i], &checksum);
        if (!other)
            continue;
        g_free(text);
        g_free(*sha256);
        text = other;
        *sha256 = g_steal_pointer(&checksum);
    }
    return text;
}
