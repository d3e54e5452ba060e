// One launch of an .acurep report, held in memory with its advice and code, and its values as a
// screen shows them. One thread at a time reads the report, and any may look at what was read.
#pragma once

#include "report/compute/demand.h"
#include "report/compute/rules.h"
#include "report/view/sheet.h"

// An open report. Each launch that is held keeps it open.
typedef struct {
    ComputeReport *report;
    char *title;
    GPtrArray *source_folders;
} KernelFile;

KernelFile *kernel_file_open(const char *path, GError **error);
// Launches that are read from now on look for missing source files under this folder too.
void kernel_file_search(KernelFile *file, const char *folder);
void kernel_file_unref(KernelFile *file); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelFile, kernel_file_unref)

typedef struct {
    const GPtrArray *lines;
    const char *why_not; // Completes "The file ...", where there are no lines.
} HeldSource;

typedef struct {
    KernelFile *file;
    Launch launch;
    GPtrArray *advice;
    Listing listing;
    Listing
        uncounted; // In the language that did not run: a GPU's PTX, or the built-in device's SASS.
    GHashTable *sources; // HeldSource, by the paths in those two.
} HeldLaunch;

HeldLaunch *held_launch_read(KernelFile *file, int64_t id, GError **error);
// Both accept NULL.
HeldLaunch *held_launch_ref(HeldLaunch *held);
void held_launch_unref(HeldLaunch *held);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeldLaunch, held_launch_unref)

// NULL if it is not to be had.
const char *held_source_line(const HeldLaunch *held, const char *path, int64_t line);

unsigned held_launch_missing_sources(const HeldLaunch *held);

// Whether the rule that found another launch's problem checked this one, and did not find it.
bool held_launch_lacks_problem(const HeldLaunch *held, const Advice *problem);

typedef struct {
    double number;       // NAN unless it is one.
    const char *text;    // Of a value that is a text.
    const char *why_not; // Of one that is neither.
    const char *name, *unit;
    unsigned assembled_from;
} Reading;

// `held` may be NULL, as a baseline is. Only the known metrics have the same ids in every report.
Reading reading_of(const HeldLaunch *held, MetricId metric);
Reading reading_named(const HeldLaunch *held, const char *name);
// "12.3 µs", "n/a". One that was assembled from several launches ends with a star.
Figure reading_figure(Reading reading);
Figure figure_in_unit(double number, const char *unit);
Figure figure_of_shape(const int64_t shape[3]); // "64 × 64"

typedef enum {
    LESS_IS_BETTER = -1,
    NEITHER_IS_BETTER,
    MORE_IS_BETTER,
} Preference;

typedef struct {
    Figure figure; // "+12.5%", "×32", "=". Empty unless both values are known.
    int merit;     // Positive for better, and negative for worse.
} Change;

// A percentage changes by points.
Change change_between(double old, double new, const char *unit, Preference preference);
Change change_of_readings(Reading old, Reading new);

// Every metric and each of its parts, beside those of `baseline` unless that is NULL.
Sheet *raw_metrics_sheet(const HeldLaunch *held, const HeldLaunch *baseline);
// Those that --metrics asked for.
Sheet *named_metrics_sheet(const HeldLaunch *held, const HeldLaunch *baseline);
