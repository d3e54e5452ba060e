#include "report/view/stats_sheet.h"

#include <math.h>
#include <string.h>

typedef struct {
    TableSink sink;
    Sheet *sheet;
} Collector;

static bool cut_suffix(char *text, const char *suffix)
{
    bool has_suffix = g_str_has_suffix(text, suffix);
    if (has_suffix)
        text[strlen(text) - strlen(suffix)] = '\0';
    return has_suffix;
}

static ColumnStyle take_style(char *heading)
{
    if (cut_suffix(heading, " (ns)"))
        return strstr(heading, "Start") || g_str_equal(heading, "End") ? SHOW_INSTANT : SHOW_TIME;
    if (cut_suffix(heading, " (bytes)"))
        return SHOW_BYTES;
    if (cut_suffix(heading, " (%)"))
        return SHOW_PERCENT;
    return g_regex_match_simple("(ID|Id|^[PT]id|^Ctx|^Strm)$", heading, 0, 0) ? SHOW_ID
                                                                              : SHOW_NUMBER;
}

static void begin(TableSink *sink, const char *const *headings, size_t count)
{
    g_autofree SheetColumn *columns = g_new(SheetColumn, count);
    g_auto(GStrv) titles = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        titles[i] = g_strdup(headings[i]);
        columns[i] = (SheetColumn){titles[i], take_style(titles[i])};
    }
    ((Collector *)sink)->sheet = sheet_new(columns, count);
}

static bool add(TableSink *sink, const Cell *cells)
{
    Sheet *sheet = ((Collector *)sink)->sheet;
    sheet_add(sheet, cells);
    for (int i = 0; i < sheet->column_count; i++) {
        SheetColumn *column = &sheet->columns[i];
        if (cells[i].type == CELL_TEXT && column->style != SHOW_TEXT &&
            column->style != SHOW_NAME) {
            bool is_name = g_regex_match_simple(
                "^(Name|Kernel Name|Range|Function|Operation|Stack)$", column->heading, 0, 0);
            column->style = is_name ? SHOW_NAME : SHOW_TEXT;
            column->has_kernels =
                g_regex_match_simple("^(Name|Kernel Name|Operation)$", column->heading, 0, 0);
        }
    }
    return true;
}

Sheet *stats_sheet(Report *report, const StatsRequest *request, StatsOutcome *outcome,
                   GError **error)
{
    Collector collector = {{begin, add}};
    if (!stats_run(report, request, &collector.sink, outcome, error))
        g_clear_pointer(&collector.sheet, sheet_free);
    return collector.sheet;
}

typedef struct {
    char *name;
    double totals[2], counts[2]; // The baseline's first. NAN where it has no such row.
} Pairing;

static int find_column(const Sheet *sheet, const char *pattern)
{
    for (int i = 0; i < sheet->column_count; i++) {
        if (sheet->columns[i].style != SHOW_PERCENT &&
            g_regex_match_simple(pattern, sheet->columns[i].heading, 0, 0))
            return i;
    }
    return -1;
}

static void add_number(double *sum, const Cell *cell)
{
    if (cell->type == CELL_INTEGER || cell->type == CELL_REAL)
        *sum = (isnan(*sum) ? 0 : *sum) + (cell->type == CELL_REAL ? cell->real : cell->integer);
}

static void pair_rows(const Sheet *sheet, int side, int total, int count, GHashTable *pairings)
{
    for (int row = 0; row < sheet->row_count; row++) {
        const Cell *cells = sheet_row(sheet, row);
        g_autoptr(GString) name = g_string_new(NULL);
        for (int i = 0; i < sheet->column_count; i++) {
            if (cells[i].type == CELL_TEXT && *cells[i].text)
                g_string_append_printf(name, "%s%s", name->len ? " · " : "", cells[i].text);
        }
        Pairing *pairing = g_hash_table_lookup(pairings, name->str);
        if (!pairing) {
            pairing =
                g_memdup2(&(Pairing){g_strdup(name->str), {NAN, NAN}, {NAN, NAN}}, sizeof *pairing);
            g_hash_table_insert(pairings, pairing->name, pairing);
        }
        add_number(&pairing->totals[side], &cells[total]);
        if (count >= 0)
            add_number(&pairing->counts[side], &cells[count]);
    }
}

static double change_of(const Pairing *pairing)
{
    return fmax(pairing->totals[1], 0) - fmax(pairing->totals[0], 0);
}

static int compare_changes(const void *left, const void *right)
{
    const Pairing *a = left, *b = right;
    ORDER_BY(fabs(change_of(b)), fabs(change_of(a)));
    return strcmp(a->name, b->name);
}

Sheet *stats_sheet_compare(const Sheet *baseline, const Sheet *sheet)
{
    int total = find_column(sheet, "^Total( Time| Proj Time| \\(MB\\))?$");
    int count =
        find_column(sheet, "^(Instances|Num Calls|Count|Kern Inst|Range Instances|Samples)$");
    if (total < 0)
        return NULL;
    g_autoptr(GHashTable) pairings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pair_rows(baseline, 0, total, count, pairings);
    pair_rows(sheet, 1, total, count, pairings);
    ColumnStyle style = sheet->columns[total].style;
    SheetColumn columns[] = {
        {"Change", style},
        {"Change in %", SHOW_NUMBER},
        {"Baseline total", style},
        {"Total", style},
        {"Baseline count", SHOW_NUMBER},
        {"Count", SHOW_NUMBER},
        {"Name", SHOW_NAME, .has_kernels = true},
    };
    Sheet *result = sheet_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(pairings), compare_changes);
    int decimals = style == SHOW_NUMBER ? 3 : 0;
    for (GList *item = sorted; item; item = item->next) {
        const Pairing *pairing = item->data;
        double change = change_of(pairing), before = pairing->totals[0];
        sheet_add(result,
                  (Cell[]){cell_real(change, decimals),
                           cell_real(before > 0 ? 100 * change / before : NAN, 1),
                           cell_real(before, decimals), cell_real(pairing->totals[1], decimals),
                           cell_real(pairing->counts[0], 0), cell_real(pairing->counts[1], 0),
                           cell_text(pairing->name)});
    }
    return result;
}
