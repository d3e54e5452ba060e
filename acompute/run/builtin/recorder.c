#include "acompute/run/builtin/recorder.h"

#include "acompute/run/builtin/values.h"

#include <string.h>

static const struct {
    const char *name, *unit;
    BuiltinScope scope;
} metric_table[] = {
#define X(id, name, unit, scope, description) {name, unit, BUILTIN_BY_##scope},
    BUILTIN_METRICS(X)
#undef X
};

struct Recorder {
    const RunSettings *settings;
    const Gpu *gpu;
    ComputeWriter *writer;
    MachineCode *machine_code;
    bool is_wanted[BUILTIN_METRIC_COUNT];
    GPtrArray *foreign_metrics; // Asked for, and not ours.
    GHashTable *devices;        // Ids by ordinal.
    GHashTable *functions;      // A GArray of its instructions' ids, by its code's id and its name.
    bool is_hurried;
    bool has_debug_code;
};

Recorder *recorder_new(const RunSettings *settings, const Gpu *gpu, ComputeWriter *writer)
{
    Recorder *recorder = g_new(Recorder, 1);
    *recorder = (Recorder){
        .settings = settings,
        .gpu = gpu,
        .writer = writer,
        .machine_code = machine_code_new(gpu, writer),
        .foreign_metrics = g_ptr_array_new(),
        .devices = g_hash_table_new(NULL, NULL),
        .functions =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
    };
    for (unsigned i = 0; i < settings->metrics->len; i++) {
        char *name = settings->metrics->pdata[i];
        BuiltinMetric metric = 0;
        while (metric < BUILTIN_METRIC_COUNT && !g_str_equal(metric_table[metric].name, name))
            metric++;
        if (metric < BUILTIN_METRIC_COUNT)
            recorder->is_wanted[metric] = true;
        else
            g_ptr_array_add(recorder->foreign_metrics, name);
    }
    return recorder;
}

void recorder_free(Recorder *recorder)
{
    g_hash_table_unref(recorder->functions);
    g_hash_table_unref(recorder->devices);
    g_ptr_array_unref(recorder->foreign_metrics);
    machine_code_free(recorder->machine_code);
    g_free(recorder);
}

bool recorder_wants_footprint(const Recorder *recorder)
{
    return recorder->is_wanted[METRIC_FOOTPRINT_READ] ||
           recorder->is_wanted[METRIC_FOOTPRINT_WRITTEN];
}

static bool needs_cubin(const Recorder *recorder)
{
    static const BuiltinMetric dependent[] = {
        METRIC_LOCAL_LD_REQUESTS, METRIC_LOCAL_ST_REQUESTS,
        METRIC_LOCAL_LD_SECTORS,  METRIC_LOCAL_ST_SECTORS,
        METRIC_REGISTERS,         METRIC_CUBIN_STACK,
        METRIC_SPILLED,           METRIC_WAVES,
        METRIC_LIMIT_REGISTERS,   METRIC_RESIDENT_BLOCKS,
        METRIC_RESIDENT_WARPS,    METRIC_OCCUPANCY,
    };
    bool needs = false;
    for (size_t i = 0; i < G_N_ELEMENTS(dependent); i++)
        needs |= recorder->is_wanted[dependent[i]];
    return needs;
}

static int64_t device_id(Recorder *recorder, uint32_t ordinal)
{
    int64_t id =
        GPOINTER_TO_SIZE(g_hash_table_lookup(recorder->devices, GUINT_TO_POINTER(ordinal)));
    if (id)
        return id;
    const Gpu *gpu = recorder->gpu;
    g_autofree char *name = g_strdup_printf("Built-in device as %s", gpu->name);
    ComputeDevice device = {(int)ordinal, name, (int)gpu->multiprocessor->capability, "builtin"};
    id = compute_write_device(recorder->writer, &device);
    compute_write_property(recorder->writer, id, "gpu", cell_text(gpu->name));
    compute_write_property(recorder->writer, id, "multiprocessor_count",
                           cell_integer(gpu->multiprocessor_count));
    g_hash_table_insert(recorder->devices, GUINT_TO_POINTER(ordinal), GSIZE_TO_POINTER(id));
    return id;
}

static int64_t module_id(Recorder *recorder, CountedModule *module)
{
    if (module->id)
        return module->id;
    if (!recorder->has_debug_code && (recorder->has_debug_code = ptx_is_for_debugging(module->ptx)))
        compute_write_note(recorder->writer,
                           "code that was built with -G is not optimised, so its counts say little "
                           "of a release. Build with -lineinfo instead");
    return module->id = compute_write_code(recorder->writer, CODE_PTX, module->ptx);
}

// Another kernel, or another process, may have brought the same function already.
static void write_instructions(Recorder *recorder, CountedKernel *kernel)
{
    GArray *ids = NULL;
    for (unsigned i = 0, index = 0; i < kernel->instructions->len; i++, index++) {
        CountedInstruction *instruction =
            &g_array_index(kernel->instructions, CountedInstruction, i);
        int64_t code = module_id(recorder, instruction->module);
        if (!ids || instruction->starts_function) {
            g_autofree char *key =
                g_strdup_printf("%" G_GINT64_FORMAT " %s", code, instruction->function);
            if (!(ids = g_hash_table_lookup(recorder->functions, key)))
                g_hash_table_insert(recorder->functions, g_steal_pointer(&key),
                                    ids = g_array_new(FALSE, FALSE, sizeof(int64_t)));
            index = 0;
        }
        if (index == ids->len) {
            ComputeInstruction row = {instruction->function,
                                      code,
                                      CODE_PTX,
                                      instruction->header.ptx_line,
                                      instruction->text,
                                      instruction->file,
                                      instruction->line};
            int64_t id = compute_write_instruction(recorder->writer, &row);
            g_array_append_val(ids, id);
        }
        instruction->id = g_array_index(ids, int64_t, index);
    }
}

static void write_kernel(Recorder *recorder, CountedKernel *kernel)
{
    bool may_assemble = needs_cubin(recorder) && !recorder->is_hurried;
    kernel->resources =
        machine_code_resources(recorder->machine_code, kernel->name, kernel->module->cubin,
                               may_assemble ? kernel->module->ptx : NULL);
    if (recorder->settings->wants_instructions)
        write_instructions(recorder, kernel);
    kernel->is_written = true;
}

static char *describe_problem(const CountedLaunch *launch)
{
    const LaunchHeader *header = &launch->header;
    if (header->state == LAUNCH_ENDED)
        return header->has_counts ? NULL : g_strdup("the host ran out of memory");
    if (header->state == LAUNCH_BEGUN)
        return g_strdup("the program ended while it ran");
    uint64_t blocks = (uint64_t)header->grid[0] * header->grid[1] * header->grid[2];
    return g_strdup_printf("%s, so it is counted as far as %" G_GUINT64_FORMAT
                           " of its %" G_GUINT64_FORMAT " blocks%s%s",
                           header->state == LAUNCH_RUNNING ? "the program ended while it ran"
                           : *launch->fault                ? "it failed"
                                                           : "it was stopped",
                           header->ended_blocks, blocks, *launch->fault ? ": " : "", launch->fault);
}

static ComputeValue value_of(BuiltinMetric metric, Cell cell, const char *reason)
{
    return (ComputeValue){metric_table[metric].name, metric_table[metric].unit,
                          .value = reason ? (Cell){CELL_MISSING} : cell, .reason = reason};
}

static void write_instruction_value(void *data, const CountedInstruction *instruction,
                                    BuiltinMetric metric, int64_t number, const char *reason)
{
    Recorder *recorder = data;
    if (!instruction->id || metric_table[metric].scope == BUILTIN_BY_LAUNCH)
        return;
    ComputeValue value = value_of(metric, cell_integer(number), reason);
    compute_write_instruction_value(recorder->writer, instruction->id, &value);
}

static void write_opcodes(Recorder *recorder, const CountedLaunch *launch)
{
    const CountedKernel *kernel = launch->kernel;
    g_autofree uint64_t *counts = g_new0(uint64_t, kernel->opcodes->len);
    for (unsigned i = 0; i < kernel->instructions->len; i++) {
        const CountedInstruction *instruction =
            &g_array_index(kernel->instructions, CountedInstruction, i);
        counts[instruction->opcode] += launch->points[instruction->header.point].warps;
    }
    for (unsigned i = 0; i < kernel->opcodes->len; i++) {
        ComputeValue value = value_of(METRIC_INSTRUCTIONS, cell_integer((int64_t)counts[i]), NULL);
        value.instance = kernel->opcodes->pdata[i];
        if (counts[i] && *value.instance)
            compute_write_value(recorder->writer, &value);
    }
}

static void write_values(Recorder *recorder, const CountedLaunch *launch)
{
    LaunchMetrics metrics = {0};
    values_from_counts(launch, &metrics, write_instruction_value, recorder);
    values_from_shape(launch, recorder->gpu, &metrics);
    for (BuiltinMetric metric = 0; metric < BUILTIN_METRIC_COUNT; metric++) {
        ComputeValue value = value_of(metric, metrics.cells[metric], metrics.reasons[metric]);
        if (metric_table[metric].scope == BUILTIN_BY_INSTRUCTION)
            value.reason = "only an instruction has one";
        if (recorder->is_wanted[metric])
            compute_write_value(recorder->writer, &value);
    }
    if (recorder->is_wanted[METRIC_INSTRUCTIONS] && launch->header.has_counts)
        write_opcodes(recorder, launch);
    for (unsigned i = 0; i < recorder->foreign_metrics->len; i++)
        compute_write_value(recorder->writer, &(ComputeValue){recorder->foreign_metrics->pdata[i],
                                                              .reason = "it needs a GPU"});
}

// All that its values follow from, but for its time.
static GBytes *counts_of(const CountedLaunch *launch)
{
    const KernelHeader *kernel = &launch->kernel->header;
    LaunchHeader header = launch->header;
    header.id = header.cpu_ns = 0;
    GByteArray *bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const void *)&header, sizeof header);
    g_byte_array_append(bytes, (const void *)launch->points,
                        kernel->point_count * sizeof(PointCounts));
    g_byte_array_append(bytes, (const void *)launch->sites,
                        kernel->site_count * sizeof(SiteCounts));
    return g_byte_array_free_to_bytes(bytes);
}

// Working out the values again would cost a short launch more than running it.
static void write_or_repeat(Recorder *recorder, const CountedLaunch *launch)
{
    CountedKernel *kernel = launch->kernel;
    g_autoptr(GBytes) counts = counts_of(launch);
    if (launch->header.has_counts && kernel->original_counts &&
        g_bytes_equal(counts, kernel->original_counts)) {
        ComputeValue time =
            value_of(METRIC_CPU_TIME, cell_integer((int64_t)launch->header.cpu_ns), NULL);
        if (recorder->is_wanted[METRIC_CPU_TIME])
            compute_write_value(recorder->writer, &time);
        compute_end_repeat(recorder->writer, kernel->original);
        return;
    }
    write_values(recorder, launch);
    int64_t id = compute_end_launch(recorder->writer);
    if (id < 0)
        return;
    g_bytes_unref(kernel->original_counts);
    kernel->original_counts = g_steal_pointer(&counts);
    kernel->original = id;
}

void recorder_take(void *data, const CountedLaunch *launch)
{
    Recorder *recorder = data;
    const LaunchHeader *header = &launch->header;
    CountedProcess *process = launch->process;
    if (!process->id)
        process->id = compute_write_process(recorder->writer, process->pid, process->name);
    if (!launch->kernel->is_written)
        write_kernel(recorder, launch->kernel);
    g_autofree char *problem = describe_problem(launch);
    ComputeLaunch row = {
        .process = process->id,
        .device = device_id(recorder, header->device),
        .kernel = launch->kernel->name,
        .code = module_id(recorder, launch->kernel->module),
        .context = header->context,
        .stream = header->stream,
        .ranges = *launch->ranges ? launch->ranges : NULL,
        .problem = problem,
    };
    memcpy(row.grid, header->grid, sizeof row.grid);
    memcpy(row.block, header->block, sizeof row.block);
    compute_begin_launch(recorder->writer, &row);
    write_or_repeat(recorder, launch);
}

void recorder_hurry(Recorder *recorder)
{
    recorder->is_hurried = true;
}

void recorder_finish(Recorder *recorder)
{
    if (recorder->settings->wants_sass && !recorder->is_hurried)
        machine_code_write_sass(recorder->machine_code);
}
