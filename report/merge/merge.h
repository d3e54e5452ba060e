// Joins the reports and traces of a job's ranks and hosts into one report, on one clock.
#pragma once

#include "report/import/import.h"

// Fills `import`, which is then ready to be saved. Temporary files are in `folder`. How each input
// was aligned is in its asight_sources.
bool report_merge(char *const *paths, Import *import, const char *folder, GError **error);
