#include "gdb-ppu/agent/switch.h"

void *device_context;
uint64_t thunk_stack;

_Static_assert(CURSOR_FRAME == 8 && FRAME_RETURN == -8 && FRAME_HOST_REGISTERS == -80,
               "the frame information below has these numbers");

#define FUNCTION(name) ".globl " name "; .type " name ", @function; " name ":\n.cfi_startproc\n"
#define END(name) ".cfi_endproc\n.size " name ", . - " name "\n"

#define SAVE                                                                                       \
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"                           \
    "sub $8, %rsp; stmxcsr (%rsp); mov %rsp, (%rdi)\n"

// As for a stub: DW_CFA_def_cfa_expression, DW_OP_breg7 8, DW_OP_deref.
#define STUB_FRAME ".cfi_escape 0x0f, 3, 0x77, 8, 0x06\n"

// clang-format off
__asm__(
    ".text\n"
    ".hidden context_enter, context_switch, launched_by_host, launched_earlier\n"
    ".globl launched_by_host, launched_earlier\n"

    FUNCTION("context_enter")
    ".cfi_undefined rip\n"
    SAVE
    "mov %rdx, %rsp\n"
    "mov (%rcx), %rax; mov 8(%rcx), %rdx; movq 16(%rcx), %xmm0; movq 24(%rcx), %xmm1\n"
    "jmp *%rsi\n"
    END("context_enter")

    FUNCTION("context_switch")
    ".cfi_undefined rip\n"
    SAVE
    "mov %rsi, %rsp; mov %rdx, %rax\n"
    ".Lrestore:\n"
    "ldmxcsr (%rsp); add $8, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "ret\n"
    END("context_switch")

    // With another stack, GDB has called a stub or popped a frame, and the device cannot follow.
    FUNCTION("ppu_gdb_thunk")
    "cmp thunk_stack(%rip), %rsp\n"
    "jne ppu_gdb_cannot_call_or_return_in_device_code\n"
    "mov (%rsp), %rax; mov device_context(%rip), %rsp\n"
    "jmp .Lrestore\n"
    END("ppu_gdb_thunk")

    FUNCTION("ppu_gdb_cannot_call_or_return_in_device_code")
    "ud2\n"
    END("ppu_gdb_cannot_call_or_return_in_device_code")

    // It goes past the thunk's first instruction, where `stepi` has a breakpoint.
    FUNCTION("ppu_gdb_marker")
    STUB_FRAME
    "nop; xor %eax, %eax; mov device_context(%rip), %rsp\n"
    "jmp .Lrestore\n"
    END("ppu_gdb_marker")

    FUNCTION("ppu_launch")
    STUB_FRAME
    ".cfi_offset rsp, -80; .cfi_offset rbp, -72; .cfi_offset rbx, -64\n"
    ".cfi_offset r12, -56; .cfi_offset r13, -48; .cfi_offset r14, -40; .cfi_offset r15, -32\n"
    "nop; launched_by_host: nop\n"
    ".cfi_undefined rip\n"
    "nop; launched_earlier: nop\n"
    END("ppu_launch"));
// clang-format on
