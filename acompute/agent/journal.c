#include "acompute/agent/journal.h"

#include "hgpti/proc_stat.h"

#include <limits.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    PAGE_BYTES = 4096,
    WINDOW_BYTES = 256 << 10,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char folder_path[PATH_MAX], path[PATH_MAX];
static off_t end; // 0 until the file is made. No child that is forked after that can launch.
// The mapped part of the file, which holds its end. System calls would cost a short launch more
// than all the rest.
static char *window;
static off_t window_start, window_end;
static RecordBuffer *_Atomic spare;

void journal_start(const char *folder)
{
    snprintf(folder_path, sizeof folder_path, "%s", folder);
}

bool record_begin(Record *record, uint32_t type)
{
    RecordBuffer *buffer = atomic_exchange(&spare, NULL);
    if (!buffer && (buffer = malloc(sizeof *buffer)) &&
        !(buffer->out = open_memstream(&buffer->bytes, &buffer->size))) {
        free(buffer);
        return false;
    }
    if (!buffer)
        return false;
    *record = (Record){buffer->out, buffer};
    record_bytes(record, &(RecordHeader){type}, sizeof(RecordHeader));
    return true;
}

void record_bytes(Record *record, const void *bytes, size_t size)
{
    fwrite_unlocked(bytes, 1, size, record->out);
}

void record_number(Record *record, uint64_t number)
{
    record_bytes(record, &number, sizeof number);
}

void record_text(Record *record, const char *text)
{
    record_bytes(record, text ? text : "", text ? strlen(text) + 1 : 1);
}

void record_discard(Record *record)
{
    RecordBuffer *buffer = record->buffer;
    if (ftell(buffer->out) < WINDOW_BYTES) {
        rewind(buffer->out);
        buffer = atomic_exchange(&spare, buffer);
    }
    if (!buffer)
        return;
    fclose(buffer->out);
    free(buffer->bytes);
    free(buffer);
}

// Blocks are allocated first, since a store into a hole on a full disk would be a SIGBUS.
static bool map_window(int file, off_t size)
{
    off_t start = end - end % PAGE_BYTES;
    // Going past this limit would raise a signal in the program.
    struct rlimit limit;
    if ((getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)(end + size) > limit.rlim_cur) ||
        posix_fallocate(file, end, size) != 0)
        return false;
    char *mapped = mmap(NULL, end + size - start, PROT_WRITE, MAP_SHARED, file, start);
    if (mapped == MAP_FAILED)
        return false;
    if (window)
        munmap(window, window_end - window_start);
    window = mapped;
    window_start = start;
    window_end = end + size;
    return true;
}

// The file is not kept open, since programs close descriptors that they do not know.
static bool make_room(off_t size)
{
    if (end + size <= window_end)
        return true;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return false;
    // Most processes of a test suite write little.
    bool has_room = map_window(file, size + MIN(end, WINDOW_BYTES)) || map_window(file, size);
    close(file);
    return has_room;
}

// The reader takes a type of 0 for the end, so that is written last.
static bool append(RecordBuffer *buffer)
{
    if (fflush(buffer->out) != 0 || ferror(buffer->out) || buffer->size > UINT32_MAX ||
        !make_room((off_t)buffer->size))
        return false;
    RecordHeader *header = (RecordHeader *)buffer->bytes;
    header->size = buffer->size;
    header->number = control->record_count++;
    char *place = window + (end - window_start);
    memcpy(place + 1, buffer->bytes + 1, buffer->size - 1);
    __atomic_store_n(place, *buffer->bytes, __ATOMIC_RELEASE);
    end += (off_t)buffer->size;
    return true;
}

static bool create(void)
{
    Record record;
    if (snprintf(path, sizeof path, "%s/" JOURNAL_PREFIX "%d-XXXXXX", folder_path, getpid()) >=
            (int)sizeof path ||
        !record_begin(&record, RECORD_PROCESS))
        return false;
    record_number(&record, getpid());
    record_number(&record, proc_own_pid_namespace());
    record_text(&record, program_invocation_short_name);
    int file = mkostemp(path, O_CLOEXEC);
    if (file >= 0) {
        close(file);
        if (!append(record.buffer))
            unlink(path);
    }
    record_discard(&record);
    return end != 0;
}

bool record_end(Record *record)
{
    LOCK(&lock);
    bool is_kept = (end || create()) && append(record->buffer);
    record_discard(record);
    return is_kept;
}
