// Shows a Sheet, flat or as a tree, with no widget for each row. A heading sorts, and Ctrl+C copies
// the selected rows.
//
// Its signals "row-selected" and "row-activated" give the sheet's number for the row:
//     void handler(DataTable *table, int row, void *data);
#pragma once

#include "report/view/sheet.h"

#include <adwaita.h>

G_DECLARE_FINAL_TYPE(DataTable, data_table, ASIGHT, DATA_TABLE, AdwBin)

DataTable *data_table_new(void);
// Takes the sheet. The sort stays if the headings do, and the filter always.
void data_table_set(DataTable *table, Sheet *sheet);
const Sheet *data_table_sheet(DataTable *table);

void data_table_sort(DataTable *table, int column, bool is_descending);
void data_table_filter(DataTable *table, const char *text);
// The rows that pass the filter, as int and in order. Valid until the table next changes.
const GArray *data_table_rows(DataTable *table);
// Reveals the row too. It emits no signal.
void data_table_select(DataTable *table, int row);
int data_table_selected(DataTable *table); // Or NO_ROW.

// A search entry that filters it, and buttons that copy it and save it as `name`.csv.
GtkWidget *data_table_search_new(DataTable *table, const char *placeholder);
GtkWidget *data_table_buttons_new(DataTable *table, const char *name);
