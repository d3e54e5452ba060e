#include "acompute/gpu_agent/series.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

typedef struct Series Series;

typedef struct {
    Measurement measurement;
    Series *series; // If it rotates.
    int file;       // If it lasts across runs; else -1.
} Held;

struct Series {
    uint64_t likeness;
    Held *open;        // Rotating.
    uint64_t position; // Across runs: those before it are taken in this run.
    UT_hash_handle hh;
};

// A file opens with this, and the image follows.
typedef struct {
    uint64_t runs; // That have taken it.
    Measurement measurement;
} Saved;

static char folder_path[PATH_MAX];
static Series *all;
static _Atomic unsigned open_count;

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash ^ hash >> 29;
}

void series_start(const char *folder)
{
    snprintf(folder_path, sizeof folder_path, "%s", folder);
}

Measurement *series_alone(void)
{
    // Far from any other process's, even in another pid namespace.
    static uint64_t last_id;
    if (!last_id && getrandom(&last_id, sizeof last_id, 0) != sizeof last_id)
        return NULL;
    Held *held = malloc(sizeof *held);
    if (held)
        *held = (Held){{.id = ++last_id}, .file = -1};
    return (Measurement *)held;
}

static Series *series_for(uint64_t likeness)
{
    Series *series;
    HASH_FIND(hh, all, &likeness, sizeof likeness, series);
    if (series || !(series = calloc(1, sizeof *series)))
        return series;
    series->likeness = likeness;
    HASH_ADD(hh, all, likeness, sizeof likeness, series);
    return series;
}

Measurement *series_rotating(uint64_t likeness)
{
    Series *series = series_for(likeness);
    if (series && !series->open && (series->open = (Held *)series_alone())) {
        series->open->series = series;
        open_count++;
    }
    return series ? (Measurement *)series->open : NULL;
}

bool series_is_open(uint64_t likeness)
{
    Series *series;
    HASH_FIND(hh, all, &likeness, sizeof likeness, series);
    return series && series->open;
}

bool series_any_is_open(void)
{
    return open_count;
}

// Other processes of this run may have taken some, so this is the first that none has.
static int open_next(Series *series, Saved *saved)
{
    for (;;) {
        char path[PATH_MAX + 64];
        snprintf(path, sizeof path, "%s/measurement-%lx-%lu", folder_path, series->likeness,
                 series->position++);
        int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (file < 0)
            return -1;
        flock(file, LOCK_EX);
        if (read(file, saved, sizeof *saved) != sizeof *saved)
            *saved = (Saved){0};
        if (saved->runs <= control->gpu.run)
            return file;
        close(file);
    }
}

Measurement *series_across_runs(uint64_t likeness)
{
    Series *series = series_for(likeness);
    Saved saved;
    int file = series ? open_next(series, &saved) : -1;
    Measurement *measurement = file >= 0 ? series_alone() : NULL;
    if (!measurement) {
        close(file);
        return NULL;
    }
    ((Held *)measurement)->file = file;
    if (saved.runs) {
        *measurement = saved.measurement;
        ssize_t size = (ssize_t)measurement->image_size;
        measurement->image = size ? malloc(size) : NULL;
        if (size && (!measurement->image || read(file, measurement->image, size) != size)) {
            control->lost_launches++;
            measurement->progress.has_ended = true;
        }
    } else if (control->gpu.run) {
        // Each run could bring a new one, and there would be no last run.
        control->gpu.unmatched_launches++;
        measurement->progress.has_ended = true;
    }
    return measurement;
}

static void save(const Held *held)
{
    Saved saved = {control->gpu.run + 1, held->measurement};
    if (saved.measurement.progress.has_ended)
        saved.measurement.image_size = 0;
    ssize_t size = (ssize_t)saved.measurement.image_size;
    if (pwrite(held->file, &saved, sizeof saved, 0) != sizeof saved ||
        pwrite(held->file, saved.measurement.image, size, sizeof saved) != size ||
        ftruncate(held->file, (off_t)sizeof saved + size) != 0)
        control->lost_launches++;
    else if (!saved.measurement.progress.has_ended)
        control->gpu.wants_another_run = true;
    close(held->file);
}

void series_put_back(Measurement *measurement)
{
    Held *held = (Held *)measurement;
    if (held->series && !measurement->progress.has_ended)
        return;
    if (held->series) {
        held->series->open = NULL;
        open_count--;
    }
    if (held->file >= 0)
        save(held);
    free(measurement->image);
    free(held);
}
