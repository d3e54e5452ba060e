// Figures and lines of text, as people read them.
#pragma once

#include "common/figures.h"

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

enum {
    SCREEN_WIDTH = 100
};

// Appends ", 3 copies", without the comma at the start, or nothing for a count of zero.
void append_count(GString *out, int64_t count, const char *one, const char *many);

// These make any bytes safe for a terminal.
void print_fitted(FILE *out, const char *text, int width); // Cut or padded to the width.
void print_line(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3); // Cut to the screen.
void print_paragraph(FILE *out, const char *label, const char *text); // Wrapped beside the label.
