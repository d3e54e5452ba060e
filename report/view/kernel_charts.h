// What the charts of a launch show. Each number is NAN where it is not known.
#pragma once

#include "report/view/kernel_launch.h"

// Bars

typedef enum {
    BARS_THROUGHPUT, // Measured, as shares of the peaks.
    BARS_DEMAND,     // Estimated from counts, as shares of the busiest unit.
    BARS_STALLS,
    BARS_PIPES,
    BARS_OPCODES,
    BARS_BLOCK_LIMITS,
} BarKind;

typedef enum {
    STALL_MEMORY,
    STALL_ARITHMETIC,
    STALL_NONE, // The warp could issue.
    STALL_SYNC,
    STALL_FETCH,
    STALL_SHARED,
    STALL_OTHER,
    STALL_FAMILY_COUNT,
} StallFamily;

typedef struct {
    const char *title, *meaning;
    StallFamily family;
} Stall;

// `index` is a position in STALL_REASONS.
Stall stall_at(int index);

typedef struct {
    char label[48];
    double value, old; // `old` is the baseline's.
    const char *meaning;
    int group; // A StallFamily, or else 1 for a bar that stands out.
    unsigned assembled_from;
} Bar;

typedef struct {
    GArray *bars; // Bar. Empty if the launch has nothing for them.
    const char *unit;
    double full; // What a bar of the whole width stands for.
    Preference preference;
} Bars;

// `baseline` may be NULL.
Bars bars_of(BarKind kind, const HeldLaunch *held, const HeldLaunch *baseline);
// Puts the longest first, and keeps `most`.
void bars_rank(Bars *bars, unsigned most);

// The roofline

enum {
    ROOF_COUNT = 4
};

typedef struct {
    const char *name; // "FP32"
    double operations;
    double peak, rate, ceiling; // Operations a second. The ceiling is the roof at its intensity.
    double intensity;           // Operations a byte.
} RoofPoint;

typedef struct {
    RoofPoint points[ROOF_COUNT];
    int main; // The one that needs most of its peak.
    double bandwidth, bytes;
    bool is_footprint; // DRAM's traffic was not measured, and `bytes` is the least it could be.
    bool is_assembled;
} Roofline;

// `launch` may be NULL.
Roofline roofline_of(const Launch *launch);

// Traffic between the threads and the memories

typedef enum {
    LINK_GLOBAL_LOAD,
    LINK_GLOBAL_STORE,
    LINK_GLOBAL_ATOMIC,
    LINK_GLOBAL_REDUCTION,
    LINK_LOCAL_LOAD,
    LINK_LOCAL_STORE,
    LINK_SHARED_LOAD,
    LINK_SHARED_STORE,
    LINK_SHARED_ATOMIC,
    LINK_ASYNC_COPY,
    LINK_BULK_COPY,
    LINK_L2_READ,
    LINK_L2_WRITE,
    LINK_DRAM_READ,
    LINK_DRAM_WRITE,
    LINK_COUNT,
} LinkId;

typedef struct {
    const char *title;
    const char *step_name; // "sector", "wavefront" or NULL.
    double requests, steps;
    double waste;        // The share of the steps that the best layout would save.
    double bytes;        // What the steps could carry.
    bool is_footprint;   // As for the roofline.
    const char *why_not; // Where there are no bytes.
    unsigned assembled_from;
} Traffic;

// `held` may be NULL.
Traffic traffic_of(const HeldLaunch *held, LinkId link);
// The links that carry anything.
Sheet *traffic_sheet(const HeldLaunch *held, const HeldLaunch *baseline);

// Theoretical occupancy, as one of a block's needs varies and the others stay

typedef enum {
    VARY_THREADS,
    VARY_REGISTERS,
    VARY_SHARED,
    VARY_COUNT,
} Varied;

typedef struct {
    double amount, percent;
} CurvePoint;

typedef struct {
    GArray *points; // CurvePoint, each holding since the amount before. Empty if it is not known.
    CurvePoint now;
} Curve;

// `held` may be NULL.
Curve occupancy_curve(const HeldLaunch *held, Varied varied);
