#include "acompute/run/machine_code.h"

#include "acompute/run/sass.h"
#include "acompute/run/tool.h"
#include "binary/cubin.h"
#include "common/toolkit.h"

struct MachineCode {
    const Gpu *gpu;
    ComputeWriter *writer;
    char *ptxas;
    GHashTable *notes;     // Those that were written. It also owns each `unknown`.
    GHashTable *assembled; // KernelResources, by the kernel and its PTX's checksum.
    GHashTable *symbols;   // For each cubin, a set of its launched kernels' indices.
    int64_t listing;       // The one that is being written.
};

MachineCode *machine_code_new(const Gpu *gpu, ComputeWriter *writer)
{
    MachineCode *code = g_new(MachineCode, 1);
    *code = (MachineCode){
        .gpu = gpu,
        .writer = writer,
        .ptxas = toolkit_find_program("ptxas", "PTXAS_PATH"),
        .notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .assembled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .symbols = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                         (GDestroyNotify)g_hash_table_unref),
    };
    return code;
}

void machine_code_free(MachineCode *code)
{
    g_hash_table_unref(code->symbols);
    g_hash_table_unref(code->assembled);
    g_hash_table_unref(code->notes);
    g_free(code->ptxas);
    g_free(code);
}

// Writes the note once, and returns a lasting copy.
static const char *note_missing_cubin(MachineCode *code, const char *sequel)
{
    g_autofree char *text =
        g_strdup_printf("the program has no cubin for sm_%u (%s)%s",
                        code->gpu->multiprocessor->capability, code->gpu->name, sequel);
    if (!g_hash_table_contains(code->notes, text)) {
        compute_write_note(code->writer, text);
        g_hash_table_add(code->notes, g_strdup(text));
    }
    return g_hash_table_lookup(code->notes, text);
}

// Gives the kernel's symbol index too.
static bool read_cubin(GBytes *bytes, const char *kernel, KernelResources *resources,
                       uint32_t *symbol)
{
    Cubin cubin;
    Problem problem;
    if (!cubin_open(&cubin, cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)),
                    &problem))
        return false;
    const CubinFunction *function = cubin_find_function(&cubin, kernel);
    if (function) {
        *resources = (KernelResources){NULL, function->registers, function->stack,
                                       function->shared - function->reserved_shared};
        *symbol = function->symbol_index;
    }
    cubin_close(&cubin);
    return function != NULL;
}

bool ptx_is_for_debugging(const char *ptx)
{
    const char *target = strstr(ptx, "\n.target");
    return target && g_strstr_len(target, (gssize)strcspn(target + 1, "\n") + 1, "debug");
}

static KernelResources assemble(MachineCode *code, const char *kernel, const char *ptx)
{
    uint32_t capability = code->gpu->multiprocessor->capability, symbol;
    g_autofree char *specific = g_strdup_printf(".target sm_%ua", capability);
    g_autofree char *target =
        g_strdup_printf("--gpu-name=sm_%u%s", capability, strstr(ptx, specific) ? "a" : "");
    const char *words[] = {code->ptxas,
                           target,
                           "--entry",
                           kernel,
                           "--output-file",
                           TOOL_OUTPUT,
                           TOOL_INPUT,
                           ptx_is_for_debugging(ptx) ? "--device-debug" : NULL,
                           NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) input = g_bytes_new_static(ptx, strlen(ptx));
    g_autoptr(GBytes) cubin = tool_run(words, input, &error);
    KernelResources resources;
    if (cubin && read_cubin(cubin, kernel, &resources, &symbol)) {
        note_missing_cubin(code, ", so registers and spills are those that ptxas gives its PTX");
        return resources;
    }
    g_autofree char *sequel = g_strdup_printf(
        ", and ptxas made none: %s", error ? error->message : "its output lacks the kernel");
    return (KernelResources){note_missing_cubin(code, sequel)};
}

KernelResources machine_code_resources(MachineCode *code, const char *kernel, GBytes *cubin,
                                       const char *ptx)
{
    KernelResources resources;
    uint32_t symbol;
    if (cubin && read_cubin(cubin, kernel, &resources, &symbol)) {
        GHashTable *symbols = g_hash_table_lookup(code->symbols, cubin);
        if (!symbols)
            g_hash_table_insert(code->symbols, g_bytes_ref(cubin),
                                symbols = g_hash_table_new(NULL, NULL));
        g_hash_table_add(symbols, GUINT_TO_POINTER(symbol));
        return resources;
    }
    if (!ptx)
        return (KernelResources){"the program has no cubin for the chosen GPU"};
    if (!code->ptxas)
        return (KernelResources){note_missing_cubin(
            code, ", and ptxas was not found. Build for it, or choose another with --gpu")};
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_MD5, ptx, -1);
    g_autofree char *key = g_strconcat(checksum, kernel, NULL);
    const KernelResources *known = g_hash_table_lookup(code->assembled, key);
    if (known)
        return *known;
    resources = assemble(code, kernel, ptx);
    g_hash_table_insert(code->assembled, g_steal_pointer(&key),
                        g_memdup2(&resources, sizeof resources));
    return resources;
}

static void write_instruction(void *data, const ComputeInstruction *instruction)
{
    const MachineCode *code = data;
    ComputeInstruction row = *instruction;
    row.code = code->listing;
    compute_write_instruction(code->writer, &row);
}

void machine_code_write_sass(MachineCode *code)
{
    g_autofree char *nvdisasm = toolkit_find_program("nvdisasm", "NVDISASM_PATH");
    GHashTableIter cubins;
    g_hash_table_iter_init(&cubins, code->symbols);
    for (void *cubin, *symbols; nvdisasm && g_hash_table_iter_next(&cubins, &cubin, &symbols);) {
        g_autoptr(GString) indices = g_string_new(NULL);
        g_autoptr(GList) list = g_hash_table_get_keys(symbols);
        for (const GList *symbol = list; symbol; symbol = symbol->next)
            g_string_append_printf(indices, "%u%s", GPOINTER_TO_UINT(symbol->data),
                                   symbol->next ? "," : "");
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) listing = sass_list(nvdisasm, cubin, indices->str, &error);
        if (listing) {
            const char *text = g_bytes_get_data(listing, NULL);
            code->listing = compute_write_code(code->writer, CODE_SASS, text);
            sass_read(text, write_instruction, code);
        } else {
            g_autofree char *note = g_strdup_printf("nvdisasm gave no SASS: %s", error->message);
            compute_write_note(code->writer, note);
        }
    }
}
