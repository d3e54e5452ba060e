#include "runtime/exec/decode/decoder.h"

#include "runtime/observe/observers.h"
#include "runtime/settings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FUNCTIONS = 1 << 14,
};

void decoder_fail(Decoder *decoder, const char *format, ...)
{
    Problem problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    *decoder->problem = problem;
    longjmp(decoder->failure, 1);
}

static void *allocate(Decoder *decoder, Arena *arena, size_t size)
{
    void *memory = arena_alloc(arena, size ? size : 1);
    if (!memory)
        decoder_fail(decoder, "the host is out of memory");
    return memory;
}

void *decoder_keep(Decoder *decoder, size_t count, size_t size)
{
    return allocate(decoder, &decoder->program->arena, count * size);
}

void *decoder_scratch(Decoder *decoder, size_t count, size_t size)
{
    return allocate(decoder, &decoder->scratch, count * size);
}

void *decoder_grow(Decoder *decoder, void *items, uint32_t *capacity, size_t size)
{
    void *larger = decoder_scratch(decoder, *capacity * 2 + 4, size);
    if (items)
        memcpy(larger, items, *capacity * size);
    *capacity = *capacity * 2 + 4;
    return larger;
}

Draft *decoder_reach(Decoder *decoder, const PtxFunction *function)
{
    for (uint32_t i = 0; i < decoder->drafts.count; i++) {
        if (decoder->drafts.items[i]->function->source == function)
            return decoder->drafts.items[i];
    }
    if (decoder->drafts.count == MOST_FUNCTIONS)
        decoder_fail(decoder, "it can reach more than %d functions", MOST_FUNCTIONS);
    Draft *draft = decoder_scratch(decoder, 1, sizeof *draft);
    draft->function = decoder_keep(decoder, 1, sizeof(Function));
    draft->function->source = function;
    APPEND(decoder, decoder->drafts, draft);
    return draft;
}

static bool can_use_avx2(void)
{
    return !device_settings()->portable && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("fma");
}

static bool decode(Decoder *decoder, const PtxFunction *kernel)
{
    if (setjmp(decoder->failure))
        return false;
    decoder->program->kernel = decoder_reach(decoder, kernel)->function;
    for (uint32_t i = 0; i < decoder->drafts.count; i++) {
        Draft *draft = decoder->drafts.items[i];
        lower_function(decoder, draft);
        order_nodes(decoder, draft);
        fuse_nodes(decoder, draft);
        allocate_slots(decoder, draft);
    }
    assemble_program(decoder);
    return true;
}

Program *program_decode(Image *image, const PtxFunction *kernel, const struct Observers *observers,
                        Problem *problem)
{
    Program *program = calloc(1, sizeof *program);
    if (!program) {
        problem_set(problem, "the host is out of memory");
        return NULL;
    }
    program->image = image;
    program->observers = observers;
    program->stack_alignment = 16;
    Decoder decoder = {
        .program = program,
        .image = image,
        .problem = problem,
        .quick = can_use_avx2() ? quick_avx2 : quick_portable,
        .keeps_registers = observers && observers->flags & HGGC_KEEP_REGISTERS,
        .dynamic_shared_alignment = 16,
    };
    bool is_decoded = decode(&decoder, kernel);
    arena_free(&decoder.scratch);
    if (!is_decoded)
        program_free(program);
    return is_decoded ? program : NULL;
}

void program_free(Program *program)
{
    if (program)
        arena_free(&program->arena);
    free(program);
}
