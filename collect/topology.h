// The machine's GPUs and network ports, and the paths between them: from NVML and sysfs.
#pragma once

#include "common/error.h"

#include <stdint.h>

typedef enum {
    HARDWARE_GPU,
    HARDWARE_NET,
    HARDWARE_RDMA,
} HardwareKind;

// A text that is not known is NULL, and a number -1.
typedef struct {
    HardwareKind kind;
    char *name; // A GPU's UUID without "GPU-", an interface, or a port such as "mlx5_0/1".
    int number; // A GPU's, in nvidia-smi.
    char *model;
    char *bus;
    int numa_node;
    char *cpus;    // The nearest, as in "0-31,64-95".
    int64_t speed; // A port's, in bytes a second.
    char *folder;  // A port's, in sysfs.
    // The rest are private.
    char **pci_chain;        // From its host bridge to itself.
    GPtrArray *nvlink_peers; // The bus of the GPU at the end of each link.
    int nvswitch_links;
} Hardware;

typedef struct {
    // "nvlink", or how far it goes through PCIe: "switch", "switches", "host_bridge", "numa_node"
    // or "system". NULL when either end is not a PCI device.
    const char *name;
    int nvlinks;
} HardwarePath;

// Of Hardware, which it owns.
GPtrArray *topology_new(void);
// Fails only when NVML does. Its GPUs ignore CUDA_VISIBLE_DEVICES, so match them by UUID or bus.
bool topology_add_gpus(GPtrArray *topology, GError **error);
// The ports that are up. Virtual interfaces are left out where there are many.
void topology_add_ports(GPtrArray *topology);

HardwarePath topology_path(const Hardware *from, const Hardware *to);
// Its active NVLinks, to GPUs and to switches.
int topology_nvlink_count(const Hardware *gpu);
// "gpu", "net" or "rdma".
const char *topology_kind_name(HardwareKind kind);
