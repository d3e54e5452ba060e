// Applies -k, -s, -c and --devices to the launches of a report.
#pragma once

#include "acompute/run/kernel_id.h"
#include "report/compute/reader.h"

// Zeroed, it passes everything.
typedef struct {
    const char *name;
    GRegex *regex;
    KernelNameBase base;
    uint64_t devices, skip, count;
    uint64_t matched;
    KernelId *kernel_id;
} Picker;

bool picker_init(Picker *picker, const RunSettings *settings, GError **error);
void picker_clear(Picker *picker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picker, picker_clear)

void picker_rewind(Picker *picker, ComputeReport *report);
// The next launch that passes, or NULL.
const Launch *picker_next(Picker *picker, ComputeReport *report);
// Why none passed, with the kernels that the report has. Newly allocated.
char *picker_explain(Picker *picker, ComputeReport *report);

const char *kernel_name_in(const Kernel *kernel, KernelNameBase base);
