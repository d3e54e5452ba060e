// Keeps the program's machine code as it is loaded, and sends acu what measured kernels need.
#pragma once

#include "acompute/agent/journal.h"

void cubins_add(uint32_t module, const void *image, size_t size);
void cubins_remove(uint32_t module);
// Whether any calls printf.
bool cubins_may_print(void);

// Sends the one cubin that has this kernel and returns its checksum, or else returns 0.
uint32_t cubins_send_for(const char *kernel);

// Writes a PLACE, having sent its cubin. `previous` starts as NULL for each record.
void record_place(Record *record, uint32_t cubin, uint64_t offset, const char *function,
                  const char **previous);
