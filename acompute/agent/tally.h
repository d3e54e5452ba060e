// What one core has counted of one launch. It is each of that core's blocks' `data`.
#pragma once

#include "acompute/agent/footprint.h"
#include "acompute/agent/plan.h"

enum {
    KEPT_STRIDES = 4
};

// An instruction mostly repeats its last request at another address, and then at the same cost.
typedef struct {
    uint32_t lanes;
    uint8_t space;
    uint8_t phase; // The low bits of the address that the cost depends on.
    bool is_linear;
    int64_t stride; // Unless it is linear, the prevailing one.
    Traffic traffic;
    uint32_t leaders;
    uint32_t repeats, l1_surplus;
    uint32_t offsets[HGGC_LANES]; // From its first lane, unless it is linear.
} LastRequest;

typedef struct {
    SiteCounts counts;
    FootprintHint read_hint, written_hint;
    LastRequest last;
    // Of the requests that cost more than the ideal, and the first strides that they had.
    uint64_t wasteful;
    struct {
        int64_t stride;
        uint64_t requests;
    } strides[KEPT_STRIDES];
} Site;

typedef struct Tally {
    PointCounts *points;
    Site *sites;
    Footprint *read, *written; // The launch's, or NULL.
    // cp.async's reads are shown in parts where lanes read different numbers of bytes.
    struct {
        uint32_t lanes, bytes;
        uint64_t addresses[HGGC_LANES];
    } copy;
    struct {
        uint32_t count;
        uint64_t rows[TILE_ROWS];
    } fragment;
    uint64_t ended_blocks;
    struct Tally *next;
} Tally;

void tally_point(void *data, const HggcEvent *event);
uint32_t tally_access(void *data, const HggcEvent *event, const HggcAccess *access);

// Over a list of tallies, which may still be counting.
PointCounts tally_sum_point(const Tally *first, uint32_t point);
SiteCounts tally_sum_site(const Tally *first, uint32_t site);
