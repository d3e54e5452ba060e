// What marks a SQLite file as an .acurep report, and the facts that readers act on.
#pragma once

#define COMPUTE_APPLICATION_ID 0x41435552 // "ACUR"
#define COMPUTE_FORMAT_VERSION 1
#define COMPUTE_SUFFIX ".acurep"

#define FACT_STATE "state"
#define STATE_COMPLETE "complete"
#define FACT_EXIT_STATUS "exit_status"
#define FACT_REPLAY_MODE "replay_mode"
#define MODE_ROTATE "rotate"
// What was asked for by name, joined with commas.
#define FACT_SECTIONS "sections"
#define FACT_METRICS "metrics"
