// SASS, as the user's nvdisasm prints it.
#pragma once

#include "report/compute/writer.h"

// The listing of the functions with these symbol indices, joined with commas. NULL is all.
GBytes *sass_list(const char *nvdisasm, GBytes *cubin, const char *indices, GError **error);

// Its texts last only for the call, and it has no `code`.
typedef void SassSink(void *data, const ComputeInstruction *instruction);
void sass_read(const char *listing, SassSink *sink, void *data);
