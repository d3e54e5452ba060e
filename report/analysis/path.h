// The critical path of a step: the chain of work and of host code that decided when it ended.
#pragma once

#include "report/analysis/launches.h"

// What happened in one step. It gives up on a step that would not fit in memory.
typedef struct {
    const LaneStep *step; // NULL if none is wanted, or it gave up.
    bool gave_up;
    GArray *work, *waits, *idle;
} PathRecord;

void path_record_init(PathRecord *record, const LaneStep *step);
void path_record_clear(PathRecord *record);

// Each takes its events in order of time, and ignores those outside the step.
void path_record_work(PathRecord *record, const LinkedWork *linked, Use use);
void path_record_call(PathRecord *record, const Entry *call);
void path_record_idle(PathRecord *record, Span span, Use use, const char *range);

// PathSegments. This reorders the record.
GArray *path_find(PathRecord *record);
