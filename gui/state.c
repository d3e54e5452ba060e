#include "gui/state.h"

enum {
    MOST_REMEMBERED = 20
};

static gboolean is_disabled;

void state_disable(void)
{
    is_disabled = TRUE;
}

// A file for each list, with an escaped item on each line, so that windows seldom write the same.
static char *path_of(const char *name)
{
    return g_build_filename(g_get_user_state_dir(), "asight", name, NULL);
}

GStrv state_list(const char *name)
{
    g_autofree char *path = path_of(name), *text = NULL;
    if (is_disabled || !g_file_get_contents(path, &text, NULL, NULL))
        return g_new0(char *, 1);
    GStrv items = g_strsplit(text, "\n", -1);
    for (char **item = items; *item; item++) {
        g_autofree char *escaped = *item;
        *item = g_strcompress(escaped);
    }
    return items;
}

gboolean state_set_list(const char *name, const char *const *items, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *const *item = items; *item; item++) {
        g_autofree char *escaped = g_strescape(*item, NULL);
        g_string_append_printf(text, "%s%s", item == items ? "" : "\n", escaped);
    }
    if (is_disabled)
        return TRUE;
    g_autofree char *path = path_of(name), *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    return g_file_set_contents_full(path, text->str, text->len, G_FILE_SET_CONTENTS_CONSISTENT,
                                    0600, error);
}

void state_remember(const char *name, const char *item)
{
    g_auto(GStrv) old = state_list(name);
    const char *items[MOST_REMEMBERED + 1] = {item};
    for (size_t i = 0, count = 1; old[i] && count < MOST_REMEMBERED; i++) {
        if (!g_str_equal(old[i], item))
            items[count++] = old[i];
    }
    state_set_list(name, items, NULL);
}
