#include "gui/data_table.h"

#include "gui/theme.h"
#include "gui/widgets.h"

#include <errno.h>

enum {
    SAMPLED_ROWS = 60, // For the widths of columns.
    CELL_PADDING = 8,
    WIDEST_TEXT = 340,
    NARROWEST_NAME = 220,
    BAR_WIDTH = 96,
    MOST_EXPANDED = 2000, // A filtered tree with more rows stays folded.
};

// A cell of text over a bar.
G_DECLARE_FINAL_TYPE(BarCell, bar_cell, ASIGHT, BAR_CELL, GtkCellRendererText)
struct _BarCell {
    GtkCellRendererText parent;
    double share;
};
G_DEFINE_TYPE(BarCell, bar_cell, GTK_TYPE_CELL_RENDERER_TEXT)

static void bar_cell_snapshot(GtkCellRenderer *cell, GtkSnapshot *snapshot, GtkWidget *widget,
                              const GdkRectangle *background, const GdkRectangle *area,
                              GtkCellRendererState flags)
{
    GdkRGBA color = theme_color(COLOR_BLUE);
    color.alpha = 0.3F;
    double width = ASIGHT_BAR_CELL(cell)->share * (area->width - 4);
    if (width > 0) {
        gtk_snapshot_append_color(
            snapshot, &color,
            &GRAPHENE_RECT_INIT(area->x + 2, area->y + 2, MAX((int)width, 1), area->height - 4));
    }
    GTK_CELL_RENDERER_CLASS(bar_cell_parent_class)
        ->snapshot(cell, snapshot, widget, background, area, flags);
}

static void bar_cell_class_init(BarCellClass *class)
{
    GTK_CELL_RENDERER_CLASS(class)->snapshot = bar_cell_snapshot;
}

static void bar_cell_init(BarCell *cell)
{
}

struct _DataTable {
    AdwBin parent;
    GtkTreeView *view;
    Sheet *sheet;
    SheetOrder order;
    GArray *rows;
    GtkTreeIter *places; // By row. The stamp is 0 for one that is filtered out.
    bool is_quiet;
};
G_DEFINE_TYPE(DataTable, data_table, ADW_TYPE_BIN)

static guint selected_signal, activated_signal;

static int row_at(GtkTreeModel *model, GtkTreeIter *place)
{
    int row;
    gtk_tree_model_get(model, place, 0, &row, -1);
    return row;
}

static int row_at_path(DataTable *table, GtkTreePath *path)
{
    GtkTreeModel *model = gtk_tree_view_get_model(table->view);
    GtkTreeIter place;
    return path && gtk_tree_model_get_iter(model, &place, path) ? row_at(model, &place) : NO_ROW;
}

static int index_of(GtkTreeViewColumn *column)
{
    return GPOINTER_TO_INT(g_object_get_data(G_OBJECT(column), "index"));
}

static char *cell_shown(const Sheet *sheet, int row, int column, int limit)
{
    g_autofree char *brief = sheet_brief_text(sheet, row, column);
    return shown_text(brief, limit);
}

static void fill_cell(GtkTreeViewColumn *column, GtkCellRenderer *renderer, GtkTreeModel *model,
                      GtkTreeIter *place, void *data)
{
    const Sheet *sheet = ASIGHT_DATA_TABLE(data)->sheet;
    int row = row_at(model, place), index = index_of(column);
    g_autofree char *text = cell_shown(sheet, row, index, LONGEST_LINE);
    g_object_set(renderer, "text", text, NULL);
    const Cell *cell = &sheet_row(sheet, row)[index];
    double percent = cell->type == CELL_REAL      ? cell->real
                     : cell->type == CELL_INTEGER ? cell->integer
                                                  : 0;
    if (sheet->columns[index].style == SHOW_PERCENT)
        ASIGHT_BAR_CELL(renderer)->share = CLAMP(percent / 100, 0, 1);
}

static GtkTreeModel *model_new(DataTable *table)
{
    const Sheet *sheet = table->sheet;
    if (!sheet->is_tree) {
        GtkListStore *store = gtk_list_store_new(1, G_TYPE_INT);
        for (guint i = 0; i < table->rows->len; i++) {
            int row = g_array_index(table->rows, int, i);
            gtk_list_store_insert_with_values(store, &table->places[row], -1, 0, row, -1);
        }
        return GTK_TREE_MODEL(store);
    }
    GtkTreeStore *store = gtk_tree_store_new(1, G_TYPE_INT);
    for (guint i = 0; i < table->rows->len; i++) {
        int row = g_array_index(table->rows, int, i), parent = sheet_parent(sheet, row);
        gtk_tree_store_insert_with_values(store, &table->places[row],
                                          parent == NO_ROW ? NULL : &table->places[parent], -1, 0,
                                          row, -1);
    }
    return GTK_TREE_MODEL(store);
}

// Opens the way down through the first row, which is the heaviest in a sorted profile.
static void expand_first_rows(DataTable *table)
{
    g_autoptr(GtkTreePath) path = gtk_tree_path_new_first();
    while (gtk_tree_view_expand_row(table->view, path, FALSE))
        gtk_tree_path_down(path);
}

static void arrange(DataTable *table, int selected)
{
    if (!table->sheet)
        return;
    table->is_quiet = true;
    g_clear_pointer(&table->rows, g_array_unref);
    table->rows = sheet_arrange(table->sheet, table->order);
    g_free(table->places);
    table->places = g_new0(GtkTreeIter, table->sheet->row_count);
    g_autoptr(GtkTreeModel) model = model_new(table);
    gtk_tree_view_set_model(table->view, model);
    // A new model brings back the view's own search, which would take Ctrl+F.
    gtk_tree_view_set_search_column(table->view, -1);
    for (guint i = 0; i < gtk_tree_view_get_n_columns(table->view); i++) {
        GtkTreeViewColumn *column = gtk_tree_view_get_column(table->view, i);
        gtk_tree_view_column_set_sort_indicator(column, index_of(column) == table->order.column);
        gtk_tree_view_column_set_sort_order(
            column, table->order.is_descending ? GTK_SORT_DESCENDING : GTK_SORT_ASCENDING);
    }
    if (table->order.filter && *table->order.filter && table->rows->len <= MOST_EXPANDED)
        gtk_tree_view_expand_all(table->view);
    else if (table->sheet->is_tree)
        expand_first_rows(table);
    table->is_quiet = false;
    data_table_select(table, selected);
}

static bool is_numeric(ColumnStyle style)
{
    return style != SHOW_TEXT && style != SHOW_NAME;
}

static void heading_clicked(GtkTreeViewColumn *column, DataTable *table)
{
    int index = index_of(column);
    ColumnStyle style = table->sheet->columns[index].style;
    bool is_amount = is_numeric(style) && style != SHOW_ID && style != SHOW_INSTANT;
    data_table_sort(table, index,
                    index == table->order.column ? !table->order.is_descending : is_amount);
}

static int text_width(DataTable *table, const char *text)
{
    g_autoptr(PangoLayout) layout = gtk_widget_create_pango_layout(GTK_WIDGET(table->view), text);
    int width;
    pango_layout_get_pixel_size(layout, &width, NULL);
    return width;
}

static int column_width(DataTable *table, int index)
{
    const Sheet *sheet = table->sheet;
    ColumnStyle style = sheet->columns[index].style;
    g_autofree char *longest = g_strdup("");
    for (int row = 0; row < sheet->row_count;
         row += row < SAMPLED_ROWS ? 1 : MAX(sheet->row_count / SAMPLED_ROWS, 1)) {
        g_autofree char *text = cell_shown(sheet, row, index, LONGEST_LINE / 4);
        if (strlen(text) > strlen(longest)) {
            g_free(longest);
            longest = g_steal_pointer(&text);
        }
    }
    g_autofree char *heading = shown_text(sheet->columns[index].heading, LONGEST_LINE / 4);
    int content = style == SHOW_PERCENT ? BAR_WIDTH
                  : style == SHOW_NAME
                      ? NARROWEST_NAME
                      : MIN(text_width(table, longest) + 3 * CELL_PADDING, WIDEST_TEXT);
    return MAX(content, text_width(table, heading) + 4 * CELL_PADDING);
}

static void add_column(DataTable *table, int index)
{
    const SheetColumn *source = &table->sheet->columns[index];
    float align = is_numeric(source->style);
    GType type = source->style == SHOW_PERCENT ? bar_cell_get_type() : GTK_TYPE_CELL_RENDERER_TEXT;
    GtkCellRenderer *renderer = g_object_new(type, "xalign", align, "xpad", CELL_PADDING - 2,
                                             "ypad", 3, "ellipsize", PANGO_ELLIPSIZE_END, NULL);
    GtkTreeViewColumn *column =
        g_object_new(GTK_TYPE_TREE_VIEW_COLUMN, "sizing", GTK_TREE_VIEW_COLUMN_FIXED, "fixed-width",
                     column_width(table, index), "resizable", TRUE, "clickable", TRUE, "alignment",
                     align, "expand", source->style == SHOW_NAME, NULL);
    // A title would lose its underscores to mnemonics.
    GtkWidget *heading = label_new(source->heading, NULL);
    gtk_label_set_ellipsize(GTK_LABEL(heading), PANGO_ELLIPSIZE_NONE);

    gtk_tree_view_column_set_widget(column, heading);
    g_object_set_data(G_OBJECT(column), "index", GINT_TO_POINTER(index));
    gtk_tree_view_column_pack_start(column, renderer, TRUE);
    gtk_tree_view_column_set_cell_data_func(column, renderer, fill_cell, table, NULL);
    g_signal_connect(column, "clicked", G_CALLBACK(heading_clicked), table);
    gtk_tree_view_append_column(table->view, column);
    if (is_numeric(source->style))
        g_object_set(gtk_widget_get_parent(heading), "hexpand", TRUE, "halign", GTK_ALIGN_END,
                     NULL);
    if (source->style == SHOW_NAME && table->sheet->is_tree)
        gtk_tree_view_set_expander_column(table->view, column);
}

static bool have_same_headings(const Sheet *a, const Sheet *b)
{
    bool are_same = a && a->column_count == b->column_count;
    for (int i = 0; are_same && i < a->column_count; i++)
        are_same = g_str_equal(a->columns[i].heading, b->columns[i].heading);
    return are_same;
}

void data_table_set(DataTable *table, Sheet *sheet)
{
    table->is_quiet = true;
    gtk_tree_view_set_model(table->view, NULL);
    for (GtkTreeViewColumn *column; (column = gtk_tree_view_get_column(table->view, 0));)
        gtk_tree_view_remove_column(table->view, column);
    if (!have_same_headings(table->sheet, sheet))
        table->order.column = -1;
    sheet_free(table->sheet);
    table->sheet = sheet;
    gtk_tree_view_set_show_expanders(table->view, sheet->is_tree);
    for (int i = 0; i < sheet->column_count; i++) {
        if (sheet->columns[i].style != SHOW_HIDDEN)
            add_column(table, i);
    }
    arrange(table, NO_ROW);
}

const Sheet *data_table_sheet(DataTable *table)
{
    return table->sheet;
}

const GArray *data_table_rows(DataTable *table)
{
    return table->rows;
}

void data_table_sort(DataTable *table, int column, bool is_descending)
{
    table->order.column = column;
    table->order.is_descending = is_descending;
    arrange(table, data_table_selected(table));
}

void data_table_filter(DataTable *table, const char *text)
{
    g_free((char *)table->order.filter);
    table->order.filter = g_strdup(text);
    arrange(table, data_table_selected(table));
}

void data_table_select(DataTable *table, int row)
{
    if (!table->sheet || row < 0 || row >= table->sheet->row_count || !table->places[row].stamp)
        return;
    g_autoptr(GtkTreePath) path =
        gtk_tree_model_get_path(gtk_tree_view_get_model(table->view), &table->places[row]);
    table->is_quiet = true;
    gtk_tree_view_expand_to_path(table->view, path);
    gtk_tree_view_set_cursor(table->view, path, NULL, FALSE);
    // Before it has a height, the least scrolling leaves the row just out of view.
    bool has_no_height = gtk_widget_get_height(GTK_WIDGET(table->view)) == 0;
    gtk_tree_view_scroll_to_cell(table->view, path, NULL, has_no_height, 0.5F, 0);
    table->is_quiet = false;
}

int data_table_selected(DataTable *table)
{
    g_autoptr(GtkTreePath) path = NULL;
    gtk_tree_view_get_cursor(table->view, &path, NULL);
    return row_at_path(table, path);
}

static void cursor_moved(DataTable *table)
{
    if (table->is_quiet || !gtk_widget_get_mapped(GTK_WIDGET(table)))
        return;
    int row = data_table_selected(table);
    if (row != NO_ROW)
        g_signal_emit(table, selected_signal, 0, row);
}

static void row_activated(DataTable *table, GtkTreePath *path)
{
    g_signal_emit(table, activated_signal, 0, row_at_path(table, path));
}

static void copy_rows(DataTable *table, const GArray *rows)
{
    g_autofree char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    sheet_write(table->sheet, rows, TABLE_TSV, out);
    fclose(out);
    copy_text(GTK_WIDGET(table), text);
}

static void gather_row(GtkTreeModel *model, GtkTreePath *path, GtkTreeIter *place, void *rows)
{
    int row = row_at(model, place);
    g_array_append_val(rows, row);
}

static gboolean copy_selection(GtkWidget *widget, GVariant *arguments, void *unused)
{
    DataTable *table = ASIGHT_DATA_TABLE(widget);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(int));
    gtk_tree_selection_selected_foreach(gtk_tree_view_get_selection(table->view), gather_row, rows);
    if (rows->len)
        copy_rows(table, rows);
    return TRUE;
}

static void copy_all(DataTable *table)
{
    if (table->sheet)
        copy_rows(table, table->rows);
}

static void save_chosen(DataTable *table, int response, GtkFileChooserNative *chooser)
{
    g_autoptr(GFile) file = gtk_file_chooser_get_file(GTK_FILE_CHOOSER(chooser));
    const char *path = response == GTK_RESPONSE_ACCEPT && file ? g_file_peek_path(file) : NULL;
    if (path) {
        FILE *out = fopen(path, "we");
        if (out)
            sheet_write(table->sheet, table->rows, TABLE_CSV, out);
        bool is_saved = out && !(ferror(out) | fclose(out));
        g_autofree char *message =
            is_saved ? g_strdup_printf("Saved %s rows", units_count(table->rows->len).text)
                     : g_strdup_printf("Cannot write %s: %s", path, g_strerror(errno));
        toast(GTK_WIDGET(table), message);
    }
    g_object_unref(chooser);
}

static void save_all(DataTable *table)
{
    if (!table->sheet)
        return;
    GtkFileChooserNative *chooser = gtk_file_chooser_native_new(
        "Save as CSV", GTK_WINDOW(gtk_widget_get_root(GTK_WIDGET(table))),
        GTK_FILE_CHOOSER_ACTION_SAVE, NULL, NULL);
    gtk_file_chooser_set_current_name(GTK_FILE_CHOOSER(chooser),
                                      g_object_get_data(G_OBJECT(table), "file-name"));
    gtk_native_dialog_set_modal(GTK_NATIVE_DIALOG(chooser), TRUE);
    g_signal_connect_object(chooser, "response", G_CALLBACK(save_chosen), table, G_CONNECT_SWAPPED);
    gtk_native_dialog_show(GTK_NATIVE_DIALOG(chooser));
}

GtkWidget *data_table_buttons_new(DataTable *table, const char *name)
{
    g_object_set_data_full(G_OBJECT(table), "file-name", g_strconcat(name, ".csv", NULL), g_free);
    return row_of(
        0, icon_button_new("edit-copy-symbolic", "Copy the table", G_CALLBACK(copy_all), table),
        icon_button_new("document-save-symbolic", "Save as CSV", G_CALLBACK(save_all), table),
        NULL);
}

static void search_changed(DataTable *table, GtkEditable *entry)
{
    data_table_filter(table, gtk_editable_get_text(entry));
}

GtkWidget *data_table_search_new(DataTable *table, const char *placeholder)
{
    GtkWidget *entry = g_object_new(GTK_TYPE_SEARCH_ENTRY, "placeholder-text", placeholder, NULL);
    g_signal_connect_object(entry, "search-changed", G_CALLBACK(search_changed), table,
                            G_CONNECT_SWAPPED);
    shortcut_add_search(entry);
    return entry;
}

// Gives the whole of a text that its column may have cut.
static gboolean explain_cell(DataTable *table, int x, int y, gboolean by_keyboard, GtkTooltip *tip)
{
    g_autoptr(GtkTreePath) path = NULL;
    GtkTreeViewColumn *column;
    gtk_tree_view_convert_widget_to_bin_window_coords(table->view, x, y, &x, &y);
    if (!gtk_tree_view_get_path_at_pos(table->view, x, y, &path, &column, NULL, NULL))
        return FALSE;
    int row = row_at_path(table, path), index = index_of(column);
    Figure buffer;
    g_autofree char *text =
        shown_text(sheet_text(table->sheet, row, index, &buffer), LONGEST_PARAGRAPH / 2);
    g_autofree char *shown = cell_shown(table->sheet, row, index, LONGEST_LINE);
    gtk_tooltip_set_text(tip, text);
    gtk_tree_view_set_tooltip_cell(table->view, tip, path, column, NULL);
    return !g_str_equal(text, shown) ||
           text_width(table, text) + 2 * CELL_PADDING > gtk_tree_view_column_get_width(column);
}

static void describe_cells(GtkWidget *view, void *data)
{
    DataTable *table = data;
    for (guint i = 0; table->sheet && i < table->rows->len; i++) {
        int row = g_array_index(table->rows, int, i);
        g_autoptr(GtkTreePath) path =
            gtk_tree_model_get_path(gtk_tree_view_get_model(table->view), &table->places[row]);
        for (guint n = 0; n < gtk_tree_view_get_n_columns(table->view); n++) {
            GtkTreeViewColumn *column = gtk_tree_view_get_column(table->view, n);
            GdkRectangle place;
            gtk_tree_view_get_background_area(table->view, path, column, &place);
            if (place.y >= gtk_widget_get_height(view))
                return;
            if (place.y < 0 || !place.height)
                break;
            gtk_tree_view_convert_bin_window_to_widget_coords(table->view, place.x, place.y,
                                                              &place.x, &place.y);
            g_autofree char *text = cell_shown(table->sheet, row, index_of(column), LONGEST_LINE);
            describe_item(view, "cell", text, place);
        }
    }
}

DataTable *data_table_new(void)
{
    return g_object_new(data_table_get_type(), "vexpand", TRUE, "hexpand", TRUE, NULL);
}

static void data_table_init(DataTable *table)
{
    table->order.column = -1;
    table->view =
        g_object_new(GTK_TYPE_TREE_VIEW, "fixed-height-mode", TRUE, "enable-search", FALSE, NULL);
    gtk_tree_selection_set_mode(gtk_tree_view_get_selection(table->view), GTK_SELECTION_MULTIPLE);
    g_signal_connect_swapped(table->view, "cursor-changed", G_CALLBACK(cursor_moved), table);
    g_signal_connect_swapped(table->view, "row-activated", G_CALLBACK(row_activated), table);
    // GTK 4.8 cannot put a tooltip on the view itself, which has the same place.
    gtk_widget_set_has_tooltip(GTK_WIDGET(table), TRUE);
    g_signal_connect(table, "query-tooltip", G_CALLBACK(explain_cell), NULL);
    widget_set_describer(GTK_WIDGET(table->view), describe_cells, table);
    adw_bin_set_child(ADW_BIN(table),
                      g_object_new(GTK_TYPE_SCROLLED_WINDOW, "child", table->view, NULL));
    styled(GTK_WIDGET(table), "data-table");
}

// The window can keep a view that had the focus.
static void data_table_dispose(GObject *object)
{
    DataTable *table = ASIGHT_DATA_TABLE(object);
    if (adw_bin_get_child(ADW_BIN(table))) {
        g_signal_handlers_disconnect_by_data(table->view, table);
        gtk_tree_view_set_model(table->view, NULL);
    }
    G_OBJECT_CLASS(data_table_parent_class)->dispose(object);
}

static void data_table_finalize(GObject *object)
{
    DataTable *table = ASIGHT_DATA_TABLE(object);
    sheet_free(table->sheet);
    g_clear_pointer(&table->rows, g_array_unref);
    g_free(table->places);
    g_free((char *)table->order.filter);
    G_OBJECT_CLASS(data_table_parent_class)->finalize(object);
}

static void data_table_class_init(DataTableClass *class)
{
    G_OBJECT_CLASS(class)->dispose = data_table_dispose;
    G_OBJECT_CLASS(class)->finalize = data_table_finalize;
    selected_signal = g_signal_new("row-selected", G_TYPE_FROM_CLASS(class), G_SIGNAL_RUN_LAST, 0,
                                   NULL, NULL, NULL, G_TYPE_NONE, 1, G_TYPE_INT);
    activated_signal = g_signal_new("row-activated", G_TYPE_FROM_CLASS(class), G_SIGNAL_RUN_LAST, 0,
                                    NULL, NULL, NULL, G_TYPE_NONE, 1, G_TYPE_INT);
    gtk_widget_class_add_binding(GTK_WIDGET_CLASS(class), GDK_KEY_c, GDK_CONTROL_MASK,
                                 copy_selection, NULL);
}
