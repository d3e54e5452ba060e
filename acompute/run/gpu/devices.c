#include "acompute/run/gpu/devices.h"

#include "collect/topology.h"

#include <cuda.h>

struct Devices {
    const DriverProbe *probe;
    bool wants_links;
    ComputeWriter *writer;
    GPtrArray *all;
};

// clang-format off
#define ATTRIBUTE(name) {#name, CU_DEVICE_ATTRIBUTE_##name}
static const struct {
    const char *name;
    CUdevice_attribute id;
} attributes[] = {
    ATTRIBUTE(MULTIPROCESSOR_COUNT), ATTRIBUTE(CLOCK_RATE), ATTRIBUTE(MEMORY_CLOCK_RATE),
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH), ATTRIBUTE(L2_CACHE_SIZE), ATTRIBUTE(WARP_SIZE),
    ATTRIBUTE(MAX_PERSISTING_L2_CACHE_SIZE), ATTRIBUTE(TOTAL_CONSTANT_MEMORY),
    ATTRIBUTE(MAX_THREADS_PER_BLOCK), ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR),
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR), ATTRIBUTE(MAX_REGISTERS_PER_BLOCK),
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR), ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK),
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK), ATTRIBUTE(MAX_BLOCK_DIM_X),
    ATTRIBUTE(MAX_BLOCK_DIM_Y), ATTRIBUTE(MAX_BLOCK_DIM_Z), ATTRIBUTE(MAX_GRID_DIM_X),
    ATTRIBUTE(MAX_GRID_DIM_Y), ATTRIBUTE(MAX_GRID_DIM_Z), ATTRIBUTE(ASYNC_ENGINE_COUNT),
    ATTRIBUTE(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO), ATTRIBUTE(ECC_ENABLED),
    ATTRIBUTE(COMPUTE_MODE), ATTRIBUTE(INTEGRATED), ATTRIBUTE(KERNEL_EXEC_TIMEOUT),
    ATTRIBUTE(COOPERATIVE_LAUNCH), ATTRIBUTE(CLUSTER_LAUNCH), ATTRIBUTE(MANAGED_MEMORY),
    ATTRIBUTE(PAGEABLE_MEMORY_ACCESS), ATTRIBUTE(MULTICAST_SUPPORTED), ATTRIBUTE(MPS_ENABLED),
    ATTRIBUTE(GPU_DIRECT_RDMA_SUPPORTED), ATTRIBUTE(HOST_NUMA_ID),
};
// clang-format on

Devices *devices_new(const DriverProbe *probe, bool wants_links, ComputeWriter *writer)
{
    Devices devices = {probe, wants_links, writer, g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&devices, sizeof devices);
}

void devices_free(Devices *devices)
{
    g_ptr_array_unref(devices->all);
    g_free(devices);
}

// As NVML spells it.
static char *spell_uuid(const uint8_t *uuid)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < 16; i++)
        g_string_append_printf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    return g_string_free(text, FALSE);
}

static Device *add_device(Devices *devices, ComputeDevice row, const uint8_t *uuid, const char *bus)
{
    Device *device = g_new(Device, 1);
    *device = (Device){compute_write_device(devices->writer, &row), .ordinal = row.ordinal};
    memcpy(device->uuid, uuid, sizeof device->uuid);
    g_ptr_array_add(devices->all, device);
    g_autofree char *text = spell_uuid(uuid);
    compute_write_property(devices->writer, device->id, "uuid", cell_text(text));
    compute_write_property(devices->writer, device->id, "pci_bus", cell_text(bus));
    return device;
}

static const Hardware *find_hardware(const GPtrArray *topology, const Device *device)
{
    g_autofree char *uuid = spell_uuid(device->uuid);
    for (unsigned i = 0; i < topology->len; i++) {
        if (g_str_equal(((Hardware *)topology->pdata[i])->name, uuid))
            return topology->pdata[i];
    }
    return NULL;
}

static void write_links(const Devices *devices)
{
    ComputeWriter *writer = devices->writer;
    g_autoptr(GPtrArray) topology = topology_new();
    g_autoptr(GError) error = NULL;
    if (!topology_add_gpus(topology, &error)) {
        g_autofree char *note = g_strconcat("the GPUs' links are unknown: ", error->message, NULL);
        compute_write_note(writer, note);
    }
    for (unsigned i = 0; i < devices->all->len; i++) {
        const Device *device = devices->all->pdata[i];
        const Hardware *own = find_hardware(topology, device);
        if (!own)
            continue;
        compute_write_link(writer, device->id, 0, "PCIe", 1);
        if (own->nvswitch_links)
            compute_write_link(writer, device->id, 0, "NVLink", own->nvswitch_links);
        if (own->numa_node >= 0)
            compute_write_property(writer, device->id, "numa_node", cell_integer(own->numa_node));
        for (unsigned j = i + 1; j < devices->all->len; j++) {
            const Device *peer = devices->all->pdata[j];
            const Hardware *other = find_hardware(topology, peer);
            HardwarePath path = other ? topology_path(own, other) : (HardwarePath){0};
            if (path.name)
                compute_write_link(writer, device->id, peer->id, path.nvlinks ? "NVLink" : "PCIe",
                                   MAX(path.nvlinks, 1));
        }
    }
}

static uint32_t attribute(const SeenGpu *seen, CUdevice_attribute id)
{
    return MAX(seen->facts.attributes[id], 0);
}
#define GET(name) attribute(seen, CU_DEVICE_ATTRIBUTE_##name)

static uint32_t capability_of(const SeenGpu *seen)
{
    return 10 * GET(COMPUTE_CAPABILITY_MAJOR) + GET(COMPUTE_CAPABILITY_MINOR);
}

// The driver tells all but the rates of arithmetic, which are those of a GPU of the same
// capability.
static void model(Device *device, const SeenGpu *seen)
{
    g_autofree char *capability = g_strdup_printf("%u", capability_of(seen));
    const Gpu *kin = gpu_find(capability, NULL);
    Multiprocessor *own = &device->multiprocessor;
    *own =
        kin ? *kin->multiprocessor : (Multiprocessor){capability_of(seen), .shared_granule = 128};
    own->warps = MAX(GET(MAX_THREADS_PER_MULTIPROCESSOR) / 32, 1);
    own->blocks = GET(MAX_BLOCKS_PER_MULTIPROCESSOR);
    own->shared = GET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    own->reserved_shared = GET(RESERVED_SHARED_MEMORY_PER_BLOCK);
    device->gpu = (Gpu){
        .name = seen->name,
        .multiprocessor = own,
        .multiprocessor_count = MAX(GET(MULTIPROCESSOR_COUNT), 1),
        .boost_mhz = GET(CLOCK_RATE) / 1000,
        // Two transfers in each cycle of a clock in kHz, on a bus in bits.
        .memory_gb_per_second =
            (uint64_t)GET(MEMORY_CLOCK_RATE) * GET(GLOBAL_MEMORY_BUS_WIDTH) / 4000000,
        .l2_mib = GET(L2_CACHE_SIZE) >> 20,
    };
    if (kin)
        device->gpu.tensor_teraops = (uint64_t)kin->tensor_teraops *
                                     device->gpu.multiprocessor_count * device->gpu.boost_mhz /
                                     kin->multiprocessor_count / kin->boost_mhz;
}

static void describe(const Devices *devices, Device *device, const SeenGpu *seen)
{
    ComputeWriter *writer = devices->writer;
    compute_write_property(writer, device->id, "chip", cell_text(seen->chip));
    compute_write_property(writer, device->id, "total_memory",
                           cell_integer((int64_t)seen->facts.memory));
    compute_write_property(writer, device->id, "cuda_driver_version",
                           cell_integer(seen->facts.driver_version));
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        g_autofree char *name = g_ascii_strdown(attributes[i].name, -1);
        int32_t value = seen->facts.attributes[attributes[i].id];
        if (value != UNKNOWN_ATTRIBUTE)
            compute_write_property(writer, device->id, name, cell_integer(value));
    }
    model(device, seen);
    device->is_described = true;
}

// A child may number the GPUs otherwise than we do, and then has rows of its own.
const Device *devices_find(Devices *devices, const SeenGpu *seen)
{
    bool is_first = !devices->all->len;
    for (int i = 0; is_first && i < devices->probe->gpu_count; i++) {
        const ProbedGpu *gpu = &devices->probe->gpus[i];
        add_device(devices, (ComputeDevice){i, gpu->name, gpu->capability, "gpu"}, gpu->uuid,
                   gpu->bus);
    }
    if (is_first && devices->wants_links)
        write_links(devices);
    Device *device = NULL;
    for (unsigned i = 0; i < devices->all->len && !device; i++) {
        Device *known = devices->all->pdata[i];
        if (known->ordinal == seen->facts.ordinal &&
            memcmp(known->uuid, seen->facts.uuid, sizeof known->uuid) == 0)
            device = known;
    }
    ComputeDevice row = {(int)seen->facts.ordinal, seen->name, (int)capability_of(seen), "gpu"};
    if (!device)
        device = add_device(devices, row, seen->facts.uuid, seen->bus);
    if (!device->is_described)
        describe(devices, device, seen);
    return device;
}
