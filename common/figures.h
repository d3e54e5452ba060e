// Figures as people read them.
#pragma once

#include <stdint.h>

// Returned by value, so that several can go to one printf.
typedef struct {
    char text[40];
} Figure;

Figure figure_time(double nanoseconds);         // "9.84 ms"
Figure figure_bytes(double bytes);              // "1.20 GB"
Figure figure_count(int64_t count);             // "120,330"
Figure figure_share(double part, double whole); // "31.0%"
