// --kernel-id CONTEXT:STREAM:[regex:]NAME:INVOCATION, where an empty part matches anything.
#pragma once

#include "acompute/run/run.h"

typedef struct KernelId KernelId;

KernelId *kernel_id_new(const RunSettings *settings, GError **error);
// These two accept NULL.
void kernel_id_free(KernelId *id);
void kernel_id_rewind(KernelId *id);

// Show it launches in order: it numbers each kernel's from 1.
bool kernel_id_passes(KernelId *id, const char *mangled, int64_t context, int64_t stream);

// Newly allocated.
char *kernel_name_from(const char *mangled, KernelNameBase base);
