#include "gui/systems/raster.h"

#include "gui/widgets.h"

#include <math.h>
#include <wchar.h>

enum {
    LONGEST_LABEL = 160,
    MOST_KEPT_TEXTS = 2000,
    FADE_WIDTH = 12,
};

void raster_clear(Raster *raster)
{
    g_clear_pointer(&raster->surface, cairo_surface_destroy);
    for (int i = 0; i < 2; i++)
        g_clear_pointer(&raster->texts[i], g_hash_table_unref);
}

void raster_begin(Raster *raster, GtkWidget *widget, int width, int height)
{
    int scale = gtk_widget_get_scale_factor(widget);
    if (scale != raster->scale)
        raster_clear(raster);
    for (int i = 0; i < 2 && !raster->surface; i++) {
        raster->texts[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                 (GDestroyNotify)cairo_surface_destroy);
    }
    // The last frame's picture is still on show, and cairo would copy it before any change.
    g_clear_pointer(&raster->surface, cairo_surface_destroy);
    raster->widget = widget;
    raster->scale = scale;
    raster->width = width * scale;
    raster->height = height * scale;
    raster->pixels = g_new(uint32_t, (size_t)raster->width * raster->height);
    raster->surface =
        cairo_image_surface_create_for_data((unsigned char *)raster->pixels, CAIRO_FORMAT_ARGB32,
                                            raster->width, raster->height, 4 * raster->width);
    static const cairo_user_data_key_t key;
    cairo_surface_set_user_data(raster->surface, &key, raster->pixels, g_free);
    cairo_surface_set_device_scale(raster->surface, scale, scale);
    raster->cr = cairo_create(raster->surface);
}

void raster_end(Raster *raster, cairo_t *cr)
{
    g_clear_pointer(&raster->cr, cairo_destroy);
    cairo_surface_mark_dirty(raster->surface);
    cairo_set_source_surface(cr, raster->surface, 0, 0);
    cairo_paint(cr);
}

uint32_t pixel_of(GdkRGBA color)
{
    return 0xFF000000 | (uint32_t)(color.red * 255 + 0.5F) << 16 |
           (uint32_t)(color.green * 255 + 0.5F) << 8 | (uint32_t)(color.blue * 255 + 0.5F);
}

uint32_t *raster_line(const Raster *raster, int y)
{
    return y >= 0 && y < raster->height ? raster->pixels + (size_t)y * raster->width : NULL;
}

// `alpha` is from 0 to 256. Red and blue share one multiplication.
static uint32_t blend(uint32_t under, uint32_t over, uint32_t alpha)
{
    uint32_t outer = ((under & 0xFF00FF) * (256 - alpha) + (over & 0xFF00FF) * alpha) >> 8;
    uint32_t green = ((under & 0xFF00) * (256 - alpha) + (over & 0xFF00) * alpha) >> 8;
    return 0xFF000000 | (outer & 0xFF00FF) | (green & 0xFF00);
}

static int to_pixel(const Raster *raster, double place, int limit)
{
    return CLAMP(round(place * raster->scale), 0, limit);
}

void raster_fill(Raster *raster, double x, double y, double width, double height, GdkRGBA color)
{
    int left = to_pixel(raster, x, raster->width),
        right = to_pixel(raster, x + width, raster->width);
    int top = to_pixel(raster, y, raster->height),
        bottom = to_pixel(raster, y + height, raster->height);
    uint32_t pixel = pixel_of(color), alpha = color.alpha * 256;
    for (int row = top; row < bottom && left < right; row++) {
        uint32_t *line = raster_line(raster, row);
        if (alpha == 256) {
            wmemset((wchar_t *)line + left, pixel, right - left);
            continue;
        }
        for (int column = left; column < right; column++)
            line[column] = blend(line[column], pixel, alpha);
    }
}

static cairo_surface_t *mask_of(Raster *raster, const char *text, bool is_bold)
{
    cairo_surface_t *mask = g_hash_table_lookup(raster->texts[is_bold], text);
    if (mask)
        return mask;
    g_autofree char *shown = shown_text(text, LONGEST_LABEL);
    g_autoptr(PangoLayout) layout = gtk_widget_create_pango_layout(raster->widget, shown);
    g_autoptr(PangoAttrList) attributes = pango_attr_list_new();
    if (is_bold)
        pango_attr_list_insert(attributes, pango_attr_weight_new(PANGO_WEIGHT_BOLD));
    pango_layout_set_attributes(layout, attributes);
    int width, height;
    pango_layout_get_pixel_size(layout, &width, &height);
    mask =
        cairo_image_surface_create(CAIRO_FORMAT_A8, width * raster->scale, height * raster->scale);
    cairo_t *cr = cairo_create(mask);
    cairo_scale(cr, raster->scale, raster->scale);
    pango_cairo_show_layout(cr, layout);
    cairo_destroy(cr);
    cairo_surface_flush(mask);
    if (g_hash_table_size(raster->texts[is_bold]) == MOST_KEPT_TEXTS)
        g_hash_table_remove_all(raster->texts[is_bold]);
    g_hash_table_insert(raster->texts[is_bold], g_strdup(text), mask);
    return mask;
}

int raster_text_width(Raster *raster, const char *text, bool is_bold)
{
    return cairo_image_surface_get_width(mask_of(raster, text, is_bold)) / raster->scale;
}

void raster_text(Raster *raster, const char *text, bool is_bold, double x, double y,
                 double max_width, GdkRGBA color)
{
    cairo_surface_t *mask = mask_of(raster, text, is_bold);
    int whole = cairo_image_surface_get_width(mask), height = cairo_image_surface_get_height(mask);
    int left = round(x * raster->scale), top = round(y * raster->scale - height / 2.0);
    int width = MIN(whole, max_width * raster->scale), fade = FADE_WIDTH * raster->scale;
    uint32_t pixel = pixel_of(color);
    for (int row = 0; row < height; row++) {
        uint32_t *line = raster_line(raster, top + row);
        const uint8_t *cover =
            cairo_image_surface_get_data(mask) + row * cairo_image_surface_get_stride(mask);
        for (int i = MAX(-left, 0); line && i < width && left + i < raster->width; i++) {
            uint32_t alpha = cover[i] + (cover[i] >> 7);
            if (width < whole && width - i < fade)
                alpha = alpha * (width - i) / fade;
            if (alpha)
                line[left + i] = blend(line[left + i], pixel, alpha);
        }
    }
}
