// What the extension asks about the launch that stands still.
#pragma once

#include "gdb-ppu/agent/stage.h"

// Reads the page's request, and writes its answer.
void requests_answer(void);

// focus.c. Each word of `text` that names a coordinate is followed by its value.
bool focus_parse(const Scene *scene, char *text, Focus *focus, Problem *problem);
// Says why that thread cannot have the focus.
bool focus_refuse(const Scene *scene, Focus focus, Problem *problem);
void focus_describe(const Scene *scene, Focus focus, FILE *out);

// listings.c. Rows of cells that tabs part, under a row of headings. `only` is NULL or a block.
void list_kernels(FILE *out, const Focus *only);
void list_blocks(FILE *out, const Focus *only);
void list_threads(FILE *out, const Focus *only);
void list_warps(FILE *out, const Focus *only);
void list_lanes(FILE *out, const Focus *only);
