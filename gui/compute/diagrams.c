// The pages with boxes and links: the memory chart, and the topology.

#include "gui/compute/compute.h"
#include "report/compute/amounts.h"
#include "report/compute/format.h"

#define LEAST_WASTE 0.005
#define MAKER "NVIDIA "

enum {
    LINK_ROW = 78,
    BOX_GAP = 44,
    THICKEST = 16,
    NARROWEST_TITLE = 140,
    NARROWEST_LONG_NAME = 108,
    LINE_HEIGHT = 18,
    TOPOLOGY_HEIGHT = 400,
    NODE_WIDTH = 168,
    NODE_HEIGHT = 52,
    MOST_NODES = 64,
    MOST_LABELLED_NODES = 10,
    MOST_LABELLED_PEERS = 5,
    MOST_PROPERTIES = 200,
};

typedef struct {
    double x, y, width, height;
} Box;

// `lines` ends with NULL, and its first is the title.
static void draw_box(cairo_t *cr, GtkWidget *widget, Box box, Color color, const char *const *lines)
{
    rounded_rectangle(cr, round(box.x) + 0.5, round(box.y) + 0.5, round(box.width) - 1,
                      round(box.height) - 1, 8);
    set_color(cr, color_mix(theme_color(COLOR_BACKGROUND), theme_color(color), 0.13));
    cairo_fill_preserve(cr);
    set_color(cr, color_mix(theme_color(COLOR_BACKGROUND), theme_color(color), 0.6));
    cairo_set_line_width(cr, 1);
    cairo_stroke(cr);
    unsigned count = g_strv_length((char **)lines);
    for (unsigned i = 0; i < count; i++) {
        set_color(cr, theme_color(i ? COLOR_DIM_TEXT : COLOR_TEXT));
        draw_text(cr, widget, lines[i], box.x + box.width / 2,
                  box.y + box.height / 2 + (i - (count - 1) / 2.0) * LINE_HEIGHT, 0.5,
                  box.width - 8);
    }
}

// The memory chart

typedef struct {
    HeldLaunch *held;
    Traffic now[LINK_COUNT], old[LINK_COUNT];
    bool is_shown[LINK_COUNT];
    double most_bytes;
} MemoryChart;

static bool leads_to_threads(LinkId link)
{
    return link == LINK_GLOBAL_LOAD || link == LINK_LOCAL_LOAD || link == LINK_SHARED_LOAD ||
           link == LINK_BULK_COPY || link == LINK_L2_READ || link == LINK_DRAM_READ;
}

static bool is_in_wavefronts(const Traffic *traffic)
{
    return g_strcmp0(traffic->step_name, "wavefront") == 0;
}

static char *link_title(const Traffic *traffic)
{
    const char *star = traffic->assembled_from > 1 ? " *" : "";
    if (!(traffic->bytes > 0))
        return g_strdup_printf("%s: %s", traffic->title, isnan(traffic->bytes) ? "n/a" : "none");
    if (is_in_wavefronts(traffic))
        return g_strdup_printf("%s: %s wavefronts%s", traffic->title,
                               units_scaled(traffic->steps, "").text, star);
    return g_strdup_printf("%s: %s%s", traffic->title, units_bytes(traffic->bytes).text, star);
}

static char *link_note(const MemoryChart *chart, const Traffic *traffic)
{
    double seconds = reading_of(chart->held, HARDWARE_DURATION).number / 1e9;
    if (isnan(traffic->bytes))
        return g_strdup(traffic->why_not);
    if (traffic->is_footprint)
        return g_strdup("its footprint");
    GString *note = g_string_new(NULL);
    if (traffic->requests > 0)
        g_string_printf(note, "%s%s per request",
                        amount_ratio(traffic->steps / traffic->requests).text,
                        is_in_wavefronts(traffic) ? "" : " sectors");
    else if (traffic->bytes > 0 && seconds > 0 && !traffic->step_name)
        g_string_assign(note, units_scaled(traffic->bytes / seconds, "B/s").text);
    if (traffic->waste >= LEAST_WASTE)
        g_string_append_printf(note, "%s%.0f%% wasted", note->len ? " · " : "",
                               100 * traffic->waste);
    return g_string_free(note, FALSE);
}

static Change link_change(const MemoryChart *chart, LinkId link)
{
    const Traffic *now = &chart->now[link], *old = &chart->old[link];
    bool is_comparable = now->is_footprint == old->is_footprint && now->bytes + old->bytes > 0;
    return change_between(is_comparable ? old->bytes : NAN, now->bytes, "", LESS_IS_BETTER);
}

// Along the x axis, from 0 to `length`. Its wasted share is in another colour.
static void draw_arrow(cairo_t *cr, const MemoryChart *chart, const Traffic *traffic, double length)
{
    bool is_busy = traffic->bytes > 0;
    double thickness =
        is_busy ? MAX(round(THICKEST * sqrt(traffic->bytes / chart->most_bytes)), 2) : 1;
    double head = thickness / 2 + 4, neck = length - head - 3;
    GdkRGBA color = theme_color(!is_busy                ? COLOR_GREY
                                : traffic->is_footprint ? COLOR_SKY
                                                        : COLOR_BLUE);
    double wasted = traffic->waste >= LEAST_WASTE ? neck * traffic->waste : 0;
    cairo_set_line_width(cr, thickness);
    cairo_set_dash(cr, (const double[]){4, 4}, isnan(traffic->bytes) ? 2 : 0, 0);
    set_color(cr, theme_color(COLOR_VERMILION));
    cairo_move_to(cr, 0, 0);
    cairo_line_to(cr, wasted, 0);
    cairo_stroke(cr);
    set_color(cr, color);
    cairo_move_to(cr, wasted, 0);
    cairo_line_to(cr, neck + 1, 0);
    cairo_stroke(cr);
    cairo_move_to(cr, neck, -head);
    cairo_line_to(cr, length, 0);
    cairo_line_to(cr, neck, head);
    cairo_fill(cr);
}

static void draw_link(cairo_t *cr, GtkWidget *widget, const MemoryChart *chart, LinkId link,
                      Box from, Box to, double y)
{
    const Traffic *traffic = &chart->now[link];
    double left = from.x + from.width + 4, right = to.x - 4, middle = (left + right) / 2;
    cairo_save(cr);
    cairo_translate(cr, leads_to_threads(link) ? right : left, round(y));
    cairo_scale(cr, leads_to_threads(link) ? -1 : 1, 1);
    draw_arrow(cr, chart, traffic, right - left);
    cairo_restore(cr);

    g_autofree char *title = link_title(traffic), *note = link_note(chart, traffic);
    Change change = link_change(chart, link);
    double room = *change.figure.text ? 48 : 0;
    set_color(cr, theme_color(traffic->bytes > 0 ? COLOR_TEXT : COLOR_DIM_TEXT));
    // Between two memories, the boxes and the arrow say as much as the name.
    bool is_brief = link >= LINK_L2_READ && right - left - room < NARROWEST_TITLE;
    double width =
        draw_text(cr, widget, is_brief ? title + strlen(traffic->title) + strlen(": ") : title,
                  middle - room / 2, y - LINE_HEIGHT - 1, 0.5, MAX(right - left - room, 1));
    set_color(cr, change_color(change));
    draw_text(cr, widget, change.figure.text, middle - room / 2 + width / 2 + 6,
              y - LINE_HEIGHT - 1, 0, 0);
    set_color(cr, theme_color(COLOR_DIM_TEXT));
    draw_text(cr, widget, note, middle, y + LINE_HEIGHT, 0.5, MAX(right - left, 1));
}

static int count_shown(const MemoryChart *chart, LinkId first, LinkId last)
{
    int count = 0;
    for (LinkId link = first; link <= last; link++)
        count += chart->is_shown[link];
    return count;
}

// Spreads those that are shown over the height of `span`.
static void draw_links(cairo_t *cr, GtkWidget *widget, const MemoryChart *chart, LinkId first,
                       LinkId last, Box from, Box to, Box span)
{
    double y = span.y + (span.height - (count_shown(chart, first, last) - 1) * LINK_ROW) / 2;
    for (LinkId link = first; link <= last; link++) {
        if (!chart->is_shown[link])
            continue;
        draw_link(cr, widget, chart, link, from, to, y);
        y += LINK_ROW;
    }
}

static void draw_async_copies(cairo_t *cr, GtkWidget *widget, const MemoryChart *chart, Box l1)
{
    const Traffic *traffic = &chart->now[LINK_ASYNC_COPY];
    double x = l1.x + l1.width / 2, y = l1.y + l1.height;
    cairo_save(cr);
    cairo_translate(cr, round(x), y + 3);
    cairo_rotate(cr, G_PI_2);
    draw_arrow(cr, chart, traffic, BOX_GAP - 6);
    cairo_restore(cr);
    g_autofree char *title = link_title(traffic);
    set_color(cr, theme_color(COLOR_TEXT));
    draw_text(cr, widget, title, x + 20, y + BOX_GAP / 2.0, 0, 0);
}

static void draw_memory(cairo_t *cr, GtkWidget *widget, const MemoryChart *chart, Box box,
                        const char *title, MetricId hits, MetricId use)
{
    Reading hit_rate = reading_of(chart->held, hits), busy = reading_of(chart->held, use);
    g_autofree char *first = g_strdup_printf("%s hits", reading_figure(hit_rate).text);
    g_autofree char *second = g_strdup_printf("%s busy", reading_figure(busy).text);
    const char *lines[4] = {title}, **next = lines + 1;
    if (!hit_rate.why_not)
        *next++ = first;
    if (!busy.why_not)
        *next = second;
    draw_box(cr, widget, box, COLOR_BLUE, lines);
}

static int upper_height(const MemoryChart *chart)
{
    return count_shown(chart, LINK_GLOBAL_LOAD, LINK_LOCAL_STORE) * LINK_ROW;
}

static void draw_chart(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *data)
{
    const MemoryChart *chart = data;
    GtkWidget *widget = GTK_WIDGET(area);
    double side = CLAMP(width * 0.1, 60, 120), spare = width - 4 * side,
           upper = upper_height(chart);
    Box threads = {0, 0, side, height};
    Box l1 = {side + (side < NARROWEST_LONG_NAME ? 0.5 : 0.4) * spare, 0, side, upper};
    Box shared = {l1.x, upper + BOX_GAP, side, height - upper - BOX_GAP};
    Box l2 = {(l1.x + width - side) / 2, 0, side, chart->is_shown[LINK_BULK_COPY] ? height : upper};
    Box dram = {width - side, 0, side, l2.height};
    Reading count = reading_of(chart->held, METRIC_THREADS);
    Figure number = units_scaled(count.number, "");
    draw_box(cr, widget, threads, COLOR_GREEN,
             (const char *[]){"Threads", count.why_not ? NULL : number.text, NULL});
    draw_memory(cr, widget, chart, l1, "L1 cache", HARDWARE_L1_HIT_RATE, HARDWARE_L1_THROUGHPUT);
    draw_memory(cr, widget, chart, shared, side < NARROWEST_LONG_NAME ? "Shared" : "Shared memory",
                NO_METRIC, NO_METRIC);
    draw_memory(cr, widget, chart, l2, "L2 cache", HARDWARE_L2_HIT_RATE, HARDWARE_L2_THROUGHPUT);
    draw_memory(cr, widget, chart, dram, side < NARROWEST_LONG_NAME ? "DRAM" : "Device memory",
                NO_METRIC, HARDWARE_DRAM_THROUGHPUT);
    draw_links(cr, widget, chart, LINK_GLOBAL_LOAD, LINK_LOCAL_STORE, threads, l1, l1);
    draw_links(cr, widget, chart, LINK_SHARED_LOAD, LINK_SHARED_ATOMIC, threads, shared, shared);
    draw_links(cr, widget, chart, LINK_BULK_COPY, LINK_BULK_COPY, shared, l2, shared);
    draw_links(cr, widget, chart, LINK_L2_READ, LINK_L2_WRITE, l1, l2, l1);
    draw_links(cr, widget, chart, LINK_DRAM_READ, LINK_DRAM_WRITE, l2, dram, l1);
    if (chart->is_shown[LINK_ASYNC_COPY])
        draw_async_copies(cr, widget, chart, l1);
}

static void describe_links(GtkWidget *widget, void *data)
{
    const MemoryChart *chart = data;
    for (LinkId link = 0; link < LINK_COUNT; link++) {
        g_autofree char *title = link_title(&chart->now[link]);
        g_autofree char *note = link_note(chart, &chart->now[link]);
        g_autofree char *text =
            g_strdup_printf("%s (%s) %s", title, note, link_change(chart, link).figure.text);
        if (chart->is_shown[link])
            describe_item(widget, "link", g_strchomp(text), (GdkRectangle){0});
    }
}

static void free_memory_chart(void *data)
{
    held_launch_unref(((MemoryChart *)data)->held);
    g_free(data);
}

static GtkWidget *memory_chart_new(HeldLaunch *held)
{
    MemoryChart *chart = g_new0(MemoryChart, 1);
    chart->held = held_launch_ref(held);
    bool has_waste = false, is_assembled = false;
    for (LinkId link = 0; link < LINK_COUNT; link++) {
        chart->now[link] = traffic_of(held, link);
        chart->old[link] = traffic_of(compute_baseline(), link);
        chart->most_bytes = fmax(chart->most_bytes, chart->now[link].bytes);
        has_waste |= chart->now[link].waste >= LEAST_WASTE;
        is_assembled |= chart->now[link].assembled_from > 1;
        bool is_usual = link <= LINK_GLOBAL_STORE || link == LINK_SHARED_LOAD ||
                        link == LINK_SHARED_STORE || link >= LINK_L2_READ;
        // Spills make local traffic that may not have been counted.
        bool may_spill = (link == LINK_LOCAL_LOAD || link == LINK_LOCAL_STORE) &&
                         isnan(chart->now[link].bytes) &&
                         reading_of(held, METRIC_CUBIN_STACK).number > 0;
        chart->is_shown[link] =
            is_usual || may_spill || chart->now[link].bytes > 0 || chart->old[link].bytes > 0;
    }
    int lower = count_shown(chart, LINK_SHARED_LOAD, LINK_SHARED_ATOMIC) * LINK_ROW;
    GtkWidget *canvas =
        canvas_new(upper_height(chart) + BOX_GAP + lower, draw_chart, chart, free_memory_chart);
    widget_set_describer(canvas, describe_links, chart);
    GtkWidget *panel = panel_new(NULL, canvas);
    g_autoptr(GString) note = g_string_new("An arrow is thicker the more it carries.");
    if (has_waste)
        g_string_append(note, " Its orange part is what a better layout would save: half-empty "
                              "sectors, or bank conflicts.");
    if (chart->now[LINK_DRAM_READ].is_footprint)
        g_string_append(note, " The footprint is each distinct sector once, as with a cold and "
                              "perfect cache.");
    else if (!held->launch.values[HARDWARE_L2_TO_L1].is_present)
        g_string_append(note, " acu --set full collects every link.");
    if (is_assembled)
        g_string_append(note, " * Assembled from several launches.");
    return with_note(panel, "%s", note->str);
}

static void fill_memory(Compute *compute, GtkBox *column)
{
    column_add(column, memory_chart_new(compute->held));
    column_add(column, advice_panel_new(compute, SECTION_BIT(SECTION_MEMORY)));
    column_add(column,
               sheet_panel_new("Traffic", traffic_sheet(compute->held, compute_baseline())));
    GtkWidget *left = column_of(12, section_panel_new(compute->held, SECTION_MEMORY),
                                section_panel_new(compute->held, SECTION_MEMORY_CHART), NULL);
    column_add(column, side_by_side(left, section_panel_new(compute->held, SECTION_MEMORY_TABLES)));
}

GtkWidget *memory_page_new(void *compute)
{
    return filled_page_new(compute, fill_memory);
}

// The topology. The host is above a row of GPUs, and a switch or their own links are below.

static int node_count(const Topology *topology)
{
    return (int)MIN(topology->devices->len, MOST_NODES);
}

static Box node_box(const Topology *topology, int node, int width)
{
    if (node < 0)
        return (Box){(width - NODE_WIDTH) / 2.0,
                     node == PEER_HOST ? 0 : TOPOLOGY_HEIGHT - NODE_HEIGHT, NODE_WIDTH,
                     NODE_HEIGHT};
    double pitch = fmin((double)width / node_count(topology), 1.7 * NODE_WIDTH);
    double size = fmin(NODE_WIDTH, 0.92 * pitch);
    return (Box){width / 2.0 + (node - (node_count(topology) - 1) / 2.0) * pitch - size / 2,
                 (TOPOLOGY_HEIGHT - NODE_HEIGHT) / 2.0, size, NODE_HEIGHT};
}

static char *link_label(const TopologyLink *link)
{
    GString *label = g_string_new(link->kind);
    if (link->count > 1)
        g_string_append_printf(label, " ×%" G_GINT64_FORMAT, link->count);
    if (!isnan(link->bytes_per_second))
        g_string_append_printf(label, " · %s", units_scaled(link->bytes_per_second, "B/s").text);
    return g_string_free(label, FALSE);
}

// Leaves its curve as the path, and gives where its label goes.
static void trace_link(cairo_t *cr, const Topology *topology, const TopologyLink *link, int width,
                       double *label_x, double *label_y)
{
    Box near = node_box(topology, link->device, width), far = node_box(topology, link->peer, width);
    double x = near.x + near.width / 2, to_x = far.x + far.width / 2;
    double y = near.y + (link->peer == PEER_HOST ? 0 : near.height);
    double to_y = far.y + (link->peer == PEER_SWITCH ? 0 : far.height);
    // Links to the host or the switch go straight at first, for their labels.
    if (link->peer < 0) {
        cairo_move_to(cr, x, y);
        *label_x = x;
        *label_y = y + (link->peer == PEER_HOST ? -20 : 20);
        y = 2 * *label_y - y;
        cairo_line_to(cr, x, y);
        cairo_curve_to(cr, x, (y + to_y) / 2, to_x, (y + to_y) / 2, to_x, to_y);
        return;
    }
    double bend = y + 24 + 130.0 * abs(link->peer - link->device) / node_count(topology);
    cairo_move_to(cr, x, y);
    cairo_curve_to(cr, x, bend, to_x, bend, to_x, to_y);
    *label_x = (x + to_x) / 2;
    *label_y = y + 0.75 * (bend - y);
}

static void draw_topology_links(cairo_t *cr, GtkWidget *widget, const Topology *topology, int width,
                                bool are_labels)
{
    for (unsigned i = 0; i < topology->links->len; i++) {
        const TopologyLink *link = &g_array_index(topology->links, TopologyLink, i);
        int most_labelled = link->peer >= 0 ? MOST_LABELLED_PEERS : MOST_LABELLED_NODES;
        if (MAX(link->device, link->peer) >= MOST_NODES ||
            (are_labels && node_count(topology) > most_labelled))
            continue;
        double x, y;
        trace_link(cr, topology, link, width, &x, &y);
        if (!are_labels) {
            bool is_fast = g_str_has_prefix(link->kind, "NVLink");
            set_color(cr, theme_color(is_fast ? COLOR_GREEN : COLOR_GREY));
            cairo_set_line_width(cr, is_fast ? 3 : 1.5);
            cairo_stroke(cr);
            continue;
        }
        g_autofree char *label = link_label(link);
        cairo_new_path(cr);
        cairo_set_source_rgba(cr, 0, 0, 0, 0);
        double size = draw_text(cr, widget, label, x, y, 0.5, 1.3 * NODE_WIDTH) + 8;
        set_color(cr, theme_color(COLOR_BACKGROUND));
        rounded_rectangle(cr, x - size / 2, y - 9, size, LINE_HEIGHT, 4);
        cairo_fill(cr);
        set_color(cr, theme_color(COLOR_TEXT));
        draw_text(cr, widget, label, x, y, 0.5, 1.3 * NODE_WIDTH);
    }
}

static bool has_link(const Topology *topology, bool (*is_wanted)(int peer))
{
    bool is_found = false;
    for (unsigned i = 0; i < topology->links->len; i++)
        is_found |= is_wanted(g_array_index(topology->links, TopologyLink, i).peer);
    return is_found;
}

static bool is_switch(int peer)
{
    return peer == PEER_SWITCH;
}

static bool is_below(int peer)
{
    return peer != PEER_HOST;
}

static void draw_topology(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *data)
{
    const Compute *compute = data;
    const Topology *topology = &compute->topology;
    GtkWidget *widget = GTK_WIDGET(area);
    draw_topology_links(cr, widget, topology, width, false);
    draw_topology_links(cr, widget, topology, width, true);
    draw_box(cr, widget, node_box(topology, PEER_HOST, width), COLOR_GREY,
             (const char *[]){"Host", compute->held->launch.host, NULL});
    if (has_link(topology, is_switch))
        draw_box(cr, widget, node_box(topology, PEER_SWITCH, width), COLOR_GREEN,
                 (const char *[]){"NVLink switch", NULL});
    for (int i = 0; i < node_count(topology); i++) {
        const TopologyDevice *device = &g_array_index(topology->devices, TopologyDevice, i);
        g_autofree char *title = g_strdup_printf("GPU %" G_GINT64_FORMAT, device->ordinal);
        const char *name =
            device->name + (g_str_has_prefix(device->name, MAKER) ? strlen(MAKER) : 0);
        draw_box(cr, widget, node_box(topology, i, width),
                 device->ordinal == compute->held->launch.device ? COLOR_ORANGE : COLOR_BLUE,
                 (const char *[]){title, name, NULL});
    }
}

static Figure node_name(const Topology *topology, int node)
{
    Figure name;
    if (node < 0)
        return node == PEER_HOST ? (Figure){"Host"} : (Figure){"Switch"};
    g_snprintf(name.text, sizeof name.text, "GPU %" G_GINT64_FORMAT,
               g_array_index(topology->devices, TopologyDevice, node).ordinal);
    return name;
}

static GtkWidget *links_panel_new(const Topology *topology)
{
    const SheetColumn columns[] = {{"From", SHOW_TEXT}, {"To", SHOW_TEXT}, {"Link", SHOW_NAME}};
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    for (unsigned i = 0; i < topology->links->len; i++) {
        const TopologyLink *link = &g_array_index(topology->links, TopologyLink, i);
        g_autofree char *label = link_label(link);
        Figure from = node_name(topology, link->device), to = node_name(topology, link->peer);
        sheet_add(sheet, (Cell[]){cell_text(from.text), cell_text(to.text), cell_text(label)});
    }
    return sheet_panel_new("Links", sheet);
}

static GtkWidget *device_panel_new(const Compute *compute)
{
    const Launch *launch = &compute->held->launch;
    GtkWidget *facts = styled(facts_new(), "small");
    facts_add(facts, "Name", launch->device_name);
    facts_add(facts, "Capability", launch->capability);
    for (unsigned i = 0; i < compute->topology.devices->len; i++) {
        const TopologyDevice *device = &g_array_index(compute->topology.devices, TopologyDevice, i);
        if (device->ordinal != launch->device || device->name != launch->device_name)
            continue;
        for (unsigned n = 0; n < MIN(device->properties->len, MOST_PROPERTIES); n++) {
            const DeviceProperty *property = &g_array_index(device->properties, DeviceProperty, n);
            facts_add(facts, property->name, property->value);
        }
        break;
    }
    return panel_new("This launch's device", facts);
}

static GtkWidget *run_panel_new(const ComputeReport *report)
{
    static const char *const names[][2] = {
        {"command", "Command"},    {"start_time", "Started"},
        {FACT_STATE, "Report"},    {FACT_EXIT_STATUS, "Exit status"},
        {FACT_METRICS, "Metrics"}, {"product_version", "Asight"},
    };
    GtkWidget *facts = styled(facts_new(), "small");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *value = compute_report_fact(report, names[i][0]);
        if (value && *value)
            facts_add(facts, names[i][1], value);
    }
    return panel_new("The run", facts);
}

static void fill_topology(Compute *compute, GtkBox *column)
{
    const Topology *topology = &compute->topology;
    int height =
        has_link(topology, is_below) ? TOPOLOGY_HEIGHT : (TOPOLOGY_HEIGHT + NODE_HEIGHT) / 2;
    GtkWidget *graph = panel_new(NULL, canvas_new(height, draw_topology, compute, NULL));
    with_note(graph, "The orange GPU ran this launch. %s",
              has_link(topology, is_below) ? "Thick green links are NVLink."
              : topology->links->len       ? ""
              : g_str_equal(compute->held->launch.backend, "builtin")
                  ? "The built-in device has no links."
                  : "The report has no links.");
    if (topology->devices->len > MOST_NODES)
        with_note(graph, "Only the first %d devices are drawn.", MOST_NODES);
    column_add(column, graph);
    GtkWidget *left =
        column_of(12, run_panel_new(compute->file->report), links_panel_new(topology), NULL);
    column_add(column, side_by_side(left, device_panel_new(compute)));
}

GtkWidget *topology_page_new(void *compute)
{
    return filled_page_new(compute, fill_topology);
}
