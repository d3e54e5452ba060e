#include "report/view/kernel_list.h"

#include "report/view/kernel_charts.h"

#include <math.h>
#include <string.h>

#define ROW(list, index) (&g_array_index((list)->rows, LaunchRow, index))

static LaunchRow row_of_launch(const Launch *launch)
{
    Roofline roofline = roofline_of(launch);
    const RoofPoint *point = &roofline.points[roofline.main];
    LaunchRow row = {
        .id = launch->id,
        .kernel = launch->kernel,
        .ranges = launch->ranges,
        .problem = launch->problem,
        .device = launch->device,
        .pid = launch->pid,
        .weight = launch_weight(launch),
        .duration = launch_number(launch, HARDWARE_DURATION),
        .compute = launch_number(launch, HARDWARE_SM_THROUGHPUT),
        .memory = launch_number(launch, HARDWARE_MEMORY_THROUGHPUT),
        .occupancy = launch_number(launch, METRIC_OCCUPANCY),
        .achieved = launch_number(launch, HARDWARE_ACHIEVED_OCCUPANCY),
        .registers = launch_number(launch, METRIC_REGISTERS),
        .intensity = point->intensity,
        .rate = isnan(point->rate) ? point->ceiling : point->rate,
        .is_assembled = launch->values[HARDWARE_SM_THROUGHPUT].assembled_from > 1 ||
                        launch->values[HARDWARE_MEMORY_THROUGHPUT].assembled_from > 1,
    };
    memcpy(row.grid, launch->grid, sizeof row.grid);
    memcpy(row.block, launch->block, sizeof row.block);
    return row;
}

static bool is_near(double one, double other, double slack)
{
    return fabs(one - other) <= slack * fabs(one) || (isnan(one) && isnan(other));
}

static bool has_same_limit(const LaunchRow *row, const LaunchRow *earlier, double slack)
{
    return row->kernel == earlier->kernel && row->problem == earlier->problem &&
           is_near(row->weight, earlier->weight, slack) &&
           is_near(row->compute, earlier->compute, slack) &&
           is_near(row->memory, earlier->memory, slack) &&
           memcmp(row->grid, earlier->grid, sizeof row->grid) == 0 &&
           memcmp(row->block, earlier->block, sizeof row->block) == 0;
}

static const char *limit_of(ComputeReport *report, const Launch *launch, RuleMask bound)
{
    g_autoptr(GPtrArray) advice = rules_apply(report, launch, bound);
    const Advice *first = advice->len ? advice->pdata[0] : NULL;
    return first && first->kind == ADVICE_VERDICT ? first->title : NULL;
}

int launch_list_find(const LaunchList *list, int64_t id)
{
    unsigned low = 0, high = list->rows->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (ROW(list, middle)->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return (int)low;
}

LaunchList *launch_list_read(ComputeReport *report, bool (*proceed)(void *data, size_t launches),
                             void *data, GError **error)
{
    g_autoptr(LaunchList) list = g_new(LaunchList, 1);
    *list = (LaunchList){g_array_new(FALSE, FALSE, sizeof(LaunchRow)), NULL, g_ptr_array_new()};
    RuleMask bound = 0;
    rules_choose(&bound, "bound", NULL);
    SummaryBuilder *builder = summary_begin(report, ALL_RULES);
    g_autoptr(GHashTable) last_judged = g_hash_table_new(NULL, NULL); // Row + 1, by original.
    bool is_wanted = true;
    compute_report_rewind(report);
    for (const Launch *launch; is_wanted && (launch = compute_report_next(report));) {
        LaunchRow row = row_of_launch(launch);
        void *original = GSIZE_TO_POINTER(launch->original);
        unsigned judged = GPOINTER_TO_UINT(g_hash_table_lookup(last_judged, original));
        if (judged && has_same_limit(&row, ROW(list, judged - 1), summary_slack(list->rows->len))) {
            row.limit = ROW(list, judged - 1)->limit;
        } else {
            row.limit = limit_of(report, launch, bound);
            g_hash_table_insert(last_judged, original, GUINT_TO_POINTER(list->rows->len + 1));
        }
        summary_add(builder, launch);
        g_array_append_val(list->rows, row);
        is_wanted = !proceed || proceed(data, list->rows->len);
    }
    list->summary = summary_finish(builder);
    for (unsigned i = 0; i < list->summary->kernels->len; i++) {
        const KernelSummary *kernel = list->summary->kernels->pdata[i];
        g_ptr_array_extend(list->problems, kernel->problems, NULL, NULL);
    }
    g_ptr_array_sort(list->problems, folded_by_saving);
    bool is_whole = is_wanted ? compute_report_check(report, error) : fail(error, "it was closed");
    return is_whole ? g_steal_pointer(&list) : NULL;
}

void launch_list_free(LaunchList *list)
{
    if (!list)
        return;
    g_array_unref(list->rows);
    g_ptr_array_unref(list->problems);
    summary_free(list->summary);
    g_free(list);
}

static ColumnStyle shown_if(bool is_shown, ColumnStyle style)
{
    return is_shown ? style : SHOW_HIDDEN;
}

static Cell share_cell(const Summary *summary, double weight)
{
    return cell_real(100 * weight / summary->weight, 1);
}

// Columns that would be empty, or the same in every row, are left out.
typedef struct {
    bool throughput, achieved, assembled, ranges, devices, processes;
} Variety;

static Variety variety_of(const LaunchList *list)
{
    Variety variety = {0};
    for (unsigned i = 0; i < list->rows->len; i++) {
        const LaunchRow *row = ROW(list, i);
        variety.throughput |= !isnan(row->compute) || !isnan(row->memory);
        variety.achieved |= !isnan(row->achieved);
        variety.assembled |= row->is_assembled;
        variety.ranges |= row->ranges != NULL;
        variety.devices |= row->device != ROW(list, 0)->device;
        variety.processes |= row->pid != ROW(list, 0)->pid;
    }
    return variety;
}

Sheet *launch_list_sheet(const LaunchList *list, const HeldLaunch *baseline)
{
    const Summary *summary = list->summary;
    Variety has = variety_of(list);
    // An estimate cannot be set against a measured time.
    bool is_comparable = baseline && summary->is_timed == !isnan(launch_number(&baseline->launch,
                                                                               HARDWARE_DURATION));
    double base = is_comparable ? launch_weight(&baseline->launch) : NAN;
    const SheetColumn columns[] = {
        {"ID", SHOW_ID},
        {"Kernel", SHOW_NAME},
        {has.assembled ? "Duration *" : "Duration", shown_if(summary->is_timed, SHOW_TIME)},
        {"Est. work", shown_if(summary->is_weighed && !summary->is_timed, SHOW_PERCENT)},
        {"× baseline", shown_if(base > 0, SHOW_NUMBER)},
        {"Limit", SHOW_TEXT},
        {has.assembled ? "Compute *" : "Compute", shown_if(has.throughput, SHOW_PERCENT)},
        {has.assembled ? "Memory *" : "Memory", shown_if(has.throughput, SHOW_PERCENT)},
        {has.achieved ? has.assembled ? "Occupancy *" : "Occupancy" : "Max occupancy",
         SHOW_PERCENT},
        {"Regs", SHOW_NUMBER},
        {"Grid", SHOW_TEXT},
        {"Block", SHOW_TEXT},
        {"GPU", shown_if(has.devices, SHOW_ID)},
        {"Process", shown_if(has.processes, SHOW_ID)},
        {"Ranges", shown_if(has.ranges, SHOW_TEXT)},
        {"Full name", SHOW_HIDDEN},
    };
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    for (unsigned i = 0; i < list->rows->len; i++) {
        const LaunchRow *row = ROW(list, i);
        Figure grid = figure_of_shape(row->grid), block = figure_of_shape(row->block);
        sheet_add(sheet,
                  (Cell[]){cell_integer(row->id), cell_text(row->kernel->label),
                           cell_real(row->duration, 0), share_cell(summary, row->weight),
                           cell_real(row->weight / base, 2),
                           cell_text(row->problem ? "Incomplete" : row->limit),
                           cell_real(row->compute, 1), cell_real(row->memory, 1),
                           cell_real(has.achieved ? row->achieved : row->occupancy, 1),
                           cell_real(row->registers, 0), cell_text(grid.text),
                           cell_text(block.text), cell_integer(row->device), cell_integer(row->pid),
                           cell_text(row->ranges), cell_text(row->kernel->name)});
    }
    return sheet;
}

Sheet *launch_list_brief_sheet(const LaunchList *list)
{
    const Summary *summary = list->summary;
    const SheetColumn columns[] = {
        {"ID", SHOW_ID},
        {"Kernel", SHOW_NAME},
        {"Duration", shown_if(summary->is_timed, SHOW_TIME)},
        {"Est. work", shown_if(summary->is_weighed && !summary->is_timed, SHOW_PERCENT)},
    };
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    for (unsigned i = 0; i < list->rows->len; i++) {
        const LaunchRow *row = ROW(list, i);
        sheet_add(sheet, (Cell[]){cell_integer(row->id), cell_text(row->kernel->label),
                                  cell_real(row->duration, 0), share_cell(summary, row->weight)});
    }
    return sheet;
}

Sheet *launch_list_kernel_sheet(const LaunchList *list)
{
    const Summary *summary = list->summary;
    const SheetColumn columns[] = {
        {"Kernel", SHOW_NAME},
        {"Launches", SHOW_NUMBER},
        {summary->is_timed ? "Time" : "Est. work", shown_if(summary->is_weighed, SHOW_PERCENT)},
        {"Total", shown_if(summary->is_timed, SHOW_TIME)},
        {"Mean", shown_if(summary->is_timed, SHOW_TIME)},
        {"Limit", SHOW_TEXT},
        {"Change first", SHOW_TEXT},
        {"Full name", SHOW_HIDDEN},
    };
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    for (unsigned i = 0; i < summary->kernels->len; i++) {
        const KernelSummary *kernel = summary->kernels->pdata[i];
        const FoldedAdvice *first = kernel->problems->len ? kernel->problems->pdata[0] : NULL;
        sheet_add(sheet,
                  (Cell[]){cell_text(kernel->kernel->label), cell_integer(kernel->launch_count),
                           share_cell(summary, kernel->weight), cell_real(kernel->weight, 0),
                           cell_real(kernel->weight / (double)kernel->launch_count, 0),
                           cell_text(kernel->verdict ? kernel->verdict->title : NULL),
                           cell_text(first ? first->advice->title : NULL),
                           cell_text(kernel->kernel->name)});
    }
    return sheet;
}
