// What `asys analyze` and `asys compare` share, and the forms in which they print.
#pragma once

#include "common/options.h"
#include "common/table.h"
#include "report/analysis/analysis.h"

// Options that choose the steps. A command's table has STEP_OPTIONS for its field of this type.
typedef struct {
    Span time;
    const char *range;
    uint64_t warm_up;
    int64_t warm_up_count; // What AnalysisOptions points to.
} StepSettings;

#define NOT_GIVEN UINT64_MAX
#define STEP_SETTINGS_DEFAULT ((StepSettings){ALL_TIME, NULL, NOT_GIVEN})

OptionParser option_time_filter;

#define STEP_OPTIONS(base)                                                                         \
    {"step-range",                                                                                 \
     0,                                                                                            \
     NULL,                                                                                         \
     "NAME",                                                                                       \
     "The range that marks a step, if the one found is wrong.",                                    \
     option_text,                                                                                  \
     (base) + offsetof(StepSettings, range)},                                                      \
        {"warm-up",                                                                                \
         0,                                                                                        \
         NULL,                                                                                     \
         "STEPS",                                                                                  \
         "Leave out this many steps. The default is those at the start that take over 1.5 "        \
         "medians.",                                                                               \
         option_count,                                                                             \
         (base) + offsetof(StepSettings, warm_up)},                                                \
    {                                                                                              \
        "filter-time", 0, NULL, "[START]/[END]",                                                   \
            "Only this part of each report. Give nanoseconds, or units as in 1.5s/1s750ms.",       \
            option_time_filter, (base) + offsetof(StepSettings, time)                              \
    }

AnalysisOptions step_settings_options(StepSettings *settings);
// Opens the files one at a time, and finishes the analysis.
Analysis *analyze_files(const AnalysisOptions *options, char *const *paths, GError **error);

// What to show of an analysis.
typedef struct {
    const Analysis *analysis;
    char *const *paths;
    const GPtrArray *findings;
    const GArray *unchecked;
    bool has_chosen_rules; // Then text has no steps and no path.
    // The tables of these two rules, if they were asked for by name.
    bool lists_gaps, lists_low_use;
    int64_t shortest_gap;
    size_t low_use_rows;
} AnalysisView;

void analysis_print_text(const AnalysisView *view, FILE *out);
void analysis_print_json(const AnalysisView *view, FILE *out);
void analysis_print_html(const AnalysisView *view, FILE *out);
void analysis_print_tables(const AnalysisView *view, TableFormat format, FILE *out);

// Words and sums for both text and HTML. Strings are newly allocated, and not yet made printable.
char *describe_job(const AnalysisView *view);
char *describe_steps(const Lane *lane);
char *describe_stake(const Finding *finding);
char *describe_place(const Analysis *analysis, const Finding *finding);
// "stragglers, missing_collective: it needs ...", one for each reason.
GPtrArray *describe_unchecked(const AnalysisView *view);
const char *range_or_none(const char *range);

// The critical path's segments of one kind.
typedef struct {
    PathSegment longest;
    int64_t start, time, count;
} PathRow;
// The largest, in the order in which they begin.
GArray *path_rows(const CriticalPath *path, size_t limit);
