#include "acompute/run/gpu/code.h"

#include "acompute/run/counting.h"
#include "acompute/run/sass.h"
#include "binary/elf.h"
#include "common/toolkit.h"

#define CODE_SECTION ".text."

enum {
    INSTRUCTION_BYTES = 16,
    // nvdisasm is slow to start, so a cubin up to this size is listed whole, and once.
    SMALL_CUBIN_BYTES = 512 << 10,
    MOST_BARRIERS = 16,
};

// A kernel's section also holds the functions that only it calls.
typedef struct {
    GArray *instructions; // SassInstruction, in order.
    bool is_written;
    KernelCode kernel;
} Section;

typedef struct {
    Section *section; // NULL if there is no such function.
    uint64_t start;
} Function;

typedef struct {
    GpuCode *code;
    GBytes *bytes;
    ElfFile elf;
    ElfSymbols symbols;
    char *ptx;
    bool is_listed;
    int64_t listing;                  // The last that nvdisasm gave.
    GHashTable *sections, *functions; // By name.
} Module;

struct GpuCode {
    const MeasurementReader *reader;
    ComputeWriter *writer;
    char *nvdisasm;
    bool has_complained;
    GStringChunk *texts;
    GHashTable *modules; // By checksum.
};

static void section_free(void *data)
{
    g_array_unref(((Section *)data)->instructions);
    g_free(data);
}

static void module_free(void *data)
{
    Module *module = data;
    g_hash_table_unref(module->functions);
    g_hash_table_unref(module->sections);
    g_free(module->ptx);
    g_free(module);
}

GpuCode *gpu_code_new(const MeasurementReader *reader, ComputeWriter *writer)
{
    GpuCode code = {reader, writer, toolkit_find_program("nvdisasm", "NVDISASM_PATH"),
                    .texts = g_string_chunk_new(1 << 16),
                    .modules = g_hash_table_new_full(NULL, NULL, NULL, module_free)};
    return g_memdup2(&code, sizeof code);
}

void gpu_code_free(GpuCode *code)
{
    g_hash_table_unref(code->modules);
    g_string_chunk_free(code->texts);
    g_free(code->nvdisasm);
    g_free(code);
}

void gpu_code_hurry(GpuCode *code)
{
    g_clear_pointer(&code->nvdisasm, g_free);
    code->has_complained = true;
}

// -lineinfo leaves it there, with a NUL after each line.
static char *find_ptx(const ElfFile *elf)
{
    ElfSection section;
    if (!elf_find_section(elf, ".nv_debug_ptx_txt", &section))
        return NULL;
    char *text = g_malloc0(section.contents.size + 1);
    for (size_t i = 0; i < section.contents.size; i++)
        text[i] = (char)(section.contents.data[i] ? section.contents.data[i] : '\n');
    return text;
}

static Module *module_for(GpuCode *code, uint32_t checksum)
{
    Module *known = g_hash_table_lookup(code->modules, GUINT_TO_POINTER(checksum));
    Module module = {code, measurement_reader_cubin(code->reader, checksum)};
    Problem ignored;
    if (known || !module.bytes ||
        !elf_open(&module.elf,
                  cursor_over(g_bytes_get_data(module.bytes, NULL), g_bytes_get_size(module.bytes)),
                  &ignored) ||
        !elf_symbols(&module.elf, SHT_SYMTAB, &module.symbols, &ignored))
        return known;
    module.ptx = find_ptx(&module.elf);
    module.sections = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, section_free);
    module.functions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    known = g_memdup2(&module, sizeof module);
    g_hash_table_insert(code->modules, GUINT_TO_POINTER(checksum), known);
    return known;
}

static const char *keep(GpuCode *code, const char *text)
{
    return text ? g_string_chunk_insert_const(code->texts, text) : NULL;
}

static Section *section_for(Module *module, const char *name)
{
    Section *section = g_hash_table_lookup(module->sections, name);
    if (section)
        return section;
    section = g_new(Section, 1);
    *section = (Section){g_array_new(FALSE, FALSE, sizeof(SassInstruction))};
    g_hash_table_insert(module->sections, (char *)keep(module->code, name), section);
    return section;
}

static void add_instruction(void *data, const ComputeInstruction *given)
{
    Module *module = data;
    Section *section = section_for(module, given->function);
    SassInstruction instruction = {0, *given};
    instruction.row.code = module->listing;
    instruction.row.function = keep(module->code, given->function);
    instruction.row.text = keep(module->code, given->text);
    instruction.row.file = keep(module->code, given->file);
    // A callee comes again with each of its callers.
    if (given->address == (int64_t)section->instructions->len * INSTRUCTION_BYTES &&
        !section->is_written)
        g_array_append_val(section->instructions, instruction);
}

static void disassemble(Module *module, uint32_t symbol)
{
    GpuCode *code = module->code;
    if (module->is_listed)
        return;
    module->is_listed = g_bytes_get_size(module->bytes) <= SMALL_CUBIN_BYTES;
    g_autofree char *index = module->is_listed ? NULL : g_strdup_printf("%u", symbol);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) listing =
        code->nvdisasm ? sass_list(code->nvdisasm, module->bytes, index, &error) : NULL;
    if (listing) {
        const char *text = g_bytes_get_data(listing, NULL);
        module->listing = compute_write_code(code->writer, CODE_SASS, text);
        sass_read(text, add_instruction, module);
    } else if (!code->has_complained) {
        code->has_complained = true;
        tell(code->writer, "there is no SASS, and so no source line: nvdisasm %s%s",
             error ? "failed: "
                   : "was not found. Install it (pip install nvidia-cuda-nvdisasm), or name its "
                     "folder in NVDISASM_PATH",
             error ? error->message : "");
    }
}

static uint32_t find_symbol(const Module *module, const char *name)
{
    for (uint32_t i = 1; i < module->symbols.count; i++) {
        ElfSymbol symbol = elf_symbol(&module->symbols, i);
        if (ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC && symbol.section &&
            symbol.section < module->elf.section_count && g_str_equal(symbol.name, name))
            return i;
    }
    return 0;
}

static int64_t local_in_ptx(const char *ptx, const char *kernel)
{
    g_autofree char *head = g_strconcat(".entry ", kernel, "(", NULL);
    const char *start = ptx ? strstr(ptx, head) : NULL;
    if (!start)
        return -1;
    const char *next = strstr(start + 1, ".entry ");
    gssize length = next ? next - start : -1;
    const char *depot = g_strstr_len(start, length, "__local_depot");
    // A callee's arrays could be taken for spills.
    if (g_strstr_len(start, length, "call.uni"))
        return -1;
    return depot && strchr(depot, '[') ? g_ascii_strtoll(strchr(depot, '[') + 1, NULL, 10) : 0;
}

static int barriers_named(const char *text)
{
    const char *barrier = strstr(text, "BAR.");
    if (!barrier || (barrier != text && barrier[-1] != ' '))
        return 0;
    const char *operand = barrier + strcspn(barrier, " ");
    return g_str_has_prefix(operand, " 0x") ? (int)strtol(operand, NULL, 16) % MOST_BARRIERS + 1
                                            : MOST_BARRIERS;
}

static void write_section(Module *module, Section *section, const char *name, size_t size)
{
    ComputeWriter *writer = module->code->writer;
    GArray *all = section->instructions;
    section->kernel = (KernelCode){
        .ptx = module->ptx ? compute_write_code(writer, CODE_PTX, module->ptx) : 0,
        .ptx_local = local_in_ptx(module->ptx, name),
        .barriers = all->len ? 0 : -1,
    };
    module->listing = 0;
    for (size_t address = 0; section->kernel.barriers < 0 && address < size;
         address += INSTRUCTION_BYTES)
        add_instruction(module, &(ComputeInstruction){name, 0, CODE_SASS, (int64_t)address, ""});
    for (unsigned i = 0; i < all->len; i++) {
        SassInstruction *instruction = &g_array_index(all, SassInstruction, i);
        instruction->id = compute_write_instruction(writer, &instruction->row);
        if (section->kernel.barriers >= 0)
            section->kernel.barriers =
                MAX(section->kernel.barriers, barriers_named(instruction->row.text));
    }
    section->is_written = true;
}

static Function load_function(Module *module, const char *name)
{
    uint32_t index = find_symbol(module, name);
    if (!index)
        return (Function){0};
    ElfSymbol symbol = elf_symbol(&module->symbols, index);
    ElfSection text = elf_section(&module->elf, symbol.section);
    if (!g_str_has_prefix(text.name, CODE_SECTION))
        return (Function){0};
    const char *owner = text.name + strlen(CODE_SECTION);
    Section *section = section_for(module, owner);
    if (!section->instructions->len)
        disassemble(module, find_symbol(module, owner));
    if (!section->is_written)
        write_section(module, section, owner, text.contents.size);
    return (Function){section, symbol.entry.st_value};
}

static Function function_for(GpuCode *code, uint32_t cubin, const char *name)
{
    Module *module = module_for(code, cubin);
    const Function *known = module ? g_hash_table_lookup(module->functions, name) : &(Function){0};
    if (known)
        return *known;
    Function function = load_function(module, name);
    g_hash_table_insert(module->functions, (char *)keep(code, name),
                        g_memdup2(&function, sizeof function));
    return function;
}

KernelCode gpu_code_kernel(GpuCode *code, uint32_t cubin, const char *kernel)
{
    const Section *section = function_for(code, cubin, kernel).section;
    return section ? section->kernel : (KernelCode){0, -1, -1};
}

const SassInstruction *gpu_code_instruction(GpuCode *code, const Place *place)
{
    Function function = function_for(code, place->cubin, place->function);
    uint64_t index = (function.start + place->offset) / INSTRUCTION_BYTES;
    return function.section && index < function.section->instructions->len
               ? &g_array_index(function.section->instructions, SassInstruction, index)
               : NULL;
}
