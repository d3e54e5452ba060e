#include "acompute/picker.h"

#include "common/table_text.h"
#include "report/compute/amounts.h"

#include <string.h>

#define REGEX_PREFIX "regex:"

enum {
    MAX_LISTED = 20,
    MAX_NAME_WIDTH = 200,
};

bool picker_init(Picker *picker, const RunSettings *settings, GError **error)
{
    *picker = (Picker){settings->kernel_name,      NULL,
                       settings->kernel_name_base, settings->devices,
                       settings->launch_skip,      settings->launch_count};
    if (settings->kernel_id && !(picker->kernel_id = kernel_id_new(settings, error)))
        return false;
    if (!picker->name || !g_str_has_prefix(picker->name, REGEX_PREFIX))
        return true;
    g_autoptr(GError) cause = NULL;
    picker->regex = g_regex_new(picker->name + strlen(REGEX_PREFIX), G_REGEX_RAW, 0, &cause);
    return picker->regex || fail_usage(error, "--kernel-name: %s", cause->message);
}

void picker_clear(Picker *picker)
{
    g_clear_pointer(&picker->regex, g_regex_unref);
    g_clear_pointer(&picker->kernel_id, kernel_id_free);
}

const char *kernel_name_in(const Kernel *kernel, KernelNameBase base)
{
    return base == KERNEL_NAME_FUNCTION  ? kernel->short_name
           : base == KERNEL_NAME_MANGLED ? kernel->mangled
                                         : kernel->name;
}

static bool matches(const Picker *picker, const Launch *launch)
{
    bool is_on_device =
        launch->device >= 0 && launch->device < 64 && (picker->devices >> launch->device & 1);
    if (picker->devices && !is_on_device)
        return false;
    if (picker->kernel_id && !kernel_id_passes(picker->kernel_id, launch->kernel->mangled,
                                               launch->context, launch->stream))
        return false;
    const char *name = kernel_name_in(launch->kernel, picker->base);
    if (picker->regex)
        return g_regex_match(picker->regex, name, 0, NULL);
    // The summary's own spelling of a kernel should work too.
    return !picker->name || g_str_equal(picker->name, name) ||
           g_str_equal(picker->name, launch->kernel->label);
}

void picker_rewind(Picker *picker, ComputeReport *report)
{
    picker->matched = 0;
    kernel_id_rewind(picker->kernel_id);
    compute_report_rewind(report);
}

const Launch *picker_next(Picker *picker, ComputeReport *report)
{
    while (!picker->count || picker->matched < picker->skip + picker->count) {
        const Launch *launch = compute_report_next(report);
        if (!launch || (matches(picker, launch) && picker->matched++ >= picker->skip))
            return launch;
    }
    return NULL;
}

char *picker_explain(Picker *picker, ComputeReport *report)
{
    if (picker->matched)
        return g_strdup_printf("--launch-skip passed over all %s launches that match",
                               amount_count((double)picker->matched).text);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GString *text = g_string_new("no launch matches. The report's kernels are:");
    compute_report_rewind(report);
    for (const Launch *launch; (launch = compute_report_next(report));) {
        const char *name = kernel_name_in(launch->kernel, picker->base);
        if (g_hash_table_add(seen, (char *)name) && g_hash_table_size(seen) <= MAX_LISTED)
            text_append_printable(g_string_append(text, "\n  "), name, MAX_NAME_WIDTH, "...");
    }
    if (g_hash_table_size(seen) > MAX_LISTED)
        g_string_append_printf(text, "\n  and %u more", g_hash_table_size(seen) - MAX_LISTED);
    if (!g_hash_table_size(seen))
        g_string_assign(text, "the report holds no launch");
    return g_string_free(text, FALSE);
}
