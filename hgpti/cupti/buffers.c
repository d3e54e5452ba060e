#include "hgpti/cupti/buffers.h"

#include "hgpti/cupti/convert.h"
#include "hgpti/cupti/detach.h"
#include "hgpti/cupti/source.h"
#include "hgpti/emit.h"

#include <string.h>

#define POOL_LIMIT_VARIABLE "ASIGHT_CUPTI_POOL_LIMIT"

// CUPTI withholds a buffer while any work in it is unfinished, and on a busy GPU the newest always
// is. So what we offer is sized to fill in a fraction of a second, and a kill loses no more.
enum {
    BLOCK_BYTES = 512 * 1024,
    SMALLEST_OFFER = 4 * 1024,
    SPARE_BLOCKS = 16,
};
#define FILLS_TOO_FAST_NS (40 * MILLISECOND_NS)
#define FILLS_TOO_SLOWLY_NS (250 * MILLISECOND_NS)

// CUPTI interpolates GPU times, so good ones can be a little off.
#define CLOCK_SLACK_NS (SECOND_NS / 2)

// Cleared on CUPTI's own thread, so the program's threads neither clear pages nor fault them in.
static uint8_t *_Atomic spare_blocks[SPARE_BLOCKS];
static _Atomic size_t offer = SMALLEST_OFFER;
static _Atomic uint64_t last_request_time;
static _Atomic uint32_t pending;
static _Atomic uint32_t forced_flushes;
static atomic_bool feeds_session;
static uint64_t registered_time;

// The front end need not wait for work that is only retraced.
static void count_pending(int change)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    LOCK(&lock);
    pending += change;
    if (session())
        session_status()->pending_buffers = detach_has_retraced() ? 0 : pending;
}

static void set_offer(size_t size)
{
    offer = size < SMALLEST_OFFER ? SMALLEST_OFFER : size > BLOCK_BYTES ? BLOCK_BYTES : size;
}

static uint8_t *take_block(void)
{
    for (size_t i = 0; i < SPARE_BLOCKS; i++) {
        uint8_t *block = atomic_exchange(&spare_blocks[i], NULL);
        if (block)
            return block;
    }
    return calloc(1, BLOCK_BYTES);
}

static void return_block(uint8_t *block, size_t used)
{
    memset(block, 0, used);
    for (size_t i = 0; i < SPARE_BLOCKS; i++) {
        uint8_t *empty = NULL;
        if (atomic_compare_exchange_strong(&spare_blocks[i], &empty, block))
            return;
    }
    free(block);
}

static void on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    KEEP_ERRNO;
    uint64_t now = record_clock_ns();
    int64_t fill_time = (int64_t)(now - atomic_exchange(&last_request_time, now));
    if (fill_time < FILLS_TOO_FAST_NS)
        set_offer(offer * 2);
    else if (fill_time > FILLS_TOO_SLOWLY_NS)
        set_offer(offer * 2 * FILLS_TOO_FAST_NS / fill_time);
    *buffer = take_block();
    *size = *buffer ? offer : 0;
    *max_records = 0;
    if (*buffer && source_is_attached())
        count_pending(1);
}

static void count_cupti_drops(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) != CUPTI_SUCCESS || !dropped)
        return;
    client_buffer_count_drops(dropped);
    if (!detach_has_retraced() || client_kinds)
        emit_diagnostic("cupti_dropped", dropped,
                        "CUPTI ran out of buffer space and dropped GPU records. A larger "
                        "" POOL_LIMIT_VARIABLE " (CUPTI's default is 250) gives it more.");
}

static void emit_records(uint8_t *buffer, size_t valid_size)
{
    Delivery delivery = {
        .earliest = registered_time > CLOCK_SLACK_NS ? registered_time - CLOCK_SLACK_NS : 0,
        .latest = record_clock_ns() + CLOCK_SLACK_NS,
        .forced = forced_flushes > 0,
    };
    uint32_t session_kinds = !feeds_session ? 0 : detach_has_retraced() ? DESCRIPTIONS : ~0u;
    CUpti_Activity *theirs = NULL;
    CUptiResult result;
    while ((result = cupti.ActivityGetNextRecord(buffer, valid_size, &theirs)) == CUPTI_SUCCESS) {
        Record ours;
        if (!convert_record(theirs, &delivery, &ours))
            continue;
        if (ours.header.kind == HGPTI_ACTIVITY_KIND_CONTEXT)
            detach_note_context_record(ours.context.contextId);
        emit(&ours, sinks_for(ours.header.kind) &
                        (session_kinds >> ours.header.kind & 1 ? ~0u : SINK_CLIENT));
    }
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        emit_diagnostic("cupti_buffer", 1,
                        "A buffer from CUPTI ended in a broken record (%s). The records before "
                        "it were kept; the count is of buffers.",
                        cupti_result_text(result));
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_size)
{
    // In a forked child, these would be the parent's records.
    if (!buffer || !source_is_attached())
        return;
    KEEP_ERRNO;
    if (valid_size)
        emit_records(buffer, valid_size);
    count_cupti_drops(context, stream);
    if (valid_size < offer / 4)
        set_offer(offer / 2);
    return_block(buffer, size < BLOCK_BYTES ? size : BLOCK_BYTES);
    count_pending(-1);
}

// An older CUPTI lacks some attributes, and works without them.
static void set_attribute(CUpti_ActivityAttribute attribute, void *value, size_t size)
{
    cupti.ActivitySetAttribute(attribute, &size, value);
}

CUptiResult buffers_register(void)
{
    set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &(uint8_t){true}, 1);
    // One stream of buffers, so that the size of the next can follow the rate of all records.
    set_attribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &(uint8_t){false}, 1);
    const char *limit_text = getenv(POOL_LIMIT_VARIABLE);
    size_t limit = limit_text ? strtoul(limit_text, NULL, 10) : 0;
    if (limit)
        set_attribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &limit, sizeof limit);
    registered_time = record_clock_ns();
    return cupti.ActivityRegisterCallbacks(on_request, on_complete);
}

void buffers_flush(bool forced)
{
    // First everything that has finished, so that bad times are not mistaken for unfinished work.
    cupti.ActivityFlushAll(0);
    if (forced) {
        forced_flushes++;
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        forced_flushes--;
    }
    count_cupti_drops(NULL, 0);
}

uint32_t buffers_pending(void)
{
    return pending;
}

void buffers_forget(void)
{
    count_pending(-(int)pending);
}

void buffers_feed_session(bool feed)
{
    feeds_session = feed;
}
