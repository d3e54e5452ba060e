// The events of the selected time, as a table or as tiles.

#include "gui/data_table.h"
#include "gui/systems/systems.h"
#include "gui/widgets.h"
#include "report/view/search.h"

enum {
    MOST_EVENTS = 50000,
    TILE_WIDTH = 230,
    COLUMN_START = 0,
    COLUMN_DURATION = 1,
};

#define TABLES(table) (1U << TABLE_##table)

static const struct {
    const char *title;
    unsigned tables;
} kinds[] = {
    {"All events", ~(TABLES(CPU_SLICES) | TABLES(CPU_SAMPLES) | TABLES(PYTHON_SAMPLES))},
    {"Kernels", TABLES(KERNELS) | TABLES(GRAPHS)},
    {"Copies", TABLES(COPIES) | TABLES(MEMSETS)},
    {"API calls", TABLES(CALLS) | TABLES(LIBRARY_CALLS)},
    {"Ranges", TABLES(RANGES)},
    {"Collective calls", TABLES(COLLECTIVES)},
    {"OS waits", TABLES(OS_CALLS)},
    {"Samples", TABLES(CPU_SAMPLES) | TABLES(PYTHON_SAMPLES)},
};

struct EventsPage {
    Systems *systems;
    GtkWidget *pane, *kinds, *count, *row_button;
    GtkStack *forms;
    DataTable *table;
    GtkStringList *tiles; // Its items stand for the table's rows, in order.
    const Row *row;       // Only its events, if it is set.
    char *filter;
    bool wants_longest;
    GArray *entries; // By the sheet's row.
    Task *task;
};

typedef struct {
    EventsPage *page;
    EventQuery query;
    GArray *taps, *entries;
    char *filter;
    Sheet *sheet;
    bool is_cut;
} Listing;

static void list_events(Scanner *scanner, void *data)
{
    Listing *job = data;
    g_autoptr(Matcher) filter = matcher_new(job->filter);
    job->query.filter = filter;
    job->entries = search_list(scanner, &job->query, &job->is_cut);
    job->sheet = search_sheet(job->entries);
}

static void fill_tiles(EventsPage *page)
{
    bool is_shown = g_strcmp0(gtk_stack_get_visible_child_name(page->forms), "tiles") == 0;
    const GArray *rows = data_table_rows(page->table);
    guint count = is_shown && rows ? rows->len : 0;
    g_autofree const char **blanks = g_new0(const char *, count + 1);
    for (guint i = 0; i < count; i++)
        blanks[i] = "";
    gtk_string_list_splice(page->tiles, 0, g_list_model_get_n_items(G_LIST_MODEL(page->tiles)),
                           blanks);
}

static void show_events(void *data)
{
    Listing *job = data;
    EventsPage *page = job->page;
    g_clear_pointer(&page->entries, g_array_unref);
    page->entries = g_steal_pointer(&job->entries);
    data_table_set(page->table, g_steal_pointer(&job->sheet));
    data_table_sort(page->table, page->wants_longest ? COLUMN_DURATION : COLUMN_START,
                    page->wants_longest);
    fill_tiles(page);
    guint count = page->entries->len;
    g_autofree char *text =
        job->is_cut ? g_strdup_printf("Only the %s %s", page->wants_longest ? "longest" : "first",
                                      units_count(count).text)
                    : g_strdup_printf("%s event%s", units_count(count).text, count == 1 ? "" : "s");
    label_set(page->count, text);
    if (count)
        pane_show_content(page->pane);
    else
        pane_show_notice(page->pane, "No events",
                         "None of this kind and name is in the selected time and threads.");
}

static void listing_free(void *data)
{
    g_autofree Listing *job = data;
    g_array_unref(job->taps);
    g_clear_pointer(&job->entries, g_array_unref);
    sheet_free(job->sheet);
    g_free(job->filter);
}

static GArray *chosen_taps(const EventsPage *page)
{
    const GPtrArray *rows = page->systems->outline->rows;
    unsigned tables = kinds[gtk_drop_down_get_selected(GTK_DROP_DOWN(page->kinds))].tables;
    GArray *taps = g_array_new(FALSE, FALSE, sizeof(Tap));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool is_one_row = page->row && page->row->kind == ROW_EVENTS;
    for (guint i = page->row ? page->row->index : 0; i < (page->row ? page->row->end : rows->len);
         i++) {
        const Row *row = rows->pdata[i];
        for (guint n = 0; row->kind == ROW_EVENTS && n < row->taps->len; n++) {
            Tap tap = g_array_index(row->taps, Tap, n);
            const Series *series = tap.feed->source.series;
            tap.part = is_one_row ? tap.part : EVERY_PART;
            if (series && (is_one_row || tables >> series->table & 1) &&
                systems_includes(page->systems, series->track) && g_hash_table_add(seen, tap.feed))
                g_array_append_val(taps, tap);
        }
    }
    return taps;
}

static void refresh(void *data)
{
    static const TaskKind kind = {list_events, show_events, listing_free};
    EventsPage *page = data;
    GArray *taps = chosen_taps(page);
    Span time = systems_time(page->systems);
    // An event may start at the very end of the run.
    time.end += !page->systems->has_selection;
    Listing job = {page,
                   {taps, time, NULL, page->wants_longest, MOST_EVENTS},
                   taps,
                   .filter = g_strdup(page->filter)};
    label_set(page->count, "");
    pane_show_spinner(page->pane);
    task_start(page->systems, &page->task, &kind, g_memdup2(&job, sizeof job));
}

static void choose_row(EventsPage *page, const Row *row)
{
    page->row = row;
    gtk_widget_set_visible(page->row_button, row != NULL);
    gtk_widget_set_visible(page->kinds, !row || row->kind != ROW_EVENTS);
    if (row) {
        g_autofree char *title = row->parent
                                     ? g_strconcat(row->parent->title, " › ", row->title, NULL)
                                     : g_strdup(row->title);
        label_set(gtk_widget_get_first_child(page->row_button), title);
    }
    refresh(page);
}

static void forget_row(EventsPage *page)
{
    choose_row(page, NULL);
}

void events_go_to_row(Systems *systems, const Row *row)
{
    tab_show_page(systems->tab, "events");
    bool is_projection =
        row->kind == ROW_EVENTS && !g_array_index(row->taps, Tap, 0).feed->source.series;
    choose_row(systems->events, is_projection ? row->parent : row);
}

static void filter_changed(void *data, const char *text)
{
    EventsPage *page = data;
    g_free(page->filter);
    page->filter = g_strdup(text);
    refresh(page);
}

static void order_chosen(void *data, int index)
{
    ((EventsPage *)data)->wants_longest = index;
    refresh(data);
}

static void form_chosen(void *data, int index)
{
    EventsPage *page = data;
    gtk_stack_set_visible_child_name(page->forms, index ? "tiles" : "table");
    fill_tiles(page);
}

static void row_activated(EventsPage *page, int row)
{
    timeline_go_to_entry(page->systems, &g_array_index(page->entries, Entry, row));
}

static const Entry *tile_entry(const EventsPage *page, guint position)
{
    const GArray *rows = data_table_rows(page->table);
    return &g_array_index(page->entries, Entry,
                          g_array_index(rows, int, MIN(position, rows->len - 1)));
}

static void tile_activated(EventsPage *page, guint position)
{
    timeline_go_to_entry(page->systems, tile_entry(page, position));
}

static void bind_tile(EventsPage *page, GtkListItem *item)
{
    const Entry *entry = tile_entry(page, gtk_list_item_get_position(item));
    g_autofree char *place = title_of_track(entry->series->track);
    GtkWidget *name = label_new(entry->name->label, "heading");
    GtkWidget *where = label_printf("dim-label small", "%s · %s", entry_kind(entry), place);
    g_object_set(name, "max-width-chars", 1, "hexpand", TRUE, NULL);
    g_object_set(where, "max-width-chars", 1, NULL);
    GtkWidget *tile = column_of(
        2, row_of(6, swatch_new(entry), name, NULL),
        row_of(8, label_new(units_time(span_length(entry->span)).text, "title-4 numeric"),
               spacer_new(),
               label_new(units_instant(entry->span.start, 1000).text, "dim-label small numeric"),
               NULL),
        where, NULL);
    gtk_widget_set_size_request(tile, TILE_WIDTH, -1);
    gtk_list_item_set_child(item, styled(tile, "panel event-tile"));
}

static GtkWidget *tiles_new(EventsPage *page)
{
    page->tiles = gtk_string_list_new(NULL);
    GtkListItemFactory *factory = gtk_signal_list_item_factory_new();
    g_signal_connect_swapped(factory, "bind", G_CALLBACK(bind_tile), page);
    GtkWidget *grid = gtk_grid_view_new(
        GTK_SELECTION_MODEL(gtk_no_selection_new(G_LIST_MODEL(page->tiles))), factory);
    g_object_set(grid, "max-columns", 7, "single-click-activate", TRUE, NULL);
    g_signal_connect_swapped(grid, "activate", G_CALLBACK(tile_activated), page);
    return g_object_new(GTK_TYPE_SCROLLED_WINDOW, "child", styled(grid, "event-tiles"),
                        "hscrollbar-policy", GTK_POLICY_NEVER, NULL);
}

static void page_free(void *data)
{
    g_autofree EventsPage *page = data;
    g_clear_pointer(&page->entries, g_array_unref);
    g_free(page->filter);
}

GtkWidget *events_page_new(void *document)
{
    Systems *systems = document;
    EventsPage *page = systems->events = g_new(EventsPage, 1);
    *page = (EventsPage){systems, .count = label_new("", "dim-label numeric"),
                         .forms = GTK_STACK(gtk_stack_new()), .table = data_table_new()};
    systems_own(systems, page, page_free);
    gtk_stack_add_named(page->forms, GTK_WIDGET(page->table), "table");
    gtk_stack_add_named(page->forms, tiles_new(page), "tiles");
    g_signal_connect_swapped(page->table, "row-activated", G_CALLBACK(row_activated), page);
    page->pane = pane_new(GTK_WIDGET(page->forms), NULL);
    systems_watch(systems, page->pane, refresh, page);

    g_autoptr(GPtrArray) titles = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        g_ptr_array_add(titles, (char *)kinds[i].title);
    page->kinds = menu_of(titles, 0, G_CALLBACK(refresh), page);
    page->row_button = row_of(
        2, label_new("", NULL),
        icon_button_new("window-close-symbolic", "List every row", G_CALLBACK(forget_row), page),
        NULL);
    gtk_widget_set_visible(styled(page->row_button, "selection-chip"), FALSE);
    GtkWidget *tools = row_of(
        8, page->row_button, page->kinds, search_entry_new("Filter by name", filter_changed, page),
        choices_new((const char *[]){"Earliest", "Longest", NULL}, order_chosen, page), page->count,
        spacer_new(), choices_new((const char *[]){"Table", "Tiles", NULL}, form_chosen, page),
        data_table_buttons_new(page->table, "events"), NULL);
    return column_of(0, styled(tools, "tool-strip"), page->pane, NULL);
}
