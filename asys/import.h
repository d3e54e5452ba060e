// What `asys import` and `asys merge` share: each ends by saving an Import.
#pragma once

#include "report/import/import.h"

typedef struct {
    const char *output;
    bool overwrite, quiet;
} ImportSettings;

// The output that was asked for, or else `input` with a report's suffix.
char *import_output_path(const ImportSettings *settings, const char *input);
bool import_check_output(char *const *inputs, const char *output, bool overwrite, GError **error);
// Saves the report, and says what it holds and what it lost.
bool import_publish(const ImportSettings *settings, const Import *import, const char *output,
                    GError **error);
