#include "memcheck/agent/agent.h"

#include "common/words.h"
#include "memcheck/agent/findings.h"

#include <string.h>

Settings settings;
const HggcDevice *device;

bool has_opcode(const HggcInstruction *instruction, const char *opcodes)
{
    return word_is_among(instruction->name, strcspn(instruction->name, "."), opcodes);
}

bool has_modifier(const HggcInstruction *instruction, const char *modifiers)
{
    for (const char *dot = instruction->name; (dot = strchr(dot, '.')); dot++) {
        if (word_is_among(dot + 1, strcspn(dot + 1, "."), modifiers) ||
            word_is_among(dot + 1, strcspn(dot + 1, ".:"), modifiers))
            return true;
    }
    return false;
}

const char *space_name(HggcSpace space)
{
    return space == HGGC_SHARED  ? "__shared__"
           : space == HGGC_LOCAL ? "__local__"
           : space == HGGC_CONST ? "__constant__"
                                 : "__global__";
}

bool hggcObserverInitialize(const HggcDevice *services, HggcObserver *observer)
{
#define CHECKER_START(name) name##_start,
    void (*const starts[])(HggcObserver *) = {CHECKERS(CHECKER_START)};
    device = services;
    if (!findings_open())
        return false;
    // ppu-gdb always loads this agent.
    if (settings.is_under_debugger && !memchr(settings.runs, true, sizeof settings.runs))
        return true;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (i && !(observer = device->addObserver()))
            return false;
        starts[i](observer);
    }
    return true;
}
