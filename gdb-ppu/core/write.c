#include "gdb-ppu/core/write.h"

#include "binary/ptx/text.h"
#include "gdb-ppu/agent/host.h"
#include "gdb-ppu/agent/run.h"
#include "gdb-ppu/core/format.h"
#include "runtime/core_settings.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 4096,
    LONGEST_NUMBER = 10,
};

typedef struct {
    Scene *scene;
    FILE *file;
    uint64_t room; // Under the limit on a file's size, past which a write would kill the program.
    int error;
    Arena arena;
    ArenaList record;  // Its bytes.
    ArenaList modules; // Of const Shadow *.
    bool is_lightweight;
} Dump;

static void put_bytes(Dump *dump, const void *bytes, size_t size)
{
    void *room = size ? arena_list_extend(&dump->arena, &dump->record, size, 1) : NULL;
    if (room)
        memcpy(room, bytes, size);
    else if (size)
        dump->error = ENOMEM;
}

static size_t encode(uint8_t *bytes, uint64_t number)
{
    size_t size = 0;
    for (; number > 0x7f; number >>= 7)
        bytes[size++] = number | 0x80;
    bytes[size] = number;
    return size + 1;
}

static void put_number(Dump *dump, uint64_t number)
{
    uint8_t bytes[LONGEST_NUMBER];
    put_bytes(dump, bytes, encode(bytes, number));
}

static void put_numbers(Dump *dump, const uint64_t *numbers, size_t count)
{
    while (count--)
        put_number(dump, *numbers++);
}

#define PUT_NUMBERS(dump, ...)                                                                     \
    put_numbers(dump, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void put_text(Dump *dump, const char *text)
{
    put_number(dump, strlen(text));
    put_bytes(dump, text, strlen(text));
}

static void write_out(Dump *dump, const void *bytes, size_t size)
{
    if (!dump->error && size > dump->room)
        dump->error = EFBIG;
    if (!dump->error && size && fwrite(bytes, 1, size, dump->file) != size)
        dump->error = errno;
    dump->room -= size;
}

static void end_record(Dump *dump, RecordKind kind)
{
    uint8_t header[2 * LONGEST_NUMBER];
    size_t size = encode(header, kind);
    write_out(dump, header, size + encode(header + size, dump->record.count));
    write_out(dump, dump->record.items, dump->record.count);
    dump->record.count = 0;
}

static uint64_t module_number(const Dump *dump, const Shadow *shadow)
{
    uint64_t number = 0;
    while (number < dump->modules.count && ((const Shadow **)dump->modules.items)[number] != shadow)
        number++;
    return number;
}

static void write_variable(Dump *dump, const Routine *routine, const char *name, bool is_own)
{
    HggcVariable variable;
    if (!dump->scene->source->find_variable(dump->scene, routine, name, &variable))
        return;
    put_number(dump, module_number(dump, routine->shadow));
    put_text(dump, is_own ? routine->ptx->name : "");
    put_text(dump, name);
    PUT_NUMBERS(dump, variable.space, variable.address);
    end_record(dump, RECORD_VARIABLE);
}

static void write_code(Dump *dump, const Routine *routine)
{
    const Shadow *shadow = routine->shadow, **added;
    if (module_number(dump, shadow) == dump->modules.count) {
        if (!(added = arena_list_extend(&dump->arena, &dump->modules, 1, sizeof shadow))) {
            dump->error = ENOMEM;
            return;
        }
        *added = shadow;
        put_text(dump, ptx_text(shadow->module));
        end_record(dump, RECORD_MODULE);
        for (uint32_t i = 0; i < shadow->module->variable_count; i++)
            write_variable(dump, routine, shadow->module->variables[i]->name, false);
    }
    for (uint32_t i = 0; i < routine->body->variable_count; i++) {
        const PtxVariable *variable = routine->body->variables[i];
        // Those of its calls share a few names, and hold nothing of the source's.
        if (variable->space != PTX_PARAM ||
            i < routine->ptx->result_count + routine->ptx->parameter_count)
            write_variable(dump, routine, variable->name, true);
    }
}

// As addr2line takes them, since the reader has none of the host's files.
static void put_host_stack(Dump *dump, const Origin *origin)
{
    char *text = NULL, program[PATH_MAX] = "";
    size_t size;
    FILE *out = open_memstream(&text, &size);
    bool has_program = readlink("/proc/self/exe", program, sizeof program - 1) > 0;
    for (uint32_t i = 0; out && origin && i < origin->depth; i++) {
        Dl_info where;
        struct link_map *object;
        uint64_t call = origin->returns[i] - 1;
        if (dladdr1((void *)call, &where, (void **)&object, RTLD_DL_LINKMAP))
            fprintf(out, "%s+%#" PRIx64 "\n",
                    *object->l_name || !has_program ? where.dli_fname : program,
                    call - object->l_addr);
    }
    put_text(dump, out && fclose(out) == 0 ? text : "");
    free(text);
}

static void write_launch(Dump *dump)
{
    const Scene *scene = dump->scene;
    put_number(dump, module_number(dump, scene->kernel->shadow));
    put_text(dump, scene->kernel->ptx->name);
    PUT_NUMBERS(dump, scene->serial, scene->grid_id, scene->device, scene->grid[0], scene->grid[1],
                scene->grid[2], scene->block[0], scene->block[1], scene->block[2],
                scene->shared_size, scene->stack_size, scene->parameters, scene->parameters_size,
                dump->is_lightweight, scene->knows_other_blocks && !scene->early_count,
                scene->begun_below, scene->culprit.block, scene->culprit.thread);
    put_text(dump, scene->exception);
    put_host_stack(dump, scene->origin);
    end_record(dump, RECORD_LAUNCH);
}

static void write_memory(Dump *dump, uint64_t address, uint64_t size)
{
    static const uint8_t zeros[PIECE_SIZE];
    if (!size)
        return;
    PUT_NUMBERS(dump, address, size);
    end_record(dump, RECORD_RANGE);
    for (uint64_t offset = 0; offset < size && !dump->error; offset += PIECE_SIZE) {
        size_t length = size - offset < PIECE_SIZE ? size - offset : PIECE_SIZE;
        if (!memcmp((const void *)(address + offset), zeros, length))
            continue;
        PUT_NUMBERS(dump, offset, length);
        put_bytes(dump, (const void *)(address + offset), length);
        end_record(dump, RECORD_BYTES);
    }
}

static void write_allocation(void *data, const PublishedAllocation *allocation)
{
    uint64_t start, size;
    if (debugging->findRegion(allocation->start, &start, &size)) {
        uint64_t readable = start + size - allocation->start;
        write_memory(data, allocation->start,
                     allocation->size < readable ? allocation->size : readable);
    }
}

static void write_thread(Dump *dump, Focus focus)
{
    // A copy, so that a thread's registers are not kept past its record.
    Scene scene = *dump->scene;
    scene.arena = (Arena){0};
    Position position;
    const Stack *stack =
        scene_position(&scene, focus, &position) ? scene_stack(&scene, focus) : NULL;
    if (stack)
        PUT_NUMBERS(dump, focus.thread, position.state, position.barrier, stack->depth);
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        const Frame *frame = &stack->frames[i];
        put_number(dump, module_number(dump, frame->routine->shadow));
        put_text(dump, frame->routine->ptx->name);
        PUT_NUMBERS(dump, frame->index, frame->locals, frame->routine->body->register_count);
        put_numbers(dump, frame->words, frame->routine->body->register_count);
    }
    if (stack)
        end_record(dump, RECORD_THREAD);
    scene_forget(&scene);
}

static void write_all(Dump *dump)
{
    const Scene *scene = dump->scene;
    write_out(dump, CORE_MAGIC, CORE_MAGIC_SIZE);
    write_out(dump, &(uint8_t){CORE_VERSION}, 1);
    for (const HggcFunction *function = scene->run->launch->function; function;
         function = function->next) {
        if (function->instructionCount)
            write_code(dump, code_of(function)->routine);
    }
    write_launch(dump);
    write_memory(dump, scene->parameters, scene->parameters_size);
    for (const SceneBlock *block = scene->blocks; block < scene->blocks + scene->block_count;
         block++) {
        PUT_NUMBERS(dump, block->number, block->shared, block->stacks);
        end_record(dump, RECORD_BLOCK);
        for (uint32_t thread = 0; thread < volume(scene->block); thread++)
            write_thread(dump, (Focus){block->number, thread});
        write_memory(dump, block->shared, scene->shared_size);
        write_memory(dump, block->stacks, volume(scene->block) * scene->stack_size);
    }
    if (!dump->is_lightweight)
        host_visit_allocations(write_allocation, dump);
    end_record(dump, RECORD_END);
}

static void expand_name(const char *pattern, char path[PATH_MAX])
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    *path = '\0';
    for (size_t size = 0; *pattern && size < PATH_MAX; pattern++) {
        char letter = *pattern == '%' && pattern[1] && strchr("pht%", pattern[1]) ? *++pattern : 0;
        if (letter == 'p' || letter == 't')
            size += snprintf(path + size, PATH_MAX - size, "%lld",
                             letter == 'p' ? (long long)getpid() : (long long)time(NULL));
        else
            size += snprintf(path + size, PATH_MAX - size, "%.*s", letter == 'h' ? INT_MAX : 1,
                             letter == 'h' ? host : pattern);
    }
}

void core_write(Scene *scene)
{
    DEFER_CANCEL;
    char path[PATH_MAX];
    expand_name(core_setting(CORE_FILE_VARIABLE) ?: "core_%t_%h_%p.ppucore", path);
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    Dump dump = {scene, file < 0 ? NULL : fdopen(file, "w"), limit.rlim_cur,
                 .is_lightweight = core_setting_is_on(CORE_LIGHTWEIGHT_VARIABLE)};
    if (dump.file)
        write_all(&dump);
    if ((!dump.file || fclose(dump.file) != 0) && !dump.error)
        dump.error = errno;
    arena_free(&dump.arena);
    if (dump.error)
        agent_say("cannot write the core dump %s: %s", path, strerror(dump.error));
    else
        agent_say("wrote the core dump %s; open it with `target ppucore` in ppu-gdb", path);
}
