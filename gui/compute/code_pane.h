// Shows a Code, with heat and counts beside each row, and a map of the whole at its right. Only
// the rows in view are drawn.
#pragma once

#include "gui/compute/compute.h"
#include "report/view/kernel_code.h"

typedef struct CodePane CodePane;

typedef struct {
    void (*row_chosen)(void *data, CodePane *pane, int row);
    void (*measure_chosen)(void *data, MeasureId measure);
    void *data;
} CodePaneHandlers;

// The pane lives as long as its widget.
CodePane *code_pane_new(CodePaneHandlers handlers);
GtkWidget *code_pane_widget(const CodePane *pane);

// Takes the code.
void code_pane_set(CodePane *pane, Code *code);
const Code *code_pane_code(const CodePane *pane);
void code_pane_set_heat(CodePane *pane, MeasureId measure);

// Reveals `row`, which may be NO_ROW, and tints the other rows of its place. It calls no handler.
void code_pane_select(CodePane *pane, int row);
int code_pane_selected(const CodePane *pane);

Figure code_row_number(const Code *code, const CodeRow *row);
