#include "collect/metrics/sources.h"
#include "collect/system_files.h"

#define BYTES "B/s"
#define COUNTS "count/s"

enum {
    MAX_FILES = 2,
    // InfiniBand counts data in words of four bytes.
    WORD_BYTES = 4,
};

// A metric is the sum of its files. Of the rows with one name, the first that a port has counts.
static const struct {
    HardwareKind kind;
    const char *name;
    const char *unit;
    int scale;
    const char *files[MAX_FILES];
} counters[] = {
    {HARDWARE_NET, "rx", BYTES, 1, {"statistics/rx_bytes"}},
    {HARDWARE_NET, "tx", BYTES, 1, {"statistics/tx_bytes"}},
    {HARDWARE_NET, "rx_packets", COUNTS, 1, {"statistics/rx_packets"}},
    {HARDWARE_NET, "tx_packets", COUNTS, 1, {"statistics/tx_packets"}},
    {HARDWARE_NET, "errors", COUNTS, 1, {"statistics/rx_errors", "statistics/tx_errors"}},
    {HARDWARE_NET, "drops", COUNTS, 1, {"statistics/rx_dropped", "statistics/tx_dropped"}},
    {HARDWARE_RDMA, "rx", BYTES, WORD_BYTES, {"counters/port_rcv_data"}},
    {HARDWARE_RDMA, "rx", BYTES, 1, {"hw_counters/rx_bytes"}},
    {HARDWARE_RDMA, "tx", BYTES, WORD_BYTES, {"counters/port_xmit_data"}},
    {HARDWARE_RDMA, "tx", BYTES, 1, {"hw_counters/tx_bytes"}},
    {HARDWARE_RDMA, "rx_packets", COUNTS, 1, {"counters/port_rcv_packets"}},
    {HARDWARE_RDMA, "rx_packets", COUNTS, 1, {"hw_counters/rx_pkts"}},
    {HARDWARE_RDMA, "tx_packets", COUNTS, 1, {"counters/port_xmit_packets"}},
    {HARDWARE_RDMA, "tx_packets", COUNTS, 1, {"hw_counters/tx_pkts"}},
    {HARDWARE_RDMA, "errors", COUNTS, 1, {"counters/port_rcv_errors", "counters/symbol_error"}},
    {HARDWARE_RDMA, "drops", COUNTS, 1, {"counters/port_xmit_discards"}},
    {HARDWARE_RDMA, "drops", COUNTS, 1, {"hw_counters/rx_drops"}},
    {HARDWARE_RDMA, "tx_wait", COUNTS, 1, {"counters/port_xmit_wait"}},
    {HARDWARE_RDMA, "congestion_notices", COUNTS, 1, {"hw_counters/rp_cnp_handled"}},
    {HARDWARE_RDMA, "out_of_sequence", COUNTS, 1, {"hw_counters/out_of_sequence"}},
    {HARDWARE_RDMA, "ack_timeouts", COUNTS, 1, {"hw_counters/local_ack_timeout_err"}},
};

typedef struct {
    const Hardware *port;
    size_t row;
} PortCounter;

typedef struct {
    MetricSource source;
    GArray *chosen;
} NetworkSource;

static bool read_total(PortCounter counter, uint64_t *total)
{
    const char *const *files = counters[counter.row].files;
    *total = 0;
    for (int i = 0; i < MAX_FILES && files[i]; i++) {
        uint64_t count;
        if (!system_number(counter.port->folder, files[i], &count))
            return false;
        *total += count;
    }
    return true;
}

static void read_ports(MetricSource *source, Meter *meter)
{
    const GArray *chosen = ((NetworkSource *)source)->chosen;
    for (unsigned i = 0; i < chosen->len; i++) {
        PortCounter counter = g_array_index(chosen, PortCounter, i);
        // Each reading has its own time, since a card's firmware can take a millisecond over one.
        meter_select(meter, "nic", counter.port->name);
        uint64_t total;
        if (read_total(counter, &total))
            meter_rate(meter, counters[counter.row].name, counters[counter.row].unit, total,
                       counters[counter.row].scale);
    }
}

static void choose_counters(GArray *chosen, const Hardware *port)
{
    const char *found = "";
    for (size_t row = 0; row < G_N_ELEMENTS(counters); row++) {
        PortCounter counter = {port, row};
        uint64_t total;
        if (counters[row].kind == port->kind && !g_str_equal(counters[row].name, found) &&
            read_total(counter, &total)) {
            g_array_append_val(chosen, counter);
            found = counters[row].name;
        }
    }
}

static void free_ports(MetricSource *source)
{
    g_array_unref(((NetworkSource *)source)->chosen);
    g_free(source);
}

MetricSource *network_source_new(const GPtrArray *topology)
{
    NetworkSource *network = g_new(NetworkSource, 1);
    *network = (NetworkSource){{read_ports, NULL, free_ports},
                               g_array_new(FALSE, FALSE, sizeof(PortCounter))};
    for (unsigned i = 0; i < topology->len; i++)
        choose_counters(network->chosen, topology->pdata[i]);
    return &network->source;
}
