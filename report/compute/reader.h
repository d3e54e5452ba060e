// Reads an .acurep report, a launch at a time. The file is never trusted, and its texts may hold
// any bytes. They live as long as the report, and equal texts have equal addresses.
#pragma once

#include "common/table.h"
#include "report/compute/metrics.h"

typedef struct ComputeReport ComputeReport;

typedef struct {
    bool is_present;         // It was asked for.
    Cell cell;               // CELL_MISSING where it is unavailable...
    const char *reason;      // ...and why, or NULL.
    unsigned assembled_from; // How many launches gave it, if more than one did.
} Value;

// A part of a value, such as one opcode's.
typedef struct {
    MetricId metric;
    const char *instance;
    Value value;
} ValuePart;

typedef struct {
    const char *name;
    const char *mangled;
    const char *short_name;
    const char *label; // As briefly as tells it from its kin: `transpose<0>`.
    int64_t row;
} Kernel;

// The short name with its template arguments, where those are few. Newly allocated.
char *kernel_label(const char *name, const char *short_name);

typedef struct {
    int64_t id;
    int64_t original; // The launch whose instructions' values it has: itself, or an earlier one.
    const Kernel *kernel;
    int64_t pid;
    const char *process, *host;
    int64_t context, stream;
    int64_t grid[3], block[3];
    int64_t device;
    const char *device_name, *capability, *backend;
    const char *ranges, *problem; // May be NULL.
    const Value *values;          // By MetricId.
    const GArray *parts;          // ValuePart
} Launch;

typedef struct {
    MetricId metric;
    double value;
} Count;

typedef struct {
    const char *function; // Demangled.
    const char *language;
    int64_t address;
    const char *text;
    const char *file; // NULL where the line is not known.
    int64_t line;
    unsigned place; // Numbers the distinct lines from 0. All that have none share one number.
    const Count *counts;
    unsigned count_count;
} Instruction;

// The instructions of a launch that have values, in the order of the code.
typedef struct {
    const Instruction *instructions;
    unsigned count;
    unsigned place_count;
} Listing;

ComputeReport *compute_report_open(const char *path, GError **error);
void compute_report_close(ComputeReport *report); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ComputeReport, compute_report_close)

// Damage is found as the file is read. From then on there are no more rows, and this says why.
bool compute_report_check(const ComputeReport *report, GError **error);

// NULL if absent.
const char *compute_report_fact(const ComputeReport *report, const char *name);
// Texts: what the user should know, such as that the run was killed.
const GPtrArray *compute_report_notes(const ComputeReport *report);

bool compute_report_is_from_gpu(ComputeReport *report);
// Whether some of its PTX was built with -G.
bool compute_report_has_debug_code(ComputeReport *report);

// Names by MetricId: the known ones, whether or not the report has them, and then its others.
const GPtrArray *compute_report_metrics(const ComputeReport *report);
MetricId compute_report_find_metric(const ComputeReport *report, const char *name);
bool compute_report_has_metric(const ComputeReport *report, MetricId metric);
const char *compute_report_unit(const ComputeReport *report, MetricId metric);

void compute_report_rewind(ComputeReport *report);
// Makes the next launch the first whose id is at least this.
void compute_report_seek(ComputeReport *report, int64_t id);
// NULL at the end. A launch and its listing are valid until the next call.
const Launch *compute_report_next(ComputeReport *report);
const Listing *compute_report_listing(ComputeReport *report, const Launch *launch);
// The kernel's SASS, with no counts, in that listing's place.
const Listing *compute_report_sass(ComputeReport *report, const Kernel *kernel);
// The same for the PTX of a launch on a GPU, line by line.
const Listing *compute_report_ptx(ComputeReport *report, const Launch *launch);
// Those metrics that any instruction has, as MetricId. The caller frees it.
GArray *compute_report_instruction_metrics(ComputeReport *report);

// Where else to look for source files. It must outlive the report.
void compute_report_search(ComputeReport *report, const GPtrArray *folders);
// A file's lines, with no ends: those imported, or else the file's own if it has not changed since
// the run. Otherwise NULL, and *why_not completes "The file ...".
const GPtrArray *compute_report_source(ComputeReport *report, const char *path,
                                       const char **why_not);
// NULL if it is not to be had.
const char *compute_report_source_line(ComputeReport *report, const char *path, int64_t line);

bool launch_is_from_gpu(const Launch *launch);
// NAN unless it is a number.
double value_number(const Value *value);
// A count that is left out is 0. For SASS, a PTX metric stands for its metric_counterpart.
double instruction_count(const Instruction *instruction, MetricId metric);
// NULL if it is left out.
const Count *instruction_find(const Instruction *instruction, MetricId metric);
