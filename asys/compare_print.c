#include "asys/compare.h"

#include "asys/analyze.h"
#include "asys/overview_text.h"
#include "common/json_writer.h"

#include <math.h>

enum {
    NAME_WIDTH = 40,
    FORMAT_VERSION = 1,
};

static const char *const verdict_keys[] = {
    [WITHIN_NOISE] = "within_noise",
    [SLOWER] = "slower",
    [FASTER] = "faster",
};

static Figure signed_time(double time)
{
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%s%s",
               fabs(time) < 0.5 ? ""
               : time < 0       ? "-"
                                : "+",
               figure_time(fabs(time)).text);
    return figure;
}

char *describe_time_change(const Change *change)
{
    double amount = change->new - change->old;
    if (change->old <= 0)
        return g_strdup(signed_time(amount).text);
    return g_strdup_printf("%s (%+.1f%%)", signed_time(amount).text, 100 * amount / change->old);
}

static bool has_rule(const Analysis *analysis, const Finding *finding)
{
    for (size_t i = 0; i < analysis->findings->len; i++) {
        const Finding *other = analysis->findings->pdata[i];
        if (other->rule == finding->rule && !g_strcmp0(other->cause, finding->cause))
            return true;
    }
    return false;
}

static void print_run(FILE *out, const char *label, const char *path, const Analysis *analysis)
{
    g_autofree char *steps = describe_steps(analysis_main_lane(analysis));
    g_autofree char *text = g_strconcat(path, ": ", steps, NULL);
    print_paragraph(out, label, text);
}

static void print_verdict(const Difference *difference, FILE *out)
{
    bool by_mean = difference->median.verdict != difference->verdict;
    const Change *step = by_mean ? &difference->mean : &difference->median;
    g_autofree char *amount = describe_time_change(step);
    g_autoptr(GString) text = g_string_new(NULL);
    const char *subject = !analysis_main_lane(difference->new)->step_source ? "run"
                          : by_mean                                         ? "mean step"
                                                                            : "median step";
    g_string_printf(text, "The %s changed by %s, %s the noise of %s.", subject, amount,
                    step->verdict == WITHIN_NOISE ? "within" : "beyond",
                    figure_time(step->noise).text);
    if (!difference->knows_noise)
        g_string_append(
            text, " That is only the --noise setting, as there are no steps to measure it by.");
    const Change *use = difference_main_use(difference);
    const Change *range = difference_main_change(difference, difference->ranges);
    const Change *kernel = difference_main_change(difference, difference->kernels);
    if (use) {
        Use index = use - difference->uses;
        g_string_append_printf(text, " The largest part is %s%s: %s.",
                               index >= FIRST_IDLE ? "idle time for " : "", use_names[index].title,
                               signed_time(use->new - use->old).text);
        if (range && *range->name)
            g_string_append_printf(text, " The range '%s' has %s.", range->name,
                                   signed_time(range->new - range->old).text);
        if (kernel && index < FIRST_IDLE)
            g_string_append_printf(text, " '%s' has %s.", kernel->name,
                                   signed_time(kernel->new - kernel->old).text);
    }
    fputc('\n', out);
    print_paragraph(out,
                    step->verdict == SLOWER   ? "Slower"
                    : step->verdict == FASTER ? "Faster"
                                              : "Same",
                    text->str);
}

static void print_heading(FILE *out, const char *title, const char *last)
{
    fputc('\n', out);
    print_line(out, "%-*s %9s %9s %10s %9s  %s", NAME_WIDTH + 2, title, "Old", "New", "Change",
               "Noise", last);
}

static void print_row(FILE *out, const char *name, const Change *change, const char *last)
{
    fputs("  ", out);
    print_fitted(out, name, NAME_WIDTH);
    print_line(out, " %9s %9s %10s %9s  %s", figure_time(change->old).text,
               figure_time(change->new).text, signed_time(change->new - change->old).text,
               figure_time(change->noise).text, last);
}

static const char *remark_on(const Change *change)
{
    return change->verdict == WITHIN_NOISE ? "" : verdict_keys[change->verdict];
}

static void print_split(const Difference *difference, FILE *out)
{
    print_heading(out, "Step", "");
    print_row(out, "median", &difference->median, remark_on(&difference->median));
    print_row(out, "mean", &difference->mean, remark_on(&difference->mean));
    for (Use use = 0; use < USE_COUNT; use++) {
        const Change *change = &difference->uses[use];
        if (use == FIRST_IDLE)
            print_row(out, "  idle", &difference->idle, remark_on(&difference->idle));
        g_autofree char *name =
            g_strconcat(use < FIRST_IDLE ? "  " : "    ", use_names[use].title, NULL);
        if (MAX(change->old, change->new) > difference->mean.old / 200)
            print_row(out, name, change, remark_on(change));
    }
}

static Figure remark_on_range(const Change *change)
{
    return signed_time(change->idle_change);
}

static Figure remark_on_kernel(const Change *change)
{
    Figure figure;
    if (fabs(change->new_count - change->old_count) < 0.05)
        g_snprintf(figure.text, sizeof figure.text, "%.5g", round(change->new_count * 10) / 10);
    else
        g_snprintf(figure.text, sizeof figure.text, "%.5g to %.5g",
                   round(change->old_count * 10) / 10, round(change->new_count * 10) / 10);
    return figure;
}

static void print_changes(FILE *out, const GArray *changes, size_t limit,
                          Figure (*remark)(const Change *))
{
    size_t shown = 0;
    Change rest = {0};
    for (size_t i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        if (change->verdict != WITHIN_NOISE && shown < limit) {
            print_row(out, range_or_none(change->name), change, remark(change).text);
            shown++;
        } else {
            rest.old += change->old;
            rest.new += change->new;
        }
    }
    g_autofree char *name =
        g_strdup_printf(shown == limit ? "%zu more" : "%zu within noise", changes->len - shown);
    if (shown < changes->len)
        print_line(out, "  %-*s %9s %9s %10s", NAME_WIDTH, name, figure_time(rest.old).text,
                   figure_time(rest.new).text, signed_time(rest.new - rest.old).text);
}

static void print_findings(FILE *out, const char *label, const Analysis *having,
                           const Analysis *lacking, bool *has_begun)
{
    for (size_t i = 0; i < having->findings->len; i++) {
        const Finding *finding = having->findings->pdata[i];
        if (has_rule(lacking, finding))
            continue;
        g_autofree char *stake = describe_stake(finding);
        g_autofree char *text =
            g_strdup_printf("%s (%s): %s", finding->title, finding->rule, stake);
        fputs(*has_begun ? "" : "\n", out);
        *has_begun = true;
        print_paragraph(out, label, text);
    }
}

void difference_print_text(const Difference *difference, char *const *paths, size_t rows, FILE *out)
{
    print_run(out, "Old", paths[0], difference->old);
    print_run(out, "New", paths[1], difference->new);
    print_verdict(difference, out);
    print_split(difference, out);
    print_heading(out, "Ranges", "Of it, idle");
    print_changes(out, difference->ranges, rows, remark_on_range);
    if (difference->kernels->len) {
        print_heading(out, "Kernels and copies", "Launches");
        print_changes(out, difference->kernels, rows, remark_on_kernel);
    }
    bool has_begun = false;
    print_findings(out, "Now has", difference->new, difference->old, &has_begun);
    print_findings(out, "Mended", difference->old, difference->new, &has_begun);
}

static void write_change(Json *json, const Change *change)
{
    json_text(json, "name", change->name);
    json_real(json, "old_ns", change->old, 0);
    json_real(json, "new_ns", change->new, 0);
    json_real(json, "change_ns", change->new - change->old, 0);
    json_real(json, "noise_ns", change->noise, 0);
    json_text(json, "verdict", verdict_keys[change->verdict]);
}

static void write_changes(Json *json, const GArray *changes, bool are_kernels)
{
    for (size_t i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        JSON_OBJECT (json, NULL) {
            write_change(json, change);
            if (are_kernels) {
                json_real(json, "old_count", change->old_count, 2);
                json_real(json, "new_count", change->new_count, 2);
            } else {
                json_real(json, "idle_change_ns", change->idle_change, 0);
            }
        }
    }
}

static void write_rules(Json *json, const Analysis *having, const Analysis *lacking)
{
    for (size_t i = 0; i < having->findings->len; i++) {
        const Finding *finding = having->findings->pdata[i];
        if (!has_rule(lacking, finding))
            json_text(json, NULL, finding->rule);
    }
}

static void write_texts(Json *json, const GPtrArray *texts)
{
    for (size_t i = 0; i < texts->len; i++)
        json_text(json, NULL, texts->pdata[i]);
}

void difference_print_json(const Difference *difference, const GateOutcome *outcome, FILE *out)
{
    g_autoptr(Json) json = json_start_stream(out);
    const Change *use = difference_main_use(difference);
    json_number(json, "version", FORMAT_VERSION);
    json_text(json, "verdict", verdict_keys[difference->verdict]);
    json_text(json, "cause", use ? use->name : NULL);
    json_bool(json, "noise_is_measured", difference->knows_noise);
    const Change *totals[] = {&difference->median, &difference->mean, &difference->idle};
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
        JSON_OBJECT (json, totals[i]->name)
            write_change(json, totals[i]);
    }
    JSON_LIST (json, "uses") {
        for (Use each = 0; each < USE_COUNT; each++) {
            JSON_OBJECT (json, NULL)
                write_change(json, &difference->uses[each]);
        }
    }
    JSON_LIST (json, "ranges")
        write_changes(json, difference->ranges, false);
    JSON_LIST (json, "kernels")
        write_changes(json, difference->kernels, true);
    JSON_LIST (json, "new_findings")
        write_rules(json, difference->new, difference->old);
    JSON_LIST (json, "mended_findings")
        write_rules(json, difference->old, difference->new);
    JSON_LIST (json, "failed")
        write_texts(json, outcome->crossed);
    JSON_LIST (json, "unjudged")
        write_texts(json, outcome->unjudged);
    JSON_LIST (json, "notes") {
        write_texts(json, difference->old->notes);
        write_texts(json, difference->new->notes);
    }
}
