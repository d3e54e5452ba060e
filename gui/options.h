// The command line of asight-ui. Its launcher reads it too, so nothing here needs GTK.
#pragma once

#include "common/error.h"
#include "report/stats/spans.h"

typedef enum {
    THEME_SYSTEM,
    THEME_LIGHT,
    THEME_DARK,
} Theme;

typedef struct {
    int width, height;
} WindowSize;

typedef struct {
    const char *screenshot, *page;
    bool has_range;
    Span range;
    WindowSize size; // Zeros if not given.
    int theme;
    bool describes;
    char **files;
} ViewerSettings;

bool viewer_settings_parse(ViewerSettings *settings, int argc, char **argv, GError **error);
