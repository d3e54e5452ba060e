#include "report/compute/gpus.h"

#include "common/table.h"

#include <string.h>

#define KIB 1024
#define DEFAULT_GPU "H100"

// clang-format off
static const Multiprocessor
    sm_70 = {70, 64, 32,  96 * KIB,   0, 256,  0, 128,  64, 32},
    sm_75 = {75, 32, 16,  64 * KIB,   0, 256,  0, 128,  64,  2},
    sm_80 = {80, 64, 32, 164 * KIB, KIB, 128,  0, 256,  64, 32},
    sm_86 = {86, 48, 16, 100 * KIB, KIB, 128,  0, 128, 128,  2},
    sm_89 = {89, 48, 24, 100 * KIB, KIB, 128,  0, 128, 128,  2},
    sm_90 = {90, 64, 32, 228 * KIB, KIB, 128, 64, 256, 128, 64};

// The SXM model where there is one. A capability stands for the first GPU that has it.
static const Gpu gpus[] = {
    {"V100",    &sm_70,  80, 1530,  900,  6, 125},
    {"T4",      &sm_75,  40, 1590,  320,  4,  65},
    {"A100",    &sm_80, 108, 1410, 2039, 40, 312},
    {"A10",     &sm_86,  72, 1695,  600,  6, 125},
    {"RTX3090", &sm_86,  82, 1695,  936,  6, 142},
    {"L4",      &sm_89,  58, 2040,  300, 48, 121},
    {"L40S",    &sm_89, 142, 2520,  864, 96, 362},
    {"RTX4090", &sm_89, 128, 2520, 1008, 72, 330},
    {"H100",    &sm_90, 132, 1980, 3350, 50, 989},
    {"H200",    &sm_90, 132, 1980, 4800, 50, 989},
};
// clang-format on

const Gpu *gpu_find(const char *name, GError **error)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    for (const char *letter = name ? name : DEFAULT_GPU; *letter; letter++) {
        if (!strchr(" ._-", *letter))
            g_string_append_c(plain, g_ascii_toupper(*letter));
    }
    g_autoptr(GString) names = g_string_new(NULL);
    const char *number = plain->str + (g_str_has_prefix(plain->str, "SM") ? strlen("SM") : 0);
    for (const Gpu *gpu = gpus; gpu < gpus + G_N_ELEMENTS(gpus); gpu++) {
        g_autofree char *capability = g_strdup_printf("%u", gpu->multiprocessor->capability);
        if (g_str_equal(plain->str, gpu->name) || g_str_equal(number, capability))
            return gpu;
        g_string_append_printf(names, "%s, ", gpu->name);
    }
    fail_usage(error, "the GPU '%s' is not known. Choose %sor a capability such as sm_80", name,
               names->str);
    return NULL;
}

void gpus_print(FILE *out)
{
    static const char *const headings[] = {"GPU",           "CC",      "SMs", "Clock (MHz)",
                                           "Memory (GB/s)", "L2 (MiB)"};
    TableSink *table = table_printer_new(out, TABLE_COLUMN, DIALECT_NVIDIA);
    table->begin(table, headings, G_N_ELEMENTS(headings));
    for (const Gpu *gpu = gpus; gpu < gpus + G_N_ELEMENTS(gpus); gpu++)
        table->row(table,
                   (Cell[]){cell_text(gpu->name),
                            cell_real(gpu->multiprocessor->capability / 10.0, 1),
                            cell_integer(gpu->multiprocessor_count), cell_integer(gpu->boost_mhz),
                            cell_integer(gpu->memory_gb_per_second), cell_integer(gpu->l2_mib)});
    table_printer_finish(table);
}
