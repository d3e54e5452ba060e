// The panel under the timeline, about the selected event.

#include "gui/systems/timeline.h"
#include "gui/widgets.h"
#include "report/view/units.h"

enum {
    MOST_LISTED_LINKS = 12
};

static const Entry *far_end(const TimelinePage *page, const Link *link)
{
    return link->from.id == page->entry.id ? &link->to : &link->from;
}

static const char *link_verb(const TimelinePage *page, const Link *link)
{
    bool leads_away = link->from.id == page->entry.id;
    if (link->kind == LINK_LAUNCH)
        return leads_away ? "Launched" : "Launched by";
    if (link->kind == LINK_DEPENDENCY)
        return leads_away ? "Awaited by" : "Waited for";
    return leads_away ? "Awaited by (inferred)" : "Waited for (inferred)";
}

void timeline_follow_link(TimelinePage *page)
{
    if (page->details && page->details->links->len)
        timeline_go_to_entry(page->systems,
                             far_end(page, &g_array_index(page->details->links, Link, 0)));
}

static void go_to_target(GtkWidget *button, TimelinePage *page)
{
    timeline_go_to_entry(page->systems, g_object_get_data(G_OBJECT(button), "entry"));
}

static GtkWidget *jump_button(TimelinePage *page, const char *note, const Entry *entry)
{
    GtkWidget *name = label_new(entry->name->label, NULL);
    GtkWidget *time = label_new(units_time(span_length(entry->span)).text, "dim-label numeric");
    gtk_widget_set_hexpand(name, TRUE);
    gtk_label_set_ellipsize(GTK_LABEL(time), PANGO_ELLIPSIZE_NONE);
    GtkWidget *line = row_of(6, swatch_new(entry), name, time, NULL);
    if (note) {
        GtkWidget *verb = label_new(note, "dim-label");
        gtk_label_set_ellipsize(GTK_LABEL(verb), PANGO_ELLIPSIZE_NONE);
        gtk_box_prepend(GTK_BOX(line), verb);
    }
    GtkWidget *button = g_object_new(GTK_TYPE_BUTTON, "child", line, "has-frame", FALSE, NULL);
    g_object_set_data_full(G_OBJECT(button), "entry", g_memdup2(entry, sizeof *entry), g_free);
    g_signal_connect(button, "clicked", G_CALLBACK(go_to_target), page);
    return button;
}

static GtkWidget *links_column(TimelinePage *page)
{
    const Details *details = page->details;
    GtkWidget *list = styled(column_of(0, NULL), "menu-list");
    for (guint i = 0; i < MIN(details->links->len, MOST_LISTED_LINKS); i++) {
        const Link *link = &g_array_index(details->links, Link, i);
        gtk_box_append(GTK_BOX(list),
                       jump_button(page, link_verb(page, link), far_end(page, link)));
    }
    if (details->links->len > MOST_LISTED_LINKS)
        gtk_box_append(GTK_BOX(list), label_new("and more", "dim-label padded"));
    for (guint i = details->ranges->len; i-- > 0;) {
        gtk_box_append(GTK_BOX(list),
                       jump_button(page, i < details->inferred ? "In (inferred)" : "In",
                                   &g_array_index(details->ranges, Entry, i)));
    }
    return list;
}

static GtkWidget *facts_column(const TimelinePage *page)
{
    const GPtrArray *facts = page->details->facts;
    const Name *name = page->entry.name;
    GtkWidget *halves[2] = {facts_new(), facts_new()}, *whole = facts_new();
    guint count = facts->len / 2;
    for (guint i = 0; i < count; i++)
        facts_add(halves[2 * i >= count], facts->pdata[2 * i], facts->pdata[2 * i + 1]);
    if (page->entry.kernel)
        facts_add(whole, "Kernel", page->entry.kernel->text);
    if (name->label != name->text || strlen(name->text) > 60)
        facts_add(whole, "Full name", name->text);
    GtkWidget *both = row_of(18, halves[0], halves[1], NULL);
    gtk_box_set_homogeneous(GTK_BOX(both), TRUE);
    return column_of(4, both, whole, NULL);
}

static GtkWidget *stack_column(const TimelinePage *page)
{
    const GPtrArray *stack = page->details->stack;
    bool is_own = page->entry.series->track->tid != NO_ID;
    GtkWidget *list =
        column_of(3, label_new(is_own ? "Stack" : "Stack at its launch", "dim-label"), NULL);
    for (guint i = 0; i < stack->len; i++) {
        GtkWidget *frame = label_new(stack->pdata[i], NULL);
        g_object_set(frame, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, "tooltip-text",
                     gtk_label_get_text(GTK_LABEL(frame)), NULL);
        gtk_box_append(GTK_BOX(list), frame);
    }
    return list;
}

static void add_column(GtkWidget *grid, GtkWidget *column, int *used, int width)
{
    GtkWidget *scroller =
        g_object_new(GTK_TYPE_SCROLLED_WINDOW, "child", styled(column, "details-column"),
                     "hscrollbar-policy", GTK_POLICY_EXTERNAL, "vexpand", TRUE, NULL);
    gtk_grid_attach(GTK_GRID(grid), scroller, *used, 0, width, 1);
    *used += width;
}

static void close_panel(TimelinePage *page)
{
    timeline_select(page, NULL);
    gtk_widget_grab_focus(page->canvas);
}

static void zoom_to_event(TimelinePage *page)
{
    timeline_zoom_to(page, page->entry.span);
}

void timeline_show_details(TimelinePage *page)
{
    const Details *details = page->details;
    gtk_widget_set_visible(page->panel, details != NULL);
    if (!details) {
        adw_bin_set_child(ADW_BIN(page->panel), NULL);
        return;
    }
    GtkWidget *kind = label_new(entry_kind(&page->entry), "dim-label");
    gtk_label_set_ellipsize(GTK_LABEL(kind), PANGO_ELLIPSIZE_NONE);
    GtkWidget *heading =
        row_of(8, swatch_new(&page->entry), label_new(page->entry.name->label, "heading"), kind,
               spacer_new(), NULL);
    if (page->entry.series->table == TABLE_KERNELS) {
        gtk_box_append(GTK_BOX(heading), text_button_new("Copy acu command",
                                                         G_CALLBACK(timeline_copy_command), page));
    }
    gtk_box_append(GTK_BOX(heading),
                   row_of(0,
                          icon_button_new("find-location-symbolic", "Zoom to it",
                                          G_CALLBACK(zoom_to_event), page),
                          icon_button_new("edit-copy-symbolic", "Copy its details",
                                          G_CALLBACK(timeline_copy_details), page),
                          icon_button_new("window-close-symbolic", "Close the details",
                                          G_CALLBACK(close_panel), page),
                          NULL));
    GtkWidget *columns =
        styled(g_object_new(GTK_TYPE_GRID, "column-homogeneous", TRUE, NULL), "small");
    int used = 0;
    add_column(columns, facts_column(page), &used, 3);
    add_column(columns, links_column(page), &used, 2);
    if (details->stack->len)
        add_column(columns, stack_column(page), &used, 2);
    adw_bin_set_child(ADW_BIN(page->panel),
                      column_of(0, styled(heading, "tool-strip"), columns, NULL));
}

void timeline_copy_details(TimelinePage *page)
{
    const Details *details = page->details;
    if (!details)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s: %s\n", entry_kind(&page->entry), page->entry.name->text);
    for (guint i = 0; i < details->facts->len; i += 2) {
        g_string_append_printf(text, "%s: %s\n", (char *)details->facts->pdata[i],
                               (char *)details->facts->pdata[i + 1]);
    }
    for (guint i = 0; i < details->stack->len; i++)
        g_string_append_printf(text, "  at %s\n", (char *)details->stack->pdata[i]);
    copy_text(page->canvas, text->str);
}

typedef struct {
    TimelinePage *page;
    Entry kernel;
    char *command;
} CommandJob;

static void write_command(Scanner *scanner, void *data)
{
    CommandJob *job = data;
    job->command = details_acu_command(scanner, &job->kernel);
}

static void copy_command(void *data)
{
    CommandJob *job = data;
    g_autofree char *valid = g_utf8_make_valid(job->command, -1);
    gdk_clipboard_set_text(gtk_widget_get_clipboard(job->page->canvas), valid);
    g_autofree char *message = g_strconcat("Copied: ", valid, NULL);
    toast(job->page->canvas, message);
}

static void command_free(void *data)
{
    g_autofree CommandJob *job = data;
    g_free(job->command);
}

void timeline_copy_command(TimelinePage *page)
{
    static const TaskKind kind = {write_command, copy_command, command_free};
    if (page->entry.series && page->entry.series->table == TABLE_KERNELS) {
        task_start(page->systems, &page->command_task, &kind,
                   g_memdup2(&(CommandJob){page, page->entry}, sizeof(CommandJob)));
    }
}
