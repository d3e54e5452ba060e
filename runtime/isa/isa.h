// What PTX instructions mean. Each form has a routine that runs it for the lanes of one warp,
// knowing nothing of how registers are kept. The executor adds quick paths for the common forms,
// and itself runs branches, calls, barriers, fences, ld, st, mov, cvta and isspacep.
#pragma once

#include "binary/ptx/ptx.h"
#include "runtime/fault.h"

enum {
    WARP_SIZE = 32,
    ISA_MAX_INPUTS = 32,
    ISA_MAX_OUTPUTS = 16,
};

typedef uint32_t LaneMask;

#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint32_t lanes_left_##lane = (mask), lane;                                                \
         lanes_left_##lane && (lane = (uint32_t)__builtin_ctz(lanes_left_##lane), true);           \
         lanes_left_##lane &= lanes_left_##lane - 1)

typedef uint64_t Lanes[WARP_SIZE];

typedef struct IsaCall IsaCall;
typedef void IsaRoutine(IsaCall *call);

typedef enum {
    ISA_ALONE,
    // The last input names lanes. The routine runs once those of them that live have all arrived.
    ISA_WITH_MEMBERS,
    ISA_WITH_WARP,
} IsaMeeting;

// Operands are flattened in the order written. Each element of a vector or a pair is one input or
// output, and so is a sink. An address is one input, with its offset added, followed by any other
// elements in its brackets. A b128 register is two, the low half first. `!p` arrives negated.
typedef struct {
    IsaRoutine *routine;
    IsaMeeting meeting;
    uint8_t output_count; // They come from the first operand. 0 makes that an input too.
    uint8_t input_count;
    uint8_t input_types[ISA_MAX_INPUTS]; // PtxType, which says how to read a literal.
    // The carry flag of add.cc and its kin is one more input or output, after those counted above.
    bool reads_carry;
    bool writes_carry;
    bool is_pure; // Each lane's outputs depend on its own inputs alone, and nothing else happens.
    bool may_use_avx2; // And FMA. isa_decode leaves it false, for the executor to set.
    _Alignas(8) uint8_t details[64]; // The routine's own. Unused bytes are zero.
} IsaForm;

struct IsaCall {
    const IsaForm *form;
    LaneMask lanes; // Never empty.
    // Bits above an input's type are junk. A predicate is 0 or 1. Lanes that are not running hold
    // junk or their last value.
    const Lanes *in;
    // A signed result must be extended to 64 bits, since its register may be wider than its type.
    Lanes *out;
    bool polled;         // Set it on a look at something that another thread has yet to change.
    bool changed_memory; // Set it when an atomic stores a value that was not there already.
};

// False, with the reason, for an instruction that is malformed or not built.
bool isa_decode(const PtxBody *body, const PtxInstruction *instruction, IsaForm *form,
                Problem *problem);

// The same for a function that the device supplies, such as vprintf. Its parameters are the inputs.
bool isa_decode_function(const char *name, IsaForm *form);

// What the executor does for routines.

typedef enum {
    ISA_READ,
    ISA_WRITE,
    ISA_ATOMIC, // Other cores may be at the same bytes, so use the host's atomics.
} IsaAccess;

// Where those bytes are. NULL after a fault, upon which the routine should return.
void *isa_memory(IsaCall *call, uint32_t lane, PtxSpace space, uint64_t address, uint64_t size,
                 uint32_t alignment, IsaAccess access);

// The space that a generic address lies in: PTX_SHARED, PTX_LOCAL or PTX_GLOBAL.
PtxSpace isa_space_of(const IsaCall *call, uint32_t lane, uint64_t address);

// Ends the launch when the routine returns. The executor adds the kernel, thread and line.
void isa_fault(IsaCall *call, uint32_t lane, FaultKind kind, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

typedef struct {
    uint32_t block[3];
    uint32_t thread[3];
    void *context; // The launch's.
    bool is_muted; // What it would print has been printed, since a debugger is replaying it.
} IsaThread;

IsaThread isa_thread(const IsaCall *call, uint32_t lane);
