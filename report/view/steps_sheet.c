#include "report/view/steps_sheet.h"

#include "report/analysis/difference.h"

#include <math.h>

#define LEAST_NOISE 0.02 // As asys compare has it.

Analysis *analysis_of(Scanner *scanner, const Span *time, GError **error)
{
    g_autoptr(Analysis) analysis =
        analysis_new(&(AnalysisOptions){time, .cancel = scanner_cancel_flag(scanner)});
    if (!analysis_add(analysis, scanner_report(scanner), error))
        return NULL;
    analysis_finish(analysis);
    return g_steal_pointer(&analysis);
}

JobSteps steps_of_job(const Analysis *analysis)
{
    JobSteps job = {0};
    for (guint i = 0; i < analysis->lanes->len; i++) {
        const Lane *lane = analysis->lanes->pdata[i];
        if (!analysis_counts_lane(analysis, lane))
            continue;
        split_add(&job.split, &lane->split);
        job.step_count += lane->steady_count;
        job.lane_count++;
    }
    return job;
}

Sheet *steps_sheet(const Analysis *analysis)
{
    enum {
        FIRST_USE = 5
    };
    static const char *const kinds[] = {
        [STEP_TYPICAL] = "", [STEP_OUTLIER] = "outlier", [STEP_WARM_UP] = "warm-up"};
    SheetColumn columns[FIRST_USE + USE_COUNT] = {
        {"Where"}, {"Step", SHOW_ID}, {"Kind"}, {"Start", SHOW_INSTANT}, {"Duration", SHOW_TIME}};
    for (Use use = 0; use < USE_COUNT; use++)
        columns[FIRST_USE + use] = (SheetColumn){use_names[use].title, SHOW_HIDDEN};
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < analysis->lanes->len; i++) {
        const Lane *lane = analysis->lanes->pdata[i];
        for (guint n = 0; analysis_counts_lane(analysis, lane) && n < lane->steps->len; n++) {
            const LaneStep *step = &g_array_index(lane->steps, LaneStep, n);
            Cell cells[FIRST_USE + USE_COUNT] = {
                cell_text(lane->label), cell_integer(step->number), cell_text(kinds[step->kind]),
                cell_integer(step->span.start), cell_integer(span_length(step->span))};
            for (Use use = 0; use < USE_COUNT; use++) {
                cells[FIRST_USE + use] = cell_integer(step->split.time[use]);
                if (step->split.time[use])
                    sheet->columns[FIRST_USE + use].style = SHOW_TIME;
            }
            sheet_add(sheet, cells);
        }
    }
    return sheet;
}

static void add_change(Sheet *sheet, const char *kind, const char *name, const Change *change)
{
    static const char *const verdicts[] = {
        [WITHIN_NOISE] = "within noise", [SLOWER] = "slower", [FASTER] = "faster"};
    if (!change->old && !change->new)
        return;
    double difference = change->new - change->old;
    sheet_add(sheet, (Cell[]){cell_text(kind), cell_text(*name ? name : "(none)"),
                              cell_real(change->old, 0), cell_real(change->new, 0),
                              cell_real(difference, 0),
                              cell_real(change->old ? 100 * difference / change->old : NAN, 1),
                              cell_real(change->noise, 0), cell_text(verdicts[change->verdict])});
}

static void add_changes(Sheet *sheet, const char *kind, const GArray *changes)
{
    for (guint i = 0; i < changes->len; i++)
        add_change(sheet, kind, g_array_index(changes, Change, i).name,
                   &g_array_index(changes, Change, i));
}

Sheet *steps_sheet_compare(const Analysis *baseline, const Analysis *analysis, GError **error)
{
    static const SheetColumn columns[] = {
        {"Part"},
        {"Name", SHOW_NAME},
        {"Baseline", SHOW_TIME},
        {"This report", SHOW_TIME},
        {"Change", SHOW_TIME},
        {"Change in %", SHOW_NUMBER},
        {"Noise", SHOW_TIME},
        {"Verdict"},
    };
    g_auto(Difference) difference = {0};
    if (!difference_find(&difference, baseline, analysis, LEAST_NOISE, error))
        return NULL;
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    add_change(sheet, "Step", "median", &difference.median);
    add_change(sheet, "Step", "mean", &difference.mean);
    for (Use use = 0; use < USE_COUNT; use++)
        add_change(sheet, use < FIRST_IDLE ? "Busy" : "Idle", use_names[use].title,
                   &difference.uses[use]);
    add_changes(sheet, "Range", difference.ranges);
    add_changes(sheet, "Kernel", difference.kernels);
    return sheet;
}
