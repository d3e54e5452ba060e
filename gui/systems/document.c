// A report of asys, or a trace that it can import.

#include "gui/document.h"
#include "gui/data_table.h"
#include "gui/widgets.h"
#include "report/reader.h"

typedef struct {
    Tab *tab;
    Report *report;
} Systems;

static void *load(Tab *tab, const char *path, GError **error)
{
    Systems systems = {tab, report_open(path, error)};
    return systems.report ? g_memdup2(&systems, sizeof systems) : NULL;
}

static void free_systems(void *document)
{
    report_close(((Systems *)document)->report);
    g_free(document);
}

static void attach(void *document)
{
    Systems *systems = document;
    g_autofree char *backend = report_meta(systems->report, "backend");
    tab_set_backend(systems->tab, backend);
}

static GtkWidget *build_overview(void *document)
{
    Report *report = ((Systems *)document)->report;
    Sheet *sheet = sheet_new((SheetColumn[]){{"Fact", SHOW_TEXT}, {"Value", SHOW_NAME}}, 2);
    g_autoptr(Rows) rows = report_select(report, "SELECT name, value FROM meta");
    while (report_next(report, rows)) {
        sheet_add(sheet, (Cell[]){cell_text(report_text(report, rows, 0)),
                                  cell_text(report_text(report, rows, 1))});
    }
    DataTable *table = data_table_new();
    data_table_set(table, sheet);
    GtkWidget *tools = row_of(6, data_table_search_new(table, "Filter"), spacer_new(),
                              data_table_buttons_new(table, "facts"), NULL);
    return column_of(0, styled(tools, "tool-strip"), table, NULL);
}

const DocumentKind systems_document = {
    .load = load,
    .free = free_systems,
    .attach = attach,
    .pages = (const DocumentPage[]){{"overview", "Overview", build_overview}, {0}},
};
