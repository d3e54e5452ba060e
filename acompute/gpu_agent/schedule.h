// How one chip collects the metrics that acu asked for: in which passes, and how to work them out.
#pragma once

#include "acompute/gpu_agent/vendor.h"

enum {
    MOST_PASSES = 1024
};

// It lasts for ever.
typedef struct {
    CUpti_Profiler_Host_Object *host;
    const char **names; // Those that the chip has.
    size_t count;
    uint8_t *bytes;
    size_t size;
    size_t passes; // That a measurement needs.
    size_t length; // It holds those over and over.
} Schedule;

// False if the file cannot be read.
bool schedule_read_names(const char *folder);

CUptiResult schedule_make(Schedule *schedule, const char *chip, size_t least_length);
// Of an image that has had every pass.
CUptiResult schedule_record_values(const Schedule *schedule, uint64_t id, const uint8_t *image,
                                   size_t image_size);
