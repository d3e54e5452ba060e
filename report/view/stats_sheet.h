// The reports of `asys stats`, as sheets.
#pragma once

#include "report/stats/stats.h"
#include "report/view/sheet.h"

// Numbers keep their units, which a column's style takes over from its heading.
Sheet *stats_sheet(Report *report, const StatsRequest *request, StatsOutcome *outcome,
                   GError **error);

// Two sheets of one summary side by side, joined by their texts, the largest change first. NULL if
// they are lists of events, which have no total to compare.
Sheet *stats_sheet_compare(const Sheet *baseline, const Sheet *sheet);
