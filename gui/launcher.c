// `asight-ui`: starts the viewer proper, which takes GTK and GLib from the system. This links no
// GTK, so that on a node without it there is still help, and a message that says what is missing.

#include "common/install.h"
#include "gui/options.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define VIEWER_FILE "asight/asight-viewer"

static bool check_libraries(const char *viewer, GError **error)
{
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "LD_TRACE_LOADED_OBJECTS", "1", TRUE);
    g_autofree char *listing = NULL;
    if (!g_spawn_sync(NULL, (char *[]){(char *)viewer, NULL}, environment,
                      G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &listing, NULL, NULL, error))
        return false;
    char *end = strstr(listing, " => not found");
    if (!end)
        return true;
    *end = '\0';
    const char *line = strrchr(listing, '\t');
    return fail(error,
                "this machine lacks %s. Install GTK 4 and libadwaita (apt-get install "
                "libadwaita-1-0), or copy the report to a desktop",
                line ? line + 1 : listing);
}

static void end_with_parent(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static bool start_display(const ViewerSettings *settings, GError **error)
{
    g_autofree char *screen = g_strdup_printf("%dx%dx24", MAX(settings->size.width, 1920),
                                              MAX(settings->size.height, 1080));
    char *command[] = {"Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", screen, NULL};
    int output;
    char number[16] = "";
    if (!g_spawn_async_with_pipes(NULL, command, NULL,
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                      G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES,
                                  end_with_parent, NULL, NULL, NULL, &output, NULL, NULL))
        return fail(error, "there is no display, and no Xvfb to make one: apt-get install xvfb");
    FILE *numbers = fdopen(output, "r");
    bool has_started = fgets(number, sizeof number, numbers) || fail(error, "Xvfb did not start");
    fclose(numbers);
    g_autofree char *display = g_strconcat(":", g_strchomp(number), NULL);
    return has_started && g_setenv("DISPLAY", display, TRUE);
}

static bool is_set(const char *variable)
{
    return g_getenv(variable) && *g_getenv(variable);
}

static bool launch(int argc, char **argv, GError **error)
{
    // Parsing moves the operands.
    g_auto(GStrv) arguments = g_strdupv(argv);
    ViewerSettings settings;
    if (!viewer_settings_parse(&settings, argc, argv, error))
        return false;
    g_autofree char *viewer = install_library_path(VIEWER_FILE, NULL);
    if (!viewer)
        return fail(error, "this Asight was built without GTK 4; 'make ui' adds the viewer");
    if (!check_libraries(viewer, error))
        return false;
    if (settings.screenshot && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY") &&
        !start_display(&settings, error))
        return false;
    execv(viewer, arguments);
    return fail_errno(error, "cannot run %s", viewer);
}

int main(int argc, char **argv)
{
    g_set_prgname("asight-ui");
    g_autoptr(GError) error = NULL;
    launch(argc, argv, &error);
    return say_error(error);
}
