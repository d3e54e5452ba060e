// The viewer proper, which gui/launcher.c starts.

#include "gui/state.h"
#include "gui/theme.h"
#include "gui/widgets.h"
#include "gui/window.h"

#include <glib-unix.h>
#include <unistd.h>

enum {
    SETTLING_FRAMES = 3, // With no work in hand, before a screenshot.
};

typedef struct {
    ViewerSettings settings;
    GtkWindow *window;
    Tab *first_tab;
    int quiet_frames;
} Viewer;

static bool save_picture(GtkWidget *window, const char *path, GError **error)
{
    int scale = gtk_widget_get_scale_factor(window);
    int width = gtk_widget_get_width(window), height = gtk_widget_get_height(window);
    GtkSnapshot *snapshot = gtk_snapshot_new();
    gtk_snapshot_scale(snapshot, scale, scale);
    gtk_snapshot_render_background(snapshot, gtk_widget_get_style_context(window), 0, 0, width,
                                   height);
    GTK_WIDGET_GET_CLASS(window)->snapshot(window, snapshot);
    g_autoptr(GskRenderNode) node = gtk_snapshot_free_to_node(snapshot);
    g_autoptr(GdkTexture) texture =
        gsk_renderer_render_texture(gtk_native_get_renderer(GTK_NATIVE(window)), node,
                                    &GRAPHENE_RECT_INIT(0, 0, width * scale, height * scale));
    g_autoptr(GBytes) png = gdk_texture_save_to_png_bytes(texture);
    FILE *out = fopen(path, "we");
    if (out)
        fwrite(g_bytes_get_data(png, NULL), 1, g_bytes_get_size(png), out);
    return (out && !(ferror(out) | fclose(out))) || fail_errno(error, "cannot write %s", path);
}

static void shoot_when_settled(GdkFrameClock *clock, Viewer *viewer)
{
    if (tab_error(viewer->first_tab))
        _exit(say_error(tab_error(viewer->first_tab)));
    viewer->quiet_frames = window_is_busy(viewer->window) ? 0 : viewer->quiet_frames + 1;
    if (viewer->quiet_frames < SETTLING_FRAMES)
        return;
    g_autoptr(GError) error = NULL;
    bool is_saved = save_picture(GTK_WIDGET(viewer->window), viewer->settings.screenshot, &error);
    _exit(is_saved ? 0 : say_error(error));
}

static gboolean describe(void *data)
{
    Viewer *viewer = data;
    describe_tree(GTK_WIDGET(viewer->window));
    puts(window_is_busy(viewer->window) ? "busy" : "idle");
    fflush(stdout);
    return G_SOURCE_REMOVE;
}

static void describe_after_paint(GdkFrameClock *clock, Viewer *viewer)
{
    g_signal_handlers_disconnect_by_func(clock, describe_after_paint, viewer);
    describe(viewer);
}

// Each byte on stdin asks what the window shows once its next frame is drawn.
static gboolean answer_request(int fd, GIOCondition condition, void *data)
{
    Viewer *viewer = data;
    char request;
    if (read(fd, &request, 1) != 1) {
        gtk_window_close(viewer->window);
        return G_SOURCE_REMOVE;
    }
    GdkFrameClock *clock = gtk_widget_get_frame_clock(GTK_WIDGET(viewer->window));
    g_signal_connect(clock, "after-paint", G_CALLBACK(describe_after_paint), viewer);
    gdk_frame_clock_request_phase(clock, GDK_FRAME_CLOCK_PHASE_AFTER_PAINT);
    return G_SOURCE_CONTINUE;
}

// An install can be moved, so its icon is found from here and not through $XDG_DATA_DIRS.
static void find_icon(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *icons =
        g_canonicalize_filename("../../../share/icons/hicolor/scalable/apps", program);
    gtk_icon_theme_add_search_path(gtk_icon_theme_get_for_display(gdk_display_get_default()),
                                   icons);
    gtk_window_set_default_icon_name(APPLICATION_ID);
}

static void activate(GtkApplication *application, Viewer *viewer)
{
    const ViewerSettings *settings = &viewer->settings;
    if (settings->screenshot || settings->describes)
        g_object_set(gtk_settings_get_default(), "gtk-enable-animations", FALSE, NULL);
    theme_install();
    find_icon();
    viewer->window = window_new(application, settings);
    for (char **path = settings->files; *path; path++) {
        Tab *tab = window_open(viewer->window, *path, settings);
        viewer->first_tab = viewer->first_tab ? viewer->first_tab : tab;
    }
    if (settings->screenshot || settings->describes)
        styled(GTK_WIDGET(viewer->window), "frameless");
    gtk_window_present(viewer->window);
    if (settings->describes)
        g_unix_fd_add_full(G_PRIORITY_LOW, STDIN_FILENO, G_IO_IN, answer_request, viewer, NULL);
    if (settings->screenshot) {
        GdkFrameClock *clock = gtk_widget_get_frame_clock(GTK_WIDGET(viewer->window));
        g_signal_connect(clock, "after-paint", G_CALLBACK(shoot_when_settled), viewer);
        gdk_frame_clock_begin_updating(clock);
    }
}

// The timeline is drawn by the CPU whatever the renderer. Over SSH and VNC, where reports usually
// are, OpenGL is emulated, and only adds time and memory.
static void prefer_software_rendering(void)
{
    if (g_getenv("GSK_RENDERER"))
        return;
    g_setenv("GSK_RENDERER", "cairo", FALSE);
    if (gtk_get_minor_version() < 16)
        g_setenv("GDK_DEBUG", "gl-disable", FALSE);
}

int main(int argc, char **argv)
{
    g_set_prgname("asight-ui");
    g_set_application_name("Asight");
    g_log_writer_default_set_use_stderr(TRUE);
    g_autoptr(GError) error = NULL;
    Viewer viewer = {0};
    if (!viewer_settings_parse(&viewer.settings, argc, argv, &error))
        return say_error(error);
    prefer_software_rendering();
    if (viewer.settings.screenshot) {
        state_disable();
        g_setenv("GTK_A11Y", "none", FALSE);
        g_setenv("GSETTINGS_BACKEND", "memory", FALSE);
    }
    // Numbers in tables and files never follow the locale.
    gtk_disable_setlocale();
    if (!gtk_init_check()) {
        fail(&error, "cannot open a display; --screenshot needs none if DISPLAY is unset");
        return say_error(error);
    }
    AdwApplication *application = adw_application_new(APPLICATION_ID, G_APPLICATION_NON_UNIQUE);
    g_signal_connect(application, "activate", G_CALLBACK(activate), &viewer);
    // Jobs may still be reading, and have nothing to save.
    _exit(g_application_run(G_APPLICATION(application), 0, NULL));
}
