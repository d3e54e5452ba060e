#include "acompute/agent/ranges.h"

#include "acompute/agent/agent.h"
#include "hgpti/ranges/wide_text.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

typedef const nvtxEventAttributes_t *Attributes;

typedef struct Range {
    const char *domain; // Kept, or NULL for the default.
    uint64_t id;        // 0 for one that was pushed.
    pthread_t thread;
    struct Range *next;
    char name[];
} Range;

typedef struct {
    UT_hash_handle hh;
    OpenRanges value;
} Kept;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Range *started, *pushed; // Oldest first.
static uint64_t last_id;
static Kept *kept;

// Equal bytes share one copy. The caller holds the lock.
static const OpenRanges *keep(const char *bytes, size_t size)
{
    Kept *copy;
    HASH_FIND(hh, kept, bytes, size, copy);
    if (copy || !(copy = calloc(1, sizeof *copy + size)))
        return copy ? &copy->value : NULL;
    copy->value.size = size;
    HASH_ADD_KEYPTR(hh, kept, memcpy(copy->value.text, bytes, size), size, copy);
    return &copy->value;
}

static void print_ranges(const Range *range, FILE *out)
{
    for (; range; range = range->next) {
        if (range->id || pthread_equal(range->thread, pthread_self()))
            fprintf(out, "%c%s%c%s%c", range->id ? RANGE_STARTED : RANGE_PUSHED,
                    range->domain ? range->domain : "", '\0', range->name, '\0');
    }
}

void ranges_print(const OpenRanges *ranges, FILE *out)
{
    for (const char *next = ranges ? ranges->text : ""; *next;) {
        const char *domain = next + 1, *name = strchr(domain, '\0') + 1;
        fprintf(out, "%s%s%s%s", next == ranges->text ? "" : "/", domain, *domain ? "@" : "", name);
        next = strchr(name, '\0') + 1;
    }
}

const OpenRanges *ranges_open_here(void)
{
    LOCK(&lock);
    char *text = NULL;
    size_t size = 0;
    FILE *out = started || pushed ? open_memstream(&text, &size) : NULL;
    if (!out)
        return NULL;
    print_ranges(started, out);
    print_ranges(pushed, out);
    const OpenRanges *ranges = fclose(out) == 0 && size ? keep(text, size + 1) : NULL;
    free(text);
    return ranges;
}

static int depth_here(const char *domain)
{
    int depth = 0;
    for (const Range *range = pushed; range; range = range->next)
        depth += range->domain == domain && pthread_equal(range->thread, pthread_self());
    return depth;
}

// Returns a started range's id, or a pushed one's depth.
static int64_t open_range(RangeStyle style, const char *domain, const char *name,
                          const wchar_t *wide_name)
{
    KEEP_ERRNO;
    char *converted = to_utf8(wide_name);
    name = converted ? converted : name ? name : "";
    Range *range = calloc(1, sizeof *range + strlen(name) + 1);
    if (range)
        strcpy(range->name, name);
    free(converted);
    if (!range)
        return -1;
    range->domain = domain;
    range->thread = pthread_self();
    LOCK(&lock);
    if (style == RANGE_STARTED) {
        LL_APPEND(started, range);
        return (int64_t)(range->id = ++last_id);
    }
    LL_APPEND(pushed, range);
    return depth_here(domain) - 1;
}

static int64_t open_described(RangeStyle style, const char *domain, Attributes attributes)
{
    int type = attributes ? attributes->messageType : NVTX_MESSAGE_UNKNOWN;
    bool is_narrow = type == NVTX_MESSAGE_TYPE_ASCII || type == NVTX_MESSAGE_TYPE_REGISTERED;
    return open_range(style, domain, is_narrow ? attributes->message.ascii : NULL,
                      type == NVTX_MESSAGE_TYPE_UNICODE ? attributes->message.unicode : NULL);
}

#define DEFINE_FORMS(type, verb, style)                                                            \
    static type verb##_in_domain(const char *domain, Attributes attributes)                        \
    {                                                                                              \
        return open_described(style, domain, attributes);                                          \
    }                                                                                              \
    static type verb##_ex(Attributes attributes)                                                   \
    {                                                                                              \
        return open_described(style, NULL, attributes);                                            \
    }                                                                                              \
    static type verb##_narrow(const char *name)                                                    \
    {                                                                                              \
        return open_range(style, NULL, name, NULL);                                                \
    }                                                                                              \
    static type verb##_wide(const wchar_t *name)                                                   \
    {                                                                                              \
        return open_range(style, NULL, NULL, name);                                                \
    }

DEFINE_FORMS(uint64_t, start, RANGE_STARTED)
DEFINE_FORMS(int, push, RANGE_PUSHED)

static void end(uint64_t id)
{
    LOCK(&lock);
    Range *range;
    LL_SEARCH_SCALAR(started, range, id, id);
    if (range) {
        LL_DELETE(started, range);
        free(range);
    }
}

static void end_in_domain(const char *domain, uint64_t id)
{
    end(id);
}

static int pop_in_domain(const char *domain)
{
    LOCK(&lock);
    Range *top = NULL;
    for (Range *range = pushed; range; range = range->next) {
        if (range->domain == domain && pthread_equal(range->thread, pthread_self()))
            top = range;
    }
    if (!top)
        return -1;
    LL_DELETE(pushed, top);
    free(top);
    return depth_here(domain);
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

// The handle of a domain or of a registered string is its text.
static const char *create_domain(const char *name)
{
    KEEP_ERRNO;
    LOCK(&lock);
    const OpenRanges *copy = name ? keep(name, strlen(name) + 1) : NULL;
    return copy ? copy->text : NULL;
}

static const char *create_domain_wide(const wchar_t *name)
{
    KEEP_ERRNO;
    char *converted = to_utf8(name);
    const char *handle = create_domain(converted);
    free(converted);
    return handle;
}

static const char *register_string(const char *domain, const char *text)
{
    return create_domain(text);
}

static const char *register_string_wide(const char *domain, const wchar_t *text)
{
    return create_domain_wide(text);
}

#define CORE(name, function)                                                                       \
    {                                                                                              \
        NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##name, function                                       \
    }
#define CORE2(name, function)                                                                      \
    {                                                                                              \
        NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_##name, function                                     \
    }

static const struct {
    NvtxCallbackModule module;
    unsigned index;
    void *function;
} functions[] = {
    CORE(RangeStartEx, start_ex),
    CORE(RangeStartA, start_narrow),
    CORE(RangeStartW, start_wide),
    CORE(RangeEnd, end),
    CORE(RangePushEx, push_ex),
    CORE(RangePushA, push_narrow),
    CORE(RangePushW, push_wide),
    CORE(RangePop, pop),
    CORE2(DomainRangeStartEx, start_in_domain),
    CORE2(DomainRangeEnd, end_in_domain),
    CORE2(DomainRangePushEx, push_in_domain),
    CORE2(DomainRangePop, pop_in_domain),
    CORE2(DomainRegisterStringA, register_string),
    CORE2(DomainRegisterStringW, register_string_wide),
    CORE2(DomainCreateA, create_domain),
    CORE2(DomainCreateW, create_domain_wide),
};

static void hold_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void release_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(hold_for_fork, release_after_fork, release_after_fork);
}

// Each library that embeds the header has tables of its own, so this runs once for each.
static int inject(NvtxGetExportTableFunc_t get_export_table)
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    for (size_t i = 0; callbacks && i < COUNT_OF(functions); i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0, index = functions[i].index;
        if (callbacks->GetModuleFunctionTable(functions[i].module, &table, &size) && table &&
            index < size && table[index])
            *table[index] = (NvtxFunctionPointer)functions[i].function;
    }
    return callbacks != NULL;
}

GUEST_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
    __attribute__((alias("inject")));
GUEST_EXPORT int InitializeInjectionHgtx2(NvtxGetExportTableFunc_t get_export_table)
    __attribute__((alias("inject")));
