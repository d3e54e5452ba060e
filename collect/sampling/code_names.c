#include "collect/sampling/code_names.h"

#include "collect/sampling/elf_file.h"
#include "collect/sampling/inlined_calls.h"
#include "common/demangle.h"
#include "hgpti/stacks/text.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdlib.h>

#define DEBUG_FILES "/usr/lib/debug/.build-id/"

// The code of a function, or a part of a compilation unit's.
typedef struct {
    uint64_t start;
    uint64_t size;
    const char *name;
    Dwarf_Off unit;
} Extent;

typedef struct {
    ElfFile *file;
    ElfFile *debug_file; // May be NULL.
    Dwarf *lines;        // May be NULL.
    GArray *functions;   // Extents, by start.
    GArray *units;       // The same.
    GHashTable *inlined; // InlinedCalls by their unit's offset, read when first needed.
} Module;

struct CodeNames {
    GHashTable *modules; // By path.
    char *last_function;
};

static void module_free(void *data)
{
    Module *module = data;
    dwarf_end(module->lines);
    g_array_unref(module->functions);
    g_array_unref(module->units);
    g_hash_table_unref(module->inlined);
    elf_file_close(module->debug_file);
    elf_file_close(module->file);
    g_free(module);
}

CodeNames *code_names_new(void)
{
    CodeNames *names = g_new0(CodeNames, 1);
    names->modules = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, module_free);
    return names;
}

void code_names_free(CodeNames *names)
{
    g_hash_table_unref(names->modules);
    g_free(names->last_function);
    g_free(names);
}

// False when the file has no such table.
static bool read_functions(const ElfFile *file, uint32_t table_type, GArray *functions)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != table_type)
            continue;
        Elf_Data *table = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
            Extent function = {symbol.st_value, symbol.st_size,
                               elf_strptr(file->elf, header.sh_link, symbol.st_name)};
            int type = GELF_ST_TYPE(symbol.st_info);
            if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF &&
                function.size && function.name)
                g_array_append_val(functions, function);
        }
    }
    return functions->len > 0;
}

// Of a function's names, the plainest comes last: read, rather than __GI___libc_read.
static int compare_extents(const void *left, const void *right)
{
    const Extent *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    int difference = (int)strspn(b->name, "_") - (int)strspn(a->name, "_");
    if (!difference)
        difference = (int)strcspn(b->name, "@") - (int)strcspn(a->name, "@");
    return difference ? difference : strcmp(b->name, a->name);
}

// Clang writes no index of addresses, so this is ours.
static GArray *read_units(Dwarf *lines)
{
    GArray *extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(lines, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&root, next, &base, &start, &end)) > 0;) {
            // The linker moves the code that it dropped to address 0.
            if (start && start < end)
                g_array_append_vals(extents,
                                    &(Extent){start, end - start, "", dwarf_dieoffset(&root)}, 1);
        }
    }
    g_array_sort(extents, compare_extents);
    return extents;
}

static ElfFile *open_debug_file(const ElfFile *file)
{
    const uint8_t *id;
    ssize_t length = file->elf ? dwelf_elf_gnu_build_id(file->elf, (const void **)&id) : 0;
    if (length <= 1)
        return NULL;
    g_autoptr(GString) path = g_string_new(DEBUG_FILES);
    for (ssize_t i = 0; i < length; i++)
        g_string_append_printf(path, i ? "%02x" : "%02x/", id[i]);
    return elf_file_open(g_string_append(path, ".debug")->str);
}

static Module *find_module(CodeNames *names, const char *path)
{
    Module *module = g_hash_table_lookup(names->modules, path);
    if (module && elf_file_is_current(module->file))
        return module;
    module = g_new0(Module, 1);
    module->file = elf_file_open(path);
    module->functions = g_array_new(FALSE, FALSE, sizeof(Extent));
    if (!read_functions(module->file, SHT_SYMTAB, module->functions)) {
        module->debug_file = open_debug_file(module->file);
        if (!read_functions(module->debug_file, SHT_SYMTAB, module->functions))
            read_functions(module->file, SHT_DYNSYM, module->functions);
    }
    g_array_sort(module->functions, compare_extents);
    module->lines =
        module->file->elf ? dwarf_begin_elf(module->file->elf, DWARF_C_READ, NULL) : NULL;
    module->units = read_units(module->lines);
    module->inlined = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_hash_table_replace(names->modules, module->file->path, module);
    return module;
}

static const Extent *find_extent(const GArray *extents, uint64_t address)
{
    if (!extents->len)
        return NULL;
    const Extent *found = (const Extent *)extents->data;
    for (size_t count = extents->len; count > 1; count -= count / 2) {
        if (found[count / 2].start <= address)
            found += count / 2;
    }
    return address - found->start < found->size ? found : NULL;
}

static char *name_function(const Module *module, uint64_t address)
{
    const Extent *function = find_extent(module->functions, address);
    if (function) {
        const char *symbol = function->name;
        // Without a version, or what the compiler calls a part or a copy: f.cold, f.isra.0.
        g_autofree char *plain = g_strndup(symbol, *symbol ? 1 + strcspn(symbol + 1, "@.") : 0);
        return demangle(plain);
    }
    // Even a stripped file says where its functions start, so their samples can be added up.
    g_autofree char *name = g_path_get_basename(module->file->path);
    uint64_t start;
    if (!cfi_find_function(&module->file->tables, address, &start))
        return g_strdup_printf("[%s]", name);
    return g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", name, start);
}

static const InlinedCall *find_inlined_call(const Module *module, Dwarf_Die *unit, uint64_t address)
{
    void *key = GSIZE_TO_POINTER(dwarf_dieoffset(unit));
    GArray *calls = g_hash_table_lookup(module->inlined, key);
    if (!calls)
        g_hash_table_insert(module->inlined, key, calls = inlined_calls_read(unit));
    return inlined_calls_find(calls, address);
}

CodePlace code_names_find(CodeNames *names, const char *module_path, uint64_t address)
{
    if (!*module_path || g_str_equal(module_path, STACK_KERNEL_MODULE))
        return (CodePlace){*module_path ? STACK_KERNEL_MODULE : "[unknown]"};
    const Module *module = find_module(names, module_path);
    g_free(names->last_function);
    names->last_function = name_function(module, address);
    CodePlace place = {names->last_function};
    const Extent *part = find_extent(module->units, address);
    Dwarf_Die unit;
    if (!part || !dwarf_offdie(module->lines, part->unit, &unit))
        return place;
    // The line table has the innermost inlined line, which is often in a header and not the
    // function's.
    const InlinedCall *call = find_inlined_call(module, &unit, address);
    if (call)
        return (CodePlace){place.function, .file = call->file, .line = call->line};
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    if (line && dwarf_lineno(line, &place.line) == 0 && place.line)
        place.file = dwarf_linesrc(line, NULL, NULL);
    return place;
}
