#pragma once

#include "acompute/options.h"

// Answers --list-sets and its kin, and --query-metrics.
bool print_lists(Options *options, FILE *out, GError **error);
