#include "acompute/run/gpu/instruction_values.h"

#include <string.h>

enum {
    WARPS_IN_GROUP = 4,
};

// clang-format off
static const struct {
    PatchCount count;
    MetricId metric;
} plain[] = {
    {PATCH_WARPS, HARDWARE_INSTRUCTIONS},
    {PATCH_THREADS, HARDWARE_THREAD_INSTRUCTIONS},
    {PATCH_THREADS_ON, HARDWARE_THREAD_INSTRUCTIONS_ON},
    {PATCH_DIVERGENT, HARDWARE_DIVERGENT_BRANCHES},
    {PATCH_UNIFORM, HARDWARE_UNIFORM_BRANCHES},
    {PATCH_SECTORS, METRIC_GLOBAL_SECTORS},
    {PATCH_IDEAL_SECTORS, METRIC_GLOBAL_IDEAL},
    {PATCH_TAGS, HARDWARE_GLOBAL_TAGS},
    {PATCH_LOCAL_SECTORS, HARDWARE_LOCAL_SECTORS},
    {PATCH_WAVEFRONTS, METRIC_SHARED_WAVEFRONTS},
    {PATCH_IDEAL_WAVEFRONTS, METRIC_SHARED_IDEAL},
};

// Opcodes are listed with a space on each side. `other` is the ideal sectors, or the conflicts.
static const struct {
    const char *opcodes;
    PatchCount cost;
    MetricId requests, cost_metric, other, bytes;
} accesses[] = {
#define GLOBAL(op) PATCH_SECTORS, METRIC_GLOBAL_##op##_REQUESTS, METRIC_GLOBAL_##op##_SECTORS, METRIC_GLOBAL_##op##_IDEAL, METRIC_GLOBAL_##op##_BYTES
#define SHARED(op) PATCH_WAVEFRONTS, METRIC_SHARED_##op##_REQUESTS, METRIC_SHARED_##op##_WAVEFRONTS, METRIC_SHARED_##op##_CONFLICTS, METRIC_SHARED_##op##_BYTES
#define LOCAL(op) PATCH_LOCAL_SECTORS, METRIC_LOCAL_##op##_REQUESTS, METRIC_LOCAL_##op##_SECTORS, NO_METRIC, HARDWARE_LOCAL_##op##_BYTES
    {" LDG LD LDGSTS ", GLOBAL(LD)},
    {" STG ST ", GLOBAL(ST)},
    {" ATOMG ATOM ", GLOBAL(ATOM)},
    {" REDG RED ", GLOBAL(RED)},
    {" LDS LD LDSM ", SHARED(LD)},
    {" STS ST STSM ", SHARED(ST)},
    {" ATOMS ATOM ", SHARED(ATOM)},
    {" LDGSTS ", SHARED(COPY)},
    {" LDL LD ", LOCAL(LD)},
    {" STL ST ", LOCAL(ST)},
};

// Each thread that executes one adds so much.
static const struct {
    const char *opcodes;
    MetricId metric;
    int amount;
} arithmetic[] = {
    {" FADD FADD32I ", HARDWARE_FADD, 1},
    {" FMUL FMUL32I ", HARDWARE_FMUL, 1},
    {" FFMA FFMA32I ", HARDWARE_FFMA, 1},
    {" DADD ", HARDWARE_DADD, 1},
    {" DMUL ", HARDWARE_DMUL, 1},
    {" DFMA ", HARDWARE_DFMA, 1},
    {" HFMA2 HFMA2_32I ", HARDWARE_FMA_FP16, 2},
    {" FADD FADD32I FMUL FMUL32I ", HARDWARE_FLOPS_FP32, 1},
    {" FFMA FFMA32I ", HARDWARE_FLOPS_FP32, 2},
    {" DADD DMUL ", HARDWARE_FLOPS_FP64, 1},
    {" DFMA ", HARDWARE_FLOPS_FP64, 2},
    {" HADD2 HADD2_32I HMUL2 HMUL2_32I ", HARDWARE_FLOPS_FP16, 2},
    {" HFMA2 HFMA2_32I ", HARDWARE_FLOPS_FP16, 4},
};
// clang-format on

static const char *mnemonic_of(const char *text)
{
    text += *text == '@' ? strcspn(text, " ") : 0;
    return text + strspn(text, " ");
}

char *instruction_opcode(const char *text)
{
    return g_strndup(mnemonic_of(text), strcspn(mnemonic_of(text), ". "));
}

static uint64_t access_size(const char *mnemonic)
{
    static const struct {
        const char *mark;
        int size;
    } sizes[] = {{".U8", 1},  {".S8", 1},  {".U16", 2},  {".S16", 2},  {".64", 8},
                 {".F64", 8}, {".S64", 8}, {".128", 16}, {".256", 32}, {"M.16.M", 16}};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        if (strstr(mnemonic, sizes[i].mark))
            return sizes[i].size;
    }
    return 4;
}

// A warp's share, from a shape such as HMMA.16816 or HGMMA.64x256x16.
static uint64_t tensor_operations(const char *mnemonic)
{
    const char *shape = strstr(mnemonic, "MMA.");
    if (!shape || shape == mnemonic)
        return 0;
    shape += strcspn(shape, "0123456789");
    g_auto(GStrv) sides =
        g_regex_split_simple("^(?|(\\d+)x(\\d+)x(\\d+)|(16|8)(8)(\\d+))", shape, G_REGEX_RAW, 0);
    uint64_t operations = g_strv_length(sides) > 3 ? 2 : 0;
    for (int i = 1; operations && i <= 3; i++)
        operations *= g_ascii_strtoull(sides[i], NULL, 10);
    return strstr(mnemonic, "GMMA.") ? operations / WARPS_IN_GROUP : operations;
}

void instruction_values(const char *text, const uint64_t counts[PATCH_COUNT], CountSink *sink,
                        void *data)
{
#define GIVE(metric, amount)                                                                       \
    ((amount) != 0 && (int)(metric) != NO_METRIC ? sink(data, metric, amount) : (void)0)
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        GIVE(plain[i].metric, counts[plain[i].count]);
    uint64_t conflicts =
        counts[PATCH_WAVEFRONTS] - MIN(counts[PATCH_WAVEFRONTS], counts[PATCH_IDEAL_WAVEFRONTS]);
    GIVE(METRIC_SHARED_CONFLICTS, conflicts);
    g_autofree char *mnemonic = g_strndup(mnemonic_of(text), strcspn(mnemonic_of(text), " "));
    g_autofree char *opcode = g_strdup_printf(" %.*s ", (int)strcspn(mnemonic, "."), mnemonic);
    // A warp with no lane on asks for nothing, and each request costs at least one.
    uint64_t warps = counts[PATCH_WARPS], threads = counts[PATCH_THREADS_ON], size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(accesses); i++) {
        uint64_t cost = counts[accesses[i].cost];
        if (!cost || !strstr(accesses[i].opcodes, opcode))
            continue;
        bool is_global = accesses[i].cost == PATCH_SECTORS;
        size = access_size(mnemonic);
        GIVE(accesses[i].requests, MIN(MIN(warps, threads), cost));
        GIVE(accesses[i].cost_metric, cost);
        GIVE(accesses[i].other, is_global ? counts[PATCH_IDEAL_SECTORS] : conflicts);
        GIVE(accesses[i].bytes, threads * size);
    }
    GIVE(METRIC_ACCESS_SIZE, size);
    // The compiler also uses half-precision instructions to convert, and to load constants.
    bool is_disguised = strstr(mnemonic, "2.F32") || strstr(text, "-RZ, RZ,");
    for (size_t i = 0; i < G_N_ELEMENTS(arithmetic) && !is_disguised; i++) {
        if (strstr(arithmetic[i].opcodes, opcode))
            GIVE(arithmetic[i].metric, threads * arithmetic[i].amount);
    }
    if (strstr(" DADD DMUL DFMA DSETP DMNMX ", opcode) || (!size && strstr(mnemonic, ".F64")))
        GIVE(HARDWARE_CLASS_FP64, warps);
    uint64_t operations = warps * tensor_operations(mnemonic);
    GIVE(HARDWARE_TENSOR_OPS, operations);
}

bool instruction_values_give(MetricId metric, bool has_text)
{
    bool is_plain = metric == METRIC_SHARED_CONFLICTS;
    bool takes_text = metric == HARDWARE_CLASS_FP64 || metric == HARDWARE_TENSOR_OPS;
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        is_plain |= plain[i].metric == metric;
    for (size_t i = 0; i < G_N_ELEMENTS(accesses); i++)
        takes_text |= metric == accesses[i].requests || metric == accesses[i].cost_metric ||
                      metric == accesses[i].other || metric == accesses[i].bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(arithmetic); i++)
        takes_text |= arithmetic[i].metric == metric;
    return metric != NO_METRIC && (is_plain || (takes_text && has_text));
}
