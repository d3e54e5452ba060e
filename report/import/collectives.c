#include "report/import/collectives.h"

#include "report/stats/pairs.h"

#include <string.h>

// The nearest range of that name around the launch. Few others start between the two.
#define RANGE_AROUND(column, name)                                                                 \
    "(SELECT " column " FROM (SELECT * FROM asight_ranges WHERE track = ?2 AND start <= ?3 "       \
    "ORDER BY start DESC LIMIT 32) r JOIN StringIds n ON n.id = r.textId "                         \
    "WHERE r.start + r.duration >= ?3 AND n.value GLOB '" name "' ORDER BY r.start DESC)"

#define ARGUMENTS_OF(event)                                                                        \
    "coalesce((SELECT json FROM asight_arguments a JOIN asight_argument_sets s ON s.id = a.setId " \
    "WHERE a.eventId = " event " AND json_valid(json) AND json GLOB '{*'), '{}')"

// PyTorch puts these on the kernel, or on a range around it; old versions give only the shape.
// clang-format off
static const char facts_sql[] =
    "WITH said (facts, rangeName) AS MATERIALIZED (SELECT json_patch(json_patch("
    ARGUMENTS_OF(RANGE_AROUND("r.id", "[nrp]ccl*")) ", "
    ARGUMENTS_OF(RANGE_AROUND("r.id", "record_param_comms")) "), " ARGUMENTS_OF("?1") "), "
    RANGE_AROUND("n.value", "[nrp]ccl*") ") "
    "SELECT facts ->> '$.\"Collective name\"', rangeName, "
    "(SELECT value FROM StringIds WHERE id = ?4), "
    "coalesce(facts ->> '$.\"Process Group Name\"', facts ->> '$.\"Process Group ID\"', "
    "facts ->> '$.\"NCCL communicator ID\"'), facts ->> '$.\"Process Group Ranks\"', "
    "facts ->> '$.\"Group size\"', facts ->> '$.Seq', "
    "coalesce(facts ->> '$.\"Dst Rank\"', facts ->> '$.\"Src Rank\"'), "
    "coalesce(facts ->> '$.dtype', facts ->> '$.\"Input type\"[0]'), "
    "max(facts ->> '$.\"In msg nelems\"' + 0, facts ->> '$.\"Out msg nelems\"' + 0), "
    "facts ->> '$.\"Input Dims\"[0]' FROM said";
// clang-format on

enum {
    FACT_NAME,
    FACT_RANGE_NAME,
    FACT_KERNEL_NAME,
    FACT_GROUP,
    FACT_MEMBERS,
    FACT_GROUP_SIZE,
    FACT_SEQUENCE,
    FACT_PEER,
    FACT_TYPE,
    FACT_ELEMENTS,
    FACT_SHAPE,
};

// The first whose word is in a name, once that is in lower case and has no underscores.
static const struct {
    const char *word, *name;
} operations[] = {
    {"allreduce", "AllReduce"}, {"barrier", "AllReduce"},
    {"allgather", "AllGather"}, {"reducescatter", "ReduceScatter"},
    {"alltoall", "AlltoAll"},   {"broadcast", "Broadcast"},
    {"sendrecv", "SendRecv"},   {"reduce", "Reduce"},
    {"gather", "Gather"},       {"scatter", "Scatter"},
    {"send", "Send"},           {"recv", "Recv"},
};

typedef struct {
    const char *name, *scalar_type, *c_type;
    int bytes;
} DataType;

static const DataType data_types[] = {
    {"float32", "Float", "float", 4},
    {"float16", "Half", "c10::Half", 2},
    {"bfloat16", "BFloat16", "c10::BFloat16", 2},
    {"float64", "Double", "double", 8},
    {"int32", "Int", "int", 4},
    {"int64", "Long", "long", 8},
    {"int64", "Long", "long int", 8},
    {"int8", "Char", "signed char", 1},
    {"uint8", "Byte", "unsigned char", 1},
    {"uint8", "Bool", "bool", 1},
    {"float8e4m3", "Float8_e4m3fn", "c10::Float8_e4m3fn", 1},
    {"float8e5m2", "Float8_e5m2", "c10::Float8_e5m2", 1},
};

typedef struct {
    int64_t id, name, correlation, rank;
    int64_t process;
    // Of its launch. Without one, the track is 0 and the start is the kernel's own.
    int64_t track, start, duration;
} Kernel;

static const char *text_of(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

static const char *operation_of(sqlite3_stmt *facts)
{
    for (int column = FACT_NAME; column <= FACT_KERNEL_NAME; column++) {
        g_autofree char *lower = g_ascii_strdown(text_of(facts, column), -1);
        g_autoptr(GString) plain = g_string_new(lower);
        g_string_replace(plain, "_", "", 0);
        for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
            if (strstr(plain->str, operations[i].word))
                return operations[i].name;
        }
    }
    return "Unknown";
}

static const DataType *data_type_of(const char *name)
{
    for (const DataType *type = data_types; type < data_types + G_N_ELEMENTS(data_types); type++) {
        if (g_str_equal(name, type->scalar_type) || g_str_equal(name, type->c_type))
            return type;
    }
    return NULL;
}

// Steps through a list such as "[0, 2, 4]", and stops where PyTorch shortened it with dots.
static bool next_number(const char **list, int64_t *number)
{
    *list += strspn(*list, "[], \"");
    if (!g_ascii_isdigit(**list))
        return false;
    *number = g_ascii_strtoll(*list, (char **)list, 10);
    return true;
}

static int64_t bytes_of(sqlite3_stmt *facts, const char *operation, const DataType *type)
{
    if (!type)
        return DB_NULL;
    int64_t bytes = type->bytes, factor = db_column(facts, FACT_ELEMENTS);
    if (factor != DB_NULL)
        return factor < 0 || __builtin_mul_overflow(bytes, factor, &bytes) ? DB_NULL : bytes;
    const char *shape = text_of(facts, FACT_SHAPE);
    // The input of these is only one rank's part.
    if (!*shape || g_str_has_suffix(operation, "Gather"))
        return DB_NULL;
    while (next_number(&shape, &factor)) {
        if (__builtin_mul_overflow(bytes, factor, &bytes))
            return DB_NULL;
    }
    return bytes;
}

static int64_t place_in_group(const char *members, int64_t rank)
{
    for (int64_t place = 0, member; next_number(&members, &member); place++) {
        if (member == rank)
            return place;
    }
    return DB_NULL;
}

static int64_t communicator_of(sqlite3_stmt *facts)
{
    const char *group = text_of(facts, FACT_GROUP), *members = text_of(facts, FACT_MEMBERS);
    if (!*group && !*members)
        return DB_NULL;
    return (int64_t)g_str_hash(group) % (1 << 20) << 32 | g_str_hash(members);
}

static Track *track_of(ReportWriter *writer, const Kernel *kernel, GHashTable *processes)
{
    if (kernel->track)
        return writer->tracks->pdata[kernel->track - 1];
    ReportProcess *process = g_hash_table_lookup(processes, GSIZE_TO_POINTER(kernel->process));
    return thread_track(writer, process, process->pid);
}

static void add_collective(ReportWriter *writer, const Kernel *kernel, Track *track)
{
    sqlite3_stmt *facts = db_query(writer->db, facts_sql, DB_INT(kernel->id), DB_INT(kernel->track),
                                   DB_INT(kernel->start), DB_INT(kernel->name));
    if (!db_step(writer->db, facts))
        return;
    const char *operation = operation_of(facts);
    const DataType *type = data_type_of(text_of(facts, FACT_TYPE));
    // PyTorch counts sends and receives in its own way, which differs between the two ends.
    bool is_pairwise = g_str_has_prefix(operation, "Send") || g_str_equal(operation, "Recv");
    int64_t sequence = db_column(facts, FACT_SEQUENCE);
    int64_t values[] = {
        kernel->correlation,
        names_id(writer->names, operation),
        communicator_of(facts),
        place_in_group(text_of(facts, FACT_MEMBERS), kernel->rank),
        db_column(facts, FACT_GROUP_SIZE),
        is_pairwise || sequence < 0 ? DB_NULL : sequence,
        db_column(facts, FACT_PEER),
        bytes_of(facts, operation, type),
        type ? names_id(writer->names, type->name) : DB_NULL,
        DB_NULL,
    };
    sqlite3_reset(facts);
    rows_add(writer->rows, TABLE_COLLECTIVES, &track->rows,
             (EventKey){kernel->start, ++writer->last_id, kernel->duration}, values);
}

static GArray *read_kernels(Database *db)
{
    GArray *kernels = g_array_new(FALSE, FALSE, sizeof(Kernel));
    sqlite3_stmt *rows =
        db_query(db, "SELECT k.id, (SELECT shortName FROM asight_kernel_shapes WHERE id = shape), "
                     "correlationId, rank, globalPid, k.start FROM asight_kernels k "
                     "CROSS JOIN asight_tracks t ON t.id = track CROSS JOIN asight_processes USING "
                     "(globalPid) WHERE shape IN (" COLLECTIVE_SHAPES ") "
                     "ORDER BY globalPid, correlationId, k.start");
    while (db_step(db, rows)) {
        Kernel kernel = {db_column(rows, 0), db_column(rows, 1), db_column(rows, 2),
                         db_column(rows, 3), db_column(rows, 4), .start = db_column(rows, 5)};
        g_array_append_val(kernels, kernel);
    }
    return kernels;
}

// The kernels of one graph launch share its correlation id, and lie together.
static void find_launches(Database *db, Kernel *kernels, size_t count)
{
    g_autoptr(Pairs) places = pairs_new();
    for (size_t i = 0; i < count; i++) {
        if (kernels[i].correlation != DB_NULL)
            pairs_add(places, kernels[i].process, kernels[i].correlation, i);
    }
    sqlite3_stmt *calls =
        db_query(db, "SELECT globalPid, correlationId, track, start, duration FROM asight_tracks t "
                     "CROSS JOIN asight_calls ON track = t.id WHERE correlationId IS NOT NULL");
    while (db_step(db, calls)) {
        int64_t process = db_column(calls, 0), correlation = db_column(calls, 1);
        uint32_t at;
        if (!pairs_find(places, process, correlation, &at))
            continue;
        for (; at < count && !kernels[at].track && kernels[at].process == process &&
               kernels[at].correlation == correlation;
             at++) {
            kernels[at].track = db_column(calls, 2);
            kernels[at].start = db_column(calls, 3);
            kernels[at].duration = db_column(calls, 4);
        }
    }
}

void collectives_derive(ReportWriter *writer)
{
    rows_flush(writer->rows);
    if (db_run(writer->db, COLLECTIVE_SHAPES) == DB_NULL ||
        db_run(writer->db, "SELECT 1 FROM asight_collectives") != DB_NULL)
        return;
    g_autoptr(GArray) kernels = read_kernels(writer->db);
    find_launches(writer->db, (Kernel *)kernels->data, kernels->len);
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < writer->tracks->len; i++) {
        ReportProcess *process = ((Track *)writer->tracks->pdata[i])->process;
        g_hash_table_insert(processes, GSIZE_TO_POINTER(process->global_pid), process);
    }
    for (unsigned i = 0; i < kernels->len; i++) {
        const Kernel *kernel = &g_array_index(kernels, Kernel, i);
        add_collective(writer, kernel, track_of(writer, kernel, processes));
    }
}
