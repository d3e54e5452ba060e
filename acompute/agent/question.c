#include "acompute/agent/question.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    // The front end is looked for this often while it has not answered.
    PATIENCE_SECONDS = 1,
};

Control *control;

const char *question_start(void)
{
    const char *folder = getenv(ACU_FOLDER_VARIABLE);
    if (!folder)
        return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" CONTROL_FILE, folder);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return control == MAP_FAILED ? NULL : folder;
}

static bool front_end_has_gone(void)
{
    int result = pthread_mutex_trylock(&control->front_end);
    if (result == 0 || result == EOWNERDEAD)
        pthread_mutex_unlock(&control->front_end);
    return result != EBUSY;
}

static bool await_answer(uint64_t number)
{
    while (control->answer / 2 != number && !control->is_done) {
        struct timespec deadline;
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec += PATIENCE_SECONDS;
        if (sem_clockwait(&control->answered, CLOCK_MONOTONIC, &deadline) != 0 &&
            front_end_has_gone())
            control->is_done = true;
    }
    return control->answer == 2 * number + 1;
}

bool question_ask(const char *kernel, const OpenRanges *ranges, Origin origin)
{
    static const char no_ranges[1];
    if (control->is_done)
        return false;
    if (origin.is_profiling && !control->has_filters)
        return true;
    Question *question = &control->question;
    size_t name_size = strlen(kernel) + 1;
    size_t ranges_size = ranges ? ranges->size : sizeof no_ranges;
    if (name_size + ranges_size > sizeof question->text) {
        control->lost_launches++;
        return false;
    }
    if (pthread_mutex_lock(&control->asking) == EOWNERDEAD)
        pthread_mutex_consistent(&control->asking);
    question->pid = getpid();
    question->origin = origin;
    memcpy(question->text, kernel, name_size);
    memcpy(question->text + name_size, ranges ? ranges->text : no_ranges, ranges_size);
    uint64_t number = ++control->question_number;
    sem_post(&control->asked);
    bool is_chosen = await_answer(number);
    pthread_mutex_unlock(&control->asking);
    return is_chosen;
}
