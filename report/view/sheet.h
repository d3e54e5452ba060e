// A table held in memory, to be sorted, filtered and saved. Rows may form a tree. One thread can
// fill it and another show it.
#pragma once

#include "common/table.h"
#include "report/view/units.h"

#define NO_ROW (-1)

// How a column's numbers are shown. Text is shown as it is in any of them.
typedef enum {
    SHOW_TEXT,
    SHOW_NAME, // Text that takes the spare width.
    SHOW_NUMBER,
    SHOW_ID,      // With no commas.
    SHOW_TIME,    // Nanoseconds.
    SHOW_INSTANT, // Nanoseconds, with every digit.
    SHOW_BYTES,
    SHOW_PERCENT, // From 0 to 100, over a bar.
    SHOW_HIDDEN,  // For the sheet's maker alone.
} ColumnStyle;

typedef struct {
    const char *heading;
    ColumnStyle style;
    bool has_kernels; // Their C++ names are shown short, and written whole.
} SheetColumn;

typedef struct {
    SheetColumn *columns;
    int column_count, row_count;
    bool is_tree;
    // The rest are private.
    GArray *cells, *parents;
    GStringChunk *texts;
} Sheet;

// Headings and the texts of cells are copied.
Sheet *sheet_new(const SheetColumn *columns, int count);
void sheet_free(Sheet *sheet); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_free)

// Each returns the new row's number. Rows count from 0, and keep their numbers.
int sheet_add(Sheet *sheet, const Cell *cells);
int sheet_add_under(Sheet *sheet, int parent, const Cell *cells);

const Cell *sheet_row(const Sheet *sheet, int row);
int sheet_parent(const Sheet *sheet, int row);
// The cell as its column shows it: in *buffer, or the cell's own text.
const char *sheet_text(const Sheet *sheet, int row, int column, Figure *buffer);
// The same, newly allocated, but with a kernel's template and parameters cut down.
char *sheet_brief_text(const Sheet *sheet, int row, int column);

typedef struct {
    int column; // Negative for the order in which rows were added.
    bool is_descending;
    const char *filter; // Keeps rows with this in a text, in either case, and their ancestors.
} SheetOrder;

// Row numbers, as int. In a tree each row is followed by its descendants.
GArray *sheet_arrange(const Sheet *sheet, SheetOrder order);
// Writes those rows with their exact values.
void sheet_write(const Sheet *sheet, const GArray *rows, TableFormat format, FILE *out);
