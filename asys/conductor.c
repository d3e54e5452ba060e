#include "asys/conductor.h"

#include "asys/mailbox.h"
#include "asys/reel.h"
#include "asys/stall.h"
#include "report/environment.h"

// Guests flush their GPU records ten times a second.
#define FLUSH_WAIT_NS (250 * MILLISECOND_NS)
// How long running kernels, and then the collector's backlog, may hold up a report.
#define ATTACH_PATIENCE_NS (2 * SECOND_NS)
#define WORK_PATIENCE_NS (2 * SECOND_NS)
#define BACKLOG_PATIENCE_NS (10 * SECOND_NS)
// If the whole job ends this soon after a crash, its last report is enough.
#define CRASH_WAIT_NS (SECOND_NS / 2)
#define FORGET_INTERVAL_NS (250 * MILLISECOND_NS)
#define RETRY_INTERVAL_NS (5 * SECOND_NS)
#define NOT_SHUT_DOWN (-1)

#define REASON_KIND "snapshot"
#define SIZE_LIMIT_KIND "size_limit"
#define LATE_KIND "late_records"

enum {
    MEBIBYTE = 1024 * 1024,
};

typedef enum {
    PHASE_IDLE,
    PHASE_RECORDING,
    PHASE_SNAPSHOT, // Still recording, and waiting for the records of a report.
    PHASE_STOPPING,
    PHASE_UNSAVED, // Stopped, but its report could not be written.
} Phase;

struct Conductor {
    ConductorSettings settings;
    Mailbox *mailbox;
    Watchdog *watchdog;
    Intake *intake;
    Control *control;
    char *live_path;
    uint64_t origin;
    _Atomic int shutdown_signal;

    Phase phase;
    uint64_t phase_time;
    const Request *request; // The one that the phase will answer, or NULL.
    Alarm alarm;            // What a snapshot that nobody asked for is about.

    char *last_written;
    Reel *reel; // NULL while idle.
    uint64_t start_time;
    uint64_t part_start; // Of the part that is being filled, under rotation.
    uint64_t stop_time;  // When it is due, or was; 0 when not known.
    uint64_t forgotten;  // The live report is whole from here on.
    uint64_t next_forget;
    uint64_t next_rotation;
    uint64_t rotated_changes; // The intake's, when the last part was written.
    uint64_t next_slow_step;
    uint64_t stall_time; // Of the stall whose unfinished work is still listed.
};

static void enter(Conductor *conductor, Phase phase)
{
    static const char *const states[] = {"idle", "recording", "recording", "stopping", "unsaved"};
    conductor->phase = phase;
    conductor->phase_time = record_clock_ns();
    if (conductor->mailbox)
        mailbox_set_state(conductor->mailbox, states[phase]);
}

static G_GNUC_PRINTF(3, 4) void answer(Conductor *conductor, bool is_done, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (conductor->request)
        mailbox_answer(conductor->mailbox, is_done, message);
    conductor->request = NULL;
}

Conductor *conductor_new(const ConductorSettings *settings, char *const *command, GError **error)
{
    g_autofree char *shown = environment_shareable_command(command);
    Mailbox *mailbox = settings->session ? mailbox_open(settings->session, shown, error) : NULL;
    if (settings->session && !mailbox)
        return NULL;
    Conductor *conductor = g_new(Conductor, 1);
    *conductor = (Conductor){*settings, mailbox, .shutdown_signal = NOT_SHUT_DOWN};
    return conductor;
}

void conductor_close(Conductor *conductor, const GPtrArray *reports, const GError *failure)
{
    if (!conductor)
        return;
    if (failure)
        answer(conductor, false, "%s", failure->message);
    else if (reports && reports->len)
        answer(conductor, true, "the session has ended, and wrote %s",
               (const char *)reports->pdata[reports->len - 1]);
    else
        answer(conductor, true, "the session has ended");
    mailbox_close(conductor->mailbox);
    watchdog_free(conductor->watchdog);
    reel_free(conductor->reel);
    g_free(conductor->alarm.message);
    g_free(conductor->last_written);
    g_free(conductor->live_path);
    g_free(conductor);
}

static void begin_reel(Conductor *conductor, const char *output, bool force, uint64_t time)
{
    conductor->reel = reel_new(conductor->live_path, output, force, conductor->settings.rotation);
    conductor->start_time = conductor->part_start = conductor->forgotten = time;
    conductor->stop_time = 0;
    writer_forget_before(conductor->intake->writer, time);
}

void conductor_attach(Conductor *conductor, Intake *intake, const char *live_path, uint64_t origin,
                      const char *output, bool force)
{
    conductor->intake = intake;
    conductor->control = intake->folder->control;
    conductor->live_path = g_strdup(live_path);
    conductor->origin = origin;
    if (conductor->settings.keep_last)
        intake->watchdog = conductor->watchdog =
            watchdog_new(&conductor->settings.watchdog, intake->writer);
    writer_share_few_names(intake->writer);
    if (output)
        begin_reel(conductor, output, force, origin);
    enter(conductor, output ? PHASE_RECORDING : PHASE_IDLE);
}

static void commit(const Conductor *conductor, uint64_t end)
{
    writer_set_number(conductor->intake->writer, "duration_ns", (int64_t)(end - conductor->origin));
    intake_commit(conductor->intake);
}

// The seconds before a stall are the ones that matter, so they are kept until it would be reported.
static uint64_t find_horizon(const Conductor *conductor, uint64_t time)
{
    const ConductorSettings *settings = &conductor->settings;
    if (!settings->keep_last)
        return conductor->start_time;
    uint64_t last_work = watchdog_last_work(conductor->watchdog);
    if (last_work && last_work < time)
        time = MAX(last_work, time - MIN(time, (uint64_t)settings->watchdog.stall_timeout));
    return MAX(conductor->forgotten, time - MIN(time, (uint64_t)settings->keep_last));
}

static ReportCut cut_at(const Conductor *conductor, uint64_t time)
{
    uint64_t horizon = find_horizon(conductor, time);
    return (ReportCut){(int64_t)(horizon - conductor->origin),
                       (int64_t)(MAX(horizon, conductor->part_start) - conductor->origin)};
}

// Losses belong to the recording that had them.
static void clear_live_report(Conductor *conductor)
{
    writer_forget_all(conductor->intake->writer);
    writer_forget_losses(conductor->intake->writer);
    for (DropCause cause = 0; cause < DROP_CAUSE_COUNT; cause++)
        conductor->control->dropped[cause] = 0;
}

static void go_idle(Conductor *conductor)
{
    g_clear_pointer(&conductor->reel, reel_free);
    clear_live_report(conductor);
    writer_remove_diagnostics(conductor->intake->writer, SIZE_LIMIT_KIND);
    enter(conductor, PHASE_IDLE);
}

// Attaching can take a tenth of a second, which the window would lack.
static void await_cupti(Control *control)
{
    control->is_starting = true;
    futex_bump(&control->changes);
    uint64_t deadline = record_clock_ns() + ATTACH_PATIENCE_NS;
    while (control->detached > 0 && record_clock_ns() < deadline)
        g_usleep(G_TIME_SPAN_MILLISECOND);
    control->detached = 0;
}

static void start(Conductor *conductor, const Request *request)
{
    g_autoptr(GError) error = NULL;
    uint64_t now = record_clock_ns();
    begin_reel(conductor, request->output, request->force, now);
    commit(conductor, now);
    // This proves the output writable, and tells `asys recover` where the rest is.
    ReportCut stub = cut_at(conductor, now);
    stub.is_unfinished = true;
    if (!reel_write(conductor->reel, &stub, request->output, &error)) {
        go_idle(conductor);
        answer(conductor, false, "%s", error->message);
        return;
    }
    if (conductor->watchdog)
        watchdog_reset(conductor->watchdog);
    conductor->control->state |= STATE_ARMED;
    await_cupti(conductor->control);
    control_hold_window(conductor->control);
    conductor->control->is_starting = false;
    conductor->stop_time = request->duration ? record_clock_ns() + request->duration : 0;
    enter(conductor, PHASE_RECORDING);
    answer(conductor, true, "recording to %s", request->output);
}

static void begin_stop(Conductor *conductor)
{
    if (conductor->phase != PHASE_UNSAVED) {
        control_release_window(conductor->control);
        conductor->stop_time = record_clock_ns();
    }
    enter(conductor, PHASE_STOPPING);
}

static void shut_down(Conductor *conductor, int kill_signal)
{
    conductor->shutdown_signal = kill_signal;
    control_end(conductor->control);
}

static void serve(Conductor *conductor, const Request *request)
{
    conductor->request = request;
    const char *name = conductor->settings.session;
    if (request->kind == REQUEST_SHUTDOWN) {
        shut_down(conductor, request->kill_signal);
    } else if (conductor->reel && !(conductor->control->state & STATE_ARMED)) {
        answer(conductor, false, "the session '%s' is still waiting for its --delay", name);
    } else if (request->kind == REQUEST_START && conductor->reel) {
        answer(conductor, false, "the session '%s' is already recording to %s; stop or cancel that",
               name, reel_output(conductor->reel));
    } else if (request->kind == REQUEST_START) {
        start(conductor, request);
    } else if (!conductor->reel) {
        answer(conductor, false, "the session '%s' is not recording; see `asys start`", name);
    } else if (request->kind == REQUEST_STOP ||
               (request->kind == REQUEST_SNAPSHOT && conductor->phase == PHASE_UNSAVED)) {
        begin_stop(conductor);
    } else if (request->kind == REQUEST_SNAPSHOT) {
        enter(conductor, PHASE_SNAPSHOT);
    } else {
        control_release_window(conductor->control);
        unlink(reel_output(conductor->reel));
        go_idle(conductor);
        answer(conductor, true, "the recording was discarded");
    }
}

static bool rotates(const Conductor *conductor)
{
    return conductor->settings.max_report_size && conductor->settings.rotation;
}

static bool is_same_file(const char *left, const char *right)
{
    g_autofree char *first = realpath(left, NULL);
    g_autofree char *second = realpath(right, NULL);
    return first && !g_strcmp0(first, second);
}

// The newest part, if nothing has come since: an empty one would push out one that holds something.
static const char *part_that_ends_it(const Conductor *conductor)
{
    const GPtrArray *parts = reel_numbered(conductor->reel);
    bool is_whole = rotates(conductor) && conductor->rotated_changes == conductor->intake->changes;
    return is_whole && parts->len ? parts->pdata[parts->len - 1] : NULL;
}

// Returns its path, which lasts as long as the reel and the request.
static const char *write_last_report(Conductor *conductor, uint64_t end, GError **error)
{
    const char *output = reel_output(conductor->reel);
    const char *path = conductor->request ? conductor->request->output : NULL;
    ReportCut cut = cut_at(conductor, end);
    // A snapshot that the program's end overtook.
    if (path && conductor->phase == PHASE_SNAPSHOT) {
        if (!reel_write(conductor->reel, &cut, path, error))
            return NULL;
        answer(conductor, true, "wrote %s", path);
        path = NULL;
    }
    const char *last_part = path ? NULL : part_that_ends_it(conductor);
    if (last_part) {
        unlink(output);
        return last_part;
    }
    if (!path && rotates(conductor)) {
        path = reel_write_numbered(conductor->reel, &cut, error);
    } else {
        path = path ? path : output;
        path = reel_write(conductor->reel, &cut, path, error) ? path : NULL;
    }
    if (!path)
        return NULL;
    if (!is_same_file(path, output))
        unlink(output);
    say("wrote %s", path);
    return path;
}

static void finish_stop(Conductor *conductor)
{
    g_autoptr(GError) error = NULL;
    commit(conductor, conductor->stop_time);
    const char *path = write_last_report(conductor, conductor->stop_time, &error);
    if (path) {
        g_free(conductor->last_written);
        conductor->last_written = g_strdup(path);
        go_idle(conductor);
        answer(conductor, true, "wrote %s", conductor->last_written);
        return;
    }
    enter(conductor, PHASE_UNSAVED);
    say_error(error);
    answer(conductor, false, "%s. The recording is kept: mend that, or run `asys stop -o OTHER`",
           error->message);
}

static void explain_alarm(const Conductor *conductor)
{
    ReportWriter *writer = conductor->intake->writer;
    writer_add_diagnostic(writer, REASON_KIND, 0, "%s", conductor->alarm.message);
    say("%s", conductor->alarm.message);
    if (conductor->alarm.kind == ALARM_STALL)
        stall_describe(conductor->intake);
}

static void finish_snapshot(Conductor *conductor)
{
    ReportWriter *writer = conductor->intake->writer;
    Alarm *alarm = &conductor->alarm;
    uint64_t now = record_clock_ns();
    commit(conductor, now);
    if (alarm->kind == ALARM_STALL) {
        conductor->control->force_flush = false;
        conductor->stall_time = now;
    }
    if (alarm->kind) {
        explain_alarm(conductor);
        commit(conductor, now);
    }
    g_autoptr(GError) error = NULL;
    ReportCut cut = cut_at(conductor, alarm->kind ? alarm->time : conductor->phase_time);
    const char *path = conductor->request ? conductor->request->output : NULL;
    if (!path)
        path = reel_write_numbered(conductor->reel, &cut, &error);
    else if (!reel_write(conductor->reel, &cut, path, &error))
        path = NULL;
    g_autofree char *outcome = path ? g_strdup_printf("wrote %s", path) : g_strdup(error->message);
    say("%s", outcome);
    answer(conductor, path != NULL, "%s", outcome);
    writer_remove_diagnostics(writer, REASON_KIND);
    stall_withdraw(writer);
    g_free(alarm->message);
    *alarm = (Alarm){0};
    conductor->next_slow_step = now + conductor->settings.keep_last;
    enter(conductor, PHASE_RECORDING);
}

// Says in the report what it could not wait for.
static bool have_records_come(const Conductor *conductor, bool has_caught_up)
{
    ReportWriter *writer = conductor->intake->writer;
    int64_t waited = (int64_t)(record_clock_ns() - conductor->phase_time);
    bool is_stopping = conductor->phase == PHASE_STOPPING;
    if (waited < (conductor->alarm.kind == ALARM_CRASH ? CRASH_WAIT_NS : FLUSH_WAIT_NS) ||
        (!has_caught_up && (is_stopping || waited < BACKLOG_PATIENCE_NS)))
        return false;
    if (!has_caught_up)
        writer_add_diagnostic(writer, LATE_KIND, 0,
                              "Records came faster than they could be saved, so the newest are not "
                              "in this report.");
    if (!is_stopping || !collector_awaits_gpu(conductor->intake->collector))
        return true;
    if (waited < WORK_PATIENCE_NS)
        return false;
    writer_add_diagnostic(writer, LATE_KIND, 0,
                          "GPU work was still running %d s after the stop. It is not in this "
                          "report, and the work just before it may not be.",
                          (int)(WORK_PATIENCE_NS / SECOND_NS));
    return true;
}

static void watch(Conductor *conductor, uint64_t now, bool has_caught_up)
{
    if (has_caught_up && state_is_recording(conductor->control->state))
        watchdog_check_stall(conductor->watchdog, now);
    watchdog_check_steps(conductor->watchdog, conductor->settings.keep_last);
    Alarm alarm = watchdog_take_alarm(conductor->watchdog);
    if (!alarm.kind || (alarm.kind == ALARM_SLOW_STEP && now < conductor->next_slow_step)) {
        g_free(alarm.message);
        return;
    }
    // CUPTI withholds finished work that shares a buffer with the work that is stuck.
    if (alarm.kind == ALARM_STALL) {
        conductor->control->force_flush = true;
        futex_bump(&conductor->control->changes);
    }
    conductor->alarm = alarm;
    enter(conductor, PHASE_SNAPSHOT);
}

static void forget_old_events(Conductor *conductor, uint64_t now, bool has_caught_up)
{
    if (now < conductor->next_forget)
        return;
    conductor->next_forget = now + FORGET_INTERVAL_NS;
    uint64_t newest = has_caught_up ? now : watchdog_newest_time(conductor->watchdog);
    conductor->forgotten = find_horizon(conductor, newest);
    writer_forget_before(conductor->intake->writer, conductor->forgotten);
    if (conductor->stall_time && conductor->forgotten > conductor->stall_time &&
        watchdog_last_work(conductor->watchdog) > conductor->stall_time) {
        writer_forget_unfinished(conductor->intake->writer);
        conductor->stall_time = 0;
    }
}

// Parts divide the records as they arrived, so that each is in exactly one.
static void rotate(Conductor *conductor, uint64_t now)
{
    g_autoptr(GError) error = NULL;
    commit(conductor, now);
    ReportCut cut = cut_at(conductor, now);
    const char *path = reel_write_numbered(conductor->reel, &cut, &error);
    if (!path) {
        say("%s. Recording goes on, past --max-report-size", error->message);
        conductor->next_rotation = now + RETRY_INTERVAL_NS;
        return;
    }
    say("wrote %s", path);
    clear_live_report(conductor);
    conductor->part_start = now;
    conductor->rotated_changes = conductor->intake->changes;
}

static void keep_within_size(Conductor *conductor, uint64_t now)
{
    ReportWriter *writer = conductor->intake->writer;
    uint64_t limit = conductor->settings.max_report_size;
    if (now < conductor->next_rotation || writer_size(writer) < limit)
        return;
    if (rotates(conductor)) {
        rotate(conductor, now);
        return;
    }
    writer_add_diagnostic(writer, SIZE_LIMIT_KIND, 0,
                          "Recording stopped at --max-report-size (%" G_GUINT64_FORMAT " MiB), and "
                          "the program ran on. --trace-rotation would go on in further reports.",
                          limit / MEBIBYTE);
    begin_stop(conductor);
}

static void follow_recording(Conductor *conductor, bool has_caught_up)
{
    uint64_t now = record_clock_ns();
    if (conductor->stop_time && now >= conductor->stop_time) {
        begin_stop(conductor);
    } else if (conductor->settings.max_report_size) {
        keep_within_size(conductor, now);
    } else if (conductor->watchdog) {
        watch(conductor, now, has_caught_up);
        if (conductor->phase == PHASE_RECORDING)
            forget_old_events(conductor, now, has_caught_up);
    }
}

void conductor_step(Conductor *conductor, bool has_caught_up)
{
    if (conductor->control->state & STATE_ENDED)
        return;
    if (conductor->phase == PHASE_RECORDING)
        follow_recording(conductor, has_caught_up);
    if (conductor->phase == PHASE_SNAPSHOT || conductor->phase == PHASE_STOPPING) {
        if (conductor->phase == PHASE_STOPPING)
            conductor_drain(conductor, conductor->stop_time);
        if (!have_records_come(conductor, has_caught_up))
            return;
        (conductor->phase == PHASE_SNAPSHOT ? finish_snapshot : finish_stop)(conductor);
        writer_remove_diagnostics(conductor->intake->writer, LATE_KIND);
    }
    const Request *request = conductor->mailbox ? mailbox_peek(conductor->mailbox) : NULL;
    if (request)
        serve(conductor, request);
}

void conductor_drain(Conductor *conductor, uint64_t end_time)
{
    if (conductor->reel && rotates(conductor))
        keep_within_size(conductor, end_time);
}

bool conductor_publish(Conductor *conductor, uint64_t end_time, GPtrArray *reports, GError **error)
{
    if (!conductor->reel) {
        if (!state_window(conductor->control->state))
            say("nothing was recorded, since there was no `asys start`");
        // For --stats and --export.
        if (conductor->last_written && !conductor->request)
            g_ptr_array_add(reports, g_strdup(conductor->last_written));
        return true;
    }
    if (conductor->phase == PHASE_STOPPING || conductor->phase == PHASE_UNSAVED)
        end_time = conductor->stop_time;
    else if (conductor->alarm.kind)
        end_time = conductor->alarm.time;
    const char *path = write_last_report(conductor, end_time, error);
    const GPtrArray *numbered = reel_numbered(conductor->reel);
    for (unsigned i = 0; path && rotates(conductor) && i < numbered->len; i++) {
        if (numbered->pdata[i] != path)
            g_ptr_array_add(reports, g_strdup(numbered->pdata[i]));
    }
    if (path)
        g_ptr_array_add(reports, g_strdup(path));
    return path != NULL;
}

const char *conductor_output(const Conductor *conductor)
{
    return conductor->reel ? reel_output(conductor->reel) : NULL;
}

bool conductor_was_shut_down(const Conductor *conductor, int *kill_signal)
{
    if (!conductor || conductor->shutdown_signal == NOT_SHUT_DOWN)
        return false;
    *kill_signal = conductor->shutdown_signal;
    return true;
}
