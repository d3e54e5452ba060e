#include "gui/options.h"

#include "common/files.h"
#include "common/options.h"
#include "report/stats/selection.h"

enum {
    SMALLEST_WIDTH = 800,
    SMALLEST_HEIGHT = 500,
    LARGEST_SIDE = 8192,
};

static bool parse_range(const Option *option, const char *value, void *field, GError **error)
{
    ViewerSettings *settings = field;
    settings->has_range = true;
    return selection_parse_time(value, &settings->range, error);
}

static bool parse_size(const Option *option, const char *value, void *field, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(value, "x", -1);
    guint64 width, height;
    if (g_strv_length(sides) != 2 ||
        !g_ascii_string_to_unsigned(sides[0], 10, SMALLEST_WIDTH, LARGEST_SIDE, &width, NULL) ||
        !g_ascii_string_to_unsigned(sides[1], 10, SMALLEST_HEIGHT, LARGEST_SIDE, &height, NULL))
        return fail_usage(error, "takes a size from %dx%d to %dx%d, not '%s'", SMALLEST_WIDTH,
                          SMALLEST_HEIGHT, LARGEST_SIDE, LARGEST_SIDE, value);
    *(WindowSize *)field = (WindowSize){width, height};
    return true;
}

static const Choice themes[] = {
    {"system", NULL, THEME_SYSTEM},
    {"light", NULL, THEME_LIGHT},
    {"dark", NULL, THEME_DARK},
    {0},
};

#define FIELD(name) offsetof(ViewerSettings, name)

static const Option options[] = {
    {"page", 0, NULL, "NAME",
     "Start on this page, such as overview, timeline, events, functions, stats or source.",
     option_text, FIELD(page)},
    {"range", 0, NULL, "[START]/[END]",
     "Show and select this time. Units are ns (the default), us, ms, s, m and h.", parse_range, 0},
    {"size", 0, NULL, "WxH", "The window's size in pixels. Default: 1440x900.", parse_size,
     FIELD(size)},
    {"theme", 0, NULL, "NAME", "light, dark or system. Default: the one last chosen in the menu.",
     option_choice, FIELD(theme), themes},
    {"screenshot", 0, NULL, "OUT.png",
     "Save a picture of one file's page, and exit. With no display, this starts Xvfb.", option_text,
     FIELD(screenshot)},
    {"describe", 0, NULL, NULL, NULL, option_flag, FIELD(describes)},
    {0},
};

static const Command command = {
    .summary = "View timelines and kernel counters. It opens .asysrep and .acurep reports, and the "
               "traces that asys import reads, each in a tab.",
    .operands = "[FILE...]",
    .options = options,
    .examples = "  asight-ui report1.asysrep kernels.acurep\n"
                "  asight-ui --page timeline --range 1.2s/1.3s rank0.pt.trace.json.gz\n"
                "  asight-ui --screenshot step.png --page timeline --size 1920x1080 "
                "report1.asysrep\n",
};

bool viewer_settings_parse(ViewerSettings *settings, int argc, char **argv, GError **error)
{
    *settings = (ViewerSettings){.theme = -1};
    if (!command_parse(&command, argc, argv, settings, &settings->files, error))
        return false;
    if (settings->screenshot && g_strv_length(settings->files) != 1)
        return fail_usage(error, "--screenshot takes one report");
    if (settings->screenshot && paths_name_one_file(settings->screenshot, settings->files[0]))
        return fail_usage(error, "--screenshot would overwrite the report");
    return true;
}
