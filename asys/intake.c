#include "asys/intake.h"

#include "asys/own_spool.h"

#include <errno.h>

enum {
    MAX_RANGES_SEEN = 64,
    MEBIBYTE = 1024 * 1024,
};

static void *begin_process(void *context, const SpoolProcess *process, void *before_exec)
{
    Intake *intake = context;
    if (process->serial == OWN_SPOOL_SERIAL)
        return NULL;
    intake->process_count++;
    intake->changes++;
    ProcessFacts facts = {process->serial, process->start, process->pid, process->parent_pid,
                          process->name};
    return writer_add_process(intake->writer, &facts, before_exec);
}

static void set_rank(void *context, void *process, int32_t rank)
{
    if (process)
        writer_set_rank(((Intake *)context)->writer, process, rank);
}

static void select_thread(void *context, void *process, uint32_t tid, const char *name)
{
    Intake *intake = context;
    intake->current_process = process;
    if (process && name)
        writer_name_thread(intake->writer, process, tid, name);
}

static void note_range_seen(GPtrArray *seen, const char *name)
{
    if (name && seen->len < MAX_RANGES_SEEN &&
        !g_ptr_array_find_with_equal_func(seen, name, g_str_equal, NULL))
        g_ptr_array_add(seen, g_strdup(name));
}

static void add_record(void *context, const Record *record, RecordText *name, RecordText *detail)
{
    Intake *intake = context;
    intake->changes++;
    intake->has_metrics |= record->header.kind == HGPTI_ACTIVITY_KIND_METRIC;
    if (intake->watchdog)
        watchdog_see_record(intake->watchdog, intake->current_process, record, name->text);
    if (record->header.kind == HGPTI_ACTIVITY_KIND_DIAGNOSTIC &&
        g_strcmp0(name->text, DIAGNOSTIC_RANGE_SEEN) == 0)
        note_range_seen(intake->ranges_seen, detail->text);
    else
        writer_add(intake->writer, intake->current_process, record, name, detail);
}

static void end_process(void *context, void *process, const SpoolStatus *status, bool ran_exec)
{
    Intake *intake = context;
    if (process)
        writer_note_ended(process);
    if (process && intake->watchdog)
        watchdog_see_end(intake->watchdog, process, ran_exec || !status || status->exited_cleanly);
    if (!process || !status || !status->cupti_version)
        return;
    bool is_builtin = status->cupti_version == BUILTIN_IN_PLACE_OF_CUPTI;
    writer_set_text(intake->writer, "backend", is_builtin ? "builtin" : "gpu");
    if (!is_builtin)
        writer_set_number(intake->writer, "cupti_version", status->cupti_version);
    if (status->pending_buffers)
        writer_note_cut_short(intake->writer, process);
}

static void report_damage(void *context, const char *message)
{
    writer_add_diagnostic(((Intake *)context)->writer, "damaged_spool", 1,
                          "The rest of a spool could not be read (%s). Its records up to there "
                          "were kept; the count is of spools.",
                          message);
}

static uint64_t saved_position(void *context, uint64_t segment)
{
    return writer_get_position(((Intake *)context)->writer, segment);
}

static void symbolize(void *code_names, const char *module, uint64_t address, Symbol *symbol)
{
    CodePlace place = code_names_find(code_names, module, address);
    *symbol = (Symbol){place.function, place.file, place.line};
}

Intake *intake_new(SessionFolder *folder, ReportWriter *writer)
{
    static const CollectorSink sink = {begin_process, set_rank,      select_thread, add_record,
                                       end_process,   report_damage, saved_position};
    Intake *intake = g_new0(Intake, 1);
    intake->folder = folder;
    intake->writer = writer;
    intake->collector = collector_new(folder, &sink, intake);
    intake->code_names = code_names_new();
    writer_set_symbolizer(writer, symbolize, intake->code_names);
    intake->ranges_seen = g_ptr_array_new_with_free_func(g_free);
    return intake;
}

void intake_free(Intake *intake)
{
    if (!intake)
        return;
    collector_free(intake->collector);
    code_names_free(intake->code_names);
    g_ptr_array_unref(intake->ranges_seen);
    g_free(intake->failure);
    g_free(intake);
}

static uint64_t edge_time(const WindowEdge *ring, uint32_t window)
{
    const WindowEdge *edge = &ring[window % CONTROL_WINDOW_RING];
    return edge->window == window ? edge->time : 0;
}

static void store_windows(Intake *intake)
{
    const Control *control = intake->folder->control;
    uint32_t newest = state_window(control->state);
    if (newest - intake->closed_windows > CONTROL_WINDOW_RING) {
        writer_add_diagnostic(intake->writer, "windows",
                              newest - intake->closed_windows - CONTROL_WINDOW_RING,
                              "Capture ranges came too fast for their times to be kept. The events "
                              "inside them were kept.");
        intake->closed_windows = newest - CONTROL_WINDOW_RING;
    }
    for (uint32_t window = intake->closed_windows + 1; window <= newest; window++) {
        uint64_t start = edge_time(control->opened, window);
        uint64_t end = edge_time(control->closed, window);
        writer_set_window(intake->writer, window, start, end);
        if (start && end && window == intake->closed_windows + 1)
            intake->closed_windows = window;
    }
}

static char *explain_drops(const Intake *intake, DropCause cause)
{
    const Control *control = intake->folder->control;
    g_autofree char *parent = g_path_get_dirname(intake->folder->path);
    switch (cause) {
    case DROP_SPOOL_LIMIT:
        return g_strdup_printf("Records came faster than they could be saved, and the spools "
                               "reached their limit of %.0f MiB. Raise --spool-limit, with a "
                               "--tmp-dir that has four times as much free, or trace less.",
                               (double)control->settings.spool_limit / MEBIBYTE);
    case DROP_NO_FILE:
        if (control->spool_errno == EMFILE)
            return g_strdup("Spools could not be made, because the program had too many open "
                            "files. Raise `ulimit -n`.");
        return g_strdup_printf("Spools could not be made in %s (%s). Choose another folder with "
                               "--tmp-dir.",
                               parent, g_strerror(control->spool_errno));
    case DROP_REPORT_FAILED:
        return g_strdup_printf("The report stopped growing in %s (%s), so the end of the run is "
                               "missing. Choose a folder with more room with --tmp-dir.",
                               parent, intake->failure ? intake->failure : "a write failed");
    default:
        return g_strdup("Ranges or calls were dropped inside the program: it was out of memory, "
                        "nested over 65535 ranges, or called from a signal handler.");
    }
}

static void store_drops(Intake *intake)
{
    static const char *const kinds[DROP_CAUSE_COUNT] = {
        [DROP_SPOOL_LIMIT] = "spool_limit",
        [DROP_NO_FILE] = "spool_failed",
        [DROP_REPORT_FAILED] = "report_failed",
        [DROP_IN_PROCESS] = "in_process",
    };
    Control *control = intake->folder->control;
    control->dropped[DROP_REPORT_FAILED] += writer_take_lost(intake->writer);
    for (DropCause cause = 0; cause < DROP_CAUSE_COUNT; cause++) {
        int64_t count = (int64_t)control->dropped[cause];
        if (count <= 0)
            continue;
        g_autofree char *message = explain_drops(intake, cause);
        writer_remove_diagnostics(intake->writer, kinds[cause]);
        writer_add_diagnostic(intake->writer, kinds[cause], count, "%s", message);
    }
}

static void store_position(void *writer, uint64_t segment, uint64_t position)
{
    writer_set_position(writer, segment, position);
}

void intake_commit(Intake *intake)
{
    store_windows(intake);
    store_drops(intake);
    writer_clear_positions(intake->writer);
    collector_visit_positions(intake->collector, store_position, intake->writer);
    g_autoptr(GError) error = NULL;
    bool is_committed = writer_commit(intake->writer, &error);
    collector_release(intake->collector);
    if (is_committed || intake->failure)
        return;
    intake->failure = g_strdup(error->message);
    intake->folder->control->report_failed = true;
    session_folder_spend_reserve(intake->folder);
    intake->closed_windows = 0;
    store_windows(intake);
    store_drops(intake);
    writer_commit(intake->writer, NULL);
}
