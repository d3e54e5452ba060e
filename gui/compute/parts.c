// Tiles, bars, sections and advice, as several pages show them.

#include "gui/compute/compute.h"
#include "report/compute/amounts.h"

enum {
    BAR_ROW = 24,
    BAR_LABEL_WIDTH = 128,
    BAR_VALUE_WIDTH = 76,
    BAR_CHANGE_WIDTH = 68,
    MOST_GRID_ROWS = 150,
};

void *owned_by(GtkWidget *widget, void *data, GDestroyNotify destroy)
{
    g_object_weak_ref(G_OBJECT(widget), (GWeakNotify)(GCallback)destroy, data);
    return data;
}

void column_add(GtkBox *column, GtkWidget *child)
{
    if (child)
        gtk_box_append(column, child);
}

GtkWidget *side_by_side(GtkWidget *left, GtkWidget *right)
{
    if (!left || !right)
        return left ? left : right;
    GtkWidget *row = row_of(12, left, right, NULL);
    gtk_box_set_homogeneous(GTK_BOX(row), TRUE);
    return row;
}

GtkWidget *with_note(GtkWidget *panel, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    gtk_box_append(GTK_BOX(panel), paragraph_new(text, "dim-label small"));
    return panel;
}

static void note_assembly(GtkWidget *panel, unsigned launches)
{
    if (launches > 1)
        with_note(panel, "* Assembled from up to %u launches.", launches);
}

GtkWidget *change_label_new(Change change)
{
    GtkWidget *label = label_new(change.figure.text, change.merit > 0   ? "numeric accent"
                                                     : change.merit < 0 ? "numeric error"
                                                                        : "numeric dim-label");
    g_object_set(label, "xalign", 1.0, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
    return label;
}

GdkRGBA change_color(Change change)
{
    return theme_color(change.merit > 0   ? COLOR_ACCENT
                       : change.merit < 0 ? COLOR_VERMILION
                                          : COLOR_DIM_TEXT);
}

GdkRGBA stall_color(StallFamily family)
{
    static const Color colors[STALL_FAMILY_COUNT] = {
        [STALL_MEMORY] = COLOR_BLUE,       [STALL_SHARED] = COLOR_SKY,
        [STALL_ARITHMETIC] = COLOR_ORANGE, [STALL_SYNC] = COLOR_PURPLE,
        [STALL_FETCH] = COLOR_YELLOW,      [STALL_NONE] = COLOR_GREEN,
        [STALL_OTHER] = COLOR_GREY,
    };
    return theme_color(colors[family]);
}

GtkWidget *reading_tile_new(const char *title, Reading now, Reading old, Change change)
{
    GtkWidget *figure = label_new(reading_figure(now).text, "figure numeric");
    GtkWidget *tile = column_of(2, label_new(title, "dim-label small"), figure, NULL);
    if (now.why_not) {
        gtk_box_append(GTK_BOX(tile), label_new(now.why_not, "dim-label small"));
    } else if (compute_baseline()) {
        GtkWidget *from =
            label_printf("dim-label numeric", "baseline %s", reading_figure(old).text);
        GtkWidget *line =
            *change.figure.text ? row_of(6, change_label_new(change), from, NULL) : from;
        gtk_box_append(GTK_BOX(tile), styled(line, "small"));
    }
    gtk_widget_set_hexpand(tile, TRUE);
    return styled(tile, "panel");
}

static void explain_reading(GtkWidget *widget, Reading reading, MetricId metric)
{
    g_autofree char *why_not = shown_text(reading.why_not, LONGEST_LINE);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s\n%s", known_metrics[metric].description, known_metrics[metric].name);
    if (reading.why_not)
        g_string_append_printf(text, "\nUnavailable: %s", why_not);
    else if (reading.assembled_from > 1)
        g_string_append_printf(text, "\nAssembled from %u launches", reading.assembled_from);
    gtk_widget_set_tooltip_text(widget, text->str);
}

GtkWidget *metric_tile_new(const HeldLaunch *held, const char *title, MetricId metric)
{
    Reading now = reading_of(held, metric), old = reading_of(compute_baseline(), metric);
    GtkWidget *tile = reading_tile_new(title, now, old, change_of_readings(old, now));
    explain_reading(tile, now, metric);
    return tile;
}

// Bars

typedef struct {
    Bars bars;
    bool are_stalls;
} BarChart;

static const Bar *bar_at(const BarChart *chart, unsigned row)
{
    return &g_array_index(chart->bars.bars, Bar, row);
}

static Figure bar_figure(const BarChart *chart, const Bar *bar)
{
    if (bar->value >= 1e6)
        return units_scaled(bar->value, "");
    return reading_figure(
        (Reading){bar->value, .unit = chart->bars.unit, .assembled_from = bar->assembled_from});
}

static Change bar_change(const BarChart *chart, const Bar *bar)
{
    return change_between(bar->old, bar->value, chart->bars.unit, chart->bars.preference);
}

static void fill_bar(cairo_t *cr, GdkRGBA color, double y, double height, double width)
{
    if (!(width > 0))
        return;
    set_color(cr, color);
    rounded_rectangle(cr, BAR_LABEL_WIDTH, y, MAX(width, 2), height, 3);
    cairo_fill(cr);
}

static void draw_bars(GtkDrawingArea *area, cairo_t *cr, int width, int height, void *data)
{
    const BarChart *chart = data;
    GtkWidget *widget = GTK_WIDGET(area);
    bool is_compared = false;
    for (unsigned i = 0; i < chart->bars.bars->len; i++)
        is_compared |= !isnan(bar_at(chart, i)->old);
    double right = width - (is_compared ? BAR_CHANGE_WIDTH : 0);
    double track = right - BAR_VALUE_WIDTH - BAR_LABEL_WIDTH, scale = track / chart->bars.full;
    for (unsigned i = 0; i < chart->bars.bars->len; i++) {
        const Bar *bar = bar_at(chart, i);
        double middle = (i + 0.5) * BAR_ROW, top = middle - (is_compared ? 9 : 7);
        GdkRGBA color = chart->are_stalls ? stall_color(bar->group)
                                          : theme_color(bar->group ? COLOR_ORANGE : COLOR_BLUE);
        fill_bar(cr, theme_color(COLOR_SURFACE), top, is_compared ? 12 : 14, track);
        fill_bar(cr, color, top, is_compared ? 12 : 14, fmin(bar->value * scale, track));
        fill_bar(cr, theme_color(COLOR_GREY), middle + 4, 4,
                 bar->old > chart->bars.full ? track : bar->old * scale);
        set_color(cr, theme_color(COLOR_TEXT));
        draw_text(cr, widget, bar->label, 0, middle, 0, BAR_LABEL_WIDTH - 8);
        draw_text(cr, widget, bar_figure(chart, bar).text, right, middle, 1, 0);
        Change change = bar_change(chart, bar);
        set_color(cr, change_color(change));
        draw_text(cr, widget, change.figure.text, width, middle, 1, 0);
    }
}

static gboolean explain_bar(BarChart *chart, int x, int y, gboolean by_keyboard, GtkTooltip *tip)
{
    unsigned row = y / BAR_ROW;
    const char *meaning = row < chart->bars.bars->len ? bar_at(chart, row)->meaning : NULL;
    gtk_tooltip_set_text(tip, meaning);
    return meaning != NULL;
}

static void describe_bars(GtkWidget *widget, void *data)
{
    const BarChart *chart = data;
    for (unsigned i = 0; i < chart->bars.bars->len; i++) {
        const Bar *bar = bar_at(chart, i);
        g_autofree char *text =
            g_strdup_printf("%s: %s %s", bar->label, bar_figure(chart, bar).text,
                            bar_change(chart, bar).figure.text);
        describe_item(widget, "bar", g_strchomp(text),
                      (GdkRectangle){0, (int)i * BAR_ROW, gtk_widget_get_width(widget), BAR_ROW});
    }
}

static void free_chart(void *data)
{
    g_array_unref(((BarChart *)data)->bars.bars);
    g_free(data);
}

GtkWidget *bars_new(Bars bars, bool are_stalls)
{
    BarChart *chart = g_memdup2(&(BarChart){bars, are_stalls}, sizeof(BarChart));
    GtkWidget *canvas = canvas_new((int)bars.bars->len * BAR_ROW, draw_bars, chart, free_chart);
    gtk_widget_set_has_tooltip(canvas, TRUE);
    g_signal_connect_swapped(canvas, "query-tooltip", G_CALLBACK(explain_bar), chart);
    widget_set_describer(canvas, describe_bars, chart);
    return canvas;
}

GtkWidget *bars_panel_new(const HeldLaunch *held, BarKind kind)
{
    static const char *const texts[][2] = {
        [BARS_THROUGHPUT] = {"Speed of light", "Each as a share of its peak."},
        [BARS_DEMAND] = {"Speed of light, estimated",
                         "No time was measured. These are the counts over the GPU's peak rates, as "
                         "shares of the busiest unit's."},
        [BARS_STALLS] = {"Why warps stall",
                         "Cycles that a warp spends in each state, for each instruction."},
        [BARS_PIPES] = {"Pipes", "Each as a share of its peak."},
        [BARS_OPCODES] = {"Commonest instructions", "As often as warps executed them."},
        [BARS_BLOCK_LIMITS] = {"What limits it", "The blocks that one multiprocessor has room for. "
                                                 "The shortest bar decides."},
    };
    Bars bars = bars_of(kind, held, compute_baseline());
    if (!bars.bars->len) {
        g_array_unref(bars.bars);
        return NULL;
    }
    unsigned assembled_from = 0;
    bool is_compared = false;
    for (unsigned i = 0; i < bars.bars->len; i++) {
        assembled_from = MAX(assembled_from, g_array_index(bars.bars, Bar, i).assembled_from);
        is_compared |= !isnan(g_array_index(bars.bars, Bar, i).old);
    }
    GtkWidget *panel = panel_new(texts[kind][0], bars_new(bars, kind == BARS_STALLS));
    with_note(panel, "%s%s", texts[kind][1], is_compared ? " Grey is the baseline." : "");
    note_assembly(panel, assembled_from);
    return panel;
}

// Sections

// A faint rule leads the eye from a name to its value. Returns the grid's row for the cells.
static int begin_grid_row(GtkGrid *grid, int index, int columns)
{
    if (index > 0)
        gtk_grid_attach(grid, g_object_new(GTK_TYPE_SEPARATOR, "opacity", 0.45, NULL), 0,
                        2 * index - 1, columns, 1);
    return 2 * index;
}

static GtkGrid *ruled_grid_new(int spacing)
{
    return GTK_GRID(styled(
        g_object_new(GTK_TYPE_GRID, "column-spacing", spacing, "row-spacing", 3, NULL), "small"));
}

static void add_section_row(GtkGrid *grid, int index, const SectionItem *item, Reading now)
{
    int row = begin_grid_row(grid, index, compute_baseline() ? 3 : 2);
    GtkWidget *name = label_new(item->label, NULL);
    GtkWidget *value = label_new(reading_figure(now).text, "numeric");
    gtk_widget_set_hexpand(name, TRUE);
    explain_reading(name, now, item->metric);
    g_object_set(value, "xalign", 1.0, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
    gtk_grid_attach(grid, name, 0, row, 1, 1);
    gtk_grid_attach(grid, value, 1, row, 1, 1);
    if (!compute_baseline())
        return;
    Reading old = reading_of(compute_baseline(), item->metric);
    GtkWidget *change = change_label_new(change_of_readings(old, now));
    g_autofree char *was = shown_text(reading_figure(old).text, LONGEST_LINE);
    g_autofree char *tip = g_strconcat("Baseline: ", was, NULL);
    g_object_set(change, "width-chars", 8, "tooltip-text", tip, NULL);
    gtk_grid_attach(grid, change, 2, row, 1, 1);
}

// Stall reasons have their bars instead.
static bool is_listed(const HeldLaunch *held, const SectionItem *item)
{
    bool is_stall = item->metric >= FIRST_STALL && item->metric < FIRST_STALL + STALL_COUNT;
    return !is_stall && section_item_applies(item, &held->launch);
}

// A line for each reason, rather than a row for each metric.
static void note_unavailable(GtkWidget *panel, const HeldLaunch *held, const SectionItem *items)
{
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    for (const SectionItem *first = items; first->label; first++) {
        const char *reason = reading_of(held, first->metric).why_not;
        if (!reason || !is_listed(held, first) || !g_hash_table_add(told, (char *)reason))
            continue;
        g_autoptr(GString) labels = g_string_new(first->label);
        for (const SectionItem *item = first + 1; item->label; item++) {
            if (is_listed(held, item) &&
                g_strcmp0(reading_of(held, item->metric).why_not, reason) == 0)
                g_string_append_printf(labels, ", %s", item->label);
        }
        with_note(panel, "Unavailable (%s): %s.", reason, labels->str);
    }
}

int section_row_count(const HeldLaunch *held, SectionId section)
{
    int count = 0;
    for (const SectionItem *item = sections[section].items; item->label; item++)
        count += is_listed(held, item) && !reading_of(held, item->metric).why_not;
    return count;
}

GtkWidget *section_panel_new(const HeldLaunch *held, SectionId section)
{
    GtkGrid *grid = ruled_grid_new(12);
    GtkWidget *panel = panel_new(sections[section].title, GTK_WIDGET(grid));
    int count = 0;
    unsigned assembled_from = 0;
    for (const SectionItem *item = sections[section].items; item->label; item++) {
        Reading reading = reading_of(held, item->metric);
        if (reading.why_not || !is_listed(held, item))
            continue;
        add_section_row(grid, count++, item, reading);
        assembled_from = MAX(assembled_from, reading.assembled_from);
    }
    gtk_widget_set_visible(GTK_WIDGET(grid), count > 0);
    note_assembly(panel, assembled_from);
    note_unavailable(panel, held, sections[section].items);
    return panel;
}

static void hide_empty_columns(Sheet *sheet)
{
    for (int column = 0; column < sheet->column_count; column++) {
        int row = 0;
        while (row < sheet->row_count && sheet_row(sheet, row)[column].type == CELL_MISSING)
            row++;
        if (row == sheet->row_count)
            sheet->columns[column].style = SHOW_HIDDEN;
    }
}

GtkWidget *sheet_panel_new(const char *title, Sheet *sheet)
{
    hide_empty_columns(sheet);
    GtkGrid *grid = ruled_grid_new(0);
    for (int index = 0; index <= MIN(sheet->row_count, MOST_GRID_ROWS); index++) {
        int row = begin_grid_row(grid, index, sheet->column_count);
        for (int column = 0; column < sheet->column_count; column++) {
            ColumnStyle style = sheet->columns[column].style;
            if (style == SHOW_HIDDEN)
                continue;
            Figure buffer;
            GtkWidget *cell =
                index ? label_new(sheet_text(sheet, index - 1, column, &buffer), "numeric")
                      : label_new(sheet->columns[column].heading, "dim-label");
            g_object_set(cell, "xalign", style > SHOW_NAME ? 1.0 : 0.0, "hexpand", TRUE, NULL);
            gtk_grid_attach(grid, cell, column, row, 1, 1);
        }
    }
    GtkWidget *panel = panel_new(title, GTK_WIDGET(grid));
    if (sheet->row_count > MOST_GRID_ROWS)
        with_note(panel, "And %d more.", sheet->row_count - MOST_GRID_ROWS);
    gtk_widget_set_visible(panel, sheet->row_count > 0);
    sheet_free(sheet);
    return panel;
}

// Advice

typedef struct {
    Compute *compute;
    int64_t id;
    Where where;
} Lead;

static void follow_lead(Lead *lead)
{
    compute_show_source(lead->compute, lead->id, &lead->where);
}

static GtkWidget *weighted(GtkWidget *label, PangoWeight weight)
{
    g_autoptr(PangoAttrList) attributes = pango_attr_list_new();
    pango_attr_list_insert(attributes, pango_attr_weight_new(weight));
    gtk_label_set_attributes(GTK_LABEL(label), attributes);
    return label;
}

static GtkWidget *blamed_line_new(Compute *compute, const Where *where)
{
    const char *line = held_source_line(compute->held, where->file, where->line);
    g_autofree char *place = where_describe(where, false);
    g_autofree char *code = g_strdelimit(g_strdup(line ? line : where->instruction), "\t", ' ');
    GtkWidget *name = label_new(place, "accent");
    gtk_label_set_ellipsize(GTK_LABEL(name), PANGO_ELLIPSIZE_START);
    GtkWidget *button = g_object_new(
        GTK_TYPE_BUTTON, "child",
        row_of(12, name, weighted(label_new(g_strstrip(code), "monospace"), PANGO_WEIGHT_NORMAL),
               NULL),
        "halign", GTK_ALIGN_START, "tooltip-text", "Show it in the source", NULL);
    Lead *lead = owned_by(button, g_new(Lead, 1), g_free);
    *lead = (Lead){compute, compute->held->launch.id, *where};
    g_signal_connect_swapped(button, "clicked", G_CALLBACK(follow_lead), lead);
    return styled(button, "small");
}

GtkWidget *advice_card_new(Compute *compute, const Advice *advice)
{
    bool is_large = compute && advice->kind == ADVICE_VERDICT;
    GtkWidget *heading =
        row_of(10, label_new(advice->title, is_large ? "title-3" : "heading"), NULL);
    if (advice->kind == ADVICE_PROBLEM)
        gtk_box_append(GTK_BOX(heading),
                       label_printf("chip warn", "likely gain %s", amount_gain(advice->gain).text));
    GtkWidget *card = column_of(6, heading, paragraph_new(advice->evidence, NULL), NULL);
    if (advice->remedy) {
        GtkWidget *word = weighted(label_new("Try", "accent"), PANGO_WEIGHT_BOLD);
        g_object_set(word, "yalign", 0.0, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
        GtkWidget *remedy = paragraph_new(advice->remedy, NULL);
        gtk_widget_set_hexpand(remedy, TRUE);
        gtk_box_append(GTK_BOX(card), row_of(8, word, remedy, NULL));
    }
    if (compute && advice->where.instruction)
        gtk_box_append(GTK_BOX(card), blamed_line_new(compute, &advice->where));
    return card;
}

GtkWidget *advice_panel_new(Compute *compute, SectionMask mask)
{
    GtkWidget *panel = NULL;
    const Advice *last = NULL;
    for (unsigned i = 0; i < compute->held->advice->len; i++) {
        const Advice *advice = compute->held->advice->pdata[i];
        if ((advice->kind != ADVICE_PROBLEM && advice->kind != ADVICE_NOTE) ||
            !(advice->rule->sections & mask))
            continue;
        GtkWidget *card = advice_card_new(compute, advice);
        if (!last)
            panel = styled(column_of(12, NULL), "panel");
        else if (last->kind == ADVICE_NOTE && g_str_equal(last->title, advice->title))
            gtk_box_remove(GTK_BOX(card), gtk_widget_get_first_child(card)); // Its heading.
        else
            gtk_box_append(GTK_BOX(panel), gtk_separator_new(GTK_ORIENTATION_HORIZONTAL));
        gtk_box_append(GTK_BOX(panel), card);
        last = advice;
    }
    return panel;
}
