// What the front end measures over time. It goes only to a session's spools.
#pragma once

#include "hgpti_activity.h"

enum {
    HGPTI_ACTIVITY_KIND_METRIC = 31,
};

#define METRIC_NAME_SEPARATOR "\t"

// `name` joins the scope, device, name and unit of the report's asight_metrics.
typedef struct {
    HGPTI_ACTIVITY_HEADER;
    uint64_t start;
    uint64_t end;
    double value;
} MetricRecord;
