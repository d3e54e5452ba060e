// Reading launches, their values and their instructions.

#include "report/compute/reader_state.h"

#include <math.h>
#include <string.h>

enum {
    MAX_CACHED_PARTS = 1 << 18
};

// No count comes near this, and sums of such values cannot overflow.
#define MAX_MAGNITUDE 1e30

double value_number(const Value *value)
{
    return value->cell.type == CELL_INTEGER ? (double)value->cell.integer
           : value->cell.type == CELL_REAL  ? value->cell.real
                                            : NAN;
}

const Count *instruction_find(const Instruction *instruction, MetricId metric)
{
    for (unsigned i = 0; i < instruction->count_count; i++) {
        if (instruction->counts[i].metric == metric)
            return &instruction->counts[i];
    }
    MetricId counterpart = metric_counterpart(metric);
    return counterpart == NO_METRIC ? NULL : instruction_find(instruction, counterpart);
}

bool launch_is_from_gpu(const Launch *launch)
{
    return g_strcmp0(launch->backend, "gpu") == 0;
}

double instruction_count(const Instruction *instruction, MetricId metric)
{
    const Count *count = instruction_find(instruction, metric);
    return count ? count->value : 0;
}

static Cell read_cell(ComputeReport *report, sqlite3_stmt *rows, int column)
{
    switch (sqlite3_column_type(rows, column)) {
    case SQLITE_INTEGER:
        return cell_integer(sqlite3_column_int64(rows, column));
    case SQLITE_FLOAT: {
        double real = sqlite3_column_double(rows, column);
        return fabs(real) < MAX_MAGNITUDE ? cell_real(real, 2) : cell_text(NULL);
    }
    default:
        return cell_text(reader_text(report, rows, column));
    }
}

static GArray *read_values(ComputeReport *report, int64_t launch)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(ValuePart));
    sqlite3_stmt *rows = connection_select(report->connection,
                                           "SELECT metric, instance, value, reason, assembled_from "
                                           "FROM launch_values WHERE launch = ?1",
                                           launch);
    while (connection_next(report->connection, rows)) {
        ValuePart part = {
            .metric = reader_metric(report, rows, 0),
            .instance = sqlite3_column_bytes(rows, 1) ? reader_text(report, rows, 1) : NULL,
            .value = {true, read_cell(report, rows, 2),
                      g_hash_table_lookup(report->reasons, row_key(rows, 3)),
                      sqlite3_column_int(rows, 4)},
        };
        if (part.metric != NO_METRIC)
            g_array_append_val(parts, part);
    }
    return parts;
}

static const GArray *original_values(ComputeReport *report, int64_t launch)
{
    GArray *parts = g_hash_table_lookup(report->originals, GSIZE_TO_POINTER(launch));
    if (parts)
        return parts;
    if (report->original_parts > MAX_CACHED_PARTS) {
        g_hash_table_remove_all(report->originals);
        report->original_parts = 0;
    }
    parts = read_values(report, launch);
    report->original_parts += parts->len + 1;
    g_hash_table_insert(report->originals, GSIZE_TO_POINTER(launch), parts);
    return parts;
}

// Both lists of parts come in the order of the table's key, so one pass finds what is replaced.
static void apply_values(ComputeReport *report, const GArray *given, bool replaces)
{
    unsigned next = 0;
    for (unsigned i = 0; i < given->len; i++) {
        const ValuePart *part = &g_array_index(given, ValuePart, i);
        if (!part->instance) {
            report->values[part->metric] = part->value;
            continue;
        }
        if (!replaces)
            g_array_append_val(report->parts, *part);
        while (replaces && next < report->parts->len) {
            ValuePart *old = &g_array_index(report->parts, ValuePart, next++);
            if (old->metric == part->metric && old->instance == part->instance) {
                *old = *part;
                break;
            }
        }
    }
}

static void load_values(ComputeReport *report, const Launch *launch)
{
    memset(report->values, 0, report->metric_names->len * sizeof *report->values);
    g_array_set_size(report->parts, 0);
    apply_values(report, original_values(report, launch->original), false);
    if (launch->original != launch->id) {
        g_autoptr(GArray) own = read_values(report, launch->id);
        apply_values(report, own, true);
    }
}

void compute_report_seek(ComputeReport *report, int64_t id)
{
    report->launch_rows = NULL;
    report->first_launch = id;
}

void compute_report_rewind(ComputeReport *report)
{
    compute_report_seek(report, 0);
}

const Launch *compute_report_next(ComputeReport *report)
{
    if (!report->launch_rows)
        report->launch_rows = connection_select(
            report->connection,
            "SELECT launches.id, coalesce(repeats, launches.id), function, pid, processes.name, "
            "host, context, stream, grid_x, grid_y, grid_z, block_x, block_y, block_z, ordinal, "
            "devices.name, capability, backend, ranges, problem FROM launches "
            "LEFT JOIN processes ON processes.id = process "
            "LEFT JOIN devices ON devices.id = device WHERE launches.id >= ?1 "
            "ORDER BY launches.id",
            report->first_launch);
    sqlite3_stmt *rows = report->launch_rows;
    if (!connection_next(report->connection, rows))
        return NULL;
    Launch *launch = &report->launch;
    *launch = (Launch){
        .id = sqlite3_column_int64(rows, 0),
        .original = sqlite3_column_int64(rows, 1),
        .kernel = g_hash_table_lookup(report->kernels, row_key(rows, 2)),
        .pid = sqlite3_column_int64(rows, 3),
        .process = reader_name(report, rows, 4),
        .host = reader_name(report, rows, 5),
        .context = sqlite3_column_int64(rows, 6),
        .stream = sqlite3_column_int64(rows, 7),
        .device = sqlite3_column_int64(rows, 14),
        .device_name = reader_name(report, rows, 15),
        .capability = reader_name(report, rows, 16),
        .backend = reader_name(report, rows, 17),
        .ranges = reader_text(report, rows, 18),
        .problem = reader_text(report, rows, 19),
        .values = report->values,
        .parts = report->parts,
    };
    for (int axis = 0; axis < 3; axis++) {
        launch->grid[axis] = sqlite3_column_int64(rows, 8 + axis);
        launch->block[axis] = sqlite3_column_int64(rows, 11 + axis);
    }
    if (!launch->kernel)
        connection_note_damage(report->connection, "a launch names no kernel");
    load_values(report, launch);
    return compute_report_check(report, NULL) ? launch : NULL;
}

static void add_instruction(ComputeReport *report, int64_t id)
{
    sqlite3_stmt *rows =
        connection_select(report->connection,
                          "SELECT function, language, address, instructions.text, path, line "
                          "FROM instructions LEFT JOIN sources ON sources.id = source "
                          "WHERE instructions.id = ?1",
                          id);
    bool exists = connection_next(report->connection, rows);
    const Kernel *function = exists ? g_hash_table_lookup(report->kernels, row_key(rows, 0)) : NULL;
    if (!function) {
        connection_note_damage(report->connection, "a value names no instruction");
        return;
    }
    Instruction instruction = {
        .function = function->name,
        .language = reader_name(report, rows, 1),
        .address = sqlite3_column_int64(rows, 2),
        .text = reader_name(report, rows, 3),
        .line = sqlite3_column_int(rows, 5),
    };
    instruction.file = instruction.line > 0 ? reader_text(report, rows, 4) : NULL;
    if (!instruction.file)
        instruction.line = 0;
    g_array_append_val(report->instructions, instruction);
}

static unsigned hash_place(const void *data)
{
    const Instruction *instruction = data;
    return g_direct_hash(instruction->file) + (unsigned)instruction->line;
}

static gboolean is_same_place(const void *left, const void *right)
{
    const Instruction *one = left, *other = right;
    return one->file == other->file && one->line == other->line;
}

// Once the arrays have stopped moving.
static void finish_listing(ComputeReport *report)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(hash_place, is_same_place);
    Instruction *instructions = (Instruction *)(void *)report->instructions->data;
    unsigned start = 0;
    for (unsigned i = 0; i < report->instructions->len; i++) {
        Instruction *instruction = &instructions[i];
        if (instruction->count_count)
            instruction->counts = &g_array_index(report->counts, Count, start);
        start += instruction->count_count;
        const Instruction *first = g_hash_table_lookup(firsts, instruction);
        instruction->place = first ? first->place : g_hash_table_size(firsts);
        if (!first)
            g_hash_table_add(firsts, instruction);
    }
    report->listing = (Listing){instructions, report->instructions->len, g_hash_table_size(firsts)};
}

const Listing *compute_report_listing(ComputeReport *report, const Launch *launch)
{
    GArray *instructions = g_array_set_size(report->instructions, 0);
    g_array_set_size(report->counts, 0);
    sqlite3_stmt *rows = connection_select(report->connection,
                                           "SELECT instruction, metric, value "
                                           "FROM instruction_values WHERE launch = ?1 AND "
                                           "instance = '' ORDER BY instruction",
                                           launch->original);
    int64_t current = 0;
    while (connection_next(report->connection, rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        if (!instructions->len || id != current)
            add_instruction(report, current = id);
        Value value = {.cell = read_cell(report, rows, 2)};
        Count count = {reader_metric(report, rows, 1), value_number(&value)};
        if (isnan(count.value) || !compute_report_check(report, NULL))
            continue;
        g_array_append_val(report->counts, count);
        g_array_index(instructions, Instruction, instructions->len - 1).count_count++;
    }
    finish_listing(report);
    return &report->listing;
}

const Listing *compute_report_sass(ComputeReport *report, const Kernel *kernel)
{
    g_array_set_size(report->instructions, 0);
    sqlite3_stmt *rows = connection_select(
        report->connection,
        "SELECT id FROM instructions WHERE function = ?1 AND language = 'SASS' ORDER BY id",
        kernel->row);
    while (connection_next(report->connection, rows))
        add_instruction(report, sqlite3_column_int64(rows, 0));
    finish_listing(report);
    return &report->listing;
}

const Listing *compute_report_ptx(ComputeReport *report, const Launch *launch)
{
    g_array_set_size(report->instructions, 0);
    sqlite3_stmt *rows = connection_select(
        report->connection,
        "SELECT text FROM launches JOIN code ON code.id = code WHERE launches.id = ?1", launch->id);
    const char *text = connection_next(report->connection, rows)
                           ? (const char *)sqlite3_column_text(rows, 0)
                           : NULL;
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    g_autofree char *head = g_strconcat(".entry ", launch->kernel->mangled, "(", NULL);
    bool is_inside = false;
    for (int64_t i = 0; lines[i]; i++) {
        if (strstr(lines[i], ".entry ") || strstr(lines[i], ".func "))
            is_inside = strstr(lines[i], head) != NULL;
        if (is_inside && *lines[i])
            g_array_append_val(
                report->instructions,
                ((Instruction){launch->kernel->name, "PTX", i + 1,
                               g_string_chunk_insert_const(report->texts, lines[i])}));
    }
    finish_listing(report);
    return &report->listing;
}

GArray *compute_report_instruction_metrics(ComputeReport *report)
{
    g_autofree bool *is_used = g_new0(bool, report->metric_names->len);
    sqlite3_stmt *rows =
        connection_select(report->connection, "SELECT DISTINCT metric FROM instruction_values", 0);
    while (connection_next(report->connection, rows)) {
        MetricId metric = reader_metric(report, rows, 0);
        if (metric != NO_METRIC)
            is_used[metric] = true;
    }
    GArray *metrics = g_array_new(FALSE, FALSE, sizeof(MetricId));
    for (MetricId metric = 0; metric < (MetricId)report->metric_names->len; metric++) {
        if (is_used[metric])
            g_array_append_val(metrics, metric);
    }
    return metrics;
}
