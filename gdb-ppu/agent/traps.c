// Which instructions have traps, and which lanes their breakpoints stop.

#include "common/words.h"
#include "gdb-ppu/agent/filter.h"
#include "gdb-ppu/agent/modules.h"
#include "gdb-ppu/agent/run.h"

#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// Hashing a module's text for each of its functions would be slow.
static const char *recent_text;
static const Shadow *recent_shadow;

void traps_forget_module(void)
{
    LOCK(&lock);
    recent_text = NULL;
}

static const Routine *routine_of(const HggcFunction *function)
{
    LOCK(&lock);
    const char *text = device->moduleText(function);
    if (text != recent_text)
        recent_shadow = modules_shadow_of(recent_text = text, strlen(text));
    return recent_shadow ? shadow_find_routine(recent_shadow, function->name) : NULL;
}

static bool has_opcode(const PtxInstruction *instruction, const char *opcodes)
{
    return word_is_among(instruction->opcode, strlen(instruction->opcode), opcodes);
}

static bool is_about(const PtxInstruction *instruction, const char *space)
{
    return strstr(instruction->name, space) != NULL;
}

static Chore chore_of(const PtxInstruction *instruction)
{
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        if (operand->kind == PTX_SPECIAL &&
            (strstr(operand->name, "%clock") || strstr(operand->name, "%globaltimer")))
            return CHORE_UNREPEATABLE;
        if (operand->kind != PTX_FUNCTION || operand->function->is_defined)
            continue;
        const char *name = operand->function->name;
        if (word_is_among(name, strlen(name), "vprintf|__assertfail"))
            return CHORE_PRINT;
        if (word_is_among(name, strlen(name), "malloc|free") || !strncmp(name, "cuda", 4) ||
            !strncmp(name, "__cuda", 6) || !strncmp(name, "__nv_aligned", 12))
            return CHORE_UNREPEATABLE;
    }
    if (has_opcode(instruction, "sust|sured"))
        return CHORE_UNREPEATABLE;
    if (has_opcode(instruction, "atom|red"))
        return is_about(instruction, ".shared") ? CHORE_WATCH : CHORE_SAVE;
    if (has_opcode(instruction, "wmma") && is_about(instruction, ".store"))
        return CHORE_SAVE_REGION;
    return has_opcode(instruction, "cp|stmatrix|mbarrier") ? CHORE_WATCH : CHORE_NONE;
}

// The thread's own stack is neither watched nor restored.
static bool stores_to_stack(const HggcInstruction *instruction)
{
    return strstr(instruction->name, ".local") || strstr(instruction->name, ".param") ||
           (instruction->readCount && instruction->reads[0].isAddress &&
            !strcmp(instruction->reads[0].name, "%SP"));
}

uint32_t traps_instrument(void *data, HggcInstruction *instruction)
{
    static Code lost;
    HggcFunction *function = instruction->function;
    if (!instruction->index) {
        Code *code = device->keep(function, sizeof *code);
        Facts *facts = device->keep(function, function->instructionCount * sizeof *facts);
        if (code && facts)
            *code = (Code){routine_of(function), facts, .armed_generation = UINT64_MAX};
        function->data[agent_slot] = code && facts ? code : &lost;
    }
    const Code *code = code_of(function);
    if (!code->routine || !page)
        return 0;
    const PtxInstruction *written = &code->routine->body->instructions[instruction->index];
    Facts *facts = &code->facts[instruction->index];
    *facts = (Facts){
        .chore = chore_of(written),
        .leaves = has_opcode(written, "exit") ||
                  (function == function->kernel &&
                   (has_opcode(written, "ret") || !instruction->successorCount)),
        .transfers = has_opcode(written, "call|ret"),
        .is_store = has_opcode(written, "st"),
    };
    bool writes = facts->chore >= CHORE_SAVE && facts->chore <= CHORE_WATCH;
    return writes || (facts->is_store && !stores_to_stack(instruction)) ? HGGC_WATCH_ACCESS : 0;
}

#define FOR_EACH_CODE(function, code, launch)                                                      \
    for (const HggcFunction *function = (launch)->function; function; function = function->next)   \
        for (Code *code = code_of(function); code && code->routine; code = NULL)

static void mark_breakpoints(const Orders *orders, Code *code)
{
    const Routine *routine = code->routine;
    for (uint32_t i = 0; i < routine->count; i++)
        code->facts[i].has_breakpoint = false;
    for (size_t i = 0; i < orders->breakpoint_count; i++) {
        uint64_t offset = orders->breakpoints[i].address - routine_stub(routine, 0);
        if (offset % STUB_SIZE == 0 && offset / STUB_SIZE < routine->count)
            code->facts[offset / STUB_SIZE].has_breakpoint = true;
    }
}

// Launches of one kernel share its traps, so it has those that any of them needs.
static void arm(Run *run, bool arms_all)
{
    LOCK(&lock);
    Code *kernel = code_of(run->launch->function);
    kernel->all_armed_by += arms_all - run->arms_all;
    run->arms_all = arms_all;
    bool is_new = kernel->armed_generation == UINT64_MAX ||
                  kernel->armed_generation < run->orders->generation;
    if (!is_new && kernel->is_all_armed == (kernel->all_armed_by > 0))
        return;
    if (is_new)
        kernel->armed_generation = run->orders->generation;
    kernel->is_all_armed = kernel->all_armed_by > 0;
    FOR_EACH_CODE (function, code, run->launch) {
        if (is_new)
            mark_breakpoints(run->orders, code);
        for (uint32_t i = 0; i < function->instructionCount; i++) {
            const Facts *facts = &code->facts[i];
            bool has_chore = facts->chore == CHORE_WATCH ? run->orders->watchpoint_count
                                                         : facts->chore != CHORE_NONE;
            debugging->setTrap(&function->instructions[i],
                               kernel->is_all_armed || facts->has_breakpoint || has_chore);
        }
    }
}

static void drop_orders(Run *run)
{
    for (size_t i = 0; run->filters && i < run->orders->breakpoint_count; i++)
        filter_destroy(run->filters[i]);
    free(run->filters);
    free(run->watched);
    run->filters = NULL;
    run->watched = NULL;
    orders_release(run->orders);
}

void traps_update(Run *run)
{
    if (!run->orders || run->orders->generation != page->generation) {
        drop_orders(run);
        run->orders = orders_take();
        for (const Resident *resident = residents; resident; resident = resident->next)
            device->revoke(resident->block);
    }
    arm(run, run->mode != MODE_FREE || run->passing_count);
}

void traps_release(Run *run)
{
    if (run->arms_all)
        arm(run, false);
    drop_orders(run);
}

static const Filter *filter_of(Run *run, const Breakpoint *breakpoint, const HggcEvent *event)
{
    if (!run->filters && !(run->filters = calloc(run->orders->breakpoint_count, sizeof(Filter *))))
        return NULL;
    Filter **filter = &run->filters[breakpoint - run->orders->breakpoints];
    if (!*filter)
        *filter = filter_create(breakpoint->condition, run->launch, event->instruction,
                                code_of(event->instruction->function)->routine);
    return *filter;
}

uint32_t traps_hits(Run *run, const HggcEvent *event, uint32_t lanes, bool counts_spent,
                    bool *is_sure)
{
    const Orders *orders = run->orders;
    uint64_t address =
        routine_stub(code_of(event->instruction->function)->routine, event->instruction->index);
    uint32_t hits = 0;
    *is_sure = true;
    for (const Breakpoint *breakpoint = orders_breakpoint_at(orders, address);
         breakpoint && breakpoint < orders->breakpoints + orders->breakpoint_count &&
         breakpoint->address == address;
         breakpoint++) {
        if (breakpoint->spent_in == run->scene.serial && !counts_spent)
            continue;
        bool is_exact = !*breakpoint->condition;
        const Filter *filter = is_exact ? NULL : filter_of(run, breakpoint, event);
        uint32_t passed = filter ? filter_lanes(filter, event, lanes, &is_exact) : lanes;
        *is_sure &= !passed || (is_exact && !breakpoint->wants_each_lane);
        hits |= passed;
    }
    return hits;
}

bool traps_find_own_of_gdb(const Run *run)
{
    FOR_EACH_CODE (function, code, run->launch) {
        for (uint32_t i = 0; i < function->instructionCount; i++) {
            uint64_t stub = routine_stub(code->routine, i);
            if (*(const volatile uint8_t *)stub == BREAKPOINT_BYTE &&
                !orders_breakpoint_at(run->orders, stub))
                return true;
        }
    }
    return false;
}
