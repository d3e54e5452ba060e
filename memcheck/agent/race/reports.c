#include "memcheck/agent/race/reports.h"

#include "memcheck/agent/findings.h"
#include "memcheck/agent/shared_objects.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Record record;
    uint32_t lane;
    AccessClass class;
} Party;

typedef struct {
    const Visit *visit;
    Party earlier, later;
    uint64_t address; // Of a byte that both access.
    FindingKind kind;
} Race;

static bool is_read(const Party *party)
{
    return party->class >= WEAK_READ;
}

static bool is_strong(const Party *party)
{
    return party->class == STRONG_WRITE || party->class == STRONG_READ;
}

static bool is_store(const Party *party)
{
    return !is_read(party) && !(party->record.flags & (IS_ATOMIC | IS_COPY | IS_WARP_WIDE));
}

static bool is_in_one_warp(const Race *race)
{
    const Record *a = &race->earlier.record, *b = &race->later.record;
    return a->block == b->block && a->warp == b->warp;
}

// Other strong accesses race only between blocks.
static bool is_volatile(const Race *race)
{
    return is_strong(&race->earlier) && is_strong(&race->later) && !race->visit->history->table;
}

// A store is shown before it happens, so memory still holds the earlier value, unless that comes
// from another lane of the same store.
static bool writes_same_value(const Race *race, uint32_t earlier_record)
{
    const Visit *visit = race->visit;
    uint64_t address = visit_address(visit, race->later.lane), size = visit->access->size;
    if (operation_of(visit->event)->kind == OPERATION_MBARRIER_RESET)
        return race->earlier.record.place == race->later.record.place;
    uint8_t stored[HGGC_LARGEST_STORE], other[HGGC_LARGEST_STORE];
    if (!is_store(&race->earlier) || !is_store(&race->later) || address % size ||
        !device->readStored(visit->event, race->later.lane, stored))
        return false;
    uint32_t lane = race->earlier.lane;
    if (earlier_record == visit->record && visit->lanes >> lane & 1 &&
        visit_address(visit, lane) - address + size < 2 * size)
        return device->readStored(visit->event, lane, other) && !memcmp(stored, other, size);
    uintptr_t base = visit->history->table ? 0 : (uintptr_t)visit->event->block->shared;
    return !memcmp(stored, (const void *)(base + address), size);
}

static FindingKind kind_of(const Race *race, uint32_t earlier_record)
{
    const Visit *visit = race->visit;
    Clock seen = visit->warp->threads[race->later.lane].knowledge.seen[SCOPE_DEVICE];
    if (seen && clock_follows(&visit->block->launch->clocks, seen, &race->earlier.record,
                              race->earlier.lane))
        return KIND_MISSING_ACQUIRE;
    if (writes_same_value(race, earlier_record))
        return KIND_SAME_VALUE_RACE;
    return is_volatile(race) ? KIND_VOLATILE_RACE : KIND_RACE;
}

// Thrust's and CUB's own kernels have races that they know to be harmless. They write unwanted
// items to a spare slot of shared memory. Those that work in place overwrite a tile once a relaxed
// load shows that its block has read it.
static bool is_meant_by_library(const Race *race)
{
    KernelTraits traits = race->visit->block->launch->traits;
    const Party *a = &race->earlier, *b = &race->later;
    return traits.is_library &&
           (!race->visit->history->table ||
            (traits.has_polls && a->record.block != b->record.block && (is_read(a) || is_read(b))));
}

// Tiles of several warps keep their scratch in the reserved bytes, or in a block_tile_memory.
static bool is_within_groups(const Race *race)
{
    return !race->visit->history->table &&
           (race->address < RESERVED_SHARED ||
            race->earlier.record.flags & race->later.record.flags & IS_OF_GROUPS);
}

// `old = *address` before an atomicCAS loop is how CUDA's guide builds other atomics. The loop
// corrects a stale value.
static bool is_guess_for_cas(const Race *race)
{
    uint8_t flags = race->earlier.record.flags | race->later.record.flags;
    return flags & IS_CAS && flags & IS_BEFORE_CAS &&
           !(is_strong(&race->earlier) && is_strong(&race->later));
}

static const char *who_races(const Race *race)
{
    const Party *a = &race->earlier, *b = &race->later;
    if (a->record.block != b->record.block)
        return "The threads are in different blocks";
    if (!is_in_one_warp(race))
        return "The threads are in different warps of one block";
    return a->lane != b->lane ? "The threads are lanes of one warp" : "One thread makes both";
}

static const char *what_is_missing(const Race *race)
{
    const Record *a = &race->earlier.record, *b = &race->later.record;
    if (race->kind == KIND_MISSING_ACQUIRE)
        return a->block == b->block
                   ? "The first has released its access, and the second has seen that but not "
                     "acquired it.\nA __threadfence_block() is missing after the atomic or "
                     "volatile read, or that read must be an acquire"
                   : "The first has released its access, and the second has seen that but not "
                     "acquired it.\nA __threadfence() is missing after the atomic or volatile "
                     "read, or that read must be an acquire at device scope";
    if (a->flags & IS_IN_FLIGHT)
        return "The copy may still be running: a cp.async.wait_group or wait_all that covers it is "
               "missing, and then a __syncthreads() if another thread uses the bytes";
    if (a->mbarrier)
        return "The copy may still be running: a wait for the phase of its mbarrier is missing";
    if (race->kind == KIND_VOLATILE_RACE)
        return is_in_one_warp(race)
                   ? "Both are volatile, which gives no order: a __syncwarp() is missing between "
                     "them, since lanes run independently"
                   : "Both are volatile, which gives no order: a __syncthreads() is missing "
                     "between them, or a __threadfence_block() if this is a flag";
    if (is_strong(&race->earlier) && is_strong(&race->later))
        return "An access at block scope is not atomic for other blocks: both need device scope, "
               "as atomicAdd has and atomicAdd_block has not";
    if (race->kind == KIND_SAME_VALUE_RACE)
        return "Both write the same value, which is harmless only while that stays so.\nLet one "
               "thread write, or make the writes atomic";
    if ((a->flags ^ b->flags) & IS_ATOMIC && is_in_one_warp(race))
        return "Only one of the accesses is atomic: make both so, or put a barrier between them";
    if (a->block != b->block)
        return "No barrier orders blocks: make both accesses atomic, or pass a flag with "
               "__threadfence() or release and acquire at device scope, or use two launches";
    if (!is_in_one_warp(race))
        return "A __syncthreads(), or another barrier that both take part in, is missing between "
               "the accesses";
    if (a->place == b->place && a->time == b->time)
        return "They run one instruction on the same bytes: let one lane do it, or use an atomic, "
               "or put a __syncwarp() between the turns of a loop";
    if (race->visit->block->warp_count > 1)
        return "A __syncwarp() is missing between the accesses, or a __syncthreads() if other "
               "warps use these bytes too.\nLanes run independently, and votes and shuffles do not "
               "order "
               "memory";
    return "A __syncwarp() is missing between the accesses: lanes run independently, and votes "
           "and shuffles do not order memory";
}

static const char *role_of(const Party *party)
{
    if (party->record.flags & IS_COPY)
        return is_read(party) ? "Read access by an asynchronous copy"
                              : "Write access by an asynchronous copy";
    if (party->record.flags & IS_ATOMIC)
        return "Write access by an atomic";
    return is_read(party) ? "Read access" : "Write access";
}

static Site site_of_party(const Race *race, const Party *party)
{
    const Record *record = &party->record;
    Site site = site_in_launch(race->visit->block->launch->shown, record->place, record->block,
                               record->warp * HGGC_LANES + party->lane);
    site.role = role_of(party);
    return site;
}

static void tell(const Race *race, const uint64_t key[2])
{
    KEEP_ERRNO;
    const Party *a = &race->earlier, *b = &race->later;
    bool is_shared = !race->visit->history->table;
    Object variable;
    const Object *object = is_shared ? NULL : object_find(race->address);
    if (is_shared &&
        shared_object_find(race->visit->block->launch->shown, race->address, &variable))
        object = &variable;
    // The read is blamed, as it is what goes wrong. This does not depend on which ran first.
    bool blames_later = is_read(b) || (!is_read(a) && b->record.place > a->record.place);
    Site sites[] = {site_of_party(race, blames_later ? b : a),
                    site_of_party(race, blames_later ? a : b)};
    sites[!blames_later].is_running = true;
    char title[128], offset[64] = "", details[512];
    snprintf(title, sizeof title, "Race reported between Write access and %s access in %s memory",
             is_read(a) || is_read(b) ? "Read" : "Write",
             space_name(is_shared ? HGGC_SHARED : HGGC_GLOBAL));
    if (object)
        snprintf(offset, sizeof offset, ", at offset %" PRIu64 " of its object",
                 race->address - object->start);
    snprintf(details, sizeof details, "Both access address 0x%" PRIx64 "%s\n%s\n%s", race->address,
             offset, who_races(race), what_is_missing(race));
    finding_report(&(Finding){
        .kind = race->kind,
        .key = {key[0], key[1]},
        .title = title,
        .details = details,
        .sites = sites,
        .site_count = COUNT_OF(sites),
        .object = object,
    });
}

void report_race(Visit *visit, uint32_t lane, AccessClass earlier_class, Stamp earlier,
                 uint32_t offset)
{
    const Record *record = history_record(visit->history, earlier >> LANE_BITS);
    if (visit->counted_place != record->place)
        visit->counted_lanes = 0;
    if (visit->counted_lanes >> lane & 1 || has_failed(visit->block))
        return;
    visit->counted_place = record->place;
    visit->counted_lanes |= 1u << lane;

    const Block *block = visit->block;
    uint64_t start = visit_address(visit, lane);
    Race race = {
        .visit = visit,
        .earlier = {*record, earlier % HGGC_LANES, earlier_class},
        .later = {{block->number, block->launch->now, place_of(visit->event, lane),
                   visit->event->warp, visit->flags},
                  lane,
                  visit->class},
        .address = start + (offset - start) % PAGE_BYTES,
    };
    if (is_meant_by_library(&race) || is_within_groups(&race) || is_guess_for_cas(&race))
        return;
    race.kind = kind_of(&race, earlier >> LANE_BITS);
    if (race.kind == KIND_SAME_VALUE_RACE && is_volatile(&race))
        return;
    Place a = record->place, b = race.later.record.place;
    uint64_t key[] = {a < b ? a : b, a < b ? b : a};
    if (finding_is_new(race.kind, key[0], key[1], 1))
        tell(&race, key);
}
