#include "acompute/run/filter.h"

#include "acompute/run/kernel_id.h"
#include "common/demangle.h"
#include "report/compute/reader.h"

#include <string.h>

#define REGEX_PREFIX "regex:"

enum {
    MOST_NAMES_SHOWN = 30
};

// In the order of the tests.
typedef enum {
    REFUSED_PROCESS,
    REFUSED_PROFILER_OFF,
    REFUSED_DEVICE,
    REFUSED_RANGES,
    REFUSED_NAME,
    REFUSED_ID,
    REFUSED_SKIPPED,
    ACCEPTED,
} Verdict;

// The first few that differ, and whether there were more.
typedef struct {
    GPtrArray *names;
    bool has_more;
} Seen;

struct Filter {
    const RunSettings *settings;
    GRegex *kernel_regex;
    KernelId *kernel_id;
    GPtrArray *includes, *excludes;
    GHashTable *name_matches; // By mangled name.
    Seen kernels, ranges;
    uint64_t counts[ACCEPTED + 1];
};

static bool read_patterns(const GPtrArray *expressions, GPtrArray *patterns, GError **error)
{
    for (unsigned i = 0; expressions && i < expressions->len; i++) {
        RangePattern *pattern = range_pattern_new(expressions->pdata[i], error);
        if (!pattern)
            return false;
        g_ptr_array_add(patterns, pattern);
    }
    return true;
}

Filter *filter_new(const RunSettings *settings, GError **error)
{
    g_autoptr(Filter) filter = g_new(Filter, 1);
    *filter = (Filter){
        .settings = settings,
        .includes = g_ptr_array_new_with_free_func((GDestroyNotify)range_pattern_free),
        .excludes = g_ptr_array_new_with_free_func((GDestroyNotify)range_pattern_free),
        .name_matches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .kernels.names = g_ptr_array_new_with_free_func(g_free),
        .ranges.names = g_ptr_array_new_with_free_func(g_free),
    };
    const char *name = settings->kernel_name;
    g_autoptr(GError) cause = NULL;
    if (name && g_str_has_prefix(name, REGEX_PREFIX) &&
        !(filter->kernel_regex =
              g_regex_new(name + strlen(REGEX_PREFIX), G_REGEX_RAW, 0, &cause))) {
        fail_usage(error, "cannot read the kernel's name: %s", cause->message);
        return NULL;
    }
    if (settings->kernel_id && !(filter->kernel_id = kernel_id_new(settings, error)))
        return NULL;
    if (!read_patterns(settings->range_includes, filter->includes, error) ||
        !read_patterns(settings->range_excludes, filter->excludes, error))
        return NULL;
    return g_steal_pointer(&filter);
}

void filter_free(Filter *filter)
{
    if (filter->kernel_regex)
        g_regex_unref(filter->kernel_regex);
    kernel_id_free(filter->kernel_id);
    g_ptr_array_unref(filter->includes);
    g_ptr_array_unref(filter->excludes);
    g_hash_table_unref(filter->name_matches);
    g_ptr_array_unref(filter->kernels.names);
    g_ptr_array_unref(filter->ranges.names);
    g_free(filter);
}

bool filter_takes_all(const Filter *filter)
{
    const RunSettings *settings = filter->settings;
    return !settings->kernel_name && !settings->kernel_id && !settings->launch_skip &&
           !settings->launch_count && !settings->devices && !settings->is_application_only &&
           !filter->includes->len && !filter->excludes->len;
}

static void note_seen(Seen *seen, const char *name)
{
    if (g_ptr_array_find_with_equal_func(seen->names, name, g_str_equal, NULL))
        return;
    if (seen->names->len < MOST_NAMES_SHOWN)
        g_ptr_array_add(seen->names, g_strdup(name));
    else
        seen->has_more = true;
}

static bool name_matches(Filter *filter, const char *kernel)
{
    void *answer;
    if (g_hash_table_lookup_extended(filter->name_matches, kernel, NULL, &answer))
        return answer;
    const RunSettings *settings = filter->settings;
    g_autofree char *name = kernel_name_from(kernel, settings->kernel_name_base);
    bool matches = filter->kernel_regex
                       ? g_regex_match(filter->kernel_regex, name, 0, NULL)
                       : !settings->kernel_name || g_str_equal(settings->kernel_name, name);
    if (!matches && !filter->kernel_regex && settings->kernel_name_base == KERNEL_NAME_FUNCTION) {
        // As the summary names it, with its template arguments.
        g_autofree char *whole = demangle(kernel);
        g_autofree char *label = kernel_label(whole, name);
        matches = g_str_equal(settings->kernel_name, label);
    }
    g_hash_table_insert(filter->name_matches, g_strdup(kernel), GINT_TO_POINTER(matches));
    note_seen(&filter->kernels, name);
    return matches;
}

static bool any_matches(const GPtrArray *patterns, const Candidate *candidate)
{
    for (unsigned i = 0; i < patterns->len; i++) {
        if (range_pattern_matches(patterns->pdata[i], candidate->ranges, candidate->range_count))
            return true;
    }
    return false;
}

static Verdict judge(Filter *filter, const Candidate *candidate)
{
    const RunSettings *settings = filter->settings;
    bool has_name = name_matches(filter, candidate->kernel);
    if (settings->is_application_only && candidate->is_in_child_process)
        return REFUSED_PROCESS;
    if (!candidate->is_profiling)
        return REFUSED_PROFILER_OFF;
    if (settings->devices &&
        !(candidate->device < 64 && settings->devices >> candidate->device & 1))
        return REFUSED_DEVICE;
    if ((filter->includes->len && !any_matches(filter->includes, candidate)) ||
        any_matches(filter->excludes, candidate))
        return REFUSED_RANGES;
    if (!has_name)
        return REFUSED_NAME;
    if (filter->kernel_id && !kernel_id_passes(filter->kernel_id, candidate->kernel,
                                               candidate->context, candidate->stream))
        return REFUSED_ID;
    return filter->counts[REFUSED_SKIPPED] < settings->launch_skip ? REFUSED_SKIPPED : ACCEPTED;
}

bool filter_accepts(Filter *filter, const Candidate *candidate)
{
    if (filter_is_spent(filter))
        return false;
    Verdict verdict = judge(filter, candidate);
    filter->counts[verdict]++;
    for (size_t i = 0; !filter->counts[ACCEPTED] && i < candidate->range_count; i++) {
        g_autofree char *expression = range_expression(&candidate->ranges[i]);
        note_seen(&filter->ranges, expression);
    }
    return verdict == ACCEPTED;
}

void filter_rewind(Filter *filter)
{
    memset(filter->counts, 0, sizeof filter->counts);
    kernel_id_rewind(filter->kernel_id);
}

bool filter_is_spent(const Filter *filter)
{
    return filter->settings->launch_count &&
           filter->counts[ACCEPTED] >= filter->settings->launch_count;
}

static void append_seen(GString *text, const char *heading, const Seen *seen)
{
    g_string_append_printf(text, "\n%s", heading);
    for (unsigned i = 0; i < seen->names->len; i++)
        g_string_append_printf(text, "\n  %s", (const char *)seen->names->pdata[i]);
    g_string_append(text, seen->has_more ? "\n  and more" : seen->names->len ? "" : " none");
}

char *filter_explain_silence(const Filter *filter)
{
    static const char *const causes[] = {
        [REFUSED_PROCESS] = "in a child process (see --target-processes)",
        [REFUSED_PROFILER_OFF] = "with the profiler off (see --profile-from-start)",
        [REFUSED_DEVICE] = "on another device",
        [REFUSED_RANGES] = "outside the chosen ranges",
        [REFUSED_NAME] = "with another name",
        [REFUSED_ID] = "with another --kernel-id",
        [REFUSED_SKIPPED] = "skipped",
    };
    if (filter->counts[ACCEPTED])
        return NULL;
    if (!filter->kernels.names->len)
        return g_strdup("the program launched no kernel");
    GString *text = g_string_new("no launch matched");
    const char *separator = ": ";
    for (Verdict verdict = 0; verdict < ACCEPTED; verdict++) {
        if (!filter->counts[verdict])
            continue;
        g_string_append_printf(text, "%s%" G_GUINT64_FORMAT " %s", separator,
                               filter->counts[verdict], causes[verdict]);
        separator = ", ";
    }
    append_seen(text, "The kernels seen:", &filter->kernels);
    if (filter->counts[REFUSED_RANGES])
        append_seen(text, "The ranges seen, as expressions:", &filter->ranges);
    return g_string_free(text, FALSE);
}
