// Chrome's JSON, laid out as torch.profiler writes it: a GPU is a process, and its streams threads.

#include "common/table_text.h"
#include "report/export/scene.h"

#include <string.h>

typedef struct {
    Scene *scene;
    GString *out;
    const SceneTrack *track;
    uint32_t pid; // The track's.
    int64_t tid;
    GHashTable *gpu_pids; // By process and GPU.
    GHashTable *sampled;  // The stacks of samples, and their callers.
    uint32_t metrics_pid; // 0 until there is one.
} Writer;

#define APPEND(out, literal) g_string_append_len(out, literal, sizeof(literal) - 1)

static void append_unsigned(GString *out, uint64_t number)
{
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    g_string_append_len(out, first, digits + sizeof digits - first);
}

static void append_integer(GString *out, int64_t number)
{
    if (number < 0)
        g_string_append_c(out, '-');
    append_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void append_microseconds(GString *out, int64_t ns)
{
    append_unsigned(out, ns / 1000);
    char fraction[] = {'.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
                       (char)('0' + ns % 10)};
    if (ns % 1000)
        g_string_append_len(out, fraction, sizeof fraction);
}

static void append_real(GString *out, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(out, g_ascii_dtostr(text, sizeof text, real));
}

static void append_text(GString *out, const char *text)
{
    const char *end = text;
    while (g_ascii_isprint(*end) && *end != '"' && *end != '\\')
        end++;
    if (*end) {
        text_append_json(out, text);
        return;
    }
    g_string_append_c(out, '"');
    g_string_append_len(out, text, end - text);
    g_string_append_c(out, '"');
}

static void append_argument(GString *out, const Argument *argument)
{
    append_text(out, argument->key);
    g_string_append_c(out, ':');
    if (argument->type == ARGUMENT_INTEGER) {
        append_integer(out, argument->integer);
    } else if (argument->type == ARGUMENT_REAL) {
        append_real(out, argument->real);
    } else if (argument->type == ARGUMENT_TEXT) {
        append_text(out, argument->text);
    } else {
        g_autofree char *valid = g_utf8_make_valid(argument->text, -1);
        g_string_append(out, valid);
    }
}

// Leaves the event open.
static void begin_event(Writer *writer, char phase, const char *category, const char *name,
                        uint32_t pid, int64_t time)
{
    GString *out = writer->out;
    APPEND(out, ",\n{\"ph\":\"");
    g_string_append_c(out, phase);
    APPEND(out, "\",\"cat\":");
    append_text(out, category);
    APPEND(out, ",\"name\":");
    append_text(out, name);
    APPEND(out, ",\"pid\":");
    append_unsigned(out, pid);
    APPEND(out, ",\"tid\":");
    append_integer(out, writer->tid);
    APPEND(out, ",\"ts\":");
    append_microseconds(out, time);
}

static void add_metadata(Writer *writer, uint32_t pid, const char *name, Argument argument)
{
    if (argument.type == ARGUMENT_TEXT && !*argument.text)
        return;
    begin_event(writer, 'M', "__metadata", name, pid, 0);
    APPEND(writer->out, ",\"args\":{");
    append_argument(writer->out, &argument);
    APPEND(writer->out, "}}");
}

// Each process is followed by its GPUs.
static void name_process(Writer *writer, uint32_t pid, const char *name, const char *label,
                         int64_t order)
{
    add_metadata(writer, pid, "process_name", (Argument){"name", ARGUMENT_TEXT, .text = name});
    add_metadata(writer, pid, "process_labels", (Argument){"labels", ARGUMENT_TEXT, .text = label});
    add_metadata(writer, pid, "process_sort_index", (Argument){"sort_index", .integer = order});
}

static void *begin(Scene *scene)
{
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){scene, scene->out, .gpu_pids = g_hash_table_new(NULL, NULL),
                       .sampled = g_hash_table_new(NULL, NULL)};
    scene_append_facts(scene, scene->out);
    for (unsigned i = 0; i < scene->processes->len; i++) {
        const SceneProcess *process = scene->processes->pdata[i];
        name_process(writer, process->pid, process->name, process->host, 2 * (int64_t)i);
    }
    return writer;
}

static uint32_t gpu_pid(Writer *writer, const SceneTrack *track)
{
    void *key = GSIZE_TO_POINTER((uint64_t)track->process->index << 32 | (uint32_t)track->gpu);
    void *known;
    if (g_hash_table_lookup_extended(writer->gpu_pids, key, NULL, &known))
        return GPOINTER_TO_UINT(known);
    uint32_t pid = scene_claim_pid(writer->scene, track->gpu);
    g_hash_table_insert(writer->gpu_pids, key, GUINT_TO_POINTER(pid));
    g_autofree char *name =
        g_strdup_printf("GPU %" G_GINT64_FORMAT " of %s", track->gpu, track->process->name);
    name_process(writer, pid, name, track->name, 2 * (int64_t)track->process->index + 1);
    return pid;
}

static void add_track(void *data, const SceneTrack *track)
{
    Writer *writer = data;
    writer->track = track;
    // The stream of a wait for a whole context is -1.
    writer->tid = track->is_stream ? (int32_t)track->stream : track->tid;
    writer->pid = track->is_stream ? gpu_pid(writer, track) : track->process->pid;
    g_autofree char *stream = g_strdup_printf("stream %" G_GINT64_FORMAT, writer->tid);
    add_metadata(
        writer, writer->pid, "thread_name",
        (Argument){"name", ARGUMENT_TEXT, .text = track->is_stream ? stream : track->name});
}

static void add_sample(Writer *writer, const Slice *slice)
{
    begin_event(writer, 'P', slice->category, slice->name, writer->pid, slice->start);
    if (scene_stack(writer->scene, slice->stack))
        g_string_append_printf(writer->out, ",\"sf\":%" G_GINT64_FORMAT, slice->stack);
    g_string_append_c(writer->out, '}');
    int64_t id = slice->stack;
    for (const SceneStack *stack; (stack = scene_stack(writer->scene, id)) &&
                                  g_hash_table_add(writer->sampled, GSIZE_TO_POINTER(id));)
        id = stack->parent;
}

static void append_id(GString *out, uint64_t id)
{
    APPEND(out, ",\"id\":");
    append_unsigned(out, id);
}

static void add_link(Writer *writer, const Slice *slice)
{
    bool is_work = slice->shape == SHAPE_WORK;
    begin_event(writer, is_work ? 'f' : 's', "ac2g", "ac2g", writer->pid, slice->start);
    append_id(writer->out, slice->link);
    g_string_append(writer->out, is_work ? ",\"bp\":\"e\"}" : "}");
}

static void add_slice(void *data, const Slice *slice)
{
    Writer *writer = data;
    GString *out = writer->out;
    if (slice->shape >= SHAPE_CPU_SAMPLE) {
        add_sample(writer, slice);
        return;
    }
    // These need not nest within the thread's other events.
    bool is_async = slice->shape == SHAPE_START_END || slice->shape == SHAPE_ON_CPU;
    bool has_end = slice->duration != DB_NULL;
    int phase = slice->shape == SHAPE_MARK ? 'i' : is_async ? 'b' : has_end ? 'X' : 'B';
    char on_cpu[64];
    const char *name = slice->name;
    if (slice->shape == SHAPE_ON_CPU) {
        g_snprintf(on_cpu, sizeof on_cpu, "Thread %" G_GINT64_FORMAT " on a CPU", writer->tid);
        name = on_cpu;
    }
    begin_event(writer, (char)phase, slice->category, name, writer->pid, slice->start);
    if (phase == 'X') {
        APPEND(out, ",\"dur\":");
        append_microseconds(out, slice->duration);
    } else if (phase == 'i') {
        APPEND(out, ",\"s\":\"t\"");
    } else if (is_async) {
        append_id(out, slice->id);
    }
    APPEND(out, ",\"args\":{");
    for (size_t i = 0; i < slice->argument_count; i++) {
        if (i)
            g_string_append_c(out, ',');
        append_argument(out, &slice->arguments[i]);
    }
    APPEND(out, "}}");
    if (is_async && has_end) {
        begin_event(writer, 'e', slice->category, name, writer->pid,
                    slice->start + slice->duration);
        append_id(out, slice->id);
        g_string_append_c(out, '}');
    }
    if (slice->link)
        add_link(writer, slice);
}

static void add_value(void *data, const Counter *counter, int64_t time, double value)
{
    Writer *writer = data;
    if (!counter->process && !writer->metrics_pid) {
        writer->metrics_pid = scene_claim_pid(writer->scene, -1);
        name_process(writer, writer->metrics_pid, "Metrics", "", -1);
    }
    begin_event(writer, 'C', counter->category, counter->name,
                counter->process ? counter->process->pid : writer->metrics_pid, time);
    if (*counter->group) {
        APPEND(writer->out, ",\"id\":");
        append_text(writer->out, counter->group);
    }
    APPEND(writer->out, ",\"args\":{");
    append_argument(writer->out, &(Argument){*counter->unit ? counter->unit : "value",
                                             ARGUMENT_REAL, .real = value});
    APPEND(writer->out, "}}");
}

static void append_stack_frames(Writer *writer)
{
    GString *out = writer->out;
    APPEND(out, ",\n\"stackFrames\": {");
    GHashTableIter stacks;
    g_hash_table_iter_init(&stacks, writer->sampled);
    const char *comma = "";
    for (void *id; g_hash_table_iter_next(&stacks, &id, NULL); comma = ",") {
        const SceneStack *stack = scene_stack(writer->scene, (int64_t)GPOINTER_TO_SIZE(id));
        g_string_append_printf(out, "%s\n\"%zu\":{\"name\":", comma, GPOINTER_TO_SIZE(id));
        append_text(out, stack->function);
        APPEND(out, ",\"category\":");
        append_text(out, stack->module);
        if (scene_stack(writer->scene, stack->parent))
            g_string_append_printf(out, ",\"parent\":\"%" G_GINT64_FORMAT "\"", stack->parent);
        g_string_append_c(out, '}');
        scene_flush(writer->scene, false);
    }
    g_string_append_c(out, '}');
}

static void end(void *data)
{
    Writer *writer = data;
    APPEND(writer->out, "\n]");
    if (g_hash_table_size(writer->sampled))
        append_stack_frames(writer);
    APPEND(writer->out, "}\n");
    g_hash_table_unref(writer->gpu_pids);
    g_hash_table_unref(writer->sampled);
    g_free(writer);
}

const SceneFormat chrome_format = {begin, add_track, add_slice, add_value, end};
