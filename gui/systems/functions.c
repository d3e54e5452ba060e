// Where stacks spent the selected time: as trees, as a list, and as flame and icicle graphs.

#include "gui/data_table.h"
#include "gui/systems/raster.h"
#include "gui/systems/systems.h"
#include "gui/widgets.h"
#include "report/view/profile.h"

enum {
    FORM_FLAME = PROFILE_FLAT + 1,
    FORM_ICICLE,
    FRAME_HEIGHT = 19,
    NARROWEST_LABELLED = 24,
};

// The page starts on the first that the report has.
static const struct {
    const char *title;
    EventTable table;
    const char *option; // That records it.
    StackSource stacks;
    Part part; // Of ranges, which have no stacks but their nesting.
} sources[] = {
    {"Python samples", TABLE_PYTHON_SAMPLES, "--python-sampling=true", STACKS_OF_PYTHON_SAMPLES},
    {"Python samples, not waiting", TABLE_PYTHON_SAMPLES, "--python-sampling=true",
     STACKS_OF_BUSY_PYTHON_SAMPLES},
    {"Native samples", TABLE_CPU_SAMPLES, "--sample=process-tree", STACKS_OF_CPU_SAMPLES},
    {"Python functions", TABLE_RANGES, "--python-functions-trace=all", .part = PART_PYTHON},
    {"Ranges", TABLE_RANGES, "--trace=hggc,hgtx", .part = PART_MAIN},
    {"OS waits", TABLE_OS_CALLS, "--trace=hggc,hgtx,osrt", STACKS_OF_OS_CALLS},
    {"API calls", TABLE_CALLS, "--hggcbacktrace=all:1000", STACKS_OF_GPU_CALLS},
};

typedef struct {
    const ProfileNode *node;
    double left, width;
} Bar;

typedef struct {
    Systems *systems;
    GtkWidget *pane, *sources, *count, *canvas;
    GtkAdjustment *scroll;
    GtkStack *forms;
    DataTable *table;
    int form;
    char *filter;
    Profile *profile;
    const ProfileNode *focus; // That fills the graph's width.
    GArray *bars;             // Bar: as last drawn.

    Task *task;
} FunctionsPage;

static Figure weight_figure(const Profile *profile, int64_t weight)
{
    return profile->is_timed ? units_time(weight) : units_count(weight);
}

static void add_bars(FunctionsPage *page, const ProfileNode *node, double left, double scale)
{
    g_array_append_vals(page->bars, &(Bar){node, left, node->total * scale}, 1);
    for (const ProfileNode *child = node->first_child; child && child->total * scale >= 0.5;
         child = child->next_sibling) {
        add_bars(page, child, left, scale);
        left += child->total * scale;
    }
}

// A flame graph grows up from the foot of its canvas, and scrolls from there.
static double bar_top(const FunctionsPage *page, const Bar *bar)
{
    double top = bar->node->depth * FRAME_HEIGHT, scroll = gtk_adjustment_get_value(page->scroll);
    return page->form == FORM_ICICLE
               ? top - scroll
               : gtk_adjustment_get_upper(page->scroll) - top - FRAME_HEIGHT - scroll;
}

static const char *bar_label(const Bar *bar)
{
    return bar->node->function ? bar->node->function->name : "All";
}

// Neighbours from one file, library or namespace have one hue.
static GdkRGBA bar_color(const FunctionsPage *page, const Bar *bar)
{
    const Function *function = bar->node->function;
    GdkRGBA ground = theme_color(COLOR_BACKGROUND);
    bool has_filter = page->filter && *page->filter;
    if (!function || (has_filter && !strcasestr(function->name, page->filter)))
        return color_mix(ground, theme_color(COLOR_GREY), 0.3);
    const char *family = *function->home ? function->home : function->name;
    g_autofree char *home = g_strndup(family, strcspn(family, ":"));
    GdkRGBA color =
        color_pastel(g_str_hash(home) * 2654435761U >> 12, g_str_hash(function->name) % 5 / 4.0);
    return color_mix(color, ground, bar->node->depth < page->focus->depth ? 0.6 : 0);
}

static void draw_graph(Raster *raster, int width, int height, void *data)
{
    FunctionsPage *page = data;
    raster_fill(raster, 0, 0, width, height, theme_color(COLOR_BACKGROUND));
    if (!page->profile)
        return;
    g_array_set_size(page->bars, 0);
    for (const ProfileNode *above = page->focus->parent; above; above = above->parent)
        g_array_append_vals(page->bars, &(Bar){above, 0, width}, 1);
    add_bars(page, page->focus, 0, (double)width / MAX(page->focus->total, 1));

    for (guint i = 0; i < page->bars->len; i++) {
        const Bar *bar = &g_array_index(page->bars, Bar, i);
        double top = bar_top(page, bar);
        if (top < -FRAME_HEIGHT || top > height)
            continue;
        GdkRGBA fill = bar_color(page, bar), ink = color_for_text_on(fill);
        raster_fill(raster, bar->left, top, MAX(bar->width - 1, 1), FRAME_HEIGHT - 1, fill);
        if (bar->width < NARROWEST_LABELLED)
            continue;
        double middle = top + (FRAME_HEIGHT - 1) / 2.0;
        raster_text(raster, bar_label(bar), false, bar->left + 4, middle, bar->width - 7, ink);
        int used = raster_text_width(raster, bar_label(bar), false) + 12;
        if (bar->width - used > 60) {
            g_autofree char *note =
                g_strconcat(weight_figure(page->profile, bar->node->total).text, "  ",
                            bar->node->function ? bar->node->function->home : NULL, NULL);
            raster_text(raster, note, false, bar->left + used, middle, bar->width - used - 3,
                        color_mix(ink, fill, 0.4));
        }
    }
}

static const Bar *bar_at(const FunctionsPage *page, double x, double y)
{
    for (guint i = 0; i < page->bars->len; i++) {
        const Bar *bar = &g_array_index(page->bars, Bar, i);
        if (x >= bar->left && x < bar->left + bar->width && y >= bar_top(page, bar) &&
            y < bar_top(page, bar) + FRAME_HEIGHT)
            return bar;
    }
    return NULL;
}

static void focus_on(FunctionsPage *page, const ProfileNode *node)
{
    page->focus = node ? node : page->focus;
    gtk_widget_queue_draw(page->canvas);
}

static void graph_clicked(FunctionsPage *page, int count, double x, double y)
{
    const Bar *bar = bar_at(page, x, y);
    gtk_widget_grab_focus(page->canvas);
    focus_on(page, bar ? bar->node : page->profile->top_down);
}

static gboolean graph_key_pressed(FunctionsPage *page, guint key)
{
    const ProfileNode *focus = page->focus, *previous = NULL;
    for (const ProfileNode *node = focus->parent ? focus->parent->first_child : focus;
         node != focus; node = node->next_sibling)
        previous = node;
    if (key == GDK_KEY_Up || key == GDK_KEY_Down)
        focus_on(page, (key == GDK_KEY_Up) == (page->form == FORM_FLAME) ? focus->first_child
                                                                         : focus->parent);
    else if (key == GDK_KEY_Left || key == GDK_KEY_Right)
        focus_on(page, key == GDK_KEY_Left ? previous : focus->next_sibling);
    else if (key == GDK_KEY_Escape)
        focus_on(page, page->profile->top_down);
    else
        return FALSE;
    return TRUE;
}

static gboolean graph_scrolled(FunctionsPage *page, double right, double down)
{
    gtk_adjustment_set_value(page->scroll,
                             gtk_adjustment_get_value(page->scroll) + 3 * FRAME_HEIGHT * down);
    return TRUE;
}

static gboolean explain_bar(FunctionsPage *page, int x, int y, gboolean by_keyboard,
                            GtkTooltip *tooltip)
{
    const Bar *bar = bar_at(page, x, y);
    if (!bar)
        return FALSE;
    const ProfileNode *node = bar->node;
    g_autofree char *name = shown_text(bar_label(bar), LONGEST_LINE);
    g_autofree char *home = shown_text(node->function ? node->function->home : "", LONGEST_LINE);
    g_autofree char *text =
        g_strdup_printf("%s  %s\n%s in all (%s), %s in itself", name, home,
                        weight_figure(page->profile, node->total).text,
                        figure_share(node->total, page->profile->top_down->total).text,
                        weight_figure(page->profile, node->self).text);
    gtk_tooltip_set_text(tooltip, text);
    return TRUE;
}

static void describe_graph(GtkWidget *canvas, void *data)
{
    FunctionsPage *page = data;
    for (guint i = 0; i < page->bars->len; i++) {
        const Bar *bar = &g_array_index(page->bars, Bar, i);
        describe_item(canvas, "bar", bar_label(bar),
                      (GdkRectangle){bar->left, bar_top(page, bar), bar->width, FRAME_HEIGHT});
    }
}

static void fit_scrollbar(FunctionsPage *page)
{
    int depth = 0, height = gtk_widget_get_height(page->canvas);
    for (guint i = 0; page->profile && i < page->profile->nodes->len; i++)
        depth = MAX(depth, ((ProfileNode *)page->profile->nodes->pdata[i])->depth);
    double upper = MAX((depth + 2) * FRAME_HEIGHT, height);
    gtk_adjustment_configure(page->scroll, page->form == FORM_FLAME ? upper : 0, 0, upper,
                             FRAME_HEIGHT, height, height);
}

static GtkWidget *graph_new(FunctionsPage *page)
{
    GtkWidget *canvas = page->canvas = raster_area_new(FRAME_HEIGHT, draw_graph, page);
    g_object_set(canvas, "has-tooltip", TRUE, "focusable", TRUE, NULL);
    widget_set_describer(canvas, describe_graph, page);
    g_signal_connect_swapped(canvas, "query-tooltip", G_CALLBACK(explain_bar), page);
    g_signal_connect_swapped(canvas, "resize", G_CALLBACK(fit_scrollbar), page);
    g_signal_connect_swapped(controller_add(canvas, gtk_gesture_click_new()), "pressed",
                             G_CALLBACK(graph_clicked), page);
    g_signal_connect_swapped(controller_add(canvas, gtk_event_controller_key_new()), "key-pressed",
                             G_CALLBACK(graph_key_pressed), page);
    g_signal_connect_swapped(controller_add(canvas, gtk_event_controller_scroll_new(
                                                        GTK_EVENT_CONTROLLER_SCROLL_VERTICAL)),
                             "scroll", G_CALLBACK(graph_scrolled), page);
    page->scroll = gtk_adjustment_new(0, 0, 0, 0, 0, 0);
    g_signal_connect_object(page->scroll, "value-changed", G_CALLBACK(gtk_widget_queue_draw),
                            canvas, G_CONNECT_SWAPPED);
    return styled(
        row_of(0, canvas, gtk_scrollbar_new(GTK_ORIENTATION_VERTICAL, page->scroll), NULL),
        "timeline");
}

static void show_form(FunctionsPage *page)
{
    bool is_graph = page->form >= FORM_FLAME;
    gtk_stack_set_visible_child_name(page->forms, is_graph ? "graph" : "table");
    if (!page->profile)
        return;
    // Under a graph, the buttons copy and save the flat list.
    data_table_set(page->table, profile_sheet(page->profile, is_graph ? PROFILE_FLAT : page->form));
    fit_scrollbar(page);
    gtk_widget_queue_draw(page->canvas);
    const Profile *profile = page->profile;
    g_autofree char *text = g_strdup_printf(
        "%s%s stack%s%s", profile->is_partial ? "Only the first " : "",
        units_count(profile->event_count).text, profile->event_count == 1 ? "" : "s",
        profile->is_cut && page->form == PROFILE_BOTTOM_UP ? ", without their farthest callers"
                                                           : "");
    label_set(page->count, text);
}

typedef struct {
    FunctionsPage *page;
    Scope scope;
    guint source;
    GPtrArray *ranges; // Series: of the chosen threads.
    Profile *profile;
} Reading;

static void read_profile(Scanner *scanner, void *data)
{
    Reading *job = data;
    job->profile =
        sources[job->source].table == TABLE_RANGES
            ? profile_of_ranges(scanner, job->ranges, sources[job->source].part, job->scope.time)
            : profile_new(scanner_report(scanner), &job->scope.selection,
                          sources[job->source].stacks, NULL);
}

static void show_profile(void *data)
{
    Reading *job = data;
    FunctionsPage *page = job->page;
    g_array_set_size(page->bars, 0);
    profile_free(page->profile);
    page->profile = g_steal_pointer(&job->profile);
    page->focus = page->profile->top_down;
    show_form(page);
    if (page->profile->event_count) {
        pane_show_content(page->pane);
        return;
    }
    g_autofree char *text = g_strdup_printf("There are none of this kind in the selected time and "
                                            "threads. To record them, give asys profile %s.",
                                            sources[job->source].option);
    pane_show_notice(page->pane, "No stacks", text);
}

static void reading_free(void *data)
{
    g_autofree Reading *job = data;
    scope_clear(&job->scope);
    g_ptr_array_unref(job->ranges);
    profile_free(job->profile);
}

static void refresh(void *data)
{
    static const TaskKind kind = {read_profile, show_profile, reading_free};
    FunctionsPage *page = data;
    Reading *job = g_memdup2(
        &(Reading){page, .source = gtk_drop_down_get_selected(GTK_DROP_DOWN(page->sources))},
        sizeof *job);
    scope_init(&job->scope, page->systems);
    job->ranges = g_ptr_array_new();
    for (guint i = 0; i < page->systems->survey->series->len; i++) {
        Series *series = page->systems->survey->series->pdata[i];
        if (series->table == TABLE_RANGES && systems_includes(page->systems, series->track))
            g_ptr_array_add(job->ranges, series);
    }
    pane_show_spinner(page->pane);
    task_start(page->systems, &page->task, &kind, job);
}

static void form_chosen(void *data, int index)
{
    ((FunctionsPage *)data)->form = index;
    show_form(data);
}

static void filter_changed(void *data, const char *text)
{
    FunctionsPage *page = data;
    g_free(page->filter);
    page->filter = g_strdup(text);
    data_table_filter(page->table, text);
    gtk_widget_queue_draw(page->canvas);
}

static bool has_events(const Outline *outline, EventTable table, Part part)
{
    for (guint i = 0; i < outline->feeds->len; i++) {
        const Feed *feed = outline->feeds->pdata[i];
        if (feed->source.series && feed->source.series->table == table && feed->lanes[part])
            return true;
    }
    return false;
}

static guint first_recorded_source(const Outline *outline)
{
    for (guint i = 0; sources[i].table != TABLE_CALLS; i++) {
        if (has_events(outline, sources[i].table, sources[i].part))
            return i;
    }
    return 0;
}

static void page_free(void *data)
{
    g_autofree FunctionsPage *page = data;
    profile_free(page->profile);

    g_array_unref(page->bars);
    g_free(page->filter);
}

GtkWidget *functions_page_new(void *document)
{
    Systems *systems = document;
    FunctionsPage *page = g_new(FunctionsPage, 1);
    *page = (FunctionsPage){systems, .count = label_new("", "dim-label numeric"),
                            .forms = GTK_STACK(gtk_stack_new()), .table = data_table_new(),
                            .bars = g_array_new(FALSE, FALSE, sizeof(Bar))};
    systems_own(systems, page, page_free);
    gtk_stack_add_named(page->forms, GTK_WIDGET(page->table), "table");
    gtk_stack_add_named(page->forms, graph_new(page), "graph");
    page->pane = pane_new(GTK_WIDGET(page->forms), NULL);
    systems_watch(systems, page->pane, refresh, page);

    g_autoptr(GPtrArray) titles = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        g_ptr_array_add(titles, (char *)sources[i].title);
    page->sources =
        menu_of(titles, first_recorded_source(systems->outline), G_CALLBACK(refresh), page);
    GtkWidget *forms =
        choices_new((const char *[]){"Top down", "Bottom up", "Flat", "Flame", "Icicle", NULL},
                    form_chosen, page);
    choices_set(forms, FORM_FLAME);
    GtkWidget *tools = row_of(8, page->sources, forms, page->count, spacer_new(),
                              search_entry_new("Filter by name", filter_changed, page),
                              data_table_buttons_new(page->table, "functions"), NULL);
    return column_of(0, styled(tools, "tool-strip"), page->pane, NULL);
}
