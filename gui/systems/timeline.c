// The timeline page: its view of time, what is selected, and searching.

#include "gui/systems/timeline.h"

#include "gui/widgets.h"
#include "report/view/search.h"

enum {
    HEADING_WIDTH = 270,
    SHORTEST_VIEW = 200,
    MOST_REMEMBERED_VIEWS = 200,
    PAUSE_BETWEEN_MOVES_US = 700 * 1000,
    TILE_POLL_MS = 10,
    PAUSE_BETWEEN_PARTIAL_FRAMES_US = 80 * 1000,
    PANEL_HEIGHT = 210,
    // An event that is jumped to fills at least this part of the view.
    SMALLEST_REVEALED_PART = 100,
    REVEALED_PART = 8,
};

static Span with_margins(Span time)
{
    int64_t margin = MAX(span_length(time) / 50, 1);
    return (Span){time.start - margin, time.end + margin};
}

static void show_view(TimelinePage *page, Span view)
{
    Span limit = with_margins(page->systems->survey->extent);
    int64_t length = MAX(MIN(span_length(view), span_length(limit)), SHORTEST_VIEW);
    int64_t start = view.start - (length - span_length(view)) / 2;
    start = MAX(MIN(start, limit.end - length), limit.start);
    page->view = (Span){start, start + length};
    gtk_widget_set_sensitive(page->back, page->earlier_views->len > 0);
    gtk_widget_set_sensitive(page->forward, page->later_views->len > 0);
    gtk_widget_queue_draw(page->canvas);
}

void timeline_move(TimelinePage *page, Span view, bool is_jump)
{
    int64_t now = g_get_monotonic_time();
    if (is_jump || now - page->last_move > PAUSE_BETWEEN_MOVES_US) {
        if (page->earlier_views->len == MOST_REMEMBERED_VIEWS)
            g_array_remove_index(page->earlier_views, 0);
        g_array_append_val(page->earlier_views, page->view);
        g_array_set_size(page->later_views, 0);
    }
    page->last_move = is_jump ? 0 : now;
    show_view(page, view);
}

static void retrace(TimelinePage *page, GArray *from, GArray *to)
{
    if (!from->len)
        return;
    Span view = g_array_index(from, Span, from->len - 1);
    g_array_set_size(from, from->len - 1);
    g_array_append_val(to, page->view);
    page->last_move = 0;
    show_view(page, view);
}

void timeline_go_back(TimelinePage *page)
{
    retrace(page, page->earlier_views, page->later_views);
}

void timeline_go_forward(TimelinePage *page)
{
    retrace(page, page->later_views, page->earlier_views);
}

void timeline_zoom(TimelinePage *page, double factor, int64_t around)
{
    double length = span_length(page->view);
    double widest = span_length(with_margins(page->systems->survey->extent));
    factor = MAX(MIN(factor, widest / length), SHORTEST_VIEW / length);
    int64_t start = around - (int64_t)((around - page->view.start) * factor);
    timeline_move(page, (Span){start, start + (int64_t)(length * factor)}, false);
}

void timeline_zoom_to(TimelinePage *page, Span time)
{
    timeline_move(page, with_margins(time), true);
}

void timeline_zoom_to_selection(TimelinePage *page)
{
    if (page->systems->has_selection)
        timeline_zoom_to(page, page->systems->selection);
    else if (page->entry.series)
        timeline_zoom_to(page, page->entry.span);
}

void timeline_show_all(TimelinePage *page)
{
    timeline_zoom_to(page, page->systems->survey->extent);
}

// A task about one event.
typedef struct {
    TimelinePage *page;
    Entry entry;
    Details *details;
    char *filter;
    const Row *row;
    bool is_backward, has_wrapped;
} Errand;

static void errand_free(void *data)
{
    g_autofree Errand *errand = data;
    details_free(errand->details);
    g_free(errand->filter);
}

static void read_details(Scanner *scanner, void *data)
{
    Errand *errand = data;
    errand->details = details_new(scanner, &errand->entry);
}

static void take_details(void *data)
{
    Errand *errand = data;
    errand->page->details = g_steal_pointer(&errand->details);
    timeline_show_details(errand->page);
    errand->page->wants_row = true;
    gtk_widget_queue_draw(errand->page->canvas);
}

void timeline_select(TimelinePage *page, const Entry *entry)
{
    static const TaskKind kind = {read_details, take_details, errand_free};
    page->entry = entry ? *entry : (Entry){0};
    g_clear_pointer(&page->details, details_free);
    task_cancel(&page->details_task);
    if (page->entry.series) {
        task_start(page->systems, &page->details_task, &kind,
                   g_memdup2(&(Errand){page, page->entry}, sizeof(Errand)));
    } else {
        timeline_show_details(page);
    }
    gtk_widget_queue_draw(page->canvas);
}

static void reveal(TimelinePage *page, Entry entry, bool may_zoom)
{
    int64_t length = span_length(page->view), own = span_length(entry.span);
    bool is_too_small = may_zoom && own && own < length / SMALLEST_REVEALED_PART;
    bool is_in_view = entry.span.start >= page->view.start && entry.span.start < page->view.end;
    if (is_too_small)
        length = own * REVEALED_PART;
    if (is_too_small || !is_in_view) {
        int64_t start = entry.span.start - MAX((length - own) / 2, length / 20);
        timeline_move(page, (Span){start, start + length}, true);
    }
    page->row = outline_reveal(page->systems->outline, &entry);
    page->wants_row = true;
    timeline_select(page, &entry);
}

void timeline_go_to_entry(Systems *systems, const Entry *entry)
{
    Entry copy = *entry;
    tab_show_page(systems->tab, "timeline");
    reveal(systems->timeline, copy, true);
    gtk_widget_grab_focus(systems->timeline->canvas);
}

void timeline_go_to_time(Systems *systems, Span time, int64_t process)
{
    tab_show_page(systems->tab, "timeline");
    TimelinePage *page = systems->timeline;
    int64_t margin = span_length(time) / 2;
    timeline_move(page, (Span){time.start - margin, time.end + margin}, true);
    systems_select(systems, span_length(time) > 0 ? &time : NULL);
    for (guint i = 0; i < systems->outline->rows->len; i++) {
        Row *row = systems->outline->rows->pdata[i];
        if (!row->process || row->process->id != process)
            continue;
        for (Row *above = row; above; above = above->parent)
            above->is_folded = false;
        gtk_adjustment_set_upper(page->scroll, frame_place_rows(systems->outline) +
                                                   gtk_adjustment_get_page_size(page->scroll));
        gtk_adjustment_set_value(page->scroll, row->top);
    }
}

static void find_step(Scanner *scanner, void *data)
{
    Errand *errand = data;
    search_step(scanner, errand->row, errand->entry.span.start, errand->is_backward,
                &errand->entry);
}

static void take_step(void *data)
{
    Errand *errand = data;
    if (errand->entry.series)
        reveal(errand->page, errand->entry, false);
}

void timeline_step(TimelinePage *page, bool is_backward)
{
    static const TaskKind kind = {find_step, take_step, errand_free};
    if (!page->row)
        return;
    Errand errand = {page, page->entry, .row = page->row, .is_backward = is_backward};
    if (!page->entry.series)
        errand.entry.span.start = is_backward ? page->view.end : page->view.start;
    task_start(page->systems, &page->search_task, &kind, g_memdup2(&errand, sizeof errand));
}

static void find_match(Scanner *scanner, void *data)
{
    Errand *errand = data;
    g_autoptr(Matcher) filter = matcher_new(errand->filter);
    Span extent = scanner_survey(scanner)->extent;
    Entry from = errand->entry;
    bool is_backward = errand->is_backward;
    if (search_neighbour(scanner, filter, from.span.start, from.id, is_backward, &errand->entry) ||
        (is_backward ? from.span.start > extent.end : from.span.start < extent.start))
        return;
    errand->has_wrapped = true;
    search_neighbour(scanner, filter, is_backward ? extent.end + 1 : extent.start - 1, 0,
                     is_backward, &errand->entry);
}

static void take_match(void *data)
{
    Errand *errand = data;
    label_set(errand->page->search_status, !errand->entry.series  ? "No match"
                                           : !errand->has_wrapped ? ""
                                           : errand->is_backward  ? "Continued from the end"
                                                                  : "Continued from the start");
    if (errand->entry.series)
        reveal(errand->page, errand->entry, true);
}

static void search(TimelinePage *page, bool is_backward)
{
    static const TaskKind kind = {find_match, take_match, errand_free};
    if (!page->filter || !*page->filter)
        return;
    Errand errand = {page, page->entry, .filter = g_strdup(page->filter),
                     .is_backward = is_backward};
    if (!page->entry.series)
        errand.entry.span.start = is_backward ? page->view.end : page->view.start;
    label_set(page->search_status, "Searching…");
    task_start(page->systems, &page->search_task, &kind, g_memdup2(&errand, sizeof errand));
}

static void search_forward(void *page)
{
    search(page, false);
}

static void search_backward(void *page)
{
    search(page, true);
}

typedef struct {
    TimelinePage *page;
    Span time;
    char *filter;
    RowShare *shares;
} Measuring;

static void measure_shares(Scanner *scanner, void *data)
{
    Measuring *job = data;
    g_autoptr(Matcher) filter = matcher_new(job->filter);
    job->shares = outline_measure(job->page->systems->outline, scanner, job->time, filter);
}

static void take_shares(void *data)
{
    Measuring *job = data;
    job->page->shares = g_steal_pointer(&job->shares);
    gtk_widget_queue_draw(job->page->canvas);
}

static void measuring_free(void *data)
{
    g_autofree Measuring *job = data;
    g_free(job->filter);
    g_free(job->shares);
}

static void refresh_shares(void *data)
{
    static const TaskKind kind = {measure_shares, take_shares, measuring_free};
    TimelinePage *page = data;
    g_clear_pointer(&page->shares, g_free);
    Measuring job = {page, systems_time(page->systems), g_strdup(page->filter)};
    task_start(page->systems, &page->shares_task, &kind, g_memdup2(&job, sizeof job));
    gtk_widget_queue_draw(page->canvas);
}

static void filter_changed(void *data, const char *text)
{
    TimelinePage *page = data;
    g_free(page->filter);
    page->filter = g_strdup(text);
    task_cancel(&page->search_task);
    label_set(page->search_status, "");
    tile_cache_set_filter(page->cache, text);
    refresh_shares(page);
}

const Block *timeline_block_at(const TimelinePage *page, double x, double y)
{
    const PlacedRow *placed = page->frame ? frame_row_at(page->frame, y - ROWS_TOP) : NULL;
    return placed && x >= page->heading_width
               ? frame_block_at(page->frame, placed, x - page->heading_width, y - ROWS_TOP)
               : NULL;
}

static void stop_waiting(TimelinePage *page)
{
    g_clear_handle_id(&page->tile_timer, g_source_remove);
    tab_set_waiting(page->systems->tab, false);
}

static gboolean poll_tiles(void *data)
{
    TimelinePage *page = data;
    g_autoptr(GError) damage = NULL;
    if (!tile_cache_check(page->cache, &damage))
        tab_fail(page->systems->tab, damage->message);
    else if (tile_cache_is_idle(page->cache) ||
             (tile_cache_has_news(page->cache) &&
              g_get_monotonic_time() - page->frame_began > PAUSE_BETWEEN_PARTIAL_FRAMES_US))
        gtk_widget_queue_draw(page->canvas);
    return G_SOURCE_CONTINUE;
}

static int scroll_to_row(TimelinePage *page, int scroll, int height)
{
    frame_place_rows(page->systems->outline);
    const Row *row = page->row;
    if (!row || !row->is_shown || row->is_pinned)
        return scroll;
    int room = height - (page->frame ? page->frame->pinned_height : 0);
    return MIN(MAX(scroll, row->top + row->height - room), row->top);
}

static gboolean update_scrollbar(void *canvas)
{
    TimelinePage *page = g_object_get_data(canvas, "page");
    if (!gtk_widget_get_mapped(canvas) || !page->frame)
        return G_SOURCE_REMOVE;
    const Viewport *view = &page->frame->view;
    double value = gtk_adjustment_get_value(page->scroll);
    gtk_adjustment_configure(page->scroll, page->is_scroll_ours ? view->scroll : value, 0,
                             MAX(page->frame->total_height, view->height), 2 * LANE_HEIGHT,
                             view->height * 0.8, view->height);
    page->is_scroll_ours = false;
    return G_SOURCE_REMOVE;
}

static int total_height(const Frame *frame, Outline *outline)
{
    return frame_place_rows(outline) + frame->pinned_height;
}

static void lay_out(TimelinePage *page, int width, int height)
{
    Outline *outline = page->systems->outline;
    Viewport view = {page->view, MAX(width - page->heading_width, 1), MAX(height - ROWS_TOP, 1),
                     page->is_scroll_ours ? page->frame->view.scroll
                                          : gtk_adjustment_get_value(page->scroll)};
    if (page->wants_row) {
        view.scroll = scroll_to_row(page, view.scroll, view.height);
        page->is_scroll_ours = true;
        page->wants_row = false;
    }
    tile_cache_begin_frame(page->cache);
    // New tiles can show that a row needs more lanes.
    do {
        g_clear_pointer(&page->frame, frame_free);
        page->frame = frame_new(outline, page->cache, view);
    } while (total_height(page->frame, outline) != page->frame->total_height);
    g_free(page->minimap);
    page->minimap = frame_summary(outline, page->cache, timeline_minimap_view(page));
    page->missing_tiles = tile_cache_end_frame(page->cache);

    if (!page->missing_tiles && tile_cache_check(page->cache, NULL)) {
        stop_waiting(page);
    } else if (!page->tile_timer) {
        page->tile_timer = g_timeout_add(TILE_POLL_MS, poll_tiles, page);
        tab_set_waiting(page->systems->tab, true);
    }
    // A scrollbar cannot change while its window is drawn.
    if (page->is_scroll_ours || gtk_adjustment_get_page_size(page->scroll) != view.height ||
        gtk_adjustment_get_upper(page->scroll) != MAX(page->frame->total_height, view.height))
        g_idle_add_full(G_PRIORITY_HIGH, update_scrollbar, g_object_ref(page->canvas),
                        g_object_unref);
}

// For bench/viewer.py. The time includes the display server's.
static void log_frame(GdkFrameClock *clock, TimelinePage *page)
{
    g_signal_handlers_disconnect_by_func(clock, log_frame, page);
    gdk_display_sync(gdk_display_get_default());
    g_debug("frame began %" G_GINT64_FORMAT " laid out %" G_GINT64_FORMAT " shown %" G_GINT64_FORMAT
            " missing %u",
            page->frame_began, page->frame_laid_out, g_get_monotonic_time(), page->missing_tiles);
}

static void draw(Raster *raster, int width, int height, void *data)
{
    TimelinePage *page = data;
    page->frame_began = g_get_monotonic_time();
    lay_out(page, width, height);
    page->frame_laid_out = g_get_monotonic_time();
    timeline_paint(page, raster, width, height);
    if (!g_log_writer_default_would_drop(G_LOG_LEVEL_DEBUG, G_LOG_DOMAIN))
        g_signal_connect(gtk_widget_get_frame_clock(page->canvas), "after-paint",
                         G_CALLBACK(log_frame), page);
}

static void zoom_in(TimelinePage *page)
{
    timeline_zoom(page, 0.5, page->view.start + span_length(page->view) / 2);
}

static void zoom_out(TimelinePage *page)
{
    timeline_zoom(page, 2, page->view.start + span_length(page->view) / 2);
}

static GtkWidget *toolbar_new(TimelinePage *page)
{
#define BUTTON(icon, tooltip, action)                                                              \
    icon_button_new(icon "-symbolic", tooltip, G_CALLBACK(action), page)
    page->back = BUTTON("go-previous", "Back", timeline_go_back);
    page->forward = BUTTON("go-next", "Forward", timeline_go_forward);
    page->search_status = label_new("", "dim-label");
    GtkWidget *entry = search_entry_new("Search names", filter_changed, page);
    g_signal_connect_swapped(entry, "activate", G_CALLBACK(search_forward), page);
    GtkWidget *hint =
        label_new("Wheel to zoom · drag to move · Shift+drag to measure", "dim-label small");
    g_object_set(hint, "hexpand", TRUE, "xalign", 0.5, NULL);
    GtkWidget *bar =
        row_of(2, page->back, page->forward, BUTTON("zoom-out", "Zoom out", zoom_out),
               BUTTON("zoom-in", "Zoom in", zoom_in),
               BUTTON("zoom-fit-best", "Show the whole run", timeline_show_all),
               BUTTON("find-location", "Zoom to the selection", timeline_zoom_to_selection),
               marks_button_new(page), hint, page->search_status, entry,
               BUTTON("go-up", "Previous match", search_backward),
               BUTTON("go-down", "Next match", search_forward), NULL);
    gtk_widget_set_margin_end(page->search_status, 8);
    shortcut_add(bar, "F3", search_forward, page);
    shortcut_add(bar, "<Shift>F3", search_backward, page);
    shortcut_add(bar, "<Alt>Left", (void (*)(void *))timeline_go_back, page);
    shortcut_add(bar, "<Alt>Right", (void (*)(void *))timeline_go_forward, page);
    return styled(bar, "tool-strip");
}

static void page_free(void *data)
{
    g_autofree TimelinePage *page = data;
    g_clear_pointer(&page->frame, frame_free);
    tile_cache_free(page->cache);

    details_free(page->details);
    g_array_unref(page->earlier_views);
    g_array_unref(page->later_views);
    g_array_unref(page->marks);
    g_free(page->minimap);
    g_free(page->filter);
    g_free(page->shares);
}

// The builder is not to go on with tiles that no one sees.
static void canvas_hidden(TimelinePage *page)
{
    stop_waiting(page);
    g_clear_pointer(&page->frame, frame_free);
    page->is_scroll_ours = false;
    tile_cache_begin_frame(page->cache);
    tile_cache_end_frame(page->cache);
}

static void canvas_shown(GtkWidget *canvas)
{
    gtk_widget_queue_draw(canvas);
    gtk_widget_grab_focus(canvas);
}

GtkWidget *timeline_page_new(void *document)
{
    Systems *systems = document;
    TimelinePage *page = systems->timeline = g_new(TimelinePage, 1);
    *page = (TimelinePage){
        .systems = systems,
        .canvas = raster_area_new(ROWS_TOP + 4 * LANE_HEIGHT, draw, page),
        .panel = adw_bin_new(),
        .scroll = gtk_adjustment_new(0, 0, 0, 0, 0, 0),
        .heading_width = HEADING_WIDTH,
        .earlier_views = spans_new(),
        .later_views = spans_new(),
        .cache = tile_cache_new(systems->survey),
        .names_kernels = true,
    };
    systems_own(systems, page, page_free);
    marks_load(page);
    timeline_listen(page);
    g_object_set_data(G_OBJECT(page->canvas), "page", page);
    widget_set_describer(page->canvas, timeline_describe, page);
    systems_watch(systems, page->canvas, refresh_shares, page);
    g_signal_connect_swapped(page->canvas, "unmap", G_CALLBACK(canvas_hidden), page);
    g_signal_connect_after(page->canvas, "map", G_CALLBACK(canvas_shown), NULL);
    g_signal_connect_object(page->scroll, "value-changed", G_CALLBACK(gtk_widget_queue_draw),
                            page->canvas, G_CONNECT_SWAPPED);

    GtkWidget *rows =
        row_of(0, page->canvas, gtk_scrollbar_new(GTK_ORIENTATION_VERTICAL, page->scroll), NULL);
    gtk_widget_set_size_request(page->panel, -1, PANEL_HEIGHT);
    gtk_widget_set_visible(page->panel, FALSE);
    GtkWidget *panes =
        g_object_new(GTK_TYPE_PANED, "orientation", GTK_ORIENTATION_VERTICAL, "start-child",
                     styled(rows, "timeline"), "end-child", page->panel, "resize-end-child", FALSE,
                     "shrink-start-child", FALSE, "shrink-end-child", FALSE, "vexpand", TRUE, NULL);
    GtkWidget *toolbar = toolbar_new(page);
    show_view(page, with_margins(systems->first_view));
    GtkWidget *pane = pane_new(column_of(0, toolbar, panes, NULL), page->canvas);
    if (!systems->outline->rows->len)
        pane_show_notice(pane, "No events", "The overview says why none were recorded.");
    return pane;
}
