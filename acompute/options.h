// acu's command line, when it profiles a program or shows a report.
#pragma once

#include "acompute/run/run.h"
#include "report/compute/rules.h"

typedef enum {
    PAGE_UNSPECIFIED,
    PAGE_DETAILS,
    PAGE_RAW,
    PAGE_SOURCE,
    PAGE_SUMMARY,
    PAGE_SESSION,
} PageId;

// What the source page shows.
enum {
    SHOW_LINES = 1 << 0,
    SHOW_PTX = 1 << 1,
    SHOW_SASS = 1 << 2,
};

typedef struct {
    RunSettings run;
    int backend;

    const char *output, *import, *log_file, *csv_file;
    GPtrArray *source_folders; // May be NULL.
    bool forces, imports_sources, is_quiet;

    SectionMask set, sections; // Those of --set, and of --section.
    GPtrArray *metric_words;   // NULL if there are none.
    RuleMask rules;            // 0 if none is named.
    bool applies_rules;

    int page; // A PageId.
    bool is_csv, is_per_kernel;
    int uses_base_units;
    int printed_name; // A KernelNameBase.
    int source_view;  // 0 shows lines where there are any.

    bool lists_sets, lists_sections, lists_metrics, lists_rules, lists_gpus, queries_metrics;
    const char *chip;
    int query_depth; // A CatalogDepth.
} Options;

bool options_parse(Options *options, int argc, char **argv, GError **error);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

bool options_ask_for_list(const Options *options);
// With neither sections nor metrics named, the default set.
SectionMask options_sections(const Options *options);
