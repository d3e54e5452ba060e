#include "acompute/run/exchange.h"

#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct Exchange {
    char *folder, *control_path;
    Control *control;
    Filter *filter;
    pid_t program;
    GThread *thread;
    atomic_bool is_stopping;
};

// Its blocks are allocated ahead, since a store into a hole on a full disk would be a SIGBUS.
static Control *map_control(const char *path)
{
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return NULL;
    errno = posix_fallocate(file, 0, sizeof(Control));
    Control *control =
        errno ? MAP_FAILED
              : mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int cause = errno;
    close(file);
    errno = cause;
    return control == MAP_FAILED ? NULL : control;
}

static void prepare_for_questions(Control *control)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&control->front_end, &attributes);
    pthread_mutex_init(&control->asking, &attributes);
    pthread_mutexattr_destroy(&attributes);
    sem_init(&control->asked, true, 0);
    sem_init(&control->answered, true, 0);
    pthread_mutex_lock(&control->front_end);
}

Exchange *exchange_new(const RunSettings *settings, Filter *filter, const char *agent,
                       GError **error)
{
    g_autoptr(Exchange) exchange = g_new0(Exchange, 1);
    exchange->filter = filter;
    g_autofree char *pattern = g_build_filename(settings->tmp_dir, "acu-counts-XXXXXX", NULL);
    g_autofree char *folder = g_canonicalize_filename(pattern, NULL);
    if (g_mkdtemp(folder)) {
        exchange->folder = g_steal_pointer(&folder);
        exchange->control_path = g_build_filename(exchange->folder, CONTROL_FILE, NULL);
        exchange->control = map_control(exchange->control_path);
    }
    Control *control = exchange->control;
    if (!control) {
        fail_errno(error, "cannot keep working files in %s (see --tmp-dir)", settings->tmp_dir);
        return NULL;
    }
    control->has_filters = !filter_takes_all(filter);
    control->counts_launches =
        settings->launch_skip || settings->launch_count || settings->kernel_id;
    control->profiles_from_start = settings->profiles_from_start;
    prepare_for_questions(control);
    g_setenv(ACU_FOLDER_VARIABLE, exchange->folder, TRUE);
    if (settings->uses_ranges) {
        g_setenv("NVTX_INJECTION64_PATH", agent, TRUE);
        g_setenv("HGTX_INJECTION64_PATH", agent, TRUE);
    }
    return g_steal_pointer(&exchange);
}

void exchange_free(Exchange *exchange)
{
    if (exchange->control) {
        pthread_mutex_unlock(&exchange->control->front_end);
        munmap(exchange->control, sizeof *exchange->control);
    }
    folder_remove(exchange->folder);
    g_free(exchange->control_path);
    g_free(exchange->folder);
    g_free(exchange);
}

const char *exchange_folder(const Exchange *exchange)
{
    return exchange->folder;
}

// Copies it, since the program could change it under us. Past the end there are empty strings.
static const char *take_text(const Question *question, size_t *offset, GStringChunk *strings)
{
    size_t length = strnlen(question->text + *offset, sizeof question->text - *offset);
    const char *text = g_string_chunk_insert_len(strings, question->text + *offset, (gssize)length);
    *offset = MIN(*offset + length + 1, sizeof question->text);
    return text;
}

static bool decide(Exchange *exchange, const Question *question)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(OpenRange));
    size_t offset = 0;
    const char *kernel = take_text(question, &offset, strings);
    for (const char *head; *(head = take_text(question, &offset, strings));) {
        OpenRange range = {*head == RANGE_PUSHED, head + 1, take_text(question, &offset, strings)};
        g_array_append_val(ranges, range);
    }
    Candidate candidate = {
        .kernel = kernel,
        .device = question->origin.device,
        .context = question->origin.context,
        .stream = question->origin.stream,
        .is_in_child_process = (pid_t)question->pid != exchange->program,
        .is_profiling = question->origin.is_profiling,
        .ranges = (const OpenRange *)ranges->data,
        .range_count = ranges->len,
    };
    return filter_accepts(exchange->filter, &candidate);
}

static void *answer_questions(void *data)
{
    Exchange *exchange = data;
    Control *control = exchange->control;
    while (!exchange->is_stopping) {
        sem_wait(&control->asked);
        uint64_t number = control->question_number;
        if (number == control->answer / 2)
            continue;
        control->answer = 2 * number + decide(exchange, &control->question);
        if (filter_is_spent(exchange->filter))
            control->is_done = true;
        sem_post(&control->answered);
    }
    return NULL;
}

void exchange_start_answering(Exchange *exchange, pid_t program)
{
    exchange->program = program;
    exchange->is_stopping = false;
    exchange->thread = g_thread_new("filter", answer_questions, exchange);
}

void exchange_stop_answering(Exchange *exchange)
{
    exchange->is_stopping = true;
    sem_post(&exchange->control->asked);
    g_thread_join(exchange->thread);
    exchange->control->is_done = true;
    sem_post(&exchange->control->answered);
}

Control *exchange_control(const Exchange *exchange)
{
    return exchange->control;
}

bool exchange_is_intact(const Exchange *exchange)
{
    return access(exchange->control_path, F_OK) == 0;
}
