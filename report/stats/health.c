#include "report/stats/health.h"

#include "common/table_text.h"
#include "report/stats/output.h"

// Losses come first. At a stall, so does where the ranks are, ahead of their launcher.
static Rows *select_diagnostics(Report *report)
{
    return report_select(report, "SELECT count, message, kind FROM diagnostics ORDER BY 1 DESC, "
                                 "kind = 'thread_stack', kind = 'thread_place', "
                                 "message NOT GLOB 'rank *', 2");
}

static char *describe_incomplete(Report *report)
{
    if (!report_is_native(report))
        return g_strdup("the report was incomplete when it was exported");
    g_autofree char *path = text_printable(report_path(report));
    return g_strdup_printf("the report is incomplete: its run was killed or is still going; "
                           "'asys recover %s' may complete it",
                           path);
}

const char *health_time_caveat(Report *report)
{
    g_autofree char *backend = report_meta(report, "backend");
    return g_strcmp0(backend, "builtin") == 0
               ? "CPU times: the built-in device ran the kernels, and a GPU's times would differ"
               : NULL;
}

Health health_read(Report *report)
{
    g_autofree char *state = report_meta(report, "state");
    Health health = {
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
    if (g_strcmp0(state, "incomplete") == 0)
        g_ptr_array_add(health.warnings, describe_incomplete(report));
    if (g_strcmp0(state, "recovered") == 0)
        g_ptr_array_add(health.warnings,
                        g_strdup("the run is incomplete: it was killed, and its report recovered"));
    g_autoptr(Rows) rows = select_diagnostics(report);
    while (report_next(report, rows)) {
        int64_t count = sqlite3_column_int64(rows, 0);
        g_autofree char *message = text_printable(report_text(report, rows, 1));
        if (count > 0) {
            g_ptr_array_add(health.warnings,
                            g_strdup_printf("lost %" G_GINT64_FORMAT ": %s", count, message));
        } else {
            g_ptr_array_add(health.notes, g_steal_pointer(&message));
            health.stack_count += g_str_equal(report_text(report, rows, 2), "thread_stack");
        }
    }
    return health;
}

void fill_diagnostics(Query *query, Output *output)
{
    g_autoptr(Rows) rows = select_diagnostics(query->report);
    while (report_next(query->report, rows)) {
        Row row = {0};
        row.at[FIELD_COUNT] = cell_integer(sqlite3_column_int64(rows, 0));
        row.at[FIELD_NAME] = cell_text(report_text(query->report, rows, 1));
        row.at[FIELD_CATEGORY] = cell_text(report_text(query->report, rows, 2));
        if (!output_row(output, &row))
            return;
    }
}

void health_clear(Health *health)
{
    g_clear_pointer(&health->warnings, g_ptr_array_unref);
    g_clear_pointer(&health->notes, g_ptr_array_unref);
}
