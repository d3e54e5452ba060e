#include "acompute/agent/tally.h"

#include <string.h>
#include <sys/param.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

// One warp-wide request, as the hardware would be given it.
typedef struct {
    MemorySpace space;
    uint32_t lanes;
    uint32_t size;
    uint32_t bytes; // That the lanes asked for.
    const uint64_t *addresses;
} Request;

__attribute__((noinline)) static bool table_parts_lanes(const HggcEvent *event)
{
    uint64_t choices[HGGC_LANES];
    if (!event->lanes || !device->readOperand(event, 0, choices))
        return false;
    FOR_EACH_LANE (lane, event->lanes) {
        if (choices[lane] != choices[__builtin_ctz(event->lanes)])
            return true;
    }
    return false;
}

void tally_point(void *data, const HggcEvent *event)
{
    const Tally *tally = event->block->data[slot];
    if (!LIKELY(tally))
        return;
    const Step *step = step_of(event->instruction);
    PointCounts *counts = &tally->points[step->point];
    uint32_t reached = count_lanes(event->reached);
    counts->warps++;
    counts->lanes += reached;
    if (event->lanes == event->reached) {
        counts->lanes_on += reached;
        if (!LIKELY(!step->is_table_branch))
            counts->partings += table_parts_lanes(event);
    } else if (event->lanes) {
        counts->lanes_on += count_lanes(event->lanes);
        counts->partings++;
    }
}

ALWAYS_INLINE void add_traffic(Traffic *sum, Traffic more)
{
    sum->requests += more.requests;
    sum->cost += more.cost;
    sum->ideal += more.ideal;
    sum->bytes += more.bytes;
}

static void note_waste(Site *site, int64_t stride)
{
    site->wasteful++;
    for (uint32_t i = 0; stride && i < KEPT_STRIDES; i++) {
        if (site->strides[i].stride == stride || !site->strides[i].requests) {
            site->strides[i].stride = stride;
            site->strides[i].requests++;
            return;
        }
    }
}

ALWAYS_INLINE void count_last_request(Site *site)
{
    const LastRequest *last = &site->last;
    add_traffic(&site->counts.traffic[last->space], last->traffic);
    site->counts.repeats[last->space] += last->repeats;
    site->counts.l1_surplus += last->l1_surplus;
    if (last->traffic.cost > last->traffic.ideal)
        note_waste(site, last->stride);
}

ALWAYS_INLINE bool is_atomic(const Step *step)
{
    return step->operation == OPERATION_ATOMIC || step->operation == OPERATION_REDUCTION;
}

// Makes it the site's last request, which nothing will be taken to repeat.
static void work_out(Site *site, const Step *step, const Request *request)
{
    const uint64_t *addresses = request->addresses;
    uint32_t lanes = request->lanes, size = request->size;
    Cost cost = request->space == MEMORY_GLOBAL ? global_cost(addresses, lanes, size)
                : request->space == MEMORY_LOCAL
                    ? local_cost(addresses, lanes, size)
                    : shared_cost(addresses, lanes, size, step->is_plain_load);
    LastRequest *last = &site->last;
    last->lanes = 0;
    last->space = request->space;
    last->traffic = (Traffic){1, cost.count, cost.ideal, request->bytes};
    last->leaders = cost.leaders;
    last->repeats = is_atomic(step) ? most_lanes_at_one_address(addresses, lanes) : 0;
    last->l1_surplus = last->repeats > 1 && request->space == MEMORY_GLOBAL
                           ? atomic_sectors(addresses, lanes) - cost.count
                           : 0;
    last->stride = cost.count > cost.ideal ? prevailing_stride(addresses, lanes) : 0;
    site->counts.size = size;
}

// Neighbouring lanes mostly share a word of the bitmap, and are added to it together.
ALWAYS_INLINE void mark_lanes(Footprint *footprint, FootprintHint *hint, const HggcAccess *access,
                              uint32_t lanes)
{
    uint64_t previous = hggcAddress(access, __builtin_ctz(lanes)), sectors = 0;
    FOR_EACH_LANE (lane, lanes) {
        uint64_t address = hggcAddress(access, lane);
        if ((address ^ previous) >= FOOTPRINT_WORD_SPAN) {
            footprint_add(footprint, hint, previous, sectors);
            sectors = 0;
        }
        sectors |= footprint_bit(address);
        previous = address;
    }
    footprint_add(footprint, hint, previous, sectors);
}

static void mark_last_request(const Tally *tally, Site *site, const HggcAccess *access)
{
    if (!tally->read || site->last.space != MEMORY_GLOBAL)
        return;
    if (access->kind != HGGC_WRITE)
        mark_lanes(tally->read, &site->read_hint, access, site->last.leaders);
    if (access->kind != HGGC_READ)
        mark_lanes(tally->written, &site->written_hint, access, site->last.leaders);
}

ALWAYS_INLINE void mark_range(const Tally *tally, Site *site, HggcAccessKind kind, uint64_t first,
                              uint64_t last)
{
    if (!tally->read)
        return;
    if (kind == HGGC_READ)
        footprint_add_range(tally->read, &site->read_hint, first, last);
    else
        footprint_add_range(tally->written, &site->written_hint, first, last);
}

static void count_request(const Tally *tally, Site *site, const Step *step, HggcAccessKind kind,
                          const Request *request)
{
    work_out(site, step, request);
    count_last_request(site);
    mark_last_request(tally, site, &(HggcAccess){.kind = kind, .addresses = request->addresses});
}

static MemorySpace memory_space(HggcSpace space)
{
    return space == HGGC_SHARED  ? MEMORY_SHARED
           : space == HGGC_LOCAL ? MEMORY_LOCAL
                                 : MEMORY_GLOBAL;
}

// Each space that the lanes' generic addresses lie in gets a request.
static void count_mixed(const Tally *tally, Site *site, const HggcEvent *event,
                        const HggcAccess *access)
{
    uint64_t addresses[HGGC_LANES];
    uint32_t lanes[MEMORY_SPACE_COUNT] = {0}, size = access->size;
    FOR_EACH_LANE (lane, event->lanes) {
        addresses[lane] = hggcAddress(access, lane);
        lanes[memory_space(hggcResolve(event, lane, &addresses[lane]))] |= 1u << lane;
    }
    for (MemorySpace space = 0; space < MEMORY_SPACE_COUNT; space++) {
        Request request = {space, lanes[space], size, count_lanes(lanes[space]) * size, addresses};
        if (request.lanes)
            count_request(tally, site, step_of(event->instruction), access->kind, &request);
    }
}

// Its write is shown last, and whole.
static void count_copy(Tally *tally, Site *site, const HggcEvent *event, const HggcAccess *access)
{
    if (access->kind == HGGC_READ) {
        FOR_EACH_LANE (lane, event->lanes)
            tally->copy.addresses[lane] = hggcAddress(access, lane);
        tally->copy.lanes |= event->lanes;
        tally->copy.bytes += count_lanes(event->lanes) * access->size;
        return;
    }
    const Step *step = step_of(event->instruction);
    uint32_t size = access->size;
    Request read = {MEMORY_GLOBAL, tally->copy.lanes, size, tally->copy.bytes,
                    tally->copy.addresses};
    Request write = {MEMORY_SHARED, event->lanes, size, count_lanes(event->lanes) * size,
                     access->addresses};
    if (read.lanes)
        count_request(tally, site, step, HGGC_READ, &read);
    if (read.lanes && step->bypasses_l1)
        site->counts.l1_surplus +=
            (int64_t)bypass_sectors(read.addresses, write.addresses, read.lanes) -
            (int64_t)site->last.traffic.cost;
    count_request(tally, site, step, HGGC_WRITE, &write);
    tally->copy.lanes = tally->copy.bytes = 0;
}

// A matrix is shown a row at a time, as one lane's access.
static void count_fragment_row(Tally *tally, Site *site, const HggcEvent *event,
                               const HggcAccess *access)
{
    tally->fragment.rows[tally->fragment.count++] = access->addresses[__builtin_ctz(event->lanes)];
    if (tally->fragment.count < TILE_ROWS)
        return;
    tally->fragment.count = 0;
    const Step *step = step_of(event->instruction);
    uint64_t addresses[HGGC_LANES];
    for (uint32_t number = 0, size; (size = fragment_request(step->fragment, tally->fragment.rows,
                                                             access->size, number, addresses));
         number++) {
        Request request = {memory_space(access->space), FULL_WARP, size, HGGC_LANES * size,
                           addresses};
        count_request(tally, site, step, access->kind, &request);
    }
}

// For ranges that are not divided into requests of ours.
static void count_bytes(const Tally *tally, Site *site, const HggcEvent *event,
                        const HggcAccess *access)
{
    FOR_EACH_LANE (lane, event->lanes) {
        uint64_t address = hggcAddress(access, lane);
        MemorySpace space = memory_space(
            access->space == HGGC_GENERIC ? hggcResolve(event, lane, &address) : access->space);
        site->counts.traffic[space].bytes += access->size;
        site->counts.unknown_spaces |= 1u << space;
        if (space == MEMORY_GLOBAL)
            mark_range(tally, site, access->kind, address, address + access->size - 1);
    }
}

// Moving a whole request by a sector, or by a bank, leaves its cost as it was.
ALWAYS_INLINE uint8_t phase_of(HggcSpace space, uint64_t address)
{
    return address % (space == HGGC_GLOBAL ? SECTOR_SIZE : BANK_WIDTH);
}

// False if the lanes are too far apart to tell.
__attribute__((target_clones("avx2", "default"))) static bool
find_offsets(const uint64_t *restrict addresses, uint64_t lanes, uint32_t *restrict offsets)
{
    uint64_t first = addresses[__builtin_ctzll(lanes)], excess = 0;
    for (uint64_t lane = 0; lane < HGGC_LANES; lane++) {
        uint64_t offset = (addresses[lane] - first + INT32_MAX) & -(lanes >> lane & 1);
        excess |= offset;
        offsets[lane] = offset;
    }
    return excess <= UINT32_MAX;
}

static void work_out_access(Site *site, const Step *step, uint32_t lanes, const HggcAccess *access)
{
    uint64_t addresses[HGGC_LANES];
    for (uint32_t lane = 0; lane < HGGC_LANES; lane++)
        addresses[lane] = hggcAddress(access, lane) - step->merged_offset;
    uint32_t size = step->merged_size ?: access->size, bytes = step->merged_bytes ?: access->size;
    Request request = {memory_space(access->space), lanes, size, count_lanes(lanes) * bytes,
                       addresses};
    work_out(site, step, &request);
}

static void count_scattered(const Tally *tally, Site *site, const Step *step, uint32_t lanes,
                            const HggcAccess *access)
{
    LastRequest *last = &site->last;
    uint32_t offsets[HGGC_LANES];
    bool is_compact = find_offsets(access->addresses, lanes, offsets);
    uint8_t phase = phase_of(access->space, access->addresses[__builtin_ctz(lanes)]);
    if (!is_compact || last->is_linear || last->lanes != lanes || last->phase != phase ||
        last->space != memory_space(access->space) ||
        memcmp(last->offsets, offsets, sizeof offsets) != 0) {
        work_out_access(site, step, lanes, access);
        last->lanes = is_compact ? lanes : 0;
        last->phase = phase;
        last->is_linear = false;
        memcpy(last->offsets, offsets, sizeof offsets);
    }
    count_last_request(site);
    mark_last_request(tally, site, access);
}

ALWAYS_INLINE uint8_t phase_of_line(const HggcAccess *access)
{
    return access->stride % SECTOR_SIZE ? phase_of(access->space, access->first) : 0;
}

ALWAYS_INLINE bool repeats_line(const LastRequest *last, MemorySpace space, uint32_t lanes,
                                const HggcAccess *access)
{
    return last->lanes == lanes && last->stride == access->stride && last->is_linear &&
           last->space == space && last->phase == phase_of_line(access);
}

static void count_line(const Tally *tally, Site *site, const Step *step, uint32_t lanes,
                       const HggcAccess *access)
{
    LastRequest *last = &site->last;
    if (!repeats_line(last, memory_space(access->space), lanes, access)) {
        work_out_access(site, step, lanes, access);
        last->lanes = lanes;
        last->phase = phase_of_line(access);
        last->is_linear = true;
        last->stride = access->stride;
    }
    count_last_request(site);
    mark_last_request(tally, site, access);
}

__attribute__((noinline)) static uint32_t
count_access(Tally *tally, Site *site, const HggcEvent *event, const HggcAccess *access)
{
    const Step *step = step_of(event->instruction);
    if (step->operation == OPERATION_COPY)
        count_copy(tally, site, event, access);
    else if (step->operation == OPERATION_BULK_COPY || step->fragment == FRAGMENT_UNKNOWN)
        count_bytes(tally, site, event, access);
    else if (step->fragment)
        count_fragment_row(tally, site, event, access);
    else if (access->space == HGGC_GENERIC)
        count_mixed(tally, site, event, access);
    else if (access->isLinear)
        count_line(tally, site, step, event->lanes, access);
    else
        count_scattered(tally, site, step, event->lanes, access);
    return 0;
}

// A whole warp's access of one value, or of consecutive ones.
ALWAYS_INLINE void count_dense(const Tally *tally, Site *site, const HggcAccess *access)
{
    uint64_t first = access->first, span = access->stride * (HGGC_LANES - 1) + access->size;
    uint64_t last = first + span - 1;
    Traffic traffic = {1, last / SECTOR_SIZE - first / SECTOR_SIZE + 1,
                       (span + SECTOR_SIZE - 1) / SECTOR_SIZE, HGGC_LANES * access->size};
    add_traffic(&site->counts.traffic[MEMORY_GLOBAL], traffic);
    site->counts.size = access->size;
    if (!LIKELY(traffic.cost == traffic.ideal))
        note_waste(site, access->stride);
    mark_range(tally, site, access->kind, first, last);
}

uint32_t tally_access(void *data, const HggcEvent *event, const HggcAccess *access)
{
    Tally *tally = event->block->data[slot];
    if (!LIKELY(tally))
        return 0;
    Site *site = &tally->sites[step_of(event->instruction)->site];
    // Only ld and st are ever shown as lines.
    if (!access->isLinear)
        return count_access(tally, site, event, access);
    if (access->space == HGGC_SHARED &&
        repeats_line(&site->last, MEMORY_SHARED, event->lanes, access))
        count_last_request(site);
    else if (access->space == HGGC_GLOBAL && event->lanes == FULL_WARP &&
             (!access->stride || (uint64_t)access->stride == access->size))
        count_dense(tally, site, access);
    else
        return count_access(tally, site, event, access);
    return 0;
}

PointCounts tally_sum_point(const Tally *first, uint32_t point)
{
    PointCounts sum = {0};
    for (const Tally *tally = first; tally; tally = tally->next) {
        const PointCounts *counts = &tally->points[point];
        sum.warps += counts->warps;
        sum.lanes += counts->lanes;
        sum.lanes_on += counts->lanes_on;
        sum.partings += counts->partings;
    }
    return sum;
}

// One that most of the wasteful requests had. It prevails on some core too.
static int64_t stride_of_site(const Tally *first, uint32_t index)
{
    for (const Tally *proposer = first; proposer; proposer = proposer->next) {
        const Site *site = &proposer->sites[index];
        for (uint32_t i = 0; i < KEPT_STRIDES; i++) {
            if (2 * site->strides[i].requests <= site->wasteful)
                continue;
            uint64_t wasteful = 0, agreeing = 0;
            for (const Tally *tally = first; tally; tally = tally->next) {
                const Site *other = &tally->sites[index];
                wasteful += other->wasteful;
                for (uint32_t j = 0; j < KEPT_STRIDES; j++) {
                    if (other->strides[j].stride == site->strides[i].stride)
                        agreeing += other->strides[j].requests;
                }
            }
            if (2 * agreeing > wasteful)
                return site->strides[i].stride;
        }
    }
    return 0;
}

SiteCounts tally_sum_site(const Tally *first, uint32_t site)
{
    SiteCounts sum = {.stride = stride_of_site(first, site)};
    for (const Tally *tally = first; tally; tally = tally->next) {
        const SiteCounts *counts = &tally->sites[site].counts;
        for (MemorySpace space = 0; space < MEMORY_SPACE_COUNT; space++) {
            add_traffic(&sum.traffic[space], counts->traffic[space]);
            sum.repeats[space] += counts->repeats[space];
        }
        sum.l1_surplus += counts->l1_surplus;
        sum.size = MAX(sum.size, counts->size);
        sum.unknown_spaces |= counts->unknown_spaces;
    }
    return sum;
}
