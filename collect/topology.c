#include "collect/topology.h"

#include "collect/nvml.h"
#include "collect/system_files.h"

#include <net/if_arp.h>
#include <stdlib.h>
#include <string.h>

enum {
    // A container has one or two, and they carry its traffic. Its host has one for each container.
    MAX_VIRTUAL_INTERFACES = 8,
    // Below a switch are its downstream port, and the device.
    HOPS_FROM_A_SWITCH = 2,
    MEGABIT_BYTES = 1000 * 1000 / 8,
    MAX_MEGABITS = 100 * 1000 * 1000,
};

static void hardware_free(void *data)
{
    Hardware *hardware = data;
    g_free(hardware->name);
    g_free(hardware->model);
    g_free(hardware->bus);
    g_free(hardware->cpus);
    g_free(hardware->folder);
    g_strfreev(hardware->pci_chain);
    g_ptr_array_unref(hardware->nvlink_peers);
    g_free(hardware);
}

GPtrArray *topology_new(void)
{
    return g_ptr_array_new_with_free_func(hardware_free);
}

static Hardware *add_hardware(GPtrArray *topology, HardwareKind kind, const char *name)
{
    Hardware *hardware = g_new(Hardware, 1);
    *hardware = (Hardware){kind,         g_strdup(name),
                           .number = -1, .numa_node = -1,
                           .speed = -1,  .nvlink_peers = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(topology, hardware);
    return hardware;
}

// `link` leads to a folder such as devices/pci0000:00/0000:00:01.0/0000:01:00.0/virtio2.
static void locate(Hardware *hardware, const char *link)
{
    g_autofree char *folder = realpath(link, NULL);
    char *chain = folder ? g_strrstr(folder, "/pci") : NULL;
    if (!chain)
        return;
    char *slash;
    while ((slash = strrchr(chain, '/')) != chain && !g_pattern_match_simple("/*:??:??.?", slash))
        *slash = '\0';
    if (slash == chain)
        return;
    hardware->pci_chain = g_strsplit(chain + 1, "/", -1);
    g_free(hardware->bus);
    hardware->bus = g_strdup(slash + 1);
    hardware->cpus = system_text(folder, "local_cpulist");
    uint64_t node;
    if (system_number(folder, "numa_node", &node) && node <= INT_MAX)
        hardware->numa_node = (int)node;
}

static char *bus_name(const nvmlPciInfo_t *pci)
{
    return g_strdup_printf("%04x:%02x:%02x.0", pci->domain, pci->bus, pci->device);
}

static void follow_nvlinks(const Nvml *nvml, nvmlDevice_t device, Hardware *gpu)
{
    for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; link++) {
        nvmlEnableState_t state;
        if (nvml->DeviceGetNvLinkState(device, link, &state) != NVML_SUCCESS ||
            state != NVML_FEATURE_ENABLED)
            continue;
        nvmlIntNvLinkDeviceType_t type;
        nvmlPciInfo_t peer;
        if (nvml->DeviceGetNvLinkRemoteDeviceType(device, link, &type) == NVML_SUCCESS &&
            type == NVML_NVLINK_DEVICE_TYPE_SWITCH)
            gpu->nvswitch_links++;
        else if (nvml->DeviceGetNvLinkRemotePciInfo_v2(device, link, &peer) == NVML_SUCCESS)
            g_ptr_array_add(gpu->nvlink_peers, bus_name(&peer));
    }
}

static void add_gpu(GPtrArray *topology, const Nvml *nvml, unsigned number)
{
    nvmlDevice_t device = nvml_device(nvml, number);
    char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    // A scheduler's cgroup hides the GPUs of other jobs.
    if (!device || nvml->DeviceGetUUID(device, text, sizeof text) != NVML_SUCCESS)
        return;
    Hardware *gpu = add_hardware(topology, HARDWARE_GPU,
                                 text + (g_str_has_prefix(text, "GPU-") ? strlen("GPU-") : 0));
    gpu->number = (int)number;
    if (nvml->DeviceGetName(device, text, sizeof text) == NVML_SUCCESS)
        gpu->model = g_strdup(text);
    nvmlPciInfo_t pci;
    if (nvml->DeviceGetPciInfo_v3(device, &pci) == NVML_SUCCESS) {
        gpu->bus = bus_name(&pci);
        g_autofree char *devices = system_path("sys/bus/pci/devices");
        g_autofree char *link = g_build_filename(devices, gpu->bus, NULL);
        locate(gpu, link);
    }
    follow_nvlinks(nvml, device, gpu);
}

bool topology_add_gpus(GPtrArray *topology, GError **error)
{
    const Nvml *nvml = nvml_load(error);
    if (!nvml)
        return false;
    unsigned count;
    nvmlReturn_t result = nvml->DeviceGetCount_v2(&count);
    if (result != NVML_SUCCESS)
        return fail(error, "NVML cannot count the GPUs: %s", nvml->ErrorString(result));
    for (unsigned number = 0; number < count; number++)
        add_gpu(topology, nvml, number);
    return true;
}

static Hardware *add_port(GPtrArray *topology, HardwareKind kind, const char *name,
                          const char *folder, const char *card, double megabits)
{
    Hardware *port = add_hardware(topology, kind, name);
    port->folder = g_strdup(folder);
    if (megabits > 0 && megabits <= MAX_MEGABITS)
        port->speed = (int64_t)(megabits * MEGABIT_BYTES);
    g_autofree char *device = g_build_filename(card, "device", NULL);
    locate(port, device);
    g_autofree char *driver_link = g_build_filename(device, "driver", NULL);
    g_autofree char *driver = g_file_read_link(driver_link, NULL);
    port->model = system_text(card, "hca_type") ?: driver ? g_path_get_basename(driver) : NULL;
    return port;
}

static bool is_virtual(const Hardware *hardware)
{
    g_autofree char *device =
        hardware->kind == HARDWARE_NET ? g_build_filename(hardware->folder, "device", NULL) : NULL;
    return device && !g_file_test(device, G_FILE_TEST_EXISTS);
}

static void add_interfaces(GPtrArray *topology)
{
    g_autofree char *class = system_path("sys/class/net");
    g_autoptr(GPtrArray) names = system_list(class);
    unsigned virtual_count = 0;
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *folder = g_build_filename(class, names->pdata[i], NULL);
        g_autofree char *state = system_text(folder, "operstate");
        uint64_t type = 0;
        uint64_t megabits = 0;
        system_number(folder, "type", &type);
        if (type == ARPHRD_LOOPBACK || (g_strcmp0(state, "up") && g_strcmp0(state, "unknown")))
            continue;
        system_number(folder, "speed", &megabits);
        virtual_count += is_virtual(
            add_port(topology, HARDWARE_NET, names->pdata[i], folder, folder, (double)megabits));
    }
    for (unsigned i = topology->len; virtual_count > MAX_VIRTUAL_INTERFACES && i-- > 0;) {
        if (is_virtual(topology->pdata[i]))
            g_ptr_array_remove_index(topology, i);
    }
}

static void add_rdma_card(GPtrArray *topology, const char *class, const char *card_name)
{
    g_autofree char *card = g_build_filename(class, card_name, NULL);
    g_autofree char *ports = g_build_filename(card, "ports", NULL);
    g_autoptr(GPtrArray) numbers = system_list(ports);
    for (unsigned i = 0; i < numbers->len; i++) {
        g_autofree char *folder = g_build_filename(ports, numbers->pdata[i], NULL);
        g_autofree char *name = g_build_filename(card_name, numbers->pdata[i], NULL);
        g_autofree char *state = system_text(folder, "state"); // "4: ACTIVE"
        g_autofree char *rate = system_text(folder, "rate");   // "400 Gb/sec (4X NDR)"
        if (state && strstr(state, "ACTIVE"))
            add_port(topology, HARDWARE_RDMA, name, folder, card,
                     rate ? 1000 * g_ascii_strtod(rate, NULL) : 0);
    }
}

void topology_add_ports(GPtrArray *topology)
{
    add_interfaces(topology);
    g_autofree char *class = system_path("sys/class/infiniband");
    g_autoptr(GPtrArray) cards = system_list(class);
    for (unsigned i = 0; i < cards->len; i++)
        add_rdma_card(topology, class, cards->pdata[i]);
}

static const char *pci_path(const Hardware *from, const Hardware *to)
{
    if (!from->pci_chain || !to->pci_chain)
        return NULL;
    unsigned shared = 0;
    while (from->pci_chain[shared] && !g_strcmp0(from->pci_chain[shared], to->pci_chain[shared]))
        shared++;
    if (shared == 0)
        return from->numa_node == to->numa_node ? "numa_node" : "system";
    if (shared == 1)
        return "host_bridge";
    unsigned longest = MAX(g_strv_length(from->pci_chain), g_strv_length(to->pci_chain));
    return longest - shared <= HOPS_FROM_A_SWITCH ? "switch" : "switches";
}

HardwarePath topology_path(const Hardware *from, const Hardware *to)
{
    int nvlinks = MIN(from->nvswitch_links, to->nvswitch_links);
    for (unsigned i = 0; i < from->nvlink_peers->len; i++)
        nvlinks += !g_strcmp0(from->nvlink_peers->pdata[i], to->bus);
    return (HardwarePath){nvlinks ? "nvlink" : pci_path(from, to), nvlinks};
}

int topology_nvlink_count(const Hardware *gpu)
{
    return gpu->nvswitch_links + (int)gpu->nvlink_peers->len;
}

const char *topology_kind_name(HardwareKind kind)
{
    return (const char *const[]){"gpu", "net", "rdma"}[kind];
}
