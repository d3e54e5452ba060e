#include "gui/systems/raster.h"

#include "gui/widgets.h"

#include <math.h>
#include <wchar.h>

enum {
    LONGEST_LABEL = 160,
    MOST_KEPT_TEXTS = 2000,
    FADE_WIDTH = 12,
};

typedef struct {
    Raster raster;
    RasterPainter *paint;
    void *data;
} RasterArea;

// A GdkTexture would be the direct way, but GTK 4.8's software renderer converts one through
// floats.
static void draw_area(GtkDrawingArea *widget, cairo_t *cr, int width, int height, void *data)
{
    static const cairo_user_data_key_t key;
    RasterArea *area = data;
    Raster *raster = &area->raster;
    int scale = gtk_widget_get_scale_factor(raster->widget);
    for (int i = 0; i < 2 && scale != raster->scale; i++)
        g_hash_table_remove_all(raster->texts[i]);
    raster->scale = scale;
    raster->width = width * scale;
    raster->height = height * scale;
    // The last frame's pixels are still on show.
    size_t stride = raster->width * sizeof *raster->pixels;
    raster->pixels = g_malloc(stride * raster->height);
    cairo_surface_t *surface = cairo_image_surface_create_for_data(
        (unsigned char *)raster->pixels, CAIRO_FORMAT_RGB24, raster->width, raster->height, stride);
    cairo_surface_set_user_data(surface, &key, raster->pixels, g_free);
    cairo_surface_set_device_scale(surface, scale, scale);
    raster->cr = cairo_create(surface);
    area->paint(raster, width, height, area->data);
    cairo_destroy(raster->cr);
    cairo_surface_mark_dirty(surface);
    cairo_set_source_surface(cr, surface, 0, 0);
    cairo_paint(cr);
    cairo_surface_destroy(surface);
}

static void area_free(void *data)
{
    g_autofree RasterArea *area = data;
    for (int i = 0; i < 2; i++)
        g_hash_table_unref(area->raster.texts[i]);
}

GtkWidget *raster_area_new(int least_height, RasterPainter *paint, void *data)
{
    RasterArea *area = g_memdup2(&(RasterArea){.paint = paint, .data = data}, sizeof *area);
    for (int i = 0; i < 2; i++) {
        area->raster.texts[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                      (GDestroyNotify)cairo_surface_destroy);
    }
    return area->raster.widget = canvas_new(least_height, draw_area, area, area_free);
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
    for (int row = 0; width > 0 && row < height; row++) {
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
