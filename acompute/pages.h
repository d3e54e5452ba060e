// The pages of a report, and what they share.
#pragma once

#include "acompute/options.h"
#include "acompute/picker.h"
#include "acompute/print.h"
#include "report/compute/summary.h"

typedef struct {
    const Options *options;
    ComputeReport *report;
    Picker picker;
    FILE *out;
    bool is_csv;
    SectionMask sections;
    GPtrArray *metrics; // ChosenMetric: those asked for by name.
    RuleMask rules;
    GHashTable *only_launches; // Ids, or NULL for all that the picker passes.
} View;

void page_details(View *view);
void page_raw(View *view);
// The metrics of the raw page, as ChosenMetric.
GPtrArray *page_raw_metrics(View *view);
void page_session(View *view);
void page_per_kernel(View *view);
bool page_source(View *view, GError **error);
void page_summary(View *view, const Summary *summary);

// From the start. Returns NULL at the end, or once the output has failed.
const Launch *view_first(View *view);
const Launch *view_next(View *view);

#define NAMED_METRICS_TITLE "Command line profiler metrics"

// Such as "(32, 8, 1)". Newly allocated.
char *describe_size(const int64_t *size);
void print_launch_heading(const View *view, const Launch *launch);
// The CSV columns that say which launch a row is of.
extern const char *const launch_headings[];
void add_launch_cells(const View *view, Sheet *sheet, const Launch *launch);

// Never NULL, though `metric` may be NO_METRIC.
const Value *launch_value(const Launch *launch, MetricId metric);
// Why a value is unavailable.
const char *missing_reason(const Launch *launch, MetricId metric);
// Two cells: the unit and the value, scaled unless base units are wanted.
void add_unit_and_value(const View *view, Sheet *sheet, MetricId metric, const Value *value);
void add_value(Sheet *sheet, const Value *value);
// A table of metrics by name, with why any is unavailable.
void print_named_metrics(const View *view, const Launch *launch, const GPtrArray *metrics);

// The culprit's text, the evidence and the remedy.
void print_advice_body(const View *view, const Advice *advice, const char *indent);
// Says which rules lacked data, a line for each cause. Other advice is passed over.
void print_unchecked(FILE *out, const GPtrArray *advice, const char *lead);
