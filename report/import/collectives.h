// Other tools record only a collective's kernel, and what was said around its launch.
#pragma once

#include "report/write/state.h"

// Selects the ids of NCCL's, RCCL's and PCCL's kernels.
#define COLLECTIVE_SHAPES                                                                          \
    "SELECT s.id FROM asight_kernel_shapes s JOIN StringIds n ON n.id = s.shortName "              \
    "WHERE lower(n.value) GLOB '[nrp]ccl*kernel*'"

// Adds a row to asight_collectives for each such kernel that is stored, unless it has rows already.
void collectives_derive(ReportWriter *writer);
