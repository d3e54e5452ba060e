// Works out where a variable is at each instruction.
//
// nvcc's location lists follow the order of the text, not the flow of control, so at the top of an
// `else` they name what the `then` arm left. Here each range's start is taken as an assignment, and
// a place holds the variable only if it does so on every path.
//
// Even with -G, nvcc drops an assignment such as `x++` if nothing reads the result, and leaves no
// trace of it. So a value that nothing will read is trusted only if the source shows no such line.
#pragma once

#include "gdb-ppu/shadow/builder.h"

#define NO_PLACE UINT32_MAX
#define NO_LINE UINT32_MAX

// What a location list says of some instructions.
typedef struct {
    Range range;
    uint32_t place; // Or NO_PLACE.
} Claim;

typedef struct {
    Builder *builder;
    Routine *routine;
    Range *entries;         // By instruction: the least and past the greatest that branch to it.
    uint32_t *place_of;     // By register: one more than its place, for the variable in hand.
    Range *writes;          // By register: the first, and past the last.
    bool *is_in_loop;       // By instruction.
    bool *is_needed;        // Likewise: whether the variable in hand may yet be read.
    struct Holders *before; // By instruction.
    struct Said *said;      // Likewise.
} Flow;

typedef struct {
    Range scope;
    const Scope *call; // The inlined one that it belongs to, or NULL.
    const Place *places;
    uint32_t place_count;
    const Claim *claims;
    uint32_t claim_count;
    bool is_list;
    // For a kernel's parameter, the instruction that copies place 0 to a register. Else NO_PLACE.
    uint32_t load;
} Variable;

Flow flow_begin(Builder *builder, Routine *routine);
void flow_follow(const Flow *flow, const Variable *variable, const Entry *entry, Storage *storage);
// Those that have code on a line. Where paths meet there is one too, which counts only if asked.
uint32_t flow_count_assignments(const Flow *flow, const Variable *variable, uint32_t line,
                                bool counts_meetings);

// What a line of the source does to a variable.
typedef struct {
    uint32_t count;
    bool has_choice; // As by ?, && or ||.
} Assignments;

// The first line that assigns to it and has no code for that. NO_LINE if there is none, and 0 if
// the source cannot tell.
uint32_t source_find_lost_assignment(const Flow *flow, const Variable *variable,
                                     const Entry *entry);
