// Watches a flight recorder's records for a reason to write a report: a stall, a slow step or a
// crash. Times are the record clock's.
#pragma once

#include "report/write/writer.h"

typedef struct {
    int64_t stall_timeout; // 0: never
    const char *step_range;
    bool expects_steps; // The user asked for them to be watched.
    double slow_step_factor;
} WatchdogSettings;

typedef enum {
    ALARM_NONE,
    ALARM_SLOW_STEP,
    ALARM_STALL,
    ALARM_CRASH,
} AlarmKind;

typedef struct {
    AlarmKind kind;
    uint64_t time; // When the trouble began.
    char *message;
} Alarm;

typedef struct Watchdog Watchdog;

Watchdog *watchdog_new(const WatchdogSettings *settings, ReportWriter *writer);
void watchdog_free(Watchdog *watchdog); // Accepts NULL.
// For a new recording: what came before it says nothing about stalls.
void watchdog_reset(Watchdog *watchdog);

void watchdog_see_record(Watchdog *watchdog, const ReportProcess *process, const Record *record,
                         const char *name);
void watchdog_see_end(Watchdog *watchdog, const ReportProcess *process, bool is_clean);

// When GPU work last finished, or 0.
uint64_t watchdog_last_work(const Watchdog *watchdog);
// The latest time in any record.
uint64_t watchdog_newest_time(const Watchdog *watchdog);

// Each stall is raised once. Call it only when every record so far has been seen.
// Says so, once, if steps are expected and the GPU has worked for this long without one.
void watchdog_check_steps(Watchdog *watchdog, uint64_t patience);
void watchdog_check_stall(Watchdog *watchdog, uint64_t now);
// The gravest since the last call. The caller owns its message.
Alarm watchdog_take_alarm(Watchdog *watchdog);
