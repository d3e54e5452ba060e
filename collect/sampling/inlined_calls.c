#include "collect/sampling/inlined_calls.h"

#include "common/source_paths.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
    MAX_NESTING = 256, // It bounds the stack on a damaged file.
};

static bool read_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

static bool add_call(GArray *calls, Dwarf_Files *files, Dwarf_Die *entry)
{
    Dwarf_Word index, line;
    if (dwarf_tag(entry) != DW_TAG_inlined_subroutine ||
        !read_number(entry, DW_AT_call_file, &index) || !read_number(entry, DW_AT_call_line, &line))
        return false;
    const char *file = dwarf_filesrc(files, index, NULL, NULL);
    if (!file || !line || source_is_of_toolchain(file))
        return false;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
        if (start < end)
            g_array_append_vals(calls, &(InlinedCall){start, end - start, file, (int)line}, 1);
    }
    return true;
}

static void add_calls_under(GArray *calls, Dwarf_Files *files, Dwarf_Die *parent, int nesting)
{
    Dwarf_Die entry;
    if (nesting == MAX_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        if (!add_call(calls, files, &entry))
            add_calls_under(calls, files, &entry, nesting + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static int compare_starts(const void *left, const void *right)
{
    const InlinedCall *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

GArray *inlined_calls_read(Dwarf_Die *unit)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(InlinedCall));
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        add_calls_under(calls, files, unit, 0);
    g_array_sort(calls, compare_starts);
    return calls;
}

static int compare_to_call(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const InlinedCall *call = element;
    return address < call->start ? -1 : address - call->start >= call->size;
}

const InlinedCall *inlined_calls_find(const GArray *calls, uint64_t address)
{
    return calls->len
               ? bsearch(&address, calls->data, calls->len, sizeof(InlinedCall), compare_to_call)
               : NULL;
}
