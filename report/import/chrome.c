#include "report/import/chrome.h"

// A clock that had run this long when the trace began was not at zero during it.
#define LONG_AFTER_ZERO_NS (3600 * SECOND_NS)

// A few stray times must not put the origin years before the trace.
static void choose_origin(Chrome *chrome)
{
    Timeline *timeline = chrome->timeline;
    bool has_late_start = chrome->first_positive_time != INT64_MAX &&
                          chrome->first_positive_time > LONG_AFTER_ZERO_NS;
    if (chrome->utc_lead > 0)
        timeline->origin = timeline->earliest = chrome->first_utc_time;
    else if (chrome->first_time != INT64_MAX)
        timeline->origin = timeline->earliest =
            has_late_start ? chrome->first_positive_time : chrome->first_time;
}

static void count_left_out(Chrome *chrome, int64_t count, const char *what)
{
    if (count)
        writer_add_diagnostic(chrome->timeline->writer, "not_imported", count,
                              "%s have no place in a report, and were not imported.", what);
}

bool chrome_import(const char *path, Timeline *timeline, GError **error)
{
    g_autoptr(GString) arguments = g_string_new(NULL);
    Chrome chrome = {
        .timeline = timeline,
        .lanes = chrome_lanes_new(timeline),
        .arguments = arguments,
        .first_time = INT64_MAX,
        .first_positive_time = INT64_MAX,
        .first_utc_time = INT64_MAX,
        .rank = -1,
    };
    bool is_read = chrome_parse(&chrome, path, error);
    if (is_read) {
        choose_origin(&chrome);
        chrome_lanes_finish(chrome.lanes);
        chrome_facts_finish(&chrome);
        count_left_out(&chrome, chrome.counters, "Counter events without a number");
        count_left_out(&chrome, chrome.samples, "Samples");
        count_left_out(&chrome, chrome.flows, "Flow events other than launches");
        count_left_out(&chrome, chrome.unknown, "Events of unknown kinds");
    }
    chrome_lanes_free(chrome.lanes);
    return is_read;
}
