// Where a kernel is watched. Lanes are counted once in each stretch of instructions that they all
// run through, and traffic at each instruction that makes a request.
#pragma once

#include "acompute/agent/fragments.h"

// An instruction's `data`.
typedef struct {
    uint32_t point; // See InstructionHeader.
    uint32_t site;
    uint8_t operation;  // MemoryOperation
    uint8_t fragment;   // FragmentLayout
    bool is_plain_load; // See shared_cost.
    bool bypasses_l1;
    bool is_point;
    bool is_table_branch;
    bool ends_block;
    bool is_merged_away;
    // For the first of the shared accesses that ptxas makes one: that one's size, the bytes of it
    // that the PTX asks for, and how far past its start this instruction's address is.
    uint8_t merged_size, merged_bytes, merged_offset;
} Step;

// A kernel's `data`. It has none if it has no instructions, or the host ran out of memory.
typedef struct {
    uint32_t point_count, site_count;
    uint32_t barriers;
    bool is_incomplete;
    bool is_described;
    uint32_t number; // In the journal.
} Plan;

static inline const Step *step_of(const HggcInstruction *instruction)
{
    return instruction->data[slot];
}

uint32_t plan_instrument(void *data, HggcInstruction *instruction);
