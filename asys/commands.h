#pragma once

#include "common/options.h"

extern const Command profile_command;
extern const Command stats_command;
extern const Command analyze_command;
extern const Command compare_command;
extern const Command export_command;
extern const Command import_command;
extern const Command merge_command;
extern const Command recover_command;
extern const Command status_command;
