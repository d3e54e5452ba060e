#include "report/analysis/tape.h"

#include <errno.h>
#include <unistd.h>

enum {
    BATCH_ENTRIES = 64 * 1024,
    BLOCK_ENTRIES = 256,
};

// Sorted entries of one reel.
typedef struct {
    int64_t start;
    off_t offset;
    size_t count;
} Run;

struct Tape {
    int file;
    off_t size;
    int failure; // An errno.
    GArray *batch;
    bool is_sorted;   // So far, as it is while one track is read.
    GPtrArray *reels; // Each has Runs.
};

typedef struct {
    Run unread;
    size_t next, count;
    Entry block[BLOCK_ENTRIES];
} OpenRun;

struct TapeReader {
    Tape *tape;
    const GArray *runs;
    size_t opened;   // A run is opened only when its time comes, so few are open at once.
    GPtrArray *open; // The first has the next entry.
};

Tape *tape_new(GError **error)
{
    g_autofree char *path = NULL;
    int file = g_file_open_tmp(".asys-analyze-XXXXXX", &path, NULL);
    if (file < 0) {
        fail_errno(error, "cannot make a temporary file in %s", g_get_tmp_dir());
        return NULL;
    }
    unlink(path);
    Tape *tape = g_new(Tape, 1);
    *tape = (Tape){file, .batch = g_array_new(FALSE, FALSE, sizeof(Entry)), .is_sorted = true,
                   .reels = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    return tape;
}

void tape_free(Tape *tape)
{
    close(tape->file);
    g_array_unref(tape->batch);
    g_ptr_array_unref(tape->reels);
    g_free(tape);
}

uint32_t tape_add_reel(Tape *tape)
{
    g_ptr_array_add(tape->reels, g_array_new(FALSE, FALSE, sizeof(Run)));
    return tape->reels->len - 1;
}

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    ORDER_BY(a->reel, b->reel);
    ORDER_BY(a->span.start, b->span.start);
    ORDER_BY(b->span.end, a->span.end);
    ORDER_BY(a->kind, b->kind);
    return 0;
}

static void write_batch(Tape *tape)
{
    if (!tape->is_sorted)
        g_array_sort(tape->batch, compare_entries);
    const Entry *entries = (const Entry *)tape->batch->data;
    size_t count = tape->batch->len, size = count * sizeof(Entry);
    for (size_t first = 0, last = 0; first < count; first = last) {
        while (last < count && entries[last].reel == entries[first].reel)
            last++;
        Run run = {entries[first].span.start, tape->size + (off_t)(first * sizeof(Entry)),
                   last - first};
        g_array_append_val(tape->reels->pdata[entries[first].reel], run);
    }
    for (size_t done = 0; done < size && !tape->failure;) {
        ssize_t written = write(tape->file, tape->batch->data + done, size - done);
        if (written < 0)
            tape->failure = errno;
        else
            done += written;
    }
    tape->size += (off_t)size;
    tape->is_sorted = true;
    g_array_set_size(tape->batch, 0);
}

void tape_add(Tape *tape, const Entry *entry)
{
    GArray *batch = tape->batch;
    if (batch->len && compare_entries(&g_array_index(batch, Entry, batch->len - 1), entry) > 0)
        tape->is_sorted = false;
    g_array_append_vals(batch, entry, 1);
    if (batch->len == BATCH_ENTRIES)
        write_batch(tape);
}

bool tape_check(const Tape *tape, GError **error)
{
    return !tape->failure || fail(error, "cannot use a temporary file in %s: %s; set TMPDIR",
                                  g_get_tmp_dir(), g_strerror(tape->failure));
}

static bool read_block(Tape *tape, OpenRun *run)
{
    run->next = 0;
    run->count = MIN(run->unread.count, BLOCK_ENTRIES);
    if (!run->count || tape->failure)
        return false;
    ssize_t size = (ssize_t)(run->count * sizeof(Entry));
    ssize_t length = pread(tape->file, run->block, size, run->unread.offset);
    if (length != size)
        tape->failure = length < 0 ? errno : EIO;
    run->unread.offset += size;
    run->unread.count -= run->count;
    return !tape->failure;
}

static const Entry *head_of(const OpenRun *run)
{
    return &run->block[run->next];
}

static void move_earliest_to_front(GPtrArray *open)
{
    for (size_t i = 1; i < open->len; i++) {
        OpenRun *run = open->pdata[i];
        if (compare_entries(head_of(run), head_of(open->pdata[0])) < 0) {
            open->pdata[i] = open->pdata[0];
            open->pdata[0] = run;
        }
    }
}

static void find_next(TapeReader *reader)
{
    move_earliest_to_front(reader->open);
    for (; reader->opened < reader->runs->len; reader->opened++) {
        const Run *unread = &g_array_index(reader->runs, Run, reader->opened);
        if (reader->open->len && unread->start > tape_peek(reader)->span.start)
            return;
        g_autofree OpenRun *run = g_new(OpenRun, 1);
        run->unread = *unread;
        if (read_block(reader->tape, run))
            g_ptr_array_add(reader->open, g_steal_pointer(&run));
        move_earliest_to_front(reader->open);
    }
}

static int compare_runs(const void *a, const void *b)
{
    ORDER_BY(((const Run *)a)->start, ((const Run *)b)->start);
    return 0;
}

TapeReader *tape_read(Tape *tape, uint32_t reel)
{
    write_batch(tape);
    g_array_sort(tape->reels->pdata[reel], compare_runs);
    TapeReader *reader = g_new(TapeReader, 1);
    *reader =
        (TapeReader){tape, tape->reels->pdata[reel], 0, g_ptr_array_new_with_free_func(g_free)};
    find_next(reader);
    return reader;
}

void tape_reader_free(TapeReader *reader)
{
    g_ptr_array_unref(reader->open);
    g_free(reader);
}

const Entry *tape_peek(const TapeReader *reader)
{
    return reader->open->len ? head_of(reader->open->pdata[0]) : NULL;
}

bool tape_take(TapeReader *reader, Entry *entry)
{
    if (!reader->open->len)
        return false;
    OpenRun *run = reader->open->pdata[0];
    *entry = *head_of(run);
    if (++run->next == run->count && !read_block(reader->tape, run))
        g_ptr_array_remove_index_fast(reader->open, 0);
    find_next(reader);
    return true;
}
