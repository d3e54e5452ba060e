// A filter as a tree.
#pragma once

#include "gdb-ppu/agent/filter.h"

enum {
    MOST_TERMS = 128
};

// Integers are kept extended to 64 bits, and floats as doubles.
typedef struct {
    uint8_t size;
    bool is_signed;
    bool is_float;
} Scalar;

typedef enum {
    TERM_CONSTANT,
    TERM_REGISTER, // Its bits, by the index in `value`.
    TERM_LOCALS,
    TERM_SHARED,
    TERM_THREAD, // On the axis in `value`.
    TERM_BLOCK,
    TERM_LOAD,   // The bits at `left`.
    TERM_DECODE, // Takes bits as its type.
    TERM_CONVERT,
    TERM_BOTH,
    TERM_EITHER,
    TERM_ADD,
    TERM_SUBTRACT,
    TERM_MULTIPLY,
    TERM_DIVIDE,
    TERM_REMAINDER,
    TERM_AND,
    TERM_OR,
    TERM_XOR,
    TERM_LEFT,
    TERM_RIGHT,
    TERM_EQUAL,
    TERM_UNEQUAL,
    TERM_LESS,
    TERM_AT_MOST,
} TermKind;

typedef struct Term {
    TermKind kind;
    Scalar type;
    const struct Term *left, *right; // Of one type, but for a shift and the two that join truths.
    uint64_t value;
} Term;

struct Filter {
    const Term *root; // NULL lets all lanes through.
    bool is_whole;
    uint32_t term_count;
    Term terms[MOST_TERMS];
};
