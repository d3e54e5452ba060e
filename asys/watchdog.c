#include "asys/watchdog.h"

#include <string.h>

enum {
    RECENT_STEPS = 64,
    STEPS_BEFORE_JUDGING = 10,
    // Below this, the scheduler alone can make a step several times slower.
    SMALLEST_DELAY_MS = 100,
};

typedef struct {
    bool uses_gpu;
    bool is_in_step;
    uint64_t step_id;
    uint64_t step_start;
    uint64_t step_count;
    uint64_t steps[RECENT_STEPS]; // A ring of durations.
} Watched;

struct Watchdog {
    WatchdogSettings settings;
    ReportWriter *writer;
    GHashTable *processes; // Those that live.
    uint64_t first_work, last_work;
    uint64_t newest_time;
    uint64_t stall_raised;
    Alarm alarm;
};

Watchdog *watchdog_new(const WatchdogSettings *settings, ReportWriter *writer)
{
    Watchdog *watchdog = g_new(Watchdog, 1);
    *watchdog = (Watchdog){*settings, writer, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return watchdog;
}

void watchdog_free(Watchdog *watchdog)
{
    if (!watchdog)
        return;
    g_hash_table_unref(watchdog->processes);
    g_free(watchdog->alarm.message);
    g_free(watchdog);
}

void watchdog_reset(Watchdog *watchdog)
{
    g_hash_table_remove_all(watchdog->processes);
    g_free(watchdog_take_alarm(watchdog).message);
    watchdog->first_work = watchdog->last_work = watchdog->stall_raised = 0;
}

static void raise_alarm(Watchdog *watchdog, AlarmKind kind, uint64_t time, char *message)
{
    if (kind <= watchdog->alarm.kind) {
        g_free(message);
        return;
    }
    g_free(watchdog->alarm.message);
    watchdog->alarm = (Alarm){kind, time, message};
}

static Watched *find_watched(Watchdog *watchdog, const ReportProcess *process)
{
    Watched *watched = g_hash_table_lookup(watchdog->processes, process);
    if (!watched) {
        watched = g_new0(Watched, 1);
        g_hash_table_insert(watchdog->processes, (void *)process, watched);
    }
    return watched;
}

// "step" also stands for "step 12" and "step#12".
static bool is_step(const char *name, const char *wanted)
{
    if (!name || !g_str_has_prefix(name, wanted))
        return false;
    const char *rest = name + strlen(wanted);
    const char *number = rest + strspn(rest, " #_-:=");
    size_t digits = strspn(number, G_CSET_DIGITS);
    return !*rest || (digits && !number[digits]);
}

static int compare_durations(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static uint64_t usual_step(const Watched *watched)
{
    uint64_t sorted[RECENT_STEPS];
    size_t count = MIN(watched->step_count, RECENT_STEPS);
    memcpy(sorted, watched->steps, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_durations);
    return sorted[count / 2];
}

static void judge_step(Watchdog *watchdog, const ReportProcess *process, const Watched *watched,
                       uint64_t duration)
{
    const uint64_t smallest_delay = SMALLEST_DELAY_MS * MILLISECOND_NS;
    if (watched->step_count < STEPS_BEFORE_JUDGING || duration < smallest_delay)
        return;
    uint64_t usual = usual_step(watched);
    if (duration < usual + smallest_delay ||
        (double)duration < (double)usual * watchdog->settings.slow_step_factor)
        return;
    g_autofree char *who = writer_describe_process(watchdog->writer, process);
    raise_alarm(watchdog, ALARM_SLOW_STEP, watched->step_start,
                g_strdup_printf("A '%s' of %s took %.1f ms, where %.1f ms is usual.",
                                watchdog->settings.step_range, who,
                                (double)duration / MILLISECOND_NS, (double)usual / MILLISECOND_NS));
}

static void see_marker(Watchdog *watchdog, const ReportProcess *process,
                       const HGpti_ActivityMarker *marker, const char *name)
{
    bool begins = marker->type == HGPTI_MARKER_PUSH || marker->type == HGPTI_MARKER_START;
    if (marker->type == HGPTI_MARKER_MARK ||
        (begins && !is_step(name, watchdog->settings.step_range)))
        return;
    Watched *watched = find_watched(watchdog, process);
    if (begins) {
        watchdog->settings.expects_steps = false;
        watched->is_in_step = true;
        watched->step_id = marker->id;
        watched->step_start = marker->timestamp;
    } else if (watched->is_in_step && marker->id == watched->step_id &&
               marker->timestamp >= watched->step_start) {
        uint64_t duration = marker->timestamp - watched->step_start;
        judge_step(watchdog, process, watched, duration);
        watched->steps[watched->step_count++ % RECENT_STEPS] = duration;
        watched->is_in_step = false;
    }
}

// A spoilt time in the future would hide every later stall.
static void advance(Watchdog *watchdog, uint64_t time, bool is_work)
{
    if (time > watchdog->newest_time && time > record_clock_ns())
        return;
    watchdog->newest_time = MAX(watchdog->newest_time, time);
    if (is_work && !watchdog->first_work)
        watchdog->first_work = time;
    if (is_work)
        watchdog->last_work = MAX(watchdog->last_work, time);
}

void watchdog_see_record(Watchdog *watchdog, const ReportProcess *process, const Record *record,
                         const char *name)
{
    switch (record->header.kind) {
    case HGPTI_ACTIVITY_KIND_KERNEL:
    case HGPTI_ACTIVITY_KIND_MEMCPY:
    case HGPTI_ACTIVITY_KIND_MEMSET:
    case HGPTI_ACTIVITY_KIND_GRAPH_TRACE:
        find_watched(watchdog, process)->uses_gpu = true;
        if (!(record->work.flags & (HGPTI_ACTIVITY_FLAG_UNFINISHED | HGPTI_ACTIVITY_FLAG_BAD_TIME)))
            advance(watchdog, record->work.end, true);
        break;
    case HGPTI_ACTIVITY_KIND_MARKER:
        advance(watchdog, record->marker.timestamp, false);
        if (process)
            see_marker(watchdog, process, &record->marker, name);
        break;
    case HGPTI_ACTIVITY_KIND_DRIVER:
    case HGPTI_ACTIVITY_KIND_RUNTIME:
        advance(watchdog, record->call.end, false);
        break;
    case HGPTI_ACTIVITY_KIND_OS_CALL:
        advance(watchdog, record->os_call.end, false);
        break;
    case HGPTI_ACTIVITY_KIND_CPU_SLICE:
        advance(watchdog, record->slice.end, false);
        break;
    case HGPTI_ACTIVITY_KIND_CPU_SAMPLE:
    case HGPTI_ACTIVITY_KIND_PYTHON_SAMPLE:
        advance(watchdog, record->sample.time, false);
        break;
    default:
        break;
    }
}

void watchdog_see_end(Watchdog *watchdog, const ReportProcess *process, bool is_clean)
{
    const Watched *watched = g_hash_table_lookup(watchdog->processes, process);
    // Helpers, such as a loader's workers, are killed as a matter of course.
    if (watched && watched->uses_gpu && !is_clean) {
        g_autofree char *who = writer_describe_process(watchdog->writer, process);
        raise_alarm(watchdog, ALARM_CRASH, record_clock_ns(),
                    g_strdup_printf("A process crashed, failed or was killed: %s.", who));
    }
    g_hash_table_remove(watchdog->processes, process);
}

uint64_t watchdog_last_work(const Watchdog *watchdog)
{
    return watchdog->last_work;
}

uint64_t watchdog_newest_time(const Watchdog *watchdog)
{
    return watchdog->newest_time;
}

static gboolean uses_gpu(void *process, void *watched, void *unused)
{
    return ((Watched *)watched)->uses_gpu;
}

void watchdog_check_steps(Watchdog *watchdog, uint64_t patience)
{
    if (!watchdog->settings.expects_steps || watchdog->last_work - watchdog->first_work < patience)
        return;
    watchdog->settings.expects_steps = false;
    say("no range named '%s' has begun so far, and slow steps cannot be found without one; see "
        "--step-range",
        watchdog->settings.step_range);
}

void watchdog_check_stall(Watchdog *watchdog, uint64_t now)
{
    int64_t timeout = watchdog->settings.stall_timeout;
    if (!timeout || watchdog->last_work <= watchdog->stall_raised ||
        now < watchdog->last_work + timeout ||
        !g_hash_table_find(watchdog->processes, uses_gpu, NULL))
        return;
    watchdog->stall_raised = now;
    raise_alarm(watchdog, ALARM_STALL, watchdog->last_work,
                g_strdup_printf("No GPU work has finished for %g s.", (double)timeout / SECOND_NS));
}

Alarm watchdog_take_alarm(Watchdog *watchdog)
{
    Alarm alarm = watchdog->alarm;
    watchdog->alarm = (Alarm){0};
    return alarm;
}
