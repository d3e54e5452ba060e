#include "report/compute/topology.h"

#include "report/compute/reader_state.h"

#include <math.h>

static void read_properties(ComputeReport *report, int64_t device, GArray *properties)
{
    sqlite3_stmt *rows = connection_select(
        report->connection, "SELECT name, value FROM device_properties WHERE device = ?1", device);
    while (connection_next(report->connection, rows)) {
        DeviceProperty property = {reader_name(report, rows, 0), reader_name(report, rows, 1)};
        g_array_append_val(properties, property);
    }
}

static void read_links(ComputeReport *report, GHashTable *positions, GArray *links)
{
    sqlite3_stmt *rows = connection_select(
        report->connection,
        "SELECT min(device, coalesce(peer, device)) AS near, max(device, peer) AS far, kind, "
        "max(count), max(rate) FROM (SELECT device, peer, kind, total(count) AS count, "
        "sum(bytes_per_second + 0.0) AS rate FROM device_links GROUP BY 1, 2, 3) GROUP BY 1, 2, 3",
        0);
    while (connection_next(report->connection, rows)) {
        TopologyLink link = {
            .device = GPOINTER_TO_INT(g_hash_table_lookup(positions, row_key(rows, 0))) - 1,
            .peer = GPOINTER_TO_INT(g_hash_table_lookup(positions, row_key(rows, 1))) - 1,
            .kind = reader_name(report, rows, 2),
            .count = sqlite3_column_int64(rows, 3),
            .bytes_per_second = sqlite3_column_double(rows, 4),
        };
        bool has_peer = sqlite3_column_type(rows, 1) != SQLITE_NULL;
        if (link.device < 0 || (has_peer && link.peer < 0)) {
            connection_note_damage(report->connection, "a link names no device");
            return;
        }
        if (!has_peer)
            link.peer = g_str_has_prefix(link.kind, "NVLink") ? PEER_SWITCH : PEER_HOST;
        if (!(link.bytes_per_second > 0))
            link.bytes_per_second = NAN;
        g_array_append_val(links, link);
    }
}

Topology topology_read(ComputeReport *report)
{
    Topology topology = {g_array_new(FALSE, FALSE, sizeof(TopologyDevice)),
                         g_array_new(FALSE, FALSE, sizeof(TopologyLink))};
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *rows = connection_select(
        report->connection, "SELECT id, ordinal, name, capability FROM devices ORDER BY 2, 1", 0);
    while (connection_next(report->connection, rows)) {
        TopologyDevice device = {sqlite3_column_int64(rows, 1), reader_name(report, rows, 2),
                                 reader_name(report, rows, 3),
                                 g_array_new(FALSE, FALSE, sizeof(DeviceProperty))};
        read_properties(report, sqlite3_column_int64(rows, 0), device.properties);
        g_array_append_val(topology.devices, device);
        g_hash_table_insert(positions, row_key(rows, 0), GUINT_TO_POINTER(topology.devices->len));
    }
    read_links(report, positions, topology.links);
    return topology;
}

void topology_clear(Topology *topology)
{
    for (unsigned i = 0; topology->devices && i < topology->devices->len; i++)
        g_array_unref(g_array_index(topology->devices, TopologyDevice, i).properties);
    g_clear_pointer(&topology->devices, g_array_unref);
    g_clear_pointer(&topology->links, g_array_unref);
}
