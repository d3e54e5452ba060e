// What the files of the timeline page share.
#pragma once

#include "gui/systems/raster.h"
#include "gui/systems/systems.h"
#include "report/view/details.h"
#include "report/view/frame.h"

// From the top: the minimap, the ruler and the rows, each with its heading at the left.
enum {
    MINIMAP_HEIGHT = 30,
    RULER_HEIGHT = 26,
    ROWS_TOP = MINIMAP_HEIGHT + RULER_HEIGHT,
    PIN_WIDTH = 20, // At the left of a row's heading.
};

typedef struct {
    int64_t time;
    char *name;
} Mark;

struct TimelinePage {
    Systems *systems;
    GtkWidget *canvas, *panel, *back, *forward, *search_status, *marks_list;
    GtkAdjustment *scroll;
    bool is_scroll_ours; // The frame has scrolled, and the scrollbar is yet to follow.
    int heading_width;

    Span view;
    GArray *earlier_views, *later_views; // Span
    int64_t last_move;                   // When the view last changed, on the monotonic clock.
    TileCache *cache;
    Frame *frame;
    Level *minimap;
    guint missing_tiles, tile_timer;
    int64_t frame_began, frame_laid_out;

    bool names_kernels; // Launch calls show their kernel.

    Row *row;         // That the keyboard acts on. May be NULL.
    bool wants_row;   // The next frame is to scroll to it.
    Entry entry;      // The selected one, if it has a series.
    Details *details; // Its details, once they are read.
    char *filter;
    RowShare *shares;  // By row. May be NULL.
    GArray *marks;     // Mark
    int64_t mark_time; // Of the one that is being added.

    bool has_pointer, is_measuring;
    double pointer_x, pointer_y;
    Span measure; // While the pointer drags out a selection.
    Task *details_task, *shares_task, *search_task, *command_task;
};

// timeline.c
// A jump always adds to the history of views, and a run of small moves adds once.
void timeline_move(TimelinePage *page, Span view, bool is_jump);
void timeline_zoom(TimelinePage *page, double factor, int64_t around);
void timeline_zoom_to(TimelinePage *page, Span time);
void timeline_zoom_to_selection(TimelinePage *page);
void timeline_show_all(TimelinePage *page);
void timeline_go_back(TimelinePage *page);
void timeline_go_forward(TimelinePage *page);
// NULL selects none.
void timeline_select(TimelinePage *page, const Entry *entry);
void timeline_step(TimelinePage *page, bool is_backward);
// NULL for a place outside the rows' events.
const Block *timeline_block_at(const TimelinePage *page, double x, double y);

// timeline_input.c
void timeline_listen(TimelinePage *page);

// timeline_paint.c

void timeline_paint(TimelinePage *page, Raster *raster, int width, int height);
void timeline_describe(GtkWidget *canvas, void *data);
Viewport timeline_minimap_view(const TimelinePage *page);

// timeline_details.c
void timeline_show_details(TimelinePage *page);
void timeline_copy_details(TimelinePage *page);
void timeline_copy_command(TimelinePage *page);
void timeline_follow_link(TimelinePage *page);

// timeline_marks.c
void marks_load(TimelinePage *page);
GtkWidget *marks_button_new(TimelinePage *page);
void marks_ask_name(TimelinePage *page, int64_t time);
// Shows a popover at a place on the canvas. It is freed when it closes.
void timeline_pop_up(TimelinePage *page, GtkWidget *popover, double x, double y);
