// The tree of a timeline's rows: hosts, processes, GPUs, streams and threads, and what each has.
#pragma once

#include "report/view/tile.h"
#include "report/view/units.h"

#define EVERY_PART (-1)

// A source, and how many lanes its tiles have needed so far.
typedef struct {
    Source source;
    uint8_t lanes[PART_COUNT];
} Feed;

typedef struct {
    Feed *feed;
    int part;
} Tap;

typedef enum {
    ROW_GROUP, // Shows how busy its taps are when it is folded, and a GPU's always.
    ROW_EVENTS,
    ROW_CURVE,
} RowKind;

typedef struct Row Row;
struct Row {
    RowKind kind;
    char *title;
    Row *parent;
    guint index, end; // Its descendants are the rows between these.
    int depth;
    GArray *taps;           // Tap
    const Process *process; // If this is its row.
    bool is_gpu, has_share;
    int lane_limit; // While it is folded.

    // These change, and so belong to the thread that draws.
    bool is_folded, is_pinned;
    bool is_shown; // In the last frame's layout, whether or not it was scrolled into view.
    int top, height;
    float peak; // Of a curve, so far.
};

typedef struct {
    GPtrArray *rows; // Each is followed by its descendants.
    GPtrArray *feeds;
} Outline;

// It reads a bounded number of events, to learn which rows there are. A rare kind of event in a
// large report gets its row when a tile first shows it.
Outline *outline_new(Scanner *scanner);
void outline_free(Outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

void feed_learn(Feed *feed, const Tile *tile);
// 0 if it has had no event.
int row_lane_count(const Row *row);
// A value of the curve, with its unit.
Figure curve_figure(const Curve *curve, double value);
// Unfolds what hides the entry's row, and returns that row or NULL.
Row *outline_reveal(Outline *outline, const Entry *entry);
Row *outline_row_of(const Outline *outline, const Entry *entry);

typedef struct {
    double share;  // From 0 to 1, or NAN for a row that has none.
    bool is_rough; // From summaries, as there were too many events to read.
} RowShare;

// For each row that has_share, how much of `time` holds work that the filter accepts. Any thread
// may call it. Free the result with g_free.
RowShare *outline_measure(const Outline *outline, Scanner *scanner, Span time, Matcher *filter);
