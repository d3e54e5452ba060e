// A stack as it travels in a spool: as one of its record's strings. So it is written once a
// segment however often it recurs, and needs no other record to be understood.
//
// Frames come innermost first, the native ones before Python's. Each is a tag, then fields between
// STACK_FIELD_END, then STACK_FRAME_END. Numbers are hexadecimal. Nothing here allocates or locks.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define STACK_FIELD_END "\x1f"
#define STACK_FRAME_END "\x1e"
#define STACK_VDSO_MODULE "[vdso]"
#define STACK_KERNEL_MODULE "[kernel]"

typedef enum {
    STACK_TAG_NATIVE = 'n',       // address, module
    STACK_TAG_SAME_MODULE = 's',  // address
    STACK_TAG_PYTHON = 'p',       // line, function's line, name, file
    STACK_TAG_PYTHON_ENTRY = 'e', // The same, for a frame that native code called.
    STACK_TAG_CUT = '.',          // Frames of the kind before it are missing from here outwards.
} StackTag;

enum {
    STACK_MAX_DEPTH = 512, // Of each kind.
    STACK_TEXT_BYTES = 64 * 1024,
    STACK_NUMBER_BYTES = 17,
};

typedef struct {
    char *text; // Always ends with a NUL.
    size_t length;
    size_t capacity;
    const char *last_module;
} StackText;

typedef struct {
    const char *name; // UTF-8. These two need no NUL.
    size_t name_length;
    const char *file;
    size_t file_length;
    uint32_t line;
    uint32_t function_line;
    bool is_entry; // The outermost frame that one call of _PyEval_EvalFrameDefault runs.
} PythonFrame;

static inline StackText stack_text_begin(char *buffer, size_t capacity)
{
    *buffer = '\0';
    return (StackText){.text = buffer, .capacity = capacity};
}

// There is always room left for two cuts and the NUL.
static inline bool stack_text_has_room(const StackText *stack, size_t text_bytes)
{
    return stack->length + text_bytes + 2 * (size_t)STACK_NUMBER_BYTES + 8 <= stack->capacity;
}

static inline void stack_text_put_number(StackText *stack, uint64_t number, char end)
{
    for (int shift = (63 - __builtin_clzll(number | 1)) & ~3; shift >= 0; shift -= 4)
        stack->text[stack->length++] = "0123456789abcdef"[number >> shift & 15];
    stack->text[stack->length++] = end;
    stack->text[stack->length] = '\0';
}

static inline void stack_text_put_name(StackText *stack, const char *name, size_t length, char end)
{
    char *out = stack->text + stack->length;
    size_t i = 0;
    // A word at a time, until one has a byte below the space.
    for (uint64_t word; i + sizeof word <= length; i += sizeof word) {
        memcpy(&word, name + i, sizeof word);
        if ((word - UINT64_C(0x2020202020202020)) & ~word & UINT64_C(0x8080808080808080))
            break;
        memcpy(out + i, &word, sizeof word);
    }
    for (; i < length; i++) {
        bool is_reserved = !name[i] || name[i] == *STACK_FIELD_END || name[i] == *STACK_FRAME_END;
        out[i] = (char)(is_reserved ? '?' : name[i]);
    }
    out[length] = end;
    out[length + 1] = '\0';
    stack->length += length + 1;
}

// `address` is as the module's ELF file counts, and for a caller lies inside its call instruction.
// Code that is in no file has the module "". Both return false, and add nothing, when it is full.
static inline bool stack_text_add_native(StackText *stack, const char *module, uint64_t address)
{
    bool is_same = module == stack->last_module;
    size_t length = is_same ? 0 : strlen(module);
    if (!stack_text_has_room(stack, length))
        return false;
    stack->text[stack->length++] = is_same ? STACK_TAG_SAME_MODULE : STACK_TAG_NATIVE;
    stack_text_put_number(stack, address, *(is_same ? STACK_FRAME_END : STACK_FIELD_END));
    if (!is_same)
        stack_text_put_name(stack, module, length, *STACK_FRAME_END);
    stack->last_module = module;
    return true;
}

static inline bool stack_text_add_python(StackText *stack, const PythonFrame *frame)
{
    if (!stack_text_has_room(stack, frame->name_length + frame->file_length))
        return false;
    stack->text[stack->length++] = frame->is_entry ? STACK_TAG_PYTHON_ENTRY : STACK_TAG_PYTHON;
    stack_text_put_number(stack, frame->line, *STACK_FIELD_END);
    stack_text_put_number(stack, frame->function_line, *STACK_FIELD_END);
    stack_text_put_name(stack, frame->name, frame->name_length, *STACK_FIELD_END);
    stack_text_put_name(stack, frame->file, frame->file_length, *STACK_FRAME_END);
    return true;
}

static inline void stack_text_add_cut(StackText *stack)
{
    if (stack->length + 3 > stack->capacity)
        return;
    stack->text[stack->length++] = STACK_TAG_CUT;
    stack_text_put_name(stack, "", 0, *STACK_FRAME_END);
}
