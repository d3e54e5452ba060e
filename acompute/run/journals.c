#include "acompute/run/journals.h"

#include "acompute/agent/protocol.h"
#include "hgpti/proc_stat.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define NO_RECORD UINT64_MAX

enum {
    TURN_US = 100000
};

// No file is kept open, since a test suite may have thousands of processes.
typedef struct {
    char *path;
    const JournalFormat *format;
    void *reader;
    off_t offset;
    uint64_t next_number; // NO_RECORD unless a whole one was waiting when we last looked.
    bool is_complete;     // Its process had ended by then.
    bool is_damaged;
} Journal;

struct Journals {
    char *folder;
    const JournalFormat *format;
    void *data;
    GHashTable *by_path;
    uint64_t pid_namespace;
    bool has_lost;
};

static void journal_free(void *data)
{
    Journal *journal = data;
    journal->format->close(journal->reader);
    g_free(journal->path);
    g_free(journal);
}

Journals *journals_new(const char *folder, const JournalFormat *format, void *data)
{
    Journals journals = {g_strdup(folder), format, data,
                         g_hash_table_new_full(g_str_hash, g_str_equal, NULL, journal_free),
                         proc_own_pid_namespace()};
    return g_memdup2(&journals, sizeof journals);
}

void journals_free(Journals *journals)
{
    g_hash_table_unref(journals->by_path);
    g_free(journals->folder);
    g_free(journals);
}

static void find_new(Journals *journals)
{
    g_autoptr(GDir) entries = g_dir_open(journals->folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(journals->folder, name, NULL);
        if (!g_str_has_prefix(name, JOURNAL_PREFIX) ||
            g_hash_table_contains(journals->by_path, path))
            continue;
        Journal journal = {g_steal_pointer(&path), journals->format,
                           journals->format->open(journals->data)};
        g_hash_table_insert(journals->by_path, journal.path, g_memdup2(&journal, sizeof journal));
    }
}

static void take_record(Journal *journal, int file, const RecordHeader *header)
{
    g_autofree char *bytes = header->size > sizeof *header ? g_malloc(header->size) : NULL;
    journal->is_damaged =
        !bytes || pread(file, bytes, header->size, journal->offset) != header->size ||
        !journal->format->take(journal->reader, header->type, bytes + sizeof *header,
                               header->size - sizeof *header);
    journal->offset += header->size;
}

// Takes the records that are numbered below `limit`, and notes which is next.
static void advance(Journal *journal, uint64_t limit, int64_t deadline)
{
    journal->next_number = NO_RECORD;
    int file = journal->is_damaged ? -1 : open(journal->path, O_RDWR | O_CLOEXEC);
    if (file < 0) {
        journal->is_damaged = true;
        return;
    }
    off_t start = journal->offset, end = lseek(file, 0, SEEK_END);
    RecordHeader header;
    while (!journal->is_damaged &&
           pread(file, &header, sizeof header, journal->offset) == sizeof header && header.type &&
           header.size <= end - journal->offset) {
        if (header.number >= limit || g_get_monotonic_time() > deadline) {
            journal->next_number = header.number;
            break;
        }
        take_record(journal, file, &header);
    }
    // A long run then needs room only for what we have yet to read.
    if (journal->offset >> 20 > start >> 20)
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, journal->offset);
    close(file);
}

static bool has_ended(const Journals *journals, const Journal *journal)
{
    const CountedProcess *process = journal->format->process(journal->reader);
    return process && process->pid > 0 && process->pid_namespace &&
           process->pid_namespace == journals->pid_namespace && kill(process->pid, 0) != 0 &&
           errno == ESRCH;
}

static void remove_if_finished(Journals *journals, Journal *journal)
{
    if (!journal->is_complete || journal->next_number != NO_RECORD)
        return;
    journals->has_lost |= journal->is_damaged;
    unlink(journal->path);
    g_hash_table_remove(journals->by_path, journal->path);
}

static int compare_next_numbers(const void *a, const void *b)
{
    uint64_t first = ((const Journal *)a)->next_number, second = ((const Journal *)b)->next_number;
    return (first > second) - (first < second);
}

static bool read_in_order(Journals *journals, uint64_t count, bool is_last)
{
    find_new(journals);
    g_autoptr(GList) waiting = g_hash_table_get_values(journals->by_path);
    for (const GList *link = waiting; link; link = link->next) {
        Journal *journal = link->data;
        journal->is_complete = is_last || has_ended(journals, journal);
        advance(journal, 0, 0);
    }
    waiting = g_list_sort(waiting, compare_next_numbers);
    int64_t deadline = is_last ? INT64_MAX : g_get_monotonic_time() + TURN_US;
    while (waiting && g_get_monotonic_time() <= deadline) {
        Journal *journal = waiting->data;
        waiting = g_list_delete_link(waiting, waiting);
        if (journal->next_number < count) {
            uint64_t rival = waiting ? ((const Journal *)waiting->data)->next_number : NO_RECORD;
            advance(journal, MIN(count - 1, rival) + 1, deadline);
        }
        if (journal->next_number < count)
            waiting = g_list_insert_sorted(waiting, journal, compare_next_numbers);
        else
            remove_if_finished(journals, journal);
    }
    return waiting != NULL;
}

bool journals_read(Journals *journals, uint64_t count)
{
    return read_in_order(journals, count, false);
}

bool journals_finish(Journals *journals)
{
    read_in_order(journals, NO_RECORD, true);
    return !journals->has_lost;
}
