// A kernel and the functions that it can call, decoded for running a warp at a time.
#pragma once

#include "binary/arena.h"
#include "runtime/exec/image.h"
#include "runtime/exec/regions.h"
#include "runtime/include/hggc_observer.h"
#include "runtime/isa/isa.h"

typedef struct Warp Warp;
typedef struct Op Op;
typedef struct Function Function;

// Runs an op for the warp's active lanes. Returns the next, or NULL when the warp must stop.
typedef const Op *Handler(Warp *warp, const Op *op);

// A register of 8 or 16 bits is kept as a narrow one, with junk above.
typedef enum {
    WIDTH_PREDICATE,
    WIDTH_NARROW,
    WIDTH_WIDE,
    WIDTH_COUNT,
} Width;

typedef struct {
    uint32_t at; // A value's number while decoding, and then its slot's offset from the warp.
    uint8_t width;
    bool negated;
    bool keeps_lanes; // An output whose other lanes may hold something that is still needed.
} Operand;

typedef enum {
    FLOW_NEXT,
    FLOW_WAITS, // Other lanes of the warp may run before and after it.
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_TABLE,
    FLOW_END,
} Flow;

typedef struct {
    PtxSpace space;
    uint8_t element_size;
    uint8_t element_count;
    bool is_signed;
    bool is_store;
    bool is_whole; // Another core may rely on each lane's bytes moving at once.
    bool polls;
} Access;

typedef enum {
    BARRIER_SYNC,
    BARRIER_ARRIVE,
    BARRIER_COUNT_TRUE,
    BARRIER_ALL,
    BARRIER_ANY,
} BarrierKind;

// Results and then parameters, as places in a function's frame on the thread's stack.
typedef struct {
    uint32_t offset;
    uint32_t size;
} FramePlace;

typedef struct {
    Function **callees; // One, unless the call is indirect.
    uint32_t callee_count;
    uint32_t result_count;
    uint32_t place_count;
    const FramePlace *places;
} CallSite;

typedef struct {
    uint32_t *targets; // Nodes of the same function.
    uint32_t count;
} BranchTable;

// All that is known of an op. One PTX instruction makes any number of them.
typedef struct Node {
    Handler *run;
    const PtxInstruction *instruction;
    const Function *function;
    Operand *operands; // Outputs, then inputs.
    uint8_t output_count;
    uint8_t input_count;
    uint8_t flow;
    bool is_guarded;
    bool begins_instruction; // Only where registers are kept.
    int32_t immediate;
    uint32_t target; // A node of the same function, or how many an inner product covers.
    uint8_t step;    // The nodes in each step of an inner product.
    union {
        const IsaForm *form;
        Access access;
        BarrierKind barrier;
        const CallSite *call;
        BranchTable table;
        const char *reason;
    };
    const struct Watch *watch; // NULL unless there are observers and an instruction.
} Node;

// What the quick handlers need of a node, packed.
struct Op {
    Handler *run;
    uint32_t out, a, b, c;
    LaneMask keeps_lanes; // All ones or none.
    int32_t immediate;
    union {
        const Op *target;
        const Region *region; // The last one accessed. Every core reads and writes this.
    };
    const Node *node;
};

// Lanes at different depths of calls share one set of slots, so callees' slots follow their
// callers'. Only a call that may come back to its caller's slots has to save them.
struct Function {
    const PtxFunction *source;
    const PtxBody *body;
    uint64_t address;
    Node *nodes;
    uint32_t node_count;
    const Op *ops;
    uint32_t frame_size;
    FramePlace *places;
    const uint32_t *frame_offsets;    // By variable.
    uint32_t cycle;                   // Functions that can reach each other have the same.
    uint32_t first_slot[WIDTH_COUNT]; // offsets
    uint32_t slot_count[WIDTH_COUNT];
    Operand *registers;    // By PTX register, when an observer has them kept.
    struct Watch *watches; // By instruction, when there are observers.
    HggcFunction *shown;
    Arena *arena; // Its program's, for observers to keep things in.
};

// A value that no instruction changes, and so is set before the warp starts.
typedef enum {
    GIVEN_LITERAL,
    GIVEN_PARAMETER, // `size` bytes at the offset in `bits`
    GIVEN_PARAMETERS_ADDRESS,
    GIVEN_DYNAMIC_SHARED, // Its address, plus `bits`.
    GIVEN_SHARED_WINDOW,  // The generic address of shared address 0.
    GIVEN_LOCAL_WINDOW,
    GIVEN_SPECIAL,       // `bits` is its place in the table of special registers.
    GIVEN_STACK_POINTER, // The exception: calls move it.
} GivenKind;

typedef struct {
    uint64_t bits;
    uint32_t slot;
    uint8_t kind;
    uint8_t width;
    uint8_t size;
    bool is_signed;
} Given;

enum {
    // A GPU keeps the first shared addresses for itself, so none of the program's is 0.
    FIRST_SHARED_ADDRESS = 1024,
};

typedef struct Program {
    Arena arena;
    Image *image;
    const Function *kernel;
    Given *givens;
    uint32_t given_count;
    uint32_t block_index_slots[3]; // 0 where the kernel does not read it.
    uint32_t stack_pointer_slot;
    uint32_t first_lasting_slot;
    uint32_t warp_size; // bytes, with its slots
    HggcSharedVariable *shared_variables;
    uint32_t shared_variable_count;
    uint32_t static_shared;
    uint32_t dynamic_shared_address;
    uint32_t parameters_size;
    uint32_t declared_local;
    uint32_t stack_size; // Enough unless it grows.
    uint32_t stack_alignment;
    bool stack_grows; // By recursion or alloca.
    bool may_poll;
    uint32_t register_count;
    uint32_t exemption_count;
    const struct Observers *observers; // NULL when nothing watches.
} Program;

// An instruction that is not built is no failure here, but when a thread reaches it.
Program *program_decode(Image *image, const PtxFunction *kernel, const struct Observers *observers,
                        Problem *problem);
void program_free(Program *program);
