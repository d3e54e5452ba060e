// The step breakdown of `asys analyze` and the comparison of `asys compare`, as sheets.
#pragma once

#include "report/analysis/analysis.h"
#include "report/view/scanner.h"
#include "report/view/sheet.h"

// `time` may be NULL. It stops when the scanner does.
Analysis *analysis_of(Scanner *scanner, const Span *time, GError **error);

// The steady steps of every lane that counts, added up.
typedef struct {
    Split split;
    int64_t step_count, lane_count;
} JobSteps;

JobSteps steps_of_job(const Analysis *analysis);

// A row for each step of each lane.
Sheet *steps_sheet(const Analysis *analysis);
Sheet *steps_sheet_compare(const Analysis *baseline, const Analysis *analysis, GError **error);
