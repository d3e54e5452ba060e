// Writes the GPUs to the report: their properties, and the links between them.
#pragma once

#include "acompute/run/gpu/reader.h"
#include "acompute/run/run.h"
#include "acompute/run/shape_values.h"

typedef struct {
    int64_t id;
    Gpu gpu; // A rate that is not known is 0.
    Multiprocessor multiprocessor;
    bool is_described;
    uint32_t ordinal;
    uint8_t uuid[16];
} Device;

typedef struct Devices Devices;

Devices *devices_new(const DriverProbe *probe, bool wants_links, ComputeWriter *writer);
void devices_free(Devices *devices);

const Device *devices_find(Devices *devices, const SeenGpu *seen);
