// Removes old events from a live report. SQLite uses their pages again, so the file stops growing.

#include "report/write/state.h"

// So that each track is searched by its key, and no table is scanned.
#define OF_EACH_TRACK "track IN (SELECT id FROM asight_tracks) AND "

static void forget_events(ReportWriter *writer, int64_t horizon)
{
    rows_flush(writer->rows);
    for (EventTable table = 0; table < EVENT_TABLE_COUNT; table++) {
        const char *lasts =
            table == TABLE_MEMORY_CHANGES ? SQL_IS_STILL_ALLOCATED("") : sql_lasts_until(table);
        g_autofree char *sql =
            g_strdup_printf("DELETE FROM %s WHERE " OF_EACH_TRACK "start < ?1 AND NOT (%s)",
                            event_table_name(table), lasts);
        db_run(writer->db, sql, DB_INT(horizon));
    }
    db_run(writer->db,
           "DELETE FROM asight_call_stacks AS s WHERE " OF_EACH_TRACK "start < ? AND NOT EXISTS "
           "(SELECT 1 FROM asight_calls WHERE track = s.track AND start = s.start)",
           DB_INT(horizon));
    metrics_forget_before(writer->metrics, horizon);
    // A cut makes its own summaries.
    db_exec(writer->db, "DELETE FROM asight_zoom; DELETE FROM asight_stack_zoom");
    db_run(writer->db, "DELETE FROM asight_windows WHERE end < ?", DB_INT(horizon));
}

void writer_forget_before(ReportWriter *writer, uint64_t time)
{
    int64_t horizon = (int64_t)(time - writer->origin);
    forget_events(writer, horizon);
    writer_set_number(writer, WRITER_KEPT_SINCE, horizon);
}

void writer_forget_all(ReportWriter *writer)
{
    forget_events(writer, MAX_SESSION_NS);
}

void writer_forget_unfinished(ReportWriter *writer)
{
    db_exec(writer->db, "DELETE FROM asight_unfinished");
    writer_remove_diagnostics(writer, "unfinished");
    writer->unfinished = 0;
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, writer->processes);
    for (void *process; g_hash_table_iter_next(&processes, NULL, &process);)
        g_clear_pointer(&((ReportProcess *)process)->unfinished_message, g_free);
}

// A process that was not sampled stays so.
void writer_forget_losses(ReportWriter *writer)
{
    writer_forget_unfinished(writer);
    db_exec(writer->db,
            "DELETE FROM asight_diagnostics WHERE count > 0 AND kind <> 'python_not_sampled'");
}

uint64_t writer_size(ReportWriter *writer)
{
    return (db_run(writer->db, "PRAGMA page_count") - db_run(writer->db, "PRAGMA freelist_count")) *
           (uint64_t)db_run(writer->db, "PRAGMA page_size");
}

void writer_share_few_names(ReportWriter *writer)
{
    names_share_few(writer->names);
}
