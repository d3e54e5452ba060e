// nvcc's debug information as a tree, and what its types say.
#pragma once

#include "binary/ptx/debug_info.h"
#include "gdb-ppu/shadow/shadow.h"

typedef struct {
    DebugAttribute read;
    Entry *target;      // Of a reference.
    const char *symbol; // The label that a number is counted from.
} Attribute;

struct Entry {
    uint32_t tag;
    uint32_t attribute_count;
    Attribute *attributes;
    Entry *first_child, *next;
    uint64_t offset;     // In nvcc's section.
    uint32_t written_at; // In ours, or 0.
    Routine *routine;    // Set, with the range, for a function or a scope that has code.
    Range range;
    uint32_t place_in_pack; // From 1, for one of a pack's parameters.
    Storage *storage;
};

// These look in what the entry is an instance or the definition of, too. NULL or `absent` if none.
const Attribute *entry_attribute(const Entry *entry, uint32_t name);
const char *entry_string(const Entry *entry, uint32_t name);
uint64_t entry_number(const Entry *entry, uint32_t name, uint64_t absent);
const char *entry_linkage_name(const Entry *entry);

// The entry's type, past typedefs and qualifiers. NULL for void.
const Entry *entry_type(const Entry *entry);

// 0 if it is not known.
uint64_t type_size(const Entry *type);
// An array's dimension, from 0, or NULL. Its length is 0 when not stated.
const Entry *type_dimension(const Entry *array, uint32_t number);
uint64_t dimension_length(const Entry *dimension);
// The name that GDB knows a 16-bit float's format by, if the type is CUDA's wrapper of one.
const char *type_half_format(const Entry *type);
// False for a bit field, or a member that is not at a fixed place.
bool member_offset(const Entry *member, uint64_t *offset);

// The variable that a name means before an instruction, or NULL.
const Entry *routine_find_variable(const Routine *routine, uint32_t instruction, const char *name);

// For a type of at most 16 bytes: which of its two words x86-64 returns in integer registers.
uint32_t type_integer_words(const Entry *type);
