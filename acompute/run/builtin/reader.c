#include "acompute/run/builtin/reader.h"

#include "acompute/run/blame.h"
#include "acompute/run/fields.h"

struct Reader {
    LaunchSink *sink;
    void *data;
    CountedProcess process;
    GStringChunk *strings;
    GHashTable *files;
    GPtrArray *modules, *kernels;
    GPtrArray *running; // Launches that have not ended.
};

static void *look_up(Fields *fields, const GPtrArray *all, uint64_t number)
{
    fields->is_damaged |= number >= all->len;
    return fields->is_damaged ? NULL : all->pdata[number];
}

static void module_free(void *data)
{
    CountedModule *module = data;
    g_free(module->ptx);
    g_bytes_unref(module->cubin);
    g_free(module);
}

static void kernel_free(void *data)
{
    CountedKernel *kernel = data;
    g_array_unref(kernel->instructions);
    g_ptr_array_unref(kernel->opcodes);
    g_bytes_unref(kernel->original_counts);
    g_free(kernel);
}

static void launch_free(void *data)
{
    CountedLaunch *launch = data;
    g_free(launch->ranges);
    g_free(launch->fault);
    g_free(launch->points);
    g_free(launch->sites);
    g_free(launch);
}

Reader *counts_reader_new(LaunchSink *sink, void *data)
{
    Reader *reader = g_new(Reader, 1);
    *reader = (Reader){
        .sink = sink,
        .data = data,
        .strings = g_string_chunk_new(4096),
        .files = blame_files_new(),
        .modules = g_ptr_array_new_with_free_func(module_free),
        .kernels = g_ptr_array_new_with_free_func(kernel_free),
        .running = g_ptr_array_new_with_free_func(launch_free),
    };
    return reader;
}

void counts_reader_free(Reader *reader)
{
    g_ptr_array_unref(reader->running);
    g_ptr_array_unref(reader->kernels);
    g_ptr_array_unref(reader->modules);
    g_hash_table_unref(reader->files);
    g_string_chunk_free(reader->strings);
    g_free(reader);
}

static void read_process(Reader *reader, Fields *fields)
{
    reader->process.pid = (int)take_number(fields);
    reader->process.pid_namespace = take_number(fields);
    reader->process.name = g_string_chunk_insert(reader->strings, take_text(fields));
}

static void read_module(Reader *reader, Fields *fields)
{
    CountedModule module = {.ptx = g_strdup(take_text(fields))};
    g_ptr_array_add(reader->modules, g_memdup2(&module, sizeof module));
}

static void read_cubin(Reader *reader, Fields *fields)
{
    CountedModule *module = look_up(fields, reader->modules, take_number(fields));
    if (module && !module->cubin)
        module->cubin = g_bytes_new(fields->rest.data, fields->rest.size);
}

static unsigned number_opcode(Reader *reader, CountedKernel *kernel, const char *name)
{
    g_autofree char *opcode = g_strndup(name, strcspn(name, "."));
    char *kept = g_string_chunk_insert_const(reader->strings, opcode);
    unsigned number = kernel->opcodes->len;
    if (!g_ptr_array_find(kernel->opcodes, kept, &number))
        g_ptr_array_add(kernel->opcodes, kept);
    return number;
}

static void read_instruction(Reader *reader, Fields *fields, CountedKernel *kernel,
                             CountedInstruction instruction)
{
    const InstructionHeader *header = &instruction.header;
    take_bytes(fields, &instruction.header, sizeof instruction.header);
    const char *name = take_text(fields);
    instruction.kind = instruction_kind_of(name);
    instruction.opcode = number_opcode(reader, kernel, name);
    instruction.text = g_strstrip(
        g_strdelimit(g_string_chunk_insert(reader->strings, take_text(fields)), "\t\n", ' '));
    Blame blame = {0};
    FOR_EACH_ITEM (fields) {
        const char *file = take_text(fields);
        blame_consider(&blame, reader->files, file, take_number(fields));
    }
    instruction.file = blame.file;
    instruction.line = blame.line;
    fields->is_damaged |= header->point >= kernel->header.point_count ||
                          (header->own_point != NO_INDEX && header->own_point != header->point) ||
                          (header->site != NO_INDEX && (header->site >= kernel->header.site_count ||
                                                        header->operation >= OPERATION_COUNT));
    g_array_append_val(kernel->instructions, instruction);
}

static void read_kernel(Reader *reader, Fields *fields)
{
    CountedKernel *kernel = g_new0(CountedKernel, 1);
    kernel->instructions = g_array_new(FALSE, FALSE, sizeof(CountedInstruction));
    kernel->opcodes = g_ptr_array_new();
    take_bytes(fields, &kernel->header, sizeof kernel->header);
    kernel->name = g_string_chunk_insert(reader->strings, take_text(fields));
    kernel->module = look_up(fields, reader->modules, kernel->header.module);
    FOR_EACH_ITEM (fields) {
        CountedInstruction common = {.starts_function = true};
        common.function = g_string_chunk_insert(reader->strings, take_text(fields));
        common.module = look_up(fields, reader->modules, take_number(fields));
        for (uint64_t count = take_number(fields); count && !fields->is_damaged; count--) {
            read_instruction(reader, fields, kernel, common);
            common.starts_function = false;
        }
    }
    fields->is_damaged |=
        MAX(kernel->header.point_count, kernel->header.site_count) > kernel->instructions->len;
    if (fields->is_damaged)
        kernel_free(kernel);
    else
        g_ptr_array_add(reader->kernels, kernel);
}

static void *take_counts(Fields *fields, size_t count, size_t size)
{
    char *counts = g_malloc0_n(count, size);
    FOR_EACH_ITEM (fields) {
        uint64_t index = take_number(fields);
        if (index < count)
            take_bytes(fields, counts + index * size, size);
        else
            fields->is_damaged = true;
    }
    return counts;
}

static gboolean has_same_id(const void *a, const void *b)
{
    return ((const CountedLaunch *)a)->header.id == ((const CountedLaunch *)b)->header.id;
}

static void read_launch(Reader *reader, Fields *fields)
{
    LaunchHeader header;
    take_bytes(fields, &header, sizeof header);
    fields->is_damaged |= !reader->process.name || header.state > LAUNCH_CUT_SHORT;
    CountedKernel *kernel = look_up(fields, reader->kernels, header.kernel);
    if (!kernel)
        return;
    CountedLaunch *launch = g_new(CountedLaunch, 1);
    *launch = (CountedLaunch){header, &reader->process, kernel};
    launch->ranges = g_strdup(take_text(fields));
    launch->fault = g_strdup(take_text(fields));
    launch->points = take_counts(fields, kernel->header.point_count, sizeof(PointCounts));
    launch->sites = take_counts(fields, kernel->header.site_count, sizeof(SiteCounts));
    unsigned earlier;
    if (!fields->is_damaged &&
        g_ptr_array_find_with_equal_func(reader->running, launch, has_same_id, &earlier))
        g_ptr_array_remove_index(reader->running, earlier);
    if (!fields->is_damaged && header.state < LAUNCH_ENDED) {
        g_ptr_array_add(reader->running, launch);
        return;
    }
    if (!fields->is_damaged)
        reader->sink(reader->data, launch);
    launch_free(launch);
}

bool counts_reader_take(Reader *reader, uint32_t type, const void *bytes, size_t size)
{
    static void (*const readers[])(Reader *, Fields *) = {
        [RECORD_PROCESS] = read_process, [RECORD_MODULE] = read_module, [RECORD_CUBIN] = read_cubin,
        [RECORD_KERNEL] = read_kernel,   [RECORD_LAUNCH] = read_launch,
    };
    if (type >= G_N_ELEMENTS(readers) || !readers[type] || !size)
        return false;
    Fields fields = {cursor_over(bytes, size)};
    readers[type](reader, &fields);
    return !fields.is_damaged;
}

void counts_reader_finish(Reader *reader)
{
    for (unsigned i = 0; i < reader->running->len; i++)
        reader->sink(reader->data, reader->running->pdata[i]);
    g_ptr_array_set_size(reader->running, 0);
}

const CountedProcess *counts_reader_process(const Reader *reader)
{
    return reader->process.name ? &reader->process : NULL;
}
