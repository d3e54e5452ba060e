// A picture that is filled pixel by pixel. A timeline has tens of thousands of boxes and hundreds
// of labels, which take cairo and Pango several frames' time. Places are in the widget's units.
#pragma once

#include "gui/theme.h"

typedef struct {
    cairo_t *cr;              // For what is rare, or curved.
    int scale, width, height; // In pixels.
    // The rest are private.
    GtkWidget *widget;

    uint32_t *pixels;
    GHashTable *texts[2];
} Raster;

// It must fill every pixel.
typedef void RasterPainter(Raster *raster, int width, int height, void *data);
// A GtkDrawingArea, which is drawn again when the theme changes.
GtkWidget *raster_area_new(int least_height, RasterPainter *paint, void *data);

uint32_t pixel_of(GdkRGBA color);
// NULL outside the picture. `y` is in pixels.
uint32_t *raster_line(const Raster *raster, int y);
void raster_fill(Raster *raster, double x, double y, double width, double height, GdkRGBA color);

// One line of any bytes, with its middle at `y`. It fades out at `max_width`.
void raster_text(Raster *raster, const char *text, bool is_bold, double x, double y,
                 double max_width, GdkRGBA color);
int raster_text_width(Raster *raster, const char *text, bool is_bold);
