// Small widgets that every page uses. Texts may hold any bytes, and are never markup. A `style` is
// CSS classes with spaces between, or NULL: libadwaita's, or those of gui/style.css.
#pragma once

#include <adwaita.h>
#include <stdbool.h>

enum {
    LONGEST_LINE = 400,
    LONGEST_PARAGRAPH = 1200,
};

// Valid UTF-8 on one line, cut at `limit` characters. Newly allocated.
char *shown_text(const char *text, int limit);

GtkWidget *styled(GtkWidget *widget, const char *style);
// One line, left-aligned, which shrinks with an ellipsis.
GtkWidget *label_new(const char *text, const char *style);
GtkWidget *label_printf(const char *style, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Wraps, and can be selected.
GtkWidget *paragraph_new(const char *text, const char *style);
void label_set(GtkWidget *label, const char *text);

// Boxes. Their children end with NULL.
GtkWidget *row_of(int spacing, ...) G_GNUC_NULL_TERMINATED;
GtkWidget *column_of(int spacing, ...) G_GNUC_NULL_TERMINATED;
GtkWidget *spacer_new(void);
void box_clear(GtkWidget *box);

// A card: a column, headed by `title` unless that is NULL.
GtkWidget *panel_new(const char *title, GtkWidget *child);
// A large figure between a title and a note, which may be NULL.
GtkWidget *tile_new(const char *title, const char *figure, const char *note);
// Scrolls up and down, and keeps its child centred and no wider than `max_width`.
GtkWidget *scrolled_page_new(GtkWidget *child, int max_width);
// Fills a page that has nothing to show, and says why.
GtkWidget *notice_new(const char *icon, const char *title, const char *text);
// A grid of names and values.
GtkWidget *facts_new(void);
void facts_add(GtkWidget *facts, const char *name, const char *value);

// The callbacks below get `data` as their first argument.
GtkWidget *icon_button_new(const char *icon, const char *tooltip, GCallback clicked, void *data);
GtkWidget *text_button_new(const char *text, GCallback clicked, void *data);
// Buttons of which one is down, at first the first. `titles` ends with NULL.
GtkWidget *choices_new(const char *const *titles, void (*chosen)(void *data, int index),
                       void *data);
void choices_set(GtkWidget *choices, int index);
// `keys` is as in "<Control>f". It works while `widget` is shown, wherever the focus is.
void shortcut_add(GtkWidget *widget, const char *keys, void (*run)(void *data), void *data);
void shortcut_add_search(GtkWidget *entry);
// Gives the keys to a page that has just been turned to.
void take_focus_soon(GtkWidget *widget);

// A passing message at the foot of the widget's window.
void toast(GtkWidget *widget, const char *text);
void copy_text(GtkWidget *widget, const char *text);

// For --describe, through which tests find what is on the screen. Labels, buttons and entries
// describe themselves. A widget that draws its own content calls describe_item from its describer.
typedef void Describer(GtkWidget *widget, void *data);
void widget_set_describer(GtkWidget *widget, Describer *describer, void *data);
void describe_item(GtkWidget *widget, const char *kind, const char *text, GdkRectangle place);
void describe_tree(GtkWidget *widget);
