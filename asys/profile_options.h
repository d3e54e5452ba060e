// The command lines of `asys profile` and `asys launch`.
#pragma once

#include "asys/conductor.h"
#include "asys/metric_options.h"
#include "asys/python_options.h"
#include "asys/stack_options.h"
#include "collect/backend.h"
#include "hgpti/control.h"

typedef enum {
    TRACE_GPU = 1 << 0,
    TRACE_RANGES = 1 << 1,
    TRACE_OS_CALLS = 1 << 2,
    TRACE_BLAS = 1 << 3,
    TRACE_DNN = 1 << 4,
    TRACE_COLLECTIVES = 1 << 5,
} TraceChoice;

// What the end of a capture range does.
typedef struct {
    bool closes;
    bool shuts_down;
    bool report_per_window;
    uint32_t limit; // How many ranges; 0 is all.
} RangeEnd;

typedef struct {
    int trace;     // TraceChoice bits
    int trace_set; // See profile_options.c.
    int whole_graphs;
    bool memory_usage;
    const char *output;
    bool force;
    bool stats;
    int export_sqlite;
    int64_t delay;
    int64_t duration; // 0: no limit
    int kill_signal;  // 0: none
    int waits_for_all;
    int64_t grace;
    int trigger;
    const char *trigger_range;
    RangeEnd range_end;
    GPtrArray *variables;
    bool show_output;
    GPtrArray *ranks;
    const char *rank_variable;
    GPtrArray *process_names;
    int backend;
    const char *tmp_dir;
    uint64_t spool_limit;
    PythonOptions python;
    StackOptions stacks;
    MetricOptions metrics;
    bool is_launch; // Recording waits for `asys start`.
    ConductorSettings conductor;
    char *own_session_name;
    char **command;
} ProfileOptions;

extern const Option profile_option_table[];

OptionParser profile_parse_signal;

bool profile_options_parse(bool is_launch, int argc, char **argv, ProfileOptions *options,
                           GError **error);
void profile_options_clear(ProfileOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProfileOptions, profile_options_clear)

// Whether reports are cut while the program runs.
bool profile_options_need_conductor(const ProfileOptions *options);

// What the traced processes need to know.
bool profile_options_to_settings(const ProfileOptions *options, TraceSettings *settings,
                                 GError **error);
