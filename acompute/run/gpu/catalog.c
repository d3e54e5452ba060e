#include "acompute/run/gpu/catalog.h"

#include "common/install.h"

#include <cupti_profiler_host.h>
#include <dlfcn.h>
#include <string.h>

#define HOST_FUNCTIONS(X)                                                                          \
    X(GetSupportedChips)                                                                           \
    X(Initialize)                                                                                  \
    X(Deinitialize)                                                                                \
    X(GetBaseMetrics)                                                                              \
    X(GetSubMetrics)                                                                               \
    X(GetMetricProperties)

#define PARAMETERS(function, name, ...)                                                            \
    CUpti_Profiler_Host_##function##_Params name = {                                               \
        CUpti_Profiler_Host_##function##_Params_STRUCT_SIZE, NULL, __VA_ARGS__}

struct Catalog {
#define X(name) __typeof__(&cuptiProfilerHost##name) name;
    HOST_FUNCTIONS(X)
#undef X
    CUpti_Profiler_Host_Object *host;
    GStringChunk *texts;
    GPtrArray *bases[CUPTI_METRIC_TYPE__COUNT], *suffixes[CUPTI_METRIC_TYPE__COUNT];
    GHashTable *types; // One more than each base's CUpti_MetricType.
};

const char *catalog_chip_for(int capability)
{
    static const struct {
        int capability;
        const char *chip;
    } chips[] = {{70, "GV100"},  {72, "GV11B"},  {75, "TU102"}, {80, "GA100"},  {86, "GA102"},
                 {87, "GA10B"},  {89, "AD102"},  {90, "GH100"}, {100, "GB100"}, {103, "GB110"},
                 {110, "GB10B"}, {120, "GB202"}, {121, "GB20B"}};
    for (size_t i = 0; i < G_N_ELEMENTS(chips); i++) {
        if (chips[i].capability == capability)
            return chips[i].chip;
    }
    return NULL;
}

// hgpti knows where to look.
static bool load_cupti(Catalog *catalog, GError **error)
{
    g_autofree char *path = install_library_path(HGPTI_FILE, error);
    if (!path)
        return false;
    void *hgpti = dlopen(path, RTLD_LAZY);
    bool (*describe)(char *, size_t) = hgpti ? dlsym(hgpti, "asight_describe_cupti") : NULL;
    void *(*find)(const char *) = hgpti ? dlsym(hgpti, "asight_loaded_cupti_function") : NULL;
    char text[2 * PATH_MAX];
    if (!describe || !find || !describe(text, sizeof text)) {
        fail(error, "%s", describe && find ? text : dlerror());
        return false;
    }
#define X(name) (catalog->name = find("cuptiProfilerHost" #name)) &&
    bool has_all = HOST_FUNCTIONS(X) true;
#undef X
    if (!has_all)
        fail(error, "%s cannot list metrics; that takes the CUPTI of CUDA 12.6 or later", text);
    return has_all;
}

static bool start_host(Catalog *catalog, const char *chip, GError **error)
{
    PARAMETERS(GetSupportedChips, chips);
    CUptiResult result = catalog->GetSupportedChips(&chips);
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; !result && i < chips.numChips; i++) {
        g_string_append_printf(names, "%s%s", i ? ", " : "", chips.ppChipNames[i]);
        PARAMETERS(Initialize, host, CUPTI_PROFILER_TYPE_RANGE_PROFILER, chips.ppChipNames[i]);
        if (g_ascii_strcasecmp(chip, host.pChipName) == 0 &&
            !(result = catalog->Initialize(&host))) {
            catalog->host = host.pHostObject;
            return true;
        }
    }
    if (result)
        fail(error, "CUPTI cannot list the metrics of %s (error %d)", chip, result);
    else
        fail_usage(error, "the chip '%s' is not one of %s", chip, names->str);
    return false;
}

static GPtrArray *keep_all(Catalog *catalog, const char *const *texts, size_t count)
{
    GPtrArray *kept = g_ptr_array_new();
    // Those such as TPC.TriageCompute.sm__cycles_active are for sampling over time.
    for (size_t i = 0; i < count; i++) {
        if (!g_ascii_isupper(*texts[i]))
            g_ptr_array_add(kept, g_string_chunk_insert(catalog->texts, texts[i]));
    }
    return kept;
}

Catalog *catalog_open(const char *chip, GError **error)
{
    g_autoptr(Catalog) catalog = g_new0(Catalog, 1);
    catalog->texts = g_string_chunk_new(1 << 16);
    catalog->types = g_hash_table_new(g_str_hash, g_str_equal);
    if (!load_cupti(catalog, error) || !start_host(catalog, chip, error))
        return NULL;
    for (CUpti_MetricType type = 0; type < CUPTI_METRIC_TYPE__COUNT; type++) {
        PARAMETERS(GetBaseMetrics, all, catalog->host, type);
        catalog->GetBaseMetrics(&all);
        GPtrArray *bases = catalog->bases[type] =
            keep_all(catalog, all.ppMetricNames, all.numMetrics);
        // All of one type have the same.
        PARAMETERS(GetSubMetrics, suffixes, catalog->host, type, bases->len ? *bases->pdata : "");
        catalog->GetSubMetrics(&suffixes);
        catalog->suffixes[type] =
            keep_all(catalog, suffixes.ppSubMetrics, suffixes.numOfSubmetrics);
        for (unsigned i = 0; i < bases->len; i++)
            g_hash_table_insert(catalog->types, bases->pdata[i], GINT_TO_POINTER(type + 1));
    }
    return g_steal_pointer(&catalog);
}

void catalog_free(Catalog *catalog)
{
    PARAMETERS(Deinitialize, host, catalog->host);
    for (CUpti_MetricType type = 0; type < CUPTI_METRIC_TYPE__COUNT && catalog->host; type++) {
        g_ptr_array_unref(catalog->bases[type]);
        g_ptr_array_unref(catalog->suffixes[type]);
    }
    if (catalog->host)
        catalog->Deinitialize(&host);
    g_hash_table_unref(catalog->types);
    g_string_chunk_free(catalog->texts);
    g_free(catalog);
}

GPtrArray *catalog_names(Catalog *catalog, CatalogDepth depth)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (CUpti_MetricType type = 0; type < CUPTI_METRIC_TYPE__COUNT; type++) {
        const GPtrArray *bases = catalog->bases[type], *suffixes = catalog->suffixes[type];
        for (unsigned i = 0; i < bases->len; i++) {
            if (depth == CATALOG_BASE)
                g_ptr_array_add(names, g_strdup(bases->pdata[i]));
            for (unsigned j = 0; j < suffixes->len && depth != CATALOG_BASE; j++) {
                const char *suffix = suffixes->pdata[j];
                if (depth == CATALOG_WHOLE || type != CUPTI_METRIC_TYPE_COUNTER ||
                    strrchr(suffix, '.') == suffix)
                    g_ptr_array_add(names, g_strconcat(bases->pdata[i], suffix, NULL));
            }
        }
    }
    return names;
}

bool catalog_has(Catalog *catalog, const char *name)
{
    g_autofree char *base = g_strndup(name, strcspn(name, "."));
    int type = GPOINTER_TO_INT(g_hash_table_lookup(catalog->types, base));
    return type && g_ptr_array_find_with_equal_func(catalog->suffixes[type - 1],
                                                    name + strlen(base), g_str_equal, NULL);
}

static CUpti_Profiler_Host_GetMetricProperties_Params properties_of(Catalog *catalog,
                                                                    const char *name)
{
    g_autofree char *base = g_strndup(name, strcspn(name, "."));
    PARAMETERS(GetMetricProperties, properties, catalog->host, base);
    if (g_hash_table_contains(catalog->types, base))
        catalog->GetMetricProperties(&properties);
    return properties;
}

const char *catalog_description(Catalog *catalog, const char *name)
{
    const char *text = properties_of(catalog, name).pDescription;
    return text ? g_string_chunk_insert_const(catalog->texts, text) : NULL;
}

// CUPTI names the hardware too, as in l2_sector, and joins the factors of a product.
static const char *plain_unit(const char *unit)
{
    static const char *const endings[][2] = {
        {"instruction", "inst"}, {"sector", "sector"}, {"request", "request"}, {"byte", "byte"},
        {"warp", "warp"},        {"thread", "thread"}, {"cycle", "cycle"},     {"nanosecond", "ns"},
        {"percent", "%"},        {"cta", "block"},     {"math_op", "op"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (g_str_has_suffix(unit, endings[i][0]))
            return endings[i][1];
    }
    return "";
}

const char *catalog_unit(Catalog *catalog, const char *name)
{
    const char *given = properties_of(catalog, name).pDimUnit;
    const char *suffix = name + strcspn(name, ".");
    if (!given || strstr(suffix, ".pct"))
        return given ? "%" : NULL;
    g_auto(GStrv) parts = g_strsplit(*given ? given : "none", "/", 2);
    const char *unit = plain_unit(parts[0]), *divisor = parts[1] ? plain_unit(parts[1]) : "";
    bool is_clock = g_str_equal(unit, "cycle");
    if (g_str_has_suffix(suffix, ".per_second"))
        divisor = "s";
    else if (strstr(suffix, ".per_cycle") || g_str_has_suffix(suffix, ".peak_sustained"))
        divisor = strstr(parts[0], "cycle") ? "" : "cycle";
    g_autofree char *text = is_clock && g_str_equal(divisor, "s")
                                ? g_strdup("hz")
                                : g_strconcat(unit, *divisor ? "/" : "", divisor, NULL);
    return g_string_chunk_insert_const(catalog->texts, text);
}
