#include "gui/theme.h"

#include "gui/widgets.h"

#include <math.h>

__asm__(".section .rodata\nstyle_css: .incbin \"gui/style.css\"\n.byte 0\n.previous");
extern const char style_css[] __attribute__((visibility("hidden")));

static const uint32_t palette[COLOR_COUNT][2] = {
    [COLOR_BACKGROUND] = {0xFFFFFF, 0x1E1E1E}, [COLOR_SURFACE] = {0xF3F4F6, 0x2A2B2E},
    [COLOR_LINE] = {0xDEE0E4, 0x3A3C40},       [COLOR_TEXT] = {0x24272B, 0xECEDEF},
    [COLOR_DIM_TEXT] = {0x686D75, 0x9DA2AA},   [COLOR_ACCENT] = {0x1C71D8, 0x78AEED},
    [COLOR_BLUE] = {0x1F77B8, 0x3F93D4},       [COLOR_ORANGE] = {0xE69F00, 0xE0A030},
    [COLOR_GREEN] = {0x009E73, 0x25AE88},      [COLOR_PURPLE] = {0xCC79A7, 0xCC82AC},
    [COLOR_SKY] = {0x6BBDEB, 0x82C8F0},        [COLOR_VERMILION] = {0xD55E00, 0xE8722A},
    [COLOR_YELLOW] = {0xE5D63A, 0xDDD25A},     [COLOR_GREY] = {0x9AA0A8, 0x7C828B},
};

void theme_install(void)
{
    g_autoptr(GtkCssProvider) provider = gtk_css_provider_new();
    gtk_css_provider_load_from_data(provider, style_css, -1);
    gtk_style_context_add_provider_for_display(gdk_display_get_default(),
                                               GTK_STYLE_PROVIDER(provider),
                                               GTK_STYLE_PROVIDER_PRIORITY_APPLICATION);
}

void theme_choose(Theme theme)
{
    static const AdwColorScheme schemes[] = {
        [THEME_SYSTEM] = ADW_COLOR_SCHEME_DEFAULT,
        [THEME_LIGHT] = ADW_COLOR_SCHEME_FORCE_LIGHT,
        [THEME_DARK] = ADW_COLOR_SCHEME_FORCE_DARK,
    };
    adw_style_manager_set_color_scheme(adw_style_manager_get_default(), schemes[theme]);
}

bool theme_is_dark(void)
{
    return adw_style_manager_get_dark(adw_style_manager_get_default());
}

GdkRGBA color_from_rgb(uint32_t rgb)
{
    return (GdkRGBA){(rgb >> 16 & 0xFF) / 255.0, (rgb >> 8 & 0xFF) / 255.0, (rgb & 0xFF) / 255.0,
                     1};
}

GdkRGBA theme_color(Color color)
{
    return color_from_rgb(palette[color][theme_is_dark()]);
}

GdkRGBA theme_series(unsigned index)
{
    return theme_color(COLOR_BLUE + index % (COLOR_COUNT - COLOR_BLUE));
}

GdkRGBA color_mix(GdkRGBA from, GdkRGBA to, double share)
{
    return (GdkRGBA){from.red + (to.red - from.red) * share,
                     from.green + (to.green - from.green) * share,
                     from.blue + (to.blue - from.blue) * share, 1};
}

GdkRGBA color_pastel(unsigned index, double shade)
{
    GdkRGBA hue = theme_series(index % (COLOR_GREY - COLOR_BLUE));
    // Darkened, orange and yellow turn to mud.
    return theme_is_dark() ? color_mix(hue, color_from_rgb(0xB8BCC4), 0.25 + 0.25 * shade)
                           : color_mix(hue, color_from_rgb(0xFFFFFF), 0.36 + 0.18 * shade);
}

GdkRGBA theme_heat(double share)
{
    share = share > 0 ? MIN(share, 1) : 0;
    GdkRGBA hue = color_mix(theme_color(COLOR_ORANGE), theme_color(COLOR_VERMILION), share);
    return color_mix(theme_color(COLOR_BACKGROUND), hue, 0.65 * sqrt(share));
}

GdkRGBA color_for_text_on(GdkRGBA fill)
{
    double light = 0.299 * fill.red + 0.587 * fill.green + 0.114 * fill.blue;
    return color_from_rgb(light > 0.53 ? 0x15171A : 0xFFFFFF);
}

void set_color(cairo_t *cr, GdkRGBA color)
{
    gdk_cairo_set_source_rgba(cr, &color);
}

double draw_text(cairo_t *cr, GtkWidget *widget, const char *text, double x, double y, double align,
                 double max_width)
{
    g_autofree char *line = shown_text(text, LONGEST_LINE);
    g_autoptr(PangoLayout) layout = gtk_widget_create_pango_layout(widget, line);
    if (max_width > 0) {
        pango_layout_set_width(layout, max_width * PANGO_SCALE);
        pango_layout_set_ellipsize(layout, PANGO_ELLIPSIZE_END);
    }
    int width, height;
    pango_layout_get_pixel_size(layout, &width, &height);
    cairo_move_to(cr, round(x - align * width), round(y - height / 2.0));
    pango_cairo_show_layout(cr, layout);
    cairo_new_path(cr);
    return width;
}

void rounded_rectangle(cairo_t *cr, double x, double y, double width, double height, double radius)
{
    radius = MIN(radius, MIN(width, height) / 2);
    cairo_new_sub_path(cr);
    cairo_arc(cr, x + width - radius, y + radius, radius, -G_PI_2, 0);
    cairo_arc(cr, x + width - radius, y + height - radius, radius, 0, G_PI_2);
    cairo_arc(cr, x + radius, y + height - radius, radius, G_PI_2, G_PI);
    cairo_arc(cr, x + radius, y + radius, radius, G_PI, 3 * G_PI_2);
    cairo_close_path(cr);
}

GtkWidget *canvas_new(int height, GtkDrawingAreaDrawFunc draw, void *data, GDestroyNotify destroy)
{
    GtkWidget *area = styled(gtk_drawing_area_new(), "canvas");
    gtk_drawing_area_set_content_height(GTK_DRAWING_AREA(area), height);
    gtk_drawing_area_set_draw_func(GTK_DRAWING_AREA(area), draw, data, destroy);
    gtk_widget_set_hexpand(area, TRUE);
    g_signal_connect_object(adw_style_manager_get_default(), "notify::dark",
                            G_CALLBACK(gtk_widget_queue_draw), area, G_CONNECT_SWAPPED);
    return area;
}
