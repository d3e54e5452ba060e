#include "report/view/kernel_launch.h"

#include "report/compute/format.h"

#include <math.h>
#include <string.h>

// A smaller change is within the noise of a measurement, and is not called better or worse.
#define TELLING_CHANGE 0.01

KernelFile *kernel_file_open(const char *path, GError **error)
{
    ComputeReport *report = compute_report_open(path, error);
    if (!report)
        return NULL;
    KernelFile *file = g_atomic_rc_box_new(KernelFile);
    *file = (KernelFile){report, g_filename_display_basename(path),
                         g_ptr_array_new_with_free_func(g_free)};
    return file;
}

void kernel_file_search(KernelFile *file, const char *folder)
{
    g_ptr_array_add(file->source_folders, g_strdup(folder));
    compute_report_search(file->report, file->source_folders);
}

static void clear_file(void *data)
{
    KernelFile *file = data;
    compute_report_close(file->report);
    g_ptr_array_unref(file->source_folders);
    g_free(file->title);
}

void kernel_file_unref(KernelFile *file)
{
    if (file)
        g_atomic_rc_box_release_full(file, clear_file);
}

// The copy's instructions and counts are one allocation.
static Listing hold_listing(HeldLaunch *held, const Listing *listing)
{
    size_t total = 0;
    for (unsigned i = 0; i < listing->count; i++)
        total += listing->instructions[i].count_count;
    Instruction *copies = g_malloc(listing->count * sizeof *copies + (total + 1) * sizeof(Count));
    Count *counts = (Count *)(copies + listing->count);
    for (unsigned i = 0; i < listing->count; i++) {
        const Instruction *instruction = &listing->instructions[i];
        copies[i] = *instruction;
        copies[i].counts = counts;
        for (unsigned n = 0; n < instruction->count_count; n++)
            *counts++ = instruction->counts[n];
        if (!instruction->file || g_hash_table_contains(held->sources, instruction->file))
            continue;
        HeldSource *source = g_new(HeldSource, 1);
        source->lines =
            compute_report_source(held->file->report, instruction->file, &source->why_not);
        g_hash_table_insert(held->sources, (char *)instruction->file, source);
    }
    return (Listing){copies, listing->count, listing->place_count};
}

HeldLaunch *held_launch_read(KernelFile *file, int64_t id, GError **error)
{
    ComputeReport *report = file->report;
    compute_report_seek(report, id);
    const Launch *launch = compute_report_next(report);
    if (!launch || launch->id != id) {
        if (compute_report_check(report, error))
            fail(error, "%s has no launch %" G_GINT64_FORMAT, file->title, id);
        return NULL;
    }
    g_autoptr(HeldLaunch) held = g_atomic_rc_box_new0(HeldLaunch);
    held->file = g_atomic_rc_box_acquire(file);
    held->launch = *launch;
    held->launch.values =
        g_memdup2(launch->values, compute_report_metrics(report)->len * sizeof(Value));
    held->launch.parts = g_array_copy((GArray *)launch->parts);
    held->advice = rules_apply(report, launch, ALL_RULES);
    held->sources = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    held->listing = hold_listing(held, compute_report_listing(report, launch));
    held->uncounted = hold_listing(held, launch_is_from_gpu(launch)
                                             ? compute_report_ptx(report, launch)
                                             : compute_report_sass(report, launch->kernel));
    return compute_report_check(report, error) ? g_steal_pointer(&held) : NULL;
}

HeldLaunch *held_launch_ref(HeldLaunch *held)
{
    return held ? g_atomic_rc_box_acquire(held) : NULL;
}

static void clear_launch(void *data)
{
    HeldLaunch *held = data;
    g_free((Value *)held->launch.values);
    g_array_unref((GArray *)held->launch.parts);
    g_ptr_array_unref(held->advice);
    g_free((Instruction *)held->listing.instructions);
    g_free((Instruction *)held->uncounted.instructions);
    g_hash_table_unref(held->sources);
    kernel_file_unref(held->file);
}

void held_launch_unref(HeldLaunch *held)
{
    if (held)
        g_atomic_rc_box_release_full(held, clear_launch);
}

const char *held_source_line(const HeldLaunch *held, const char *path, int64_t line)
{
    const HeldSource *source = g_hash_table_lookup(held->sources, path);
    bool exists = source && source->lines && line >= 1 && line <= source->lines->len;
    return exists ? source->lines->pdata[line - 1] : NULL;
}

unsigned held_launch_missing_sources(const HeldLaunch *held)
{
    unsigned count = 0;
    GHashTableIter sources;
    g_hash_table_iter_init(&sources, held->sources);
    for (void *source; g_hash_table_iter_next(&sources, NULL, &source);)
        count += !((HeldSource *)source)->lines;
    return count;
}

bool held_launch_lacks_problem(const HeldLaunch *held, const Advice *problem)
{
    for (unsigned i = 0; i < held->advice->len; i++) {
        const Advice *own = held->advice->pdata[i];
        if (own->rule == problem->rule &&
            (own->kind == ADVICE_UNCHECKED ||
             (own->kind == ADVICE_PROBLEM && g_str_equal(own->title, problem->title))))
            return false;
    }
    return true;
}

// Readings

static Reading read_value(const HeldLaunch *held, MetricId metric, const Value *value)
{
    ComputeReport *report = held->file->report;
    Reading reading = {
        .number = value_number(value),
        .text = value->cell.type == CELL_TEXT ? value->cell.text : NULL,
        .name = compute_report_metrics(report)->pdata[metric],
        .unit = compute_report_unit(report, metric),
        .assembled_from = value->assembled_from,
    };
    bool needs_gpu = metric >= BUILTIN_METRIC_COUNT && g_str_equal(held->launch.backend, "builtin");
    if (value->cell.type == CELL_MISSING)
        reading.why_not = value->reason       ? value->reason
                          : needs_gpu         ? "it needs a GPU"
                          : value->is_present ? "the report gives no reason"
                                              : "it was not collected";
    return reading;
}

Reading reading_of(const HeldLaunch *held, MetricId metric)
{
    if (held && metric != NO_METRIC)
        return read_value(held, metric, &held->launch.values[metric]);
    bool needs_gpu = held && g_str_equal(held->launch.backend, "builtin");
    return (Reading){NAN, NULL, needs_gpu ? "it needs a GPU" : "it was not collected", "", ""};
}

Reading reading_named(const HeldLaunch *held, const char *name)
{
    return reading_of(held,
                      held ? compute_report_find_metric(held->file->report, name) : NO_METRIC);
}

Figure figure_in_unit(double number, const char *unit)
{
    static const char *const scaled[][2] = {
        {"byte", "B"}, {"byte/s", "B/s"}, {"hz", "Hz"}, {"flop/s", "FLOP/s"}, {"op/s", "OP/s"},
    };
    if (isnan(number))
        return (Figure){"n/a"};
    if (g_str_equal(unit, "ns"))
        return units_time(number);
    if (g_str_equal(unit, "%"))
        return units_percent(number);
    // Every byte of these can decide the occupancy.
    if (g_str_equal(unit, "byte/block") || g_str_equal(unit, "byte/thread")) {
        Figure figure = units_real(number, 0);
        g_strlcat(figure.text, " B", sizeof figure.text);
        return figure;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(scaled); i++) {
        if (g_str_equal(unit, scaled[i][0]))
            return units_scaled(number, scaled[i][1]);
    }
    return units_real(number, number == floor(number) || fabs(number) >= 1000 ? 0
                              : fabs(number) < 0.1                            ? 3
                                                                              : 2);
}

Figure reading_figure(Reading reading)
{
    Figure figure = figure_in_unit(reading.number, reading.unit);
    if (reading.text)
        g_strlcpy(figure.text, reading.text, sizeof figure.text);
    if (reading.assembled_from > 1 && !reading.why_not)
        g_strlcat(figure.text, " *", sizeof figure.text);
    return figure;
}

Figure figure_of_shape(const int64_t shape[3])
{
    Figure figure = units_count(shape[0]);
    for (int axis = 1; axis < (shape[2] != 1 ? 3 : shape[1] != 1 ? 2 : 1); axis++) {
        g_strlcat(figure.text, " × ", sizeof figure.text);
        g_strlcat(figure.text, units_count(shape[axis]).text, sizeof figure.text);
    }
    return figure;
}

Change change_between(double old, double new, const char *unit, Preference preference)
{
    Change change = {0};
    if (isnan(old + new))
        return change;
    if (old == new)
        return (Change){{"="}};
    char *text = change.figure.text;
    size_t size = sizeof change.figure.text;
    const char *sign = new > old ? "+" : "−";
    double step = fabs(new - old), share = step / fabs(old);
    if (g_str_equal(unit, "%")) {
        g_snprintf(text, size, "%s%s pt", sign, units_real(step, 1).text);
        share = step / 100;
    } else if (old == 0) {
        g_strlcpy(text, "was 0", size);
    } else if (new / old >= 2) {
        g_snprintf(text, size, "×%s", units_real(new / old, new / old < 100).text);
    } else {
        g_snprintf(text, size, "%s%s", sign, units_percent(100 * share).text);
    }
    if (share >= TELLING_CHANGE)
        change.merit = new > old ? preference : -preference;
    return change;
}

// Counts of work and of waiting cost time. Most other metrics are good or bad only by their cause.
static Preference preference_of(const char *name)
{
    static const char *const welcome[] = {"hit_rate", "uniform", "_warps_", "warps_active",
                                          "per_inst_executed"};
    static const char *const costly[] = {"stalled", "latency", "sectors_per_request", "spilled"};
    for (size_t i = 0; i < G_N_ELEMENTS(costly); i++) {
        if (strstr(name, costly[i]))
            return LESS_IS_BETTER;
    }
    if (g_str_has_prefix(name, "launch__") || g_str_has_prefix(name, "device__") ||
        strstr(name, "launched"))
        return NEITHER_IS_BETTER;
    for (size_t i = 0; i < G_N_ELEMENTS(welcome); i++) {
        if (strstr(name, welcome[i]))
            return MORE_IS_BETTER;
    }
    return metric_is_additive(name) ? LESS_IS_BETTER : NEITHER_IS_BETTER;
}

Change change_of_readings(Reading old, Reading new)
{
    return change_between(old.number, new.number, new.unit, preference_of(new.name));
}

// Sheets

static Cell reading_cell(Reading reading)
{
    if (isnan(reading.number))
        return cell_text(reading.text ? reading.text : "n/a");
    return reading.number == floor(reading.number) && fabs(reading.number) < 1e18
               ? cell_integer((int64_t)reading.number)
               : cell_real(reading.number, 2);
}

static void add_raw_row(Sheet *sheet, const char *label, Reading reading, Reading old,
                        const char *description)
{
    g_autofree char *note =
        reading.why_not ? g_strdup_printf("Unavailable: %s", reading.why_not)
        : reading.assembled_from > 1
            ? g_strdup_printf("Assembled from %u launches. %s", reading.assembled_from, description)
            : g_strdup(description);
    double percent = old.number == reading.number ? 0 : 100 * (reading.number / old.number - 1);
    sheet_add(sheet, (Cell[]){cell_text(label), reading_cell(reading), cell_text(reading.unit),
                              reading_cell(old), cell_real(isfinite(percent) ? percent : NAN, 1),
                              cell_text(note)});
}

static Reading same_part(const HeldLaunch *held, const char *name, const char *instance)
{
    MetricId metric = held ? compute_report_find_metric(held->file->report, name) : NO_METRIC;
    for (unsigned i = 0; metric != NO_METRIC && i < held->launch.parts->len; i++) {
        const ValuePart *part = &g_array_index(held->launch.parts, ValuePart, i);
        if (part->metric == metric && g_str_equal(part->instance, instance))
            return read_value(held, metric, &part->value);
    }
    return reading_of(held, NO_METRIC);
}

Sheet *named_metrics_sheet(const HeldLaunch *held, const HeldLaunch *baseline)
{
    ColumnStyle compared = baseline ? SHOW_NUMBER : SHOW_HIDDEN;
    const SheetColumn columns[] = {{"Metric", SHOW_NAME},
                                   {"Value", SHOW_NUMBER},
                                   {"Baseline", compared},
                                   {"Change", compared}};
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    const char *asked = compute_report_fact(held->file->report, FACT_METRICS);
    g_auto(GStrv) names = g_strsplit(asked ? asked : "", ",", -1);
    for (char **shown = names; *shown; shown++) {
        g_autofree char *name = metric_unalias(*shown);
        Reading now = reading_named(held, name), old = reading_named(baseline, name);
        g_autofree char *value = now.why_not ? g_strdup_printf("n/a: %s", now.why_not)
                                             : g_strdup(reading_figure(now).text);
        Figure before = reading_figure(old), change = change_of_readings(old, now).figure;
        sheet_add(sheet, (Cell[]){cell_text(*shown), cell_text(value), cell_text(before.text),
                                  cell_text(change.text)});
    }
    return sheet;
}

Sheet *raw_metrics_sheet(const HeldLaunch *held, const HeldLaunch *baseline)
{
    ColumnStyle compared = baseline ? SHOW_NUMBER : SHOW_HIDDEN;
    const SheetColumn columns[] = {{"Metric", SHOW_NAME},    {"Value", SHOW_NUMBER},
                                   {"Unit", SHOW_TEXT},      {"Baseline", compared},
                                   {"Change (%)", compared}, {"Note", SHOW_NAME}};
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    MetricId count = (MetricId)compute_report_metrics(held->file->report)->len;
    for (MetricId metric = 0; metric < count; metric++) {
        Reading reading = reading_of(held, metric);
        if (held->launch.values[metric].is_present)
            add_raw_row(sheet, reading.name, reading, reading_named(baseline, reading.name),
                        metric < KNOWN_METRIC_COUNT ? known_metrics[metric].description : "");
    }
    for (unsigned i = 0; i < held->launch.parts->len; i++) {
        const ValuePart *part = &g_array_index(held->launch.parts, ValuePart, i);
        Reading reading = read_value(held, part->metric, &part->value);
        g_autofree char *label = g_strdup_printf("%s [%s]", reading.name, part->instance);
        add_raw_row(sheet, label, reading, same_part(baseline, reading.name, part->instance), "");
    }
    return sheet;
}
