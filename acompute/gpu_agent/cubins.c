#include "acompute/gpu_agent/cubins.h"

#include "acompute/gpu_agent/vendor.h"
#include "binary/elf.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

typedef struct Cubin {
    uint32_t module;
    uint32_t checksum; // 0 until it is needed.
    bool is_sent;
    size_t size;
    struct Cubin *next;
    char bytes[];
} Cubin;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Cubin *cubins;
static atomic_bool may_print;

void cubins_add(uint32_t module, const void *image, size_t size)
{
    if (image && !may_print && memmem(image, size, "vprintf", sizeof "vprintf"))
        may_print = true;
    Cubin *cubin = image && control->gpu.wants_code ? malloc(sizeof *cubin + size) : NULL;
    if (!cubin)
        return;
    *cubin = (Cubin){module, .size = size};
    memcpy(cubin->bytes, image, size);
    LOCK(&lock);
    LL_PREPEND(cubins, cubin);
}

void cubins_remove(uint32_t module)
{
    LOCK(&lock);
    Cubin *cubin;
    LL_SEARCH_SCALAR(cubins, cubin, module, module);
    if (cubin)
        LL_DELETE(cubins, cubin);
    free(cubin);
}

bool cubins_may_print(void)
{
    return may_print;
}

static uint32_t checksum_of(Cubin *cubin)
{
    CUpti_GetCubinCrcParams request = {CUpti_GetCubinCrcParamsSize, cubin->size, cubin->bytes};
    if (!cubin->checksum && cupti.GetCubinCrc(&request) == CUPTI_SUCCESS)
        cubin->checksum = request.cubinCrc;
    return cubin->checksum;
}

static void send(Cubin *cubin)
{
    Record record;
    if (cubin->is_sent || !record_begin(&record, RECORD_GPU_CUBIN))
        return;
    record_number(&record, checksum_of(cubin));
    record_bytes(&record, cubin->bytes, cubin->size);
    cubin->is_sent = record_end(&record);
}

static bool has_code_of(const Cubin *cubin, const char *section)
{
    ElfFile elf;
    Problem ignored;
    return elf_open(&elf, cursor_over(cubin->bytes, cubin->size), &ignored) &&
           memmem(elf.section_names.data, elf.section_names.size, section, strlen(section) + 1);
}

uint32_t cubins_send_for(const char *kernel)
{
    char *section;
    if (asprintf(&section, ".text.%s", kernel) < 0)
        return 0;
    LOCK(&lock);
    Cubin *found = NULL;
    bool is_ambiguous = false;
    for (Cubin *cubin = cubins; cubin; cubin = cubin->next) {
        if (!has_code_of(cubin, section))
            continue;
        is_ambiguous |= found && checksum_of(found) != checksum_of(cubin);
        found = cubin;
    }
    free(section);
    if (!found || is_ambiguous)
        return 0;
    send(found);
    return found->checksum;
}

static void send_by_checksum(uint32_t checksum)
{
    LOCK(&lock);
    // Most often it is one whose checksum is known already.
    Cubin *cubin;
    LL_SEARCH_SCALAR(cubins, cubin, checksum, checksum);
    for (Cubin *other = cubins; other && !cubin; other = other->next)
        cubin = checksum_of(other) == checksum ? other : NULL;
    if (cubin)
        send(cubin);
}

void record_place(Record *record, uint32_t cubin, uint64_t offset, const char *function,
                  const char **previous)
{
    function = function && *function ? function : "unnamed";
    bool is_same = *previous && strcmp(*previous, function) == 0;
    if (!is_same)
        send_by_checksum(cubin);
    record_number(record, cubin);
    record_number(record, offset);
    record_text(record, is_same ? "" : function);
    *previous = function;
}
