// Colours for what the viewer draws itself, in the light and the dark theme. gui/style.css has the
// rest.
#pragma once

#include "gui/options.h"

#include <adwaita.h>

typedef enum {
    COLOR_BACKGROUND, // Of views and cards.
    COLOR_SURFACE,    // A shade off that, for headers and tracks of bars.
    COLOR_LINE,       // Grids and borders.
    COLOR_TEXT,
    COLOR_DIM_TEXT,
    COLOR_ACCENT,
    // After Okabe and Ito, so that colour-blind people can tell them apart. Use blue for better and
    // vermilion for worse.
    COLOR_BLUE,
    COLOR_ORANGE,
    COLOR_GREEN,
    COLOR_PURPLE,
    COLOR_SKY,
    COLOR_VERMILION,
    COLOR_YELLOW,
    COLOR_GREY,
    COLOR_COUNT,
} Color;

void theme_install(void);
void theme_choose(Theme theme);
bool theme_is_dark(void);

GdkRGBA theme_color(Color color);
// The nth of the eight colours for data, over and over.
GdkRGBA theme_series(unsigned index);
// A paler form of one of the first seven, for large areas with text. `shade` is from 0 to 1.
GdkRGBA color_pastel(unsigned index, double shade);
// From 0, which is the background, to 1. COLOR_TEXT can be read on all of it.
GdkRGBA theme_heat(double share);
// Black or white, whichever can be read on `fill`.
GdkRGBA color_for_text_on(GdkRGBA fill);
GdkRGBA color_mix(GdkRGBA from, GdkRGBA to, double share);
GdkRGBA color_from_rgb(uint32_t rgb);

void set_color(cairo_t *cr, GdkRGBA color);
// Draws one line of any bytes, cut with an ellipsis at `max_width` if that is positive. `y` is its
// middle, and `align` is 0 if `x` is its left, 0.5 its centre and 1 its right. Returns its width.
double draw_text(cairo_t *cr, GtkWidget *widget, const char *text, double x, double y, double align,
                 double max_width);
void rounded_rectangle(cairo_t *cr, double x, double y, double width, double height, double radius);
// A drawing area that is drawn again when the theme changes.
GtkWidget *canvas_new(int height, GtkDrawingAreaDrawFunc draw, void *data, GDestroyNotify destroy);
