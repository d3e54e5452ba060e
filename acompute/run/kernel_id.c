#include "acompute/run/kernel_id.h"

#include "common/demangle.h"

#include <string.h>

#define ANY (-1)

typedef struct {
    bool has_name;
    uint64_t invocations;
} Seen;

struct KernelId {
    KernelNameBase base;
    int64_t context, stream;
    GRegex *name, *invocation;
    GHashTable *kernels; // Seen, by mangled name.
};

char *kernel_name_from(const char *mangled, KernelNameBase base)
{
    return base == KERNEL_NAME_FUNCTION    ? demangle_short(mangled)
           : base == KERNEL_NAME_DEMANGLED ? demangle(mangled)
                                           : g_strdup(mangled);
}

static GRegex *whole_match(const char *pattern, GError **error)
{
    g_autofree char *anchored = g_strdup_printf("^(?:%s)$", *pattern ? pattern : ".*");
    return g_regex_new(anchored, G_REGEX_RAW, 0, error);
}

KernelId *kernel_id_new(const RunSettings *settings, GError **error)
{
    g_auto(GStrv) parts = g_regex_split_simple("^(\\d{0,10}):(\\d{0,10}):(regex:|)(.*):([^:]*)$",
                                               settings->kernel_id, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 6) {
        fail_usage(
            error,
            "--kernel-id takes CONTEXT:STREAM:NAME:INVOCATION, as in ::regex:gemm:2, not '%s'",
            settings->kernel_id);
        return NULL;
    }
    KernelId *id = g_new(KernelId, 1);
    *id = (KernelId){
        .base = settings->kernel_name_base,
        .context = *parts[1] ? g_ascii_strtoll(parts[1], NULL, 10) : ANY,
        .stream = *parts[2] ? g_ascii_strtoll(parts[2], NULL, 10) : ANY,
        .kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    g_autoptr(GError) cause = NULL;
    g_autofree char *literal = g_regex_escape_string(parts[4], -1);
    id->name =
        *parts[3] ? g_regex_new(parts[4], G_REGEX_RAW, 0, &cause) : whole_match(literal, &cause);
    if (id->name && (id->invocation = whole_match(parts[5], &cause)))
        return id;
    fail_usage(error, "--kernel-id: %s", cause->message);
    kernel_id_free(id);
    return NULL;
}

void kernel_id_free(KernelId *id)
{
    if (!id)
        return;
    g_clear_pointer(&id->name, g_regex_unref);
    g_clear_pointer(&id->invocation, g_regex_unref);
    g_hash_table_unref(id->kernels);
    g_free(id);
}

void kernel_id_rewind(KernelId *id)
{
    if (id)
        g_hash_table_remove_all(id->kernels);
}

bool kernel_id_passes(KernelId *id, const char *mangled, int64_t context, int64_t stream)
{
    if ((id->context != ANY && id->context != context) ||
        (id->stream != ANY && id->stream != stream))
        return false;
    Seen *seen = g_hash_table_lookup(id->kernels, mangled);
    if (!seen) {
        g_autofree char *name = kernel_name_from(mangled, id->base);
        g_hash_table_insert(id->kernels, g_strdup(mangled), seen = g_new0(Seen, 1));
        seen->has_name = g_regex_match(id->name, name, 0, NULL);
    }
    char number[24];
    g_snprintf(number, sizeof number, "%" G_GUINT64_FORMAT, ++seen->invocations);
    return seen->has_name && g_regex_match(id->invocation, number, 0, NULL);
}
