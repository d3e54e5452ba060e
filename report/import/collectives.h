// Other tools record only a collective's kernel, and what was said around its launch.
#pragma once

#include "report/write/state.h"

// As a GLOB on the short name of a kernel, in lower case: NCCL's, RCCL's and PCCL's.
#define COLLECTIVE_KERNELS "[nrp]ccl*kernel*"

// Adds a row to asight_collectives for each such kernel that is stored, unless it has rows already.
void collectives_derive(ReportWriter *writer);
