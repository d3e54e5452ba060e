// A report's devices, and the links between them. Its texts are the report's.
#pragma once

#include "report/compute/reader.h"

// The far ends of links that lead to no device.
enum {
    PEER_HOST = -1,
    PEER_SWITCH = -2,
};

typedef struct {
    const char *name, *value;
} DeviceProperty;

typedef struct {
    int64_t ordinal;
    const char *name, *capability;
    GArray *properties; // DeviceProperty
} TopologyDevice;

typedef struct {
    int device, peer; // Positions in `devices`.
    const char *kind;
    int64_t count;
    double bytes_per_second; // NAN if it is not known.
} TopologyLink;

typedef struct {
    GArray *devices; // TopologyDevice
    GArray *links;   // TopologyLink. One that both its ends report is there once.
} Topology;

Topology topology_read(ComputeReport *report);
void topology_clear(Topology *topology);
