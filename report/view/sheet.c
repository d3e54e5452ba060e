#include "report/view/sheet.h"

#include "report/stats/names.h"
#include "report/stats/spans.h"
#include "report/view/survey.h"

#include <math.h>
#include <string.h>

Sheet *sheet_new(const SheetColumn *columns, int count)
{
    Sheet *sheet = g_new(Sheet, 1);
    *sheet = (Sheet){
        .columns = g_memdup2(columns, count * sizeof *columns),
        .column_count = count,
        .cells = g_array_new(FALSE, FALSE, sizeof(Cell)),
        .parents = g_array_new(FALSE, FALSE, sizeof(int)),
        .texts = g_string_chunk_new(1 << 14),
    };
    for (int i = 0; i < count; i++)
        sheet->columns[i].heading = g_string_chunk_insert(sheet->texts, columns[i].heading);
    return sheet;
}

void sheet_free(Sheet *sheet)
{
    if (!sheet)
        return;
    g_array_unref(sheet->cells);
    g_array_unref(sheet->parents);
    g_string_chunk_free(sheet->texts);
    g_free(sheet->columns);
    g_free(sheet);
}

int sheet_add_under(Sheet *sheet, int parent, const Cell *cells)
{
    for (int i = 0; i < sheet->column_count; i++) {
        Cell cell = cells[i];
        if (cell.type == CELL_TEXT)
            cell.text = g_string_chunk_insert_const(sheet->texts, cell.text);
        if (cell.type == CELL_REAL && isnan(cell.real))
            cell.type = CELL_MISSING;
        g_array_append_val(sheet->cells, cell);
    }
    g_array_append_val(sheet->parents, parent);
    sheet->is_tree |= parent != NO_ROW;
    return sheet->row_count++;
}

int sheet_add(Sheet *sheet, const Cell *cells)
{
    return sheet_add_under(sheet, NO_ROW, cells);
}

const Cell *sheet_row(const Sheet *sheet, int row)
{
    return &g_array_index(sheet->cells, Cell, (size_t)row * sheet->column_count);
}

int sheet_parent(const Sheet *sheet, int row)
{
    return g_array_index(sheet->parents, int, row);
}

static double number_of(const Cell *cell)
{
    return cell->type == CELL_INTEGER ? cell->integer : cell->real;
}

const char *sheet_text(const Sheet *sheet, int row, int column, Figure *buffer)
{
    const Cell *cell = &sheet_row(sheet, row)[column];
    if (cell->type == CELL_MISSING || cell->type == CELL_TEXT)
        return cell->type == CELL_TEXT ? cell->text : "";
    ColumnStyle style = sheet->columns[column].style;
    if (style == SHOW_TIME)
        *buffer = units_time(number_of(cell));
    else if (style == SHOW_BYTES)
        *buffer = units_bytes(number_of(cell));
    else if (style == SHOW_PERCENT)
        *buffer = units_percent(number_of(cell));
    else if (cell->type == CELL_REAL)
        *buffer = units_real(cell->real, cell->decimals);
    else if (style == SHOW_INSTANT)
        *buffer = units_instant(cell->integer, 1);
    else if (style == SHOW_ID)
        g_snprintf(buffer->text, sizeof buffer->text, "%" G_GINT64_FORMAT, cell->integer);
    else
        *buffer = units_count(cell->integer);
    return buffer->text;
}

char *sheet_brief_text(const Sheet *sheet, int row, int column)
{
    Figure buffer;
    const char *text = sheet_text(sheet, row, column, &buffer);
    bool is_template = sheet->columns[column].has_kernels && g_str_has_prefix(text, "void ") &&
                       g_str_has_suffix(text, ")") && strlen(text) <= LONGEST_SHORTENED_NAME;
    return is_template ? name_shorten_kernel(text) : g_strdup(text);
}

typedef struct {
    const Sheet *sheet;
    SheetOrder order;
} Sorting;

static int compare_cells(const Cell *a, const Cell *b)
{
    ORDER_BY(a->type == CELL_TEXT, b->type == CELL_TEXT);
    if (a->type == CELL_TEXT)
        return g_ascii_strcasecmp(a->text, b->text);
    if (a->type == CELL_INTEGER && b->type == CELL_INTEGER)
        ORDER_BY(a->integer, b->integer);
    ORDER_BY(number_of(a), number_of(b));
    return 0;
}

// Missing values come last either way.
static int compare_rows(const void *first, const void *second, void *data)
{
    const Sorting *sorting = data;
    const Cell *a = &sheet_row(sorting->sheet, *(const int *)first)[sorting->order.column];
    const Cell *b = &sheet_row(sorting->sheet, *(const int *)second)[sorting->order.column];
    ORDER_BY(a->type == CELL_MISSING, b->type == CELL_MISSING);
    if (a->type == CELL_MISSING)
        return 0;
    return sorting->order.is_descending ? compare_cells(b, a) : compare_cells(a, b);
}

static bool row_matches(const Sheet *sheet, int row, const char *filter)
{
    const Cell *cells = sheet_row(sheet, row);
    for (int i = 0; i < sheet->column_count; i++) {
        if (cells[i].type == CELL_TEXT && strcasestr(cells[i].text, filter))
            return true;
    }
    return false;
}

// Puts each row's descendants after it, keeping the order among siblings.
static void arrange_depth_first(const Sheet *sheet, GArray *rows)
{
    // Shifted by one, so that NO_ROW is the root and 0 ends a list.
    g_autofree int *first_child = g_new0(int, sheet->row_count + 1);
    g_autofree int *next_sibling = g_new0(int, sheet->row_count + 1);
    for (guint i = rows->len; i-- > 0;) {
        int row = g_array_index(rows, int, i), parent = sheet_parent(sheet, row);
        next_sibling[row + 1] = first_child[parent + 1];
        first_child[parent + 1] = row + 1;
    }
    int node = 0;
    for (guint i = 0; i < rows->len; i++) {
        if (first_child[node]) {
            node = first_child[node];
        } else {
            while (!next_sibling[node])
                node = sheet_parent(sheet, node - 1) + 1;
            node = next_sibling[node];
        }
        g_array_index(rows, int, i) = node - 1;
    }
}

GArray *sheet_arrange(const Sheet *sheet, SheetOrder order)
{
    g_autofree bool *is_kept = g_new0(bool, sheet->row_count + 1);
    for (int row = sheet->row_count; row-- > 0;) {
        if (is_kept[row + 1] || !order.filter || !*order.filter ||
            row_matches(sheet, row, order.filter))
            is_kept[row + 1] = is_kept[sheet_parent(sheet, row) + 1] = true;
    }
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(int));
    for (int row = 0; row < sheet->row_count; row++) {
        if (is_kept[row + 1])
            g_array_append_val(rows, row);
    }
    if (order.column >= 0 && order.column < sheet->column_count)
        g_array_sort_with_data(rows, compare_rows, &(Sorting){sheet, order});
    if (sheet->is_tree)
        arrange_depth_first(sheet, rows);
    return rows;
}

static char *heading_with_unit(const SheetColumn *column)
{
    static const char *const units[SHOW_HIDDEN] = {
        [SHOW_TIME] = " (ns)",
        [SHOW_INSTANT] = " (ns)",
        [SHOW_BYTES] = " (bytes)",
        [SHOW_PERCENT] = " (%)",
    };
    return g_strconcat(column->heading, units[column->style], NULL);
}

void sheet_write(const Sheet *sheet, const GArray *rows, TableFormat format, FILE *out)
{
    g_autoptr(GPtrArray) headings = g_ptr_array_new_with_free_func(g_free);
    if (sheet->is_tree)
        g_ptr_array_add(headings, g_strdup("Depth"));
    for (int i = 0; i < sheet->column_count; i++) {
        if (sheet->columns[i].style != SHOW_HIDDEN)
            g_ptr_array_add(headings, heading_with_unit(&sheet->columns[i]));
    }
    TableSink *sink = table_printer_new(out, format, DIALECT_NVIDIA);
    sink->begin(sink, (const char *const *)headings->pdata, headings->len);
    g_autofree Cell *cells = g_new(Cell, headings->len);
    for (guint i = 0; i < rows->len; i++) {
        int row = g_array_index(rows, int, i), count = 0, depth = 0;
        for (int above = sheet_parent(sheet, row); above != NO_ROW;
             above = sheet_parent(sheet, above))
            depth++;
        if (sheet->is_tree)
            cells[count++] = cell_integer(depth);
        for (int column = 0; column < sheet->column_count; column++) {
            if (sheet->columns[column].style != SHOW_HIDDEN)
                cells[count++] = sheet_row(sheet, row)[column];
        }
        sink->row(sink, cells);
    }
    table_printer_finish(sink);
}
