#include "report/compute/stalls.h"

static const Stall stalls[STALL_COUNT] = {
#define STALL_ROW(X, id, word, sampled, label, doing) {label, doing},
    STALL_REASONS(STALL_ROW, )};

const Stall *stall_commonest(const Instruction *const *instructions, unsigned count, double *share)
{
    const Stall *commonest = NULL;
    double most = 0, all = 0;
    for (int reason = 0; reason < STALL_COUNT; reason++) {
        double samples = 0;
        for (unsigned i = 0; i < count; i++)
            samples += instruction_count(instructions[i], FIRST_SAMPLED + reason);
        all += samples;
        if (samples > most) {
            most = samples;
            commonest = &stalls[reason];
        }
    }
    *share = commonest ? most / all : 0;
    return commonest;
}
