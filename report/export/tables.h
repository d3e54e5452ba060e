// How each event table is shown. Names, categories and arguments are torch.profiler's where it has
// such events, since that is what other tools look for.
#pragma once

#include "report/export/scene.h"

// A query's columns. The rest are arguments, named by their headings, and left out where NULL. A
// heading that starts with one of the marks below has JSON, or the id of a stack.
enum {
    SHOWN_TRACK,
    SHOWN_START,
    SHOWN_ID,
    SHOWN_DURATION,
    SHOWN_SHAPE,
    SHOWN_NAME,
    SHOWN_CATEGORY,
    SHOWN_CORRELATION,
    SHOWN_ARGUMENTS,
};
#define MARK_OF_JSON '@'
#define MARK_OF_STACK '#'

typedef enum {
    ROLE_PLAIN,
    ROLE_LAUNCH,
    ROLE_KERNEL, // Its first argument is its graph node.
    ROLE_SAMPLE, // Its first is its stack.
    ROLE_MEMORY, // Its first four are the heap, the device, and the bytes held and reserved.
} ShownRole;

typedef struct {
    const char *table;
    ShownRole role;
    Shape shape;
    const char *columns; // From the name on. The table is `e`.
    const char *joins;
} ShownTable;

// Ends with a NULL table. Of two events with the same times, the earlier table's is the outer one.
extern const ShownTable shown_tables[];

// By track and start. NULL if the report has no such table.
Rows *shown_table_select(const Scene *scene, const ShownTable *shown);
