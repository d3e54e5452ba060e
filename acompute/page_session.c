// The session page: how the report was made, and on which devices.

#include "acompute/pages.h"
#include "report/compute/format.h"
#include "report/compute/topology.h"

static void add_row(Sheet *sheet, const char *subject, const char *name, const char *value)
{
    sheet_text(sheet, subject);
    sheet_text(sheet, name);
    sheet_text(sheet, value);
    sheet_end_row(sheet);
}

static char *name_end(const Topology *topology, int end)
{
    if (end < 0)
        return g_strdup(end == PEER_HOST ? "the host" : "a switch");
    return g_strdup_printf("Device %" G_GINT64_FORMAT,
                           g_array_index(topology->devices, TopologyDevice, end).ordinal);
}

static void add_device(Sheet *sheet, const Topology *topology, int position)
{
    const TopologyDevice *device = &g_array_index(topology->devices, TopologyDevice, position);
    g_autofree char *subject = name_end(topology, position);
    add_row(sheet, subject, "name", device->name);
    add_row(sheet, subject, "capability", device->capability);
    for (unsigned i = 0; i < device->properties->len; i++) {
        const DeviceProperty *property = &g_array_index(device->properties, DeviceProperty, i);
        add_row(sheet, subject, property->name, property->value);
    }
    for (unsigned i = 0; i < topology->links->len; i++) {
        const TopologyLink *link = &g_array_index(topology->links, TopologyLink, i);
        if (link->device != position && link->peer != position)
            continue;
        g_autofree char *peer =
            name_end(topology, link->device == position ? link->peer : link->device);
        g_autofree char *name = g_strconcat("link to ", peer, NULL);
        g_autofree char *value =
            g_strdup_printf("%" G_GINT64_FORMAT " x %s", link->count, link->kind);
        add_row(sheet, subject, name, value);
    }
}

void page_session(View *view)
{
    static const char *const facts[] = {
        "command",     "start_time",    FACT_EXIT_STATUS,  FACT_STATE,
        "replay_mode", "cache_control", "product_version",
    };
    g_autoptr(Sheet) sheet = sheet_new(view->out, view->is_csv);
    sheet_headings(sheet, HEADINGS("Subject", "Name", "Value"));
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        const char *value = compute_report_fact(view->report, facts[i]);
        if (value)
            add_row(sheet, "Run", facts[i], value);
    }
    Topology topology = topology_read(view->report);
    for (unsigned i = 0; i < topology.devices->len; i++)
        add_device(sheet, &topology, (int)i);
    topology_clear(&topology);
}
