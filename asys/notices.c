#include "asys/notices.h"

// Every one is in the report. This only spares the terminal.
enum {
    MAX_SHOWN_OF_A_KIND = 8
};

struct Notices {
    GHashTable *shown;       // message to the count that was printed with it
    GHashTable *kind_counts; // kind to how many messages were printed
    bool is_final;
};

Notices *notices_new(void)
{
    Notices *notices = g_new0(Notices, 1);
    notices->shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    notices->kind_counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return notices;
}

void notices_free(Notices *notices)
{
    if (!notices)
        return;
    g_hash_table_unref(notices->shown);
    g_hash_table_unref(notices->kind_counts);
    g_free(notices);
}

static bool has_room_for(Notices *notices, const char *kind)
{
    size_t shown = GPOINTER_TO_SIZE(g_hash_table_lookup(notices->kind_counts, kind));
    g_hash_table_insert(notices->kind_counts, g_strdup(kind), GSIZE_TO_POINTER(shown + 1));
    if (shown == MAX_SHOWN_OF_A_KIND)
        say("more like these are in the report; `asys stats` lists them");
    return shown < MAX_SHOWN_OF_A_KIND;
}

static void show(void *context, const char *kind, int64_t count, const char *message)
{
    Notices *notices = context;
    void *shown_count;
    if (g_hash_table_lookup_extended(notices->shown, message, NULL, &shown_count)
            ? !notices->is_final || GPOINTER_TO_SIZE(shown_count) == (size_t)count
            : !has_room_for(notices, kind))
        return;
    g_hash_table_insert(notices->shown, g_strdup(message), GSIZE_TO_POINTER(count));
    g_autofree char *printable = g_strdup(message);
    for (char *letter = printable; *letter; letter++)
        *letter = g_ascii_iscntrl(*letter) ? ' ' : *letter;
    if (count)
        say("lost %" G_GINT64_FORMAT "%s: %s", count, notices->is_final ? "" : " so far",
            printable);
    else
        say("%s", printable);
}

void notices_show_new(Notices *notices, ReportWriter *writer)
{
    writer_visit_diagnostics(writer, show, notices);
}

void notices_show_all(Notices *notices, ReportWriter *writer)
{
    notices->is_final = true;
    writer_visit_diagnostics(writer, show, notices);
}

static void explain_missed_range(const Intake *intake, const TraceSettings *settings)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    for (unsigned i = 0; i < intake->ranges_seen->len; i++)
        g_string_append_printf(seen, "%s'%.80s'", i ? ", " : "",
                               (const char *)intake->ranges_seen->pdata[i]);
    writer_add_diagnostic(intake->writer, "no_trigger", 0,
                          "Nothing was recorded, because no range '%s%s%s' began. %s%s.",
                          settings->trigger_range, *settings->trigger_domain ? "@" : "",
                          settings->trigger_domain,
                          seen->len ? "These were seen: " : "No ranges were seen", seen->str);
}

static void count_diagnostic(void *context, const char *kind, int64_t count, const char *message)
{
    ++*(unsigned *)context;
}

// The rest of a sentence that starts "Nothing was recorded".
static const char *explain_emptiness(const Intake *intake, uint64_t state)
{
    unsigned diagnostics = 0;
    writer_visit_diagnostics(intake->writer, count_diagnostic, &diagnostics);
    if (intake->process_count == 0 && *intake->folder->control->settings.process_names)
        return ", because no process that loaded Asight had a name in "
               "--process-name-include. Names are as `ps -o comm` shows them.";
    if (intake->process_count == 0)
        return diagnostics ? NULL
                           : ", because the program never loaded Asight. A static "
                             "or set-uid program cannot be traced.";
    if (!(state & STATE_ARMED))
        return ", because the program ended before --delay had passed.";
    if (state_window(state) == 0)
        return ", because the program never called cudaProfilerStart.";
    if (diagnostics || !(intake->folder->control->settings.kinds & ~KIND_BIT(DIAGNOSTIC)))
        return NULL;
    return ": no traced process made a CUDA, NVTX or HGTX call. If it does "
           "make them, it never loaded Asight, as when a wrapper (sudo, env -i, a container) has "
           "cleared the environment; run asys inside the wrapper.";
}

void notices_explain_ending(const Intake *intake, const char *leftovers)
{
    const Control *control = intake->folder->control;
    uint64_t state = control->state;
    if (writer_event_count(intake->writer) == 0) {
        const char *reason = explain_emptiness(intake, state);
        if (control->settings.trigger == TRIGGER_RANGE && intake->process_count &&
            (state & STATE_ARMED) && state_window(state) == 0)
            explain_missed_range(intake, &control->settings);
        else if (reason)
            writer_add_diagnostic(intake->writer, "empty", 0, "%s recorded%s",
                                  intake->has_metrics ? "Only metrics were" : "Nothing was",
                                  reason);
    }
    if (writer_event_count(intake->writer) && !intake->process_count)
        writer_add_diagnostic(intake->writer, "not_loaded", 0,
                              "The program never loaded Asight, as a static one cannot, so the "
                              "report has only what was sampled from outside.");
    if (leftovers)
        writer_add_diagnostic(intake->writer, "leftovers", 0,
                              "Still running after the program ended, and no longer traced: %s. To "
                              "wait longer, pass --grace SECONDS.",
                              leftovers);
}
