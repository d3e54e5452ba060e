// What other tables say of a kernel: the ranges that captured it, and the collective that it runs.
#pragma once

#include "report/export/scene.h"

typedef struct KernelFacts KernelFacts;

KernelFacts *kernel_facts_read(Report *report);
void kernel_facts_free(KernelFacts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelFacts, kernel_facts_free)

// Appends them as Arguments. `node` is DB_NULL for a kernel that is in no graph.
void kernel_facts_append(KernelFacts *facts, int64_t process, int64_t correlation, int64_t node,
                         const char *name, GArray *arguments);
