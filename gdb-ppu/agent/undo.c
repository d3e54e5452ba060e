#include "gdb-ppu/agent/undo.h"

#include "gdb-ppu/agent/agent.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    CHUNK_SIZE = 64 << 10,
    // Pages that the next launch finds ready.
    WARM_SIZE = 64 << 20,
};
#define LIMIT ((size_t)UNDO_LIMIT_MIB << 20)

typedef struct SavedRegion {
    uint64_t start, size;
    size_t unsaved_count;
    struct SavedRegion *next;
    uint32_t copies[]; // By chunk: one more than where its copy is, or 0.
} SavedRegion;

static uint8_t *_Atomic spare;

static size_t chunk_count(uint64_t size)
{
    return (size + CHUNK_SIZE - 1) / CHUNK_SIZE;
}

static size_t chunk_size(const SavedRegion *region, size_t chunk)
{
    uint64_t left = region->size - chunk * CHUNK_SIZE;
    return left < CHUNK_SIZE ? left : CHUNK_SIZE;
}

// Leaves it NULL for an address that a write would fault at.
static bool find_region(Undo *undo, uint64_t address, SavedRegion **found)
{
    SavedRegion **link = &undo->regions;
    while (*link && address - (*link)->start >= (*link)->size)
        link = &(*link)->next;
    uint64_t start, size;
    if ((*found = *link)) {
        *link = (*found)->next;
    } else if (!debugging->findRegion(address, &start, &size)) {
        return true;
    } else if ((*found = calloc(1, sizeof **found + chunk_count(size) * sizeof(uint32_t)))) {
        **found = (SavedRegion){start, size, chunk_count(size)};
    } else {
        return false;
    }
    (*found)->next = undo->regions;
    undo->regions = *found;
    return true;
}

static bool find_room(Undo *undo)
{
    if (undo->bytes || (undo->bytes = atomic_exchange(&spare, NULL)))
        return true;
    void *room = mmap(NULL, LIMIT, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room != MAP_FAILED)
        madvise(undo->bytes = room, LIMIT, MADV_HUGEPAGE);
    return undo->bytes;
}

static bool save_chunk(Undo *undo, SavedRegion *region, size_t chunk)
{
    size_t size = chunk_size(region, chunk);
    if (region->copies[chunk])
        return true;
    if (undo->used + size > LIMIT || !find_room(undo))
        return false;
    memcpy(undo->bytes + undo->used, (const char *)region->start + chunk * CHUNK_SIZE, size);
    region->copies[chunk] = undo->used + 1;
    region->unsaved_count--;
    undo->used += size;
    return true;
}

bool undo_save(Undo *undo, uint64_t address, uint64_t size, uint64_t saved[2])
{
    SavedRegion *region;
    saved[0] = saved[1] = address;
    if (!find_region(undo, address, &region))
        return false;
    if (!region)
        return true;
    uint64_t offset = address - region->start;
    size_t first = offset / CHUNK_SIZE;
    size_t end = chunk_count(size < region->size - offset ? offset + size : region->size);
    for (size_t chunk = first; chunk < end; chunk++) {
        if (!save_chunk(undo, region, chunk))
            return false;
    }
    if (!region->unsaved_count) {
        first = 0;
        end = chunk_count(region->size);
    }
    saved[0] = region->start + first * CHUNK_SIZE;
    saved[1] = region->start + (end - 1) * CHUNK_SIZE + chunk_size(region, end - 1);
    return true;
}

// Memory that is read-only, or that has been freed since, is left alone.
void undo_restore(const Undo *undo)
{
    for (const SavedRegion *region = undo->regions; region; region = region->next) {
        uint64_t start, size;
        if (!debugging->findRegion(region->start, &start, &size) || size != region->size)
            continue;
        for (size_t chunk = 0; chunk < chunk_count(region->size); chunk++) {
            char *memory = (char *)region->start + chunk * CHUNK_SIZE;
            const uint8_t *copy = undo->bytes + region->copies[chunk] - 1;
            if (region->copies[chunk] && memcmp(memory, copy, chunk_size(region, chunk)) != 0)
                memcpy(memory, copy, chunk_size(region, chunk));
        }
    }
}

bool undo_has_region(const Undo *undo, bool (*test)(uint64_t address))
{
    const SavedRegion *region = undo->regions;
    while (region && !test(region->start))
        region = region->next;
    return region;
}

void undo_clear(Undo *undo)
{
    for (SavedRegion *region = undo->regions, *next; region; region = next) {
        next = region->next;
        free(region);
    }
    if (undo->used > WARM_SIZE)
        madvise(undo->bytes + WARM_SIZE, LIMIT - WARM_SIZE, MADV_DONTNEED);
    uint8_t *other = undo->bytes ? atomic_exchange(&spare, undo->bytes) : NULL;
    if (other)
        munmap(other, LIMIT);
    *undo = (Undo){0};
}
