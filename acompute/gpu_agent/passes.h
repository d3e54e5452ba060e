// Takes a measurement through its passes: several for the counters, and one for each other
// instrument. One that fails is noted in the measurement's progress, and passed over.
#pragma once

#include "acompute/gpu_agent/instrument.h"

// Finds which instruments work, and how many passes they need. False if none does.
bool passes_plan(Context *context, Measurement *measurement);
// Before the launch that will be replayed. Sampling knows only kernels that it has seen the program
// launch.
void passes_watch_launch(Context *context, Measurement *measurement);
// Whether a later launch would give its next pass more cheaply.
bool pass_can_wait(const Context *context, Measurement *measurement);
// How much longer than a plain launch one may take.
uint64_t pass_slack(const Measurement *measurement);
// Each of these ends the measurement when no pass is left. False then.
bool pass_begin(Context *context, Measurement *measurement);
bool pass_end(Context *context, Measurement *measurement);
// For a kernel that has not ended, or has failed.
void pass_abandon(Context *context, const Measurement *measurement);
// Ends it, with this as the reason for all that it still lacks.
void passes_give_up(Measurement *measurement, Obstacle obstacle);

// Lets go of the hardware. The context must be current and idle.
void passes_release(Context *context);
