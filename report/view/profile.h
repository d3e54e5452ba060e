// Where stacks spent their time, as a tree of callers or of callees. Its texts are its own.
#pragma once

#include "report/stats/call_tree.h"
#include "report/view/scanner.h"
#include "report/view/sheet.h"

typedef struct ProfileNode ProfileNode;
struct ProfileNode {
    ProfileNode *parent;                     // NULL for the root, which stands for everything.
    ProfileNode *first_child, *next_sibling; // The heaviest first.
    const Function *function;
    int64_t total, self;
    int depth;
};

typedef struct {
    ProfileNode *top_down, *bottom_up;
    int64_t event_count;
    bool is_timed;   // Weights are nanoseconds, or else counts: nsys's samples have no time.
    bool is_cut;     // The bottom-up tree lacks its farthest callers, as there were too many.
    bool is_partial; // The later ranges were not read, as the tree was full.
    GPtrArray *nodes;
    GHashTable *functions;
    GStringChunk *texts;
} Profile;

Profile *profile_new(Report *report, const Selection *selection, StackSource source,
                     GError **error);
// From the nesting of ranges, each cut to `time`. `series` has a Series of ranges for each thread.
Profile *profile_of_ranges(Scanner *scanner, const GPtrArray *series, Part part, Span time);
void profile_free(Profile *profile); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

typedef enum {
    PROFILE_TOP_DOWN,
    PROFILE_BOTTOM_UP,
    PROFILE_FLAT,
} ProfileShape;

Sheet *profile_sheet(const Profile *profile, ProfileShape shape);
