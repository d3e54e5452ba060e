// A launch's source lines and instructions as rows of text, with their counts and their advice.
#pragma once

#include "report/view/kernel_charts.h"

typedef enum {
    MEASURE_SAMPLES,
    MEASURE_INSTRUCTIONS,
    MEASURE_THREAD_INSTRUCTIONS,
    MEASURE_EXCESS_SECTORS,
    MEASURE_CONFLICTS,
    MEASURE_DIVERGENT,
    MEASURE_SECTORS,
    MEASURE_WAVEFRONTS,
    MEASURE_FP64,
    MEASURE_COUNT,
} MeasureId;

typedef struct {
    const char *title;
    const char *heading[2]; // In two short lines.
    const char *rule;       // The one whose problem it counts, or NULL.
} MeasureNames;

extern const MeasureNames measure_names[MEASURE_COUNT];

typedef struct {
    double of[MEASURE_COUNT];
    double stalls[STALL_FAMILY_COUNT]; // Samples.
} Tally;

typedef enum {
    ROW_CODE,
    ROW_HEADING, // A file's or a function's.
    ROW_GAP,     // Stands for `number` lines that are far from any that ran.
} RowKind;

#define NO_PLACE (-1)

typedef struct {
    RowKind kind;
    const char *text;
    const char *file;
    int64_t number;                 // A line's number, or an instruction's address.
    int place;                      // Links a line and its instructions.
    const Instruction *instruction; // NULL for a line.
    const Tally *tally, *old;       // `old` is the baseline's. Either may be NULL.
    const Advice *advice; // The worst problem that blames it, or else other advice, or NULL.
} CodeRow;

typedef struct {
    const char *language; // "CUDA", "PTX" or "SASS".
    GArray *rows;         // CodeRow
    Tally total, most;
    bool has[MEASURE_COUNT]; // Some row does, here or in the baseline.
    unsigned counted_rows;
    bool is_compared; // Some of its rows are in the baseline.
    // The rest are private.
    const HeldLaunch *held;
    const Listing *listing;
    Tally *tallies, *old_tallies;
    GStringChunk *texts;
} Code;

// `listing` is one of the launch's two. The launch must outlive the result, but `baseline`, which
// may be NULL, need not. Lines are paired with the baseline's by their text, since edits move them,
// and instructions only where the two listings are the same.
Code *code_of_lines(const HeldLaunch *held, const Listing *listing, const HeldLaunch *baseline,
                    bool has_whole_files);
Code *code_of_instructions(const HeldLaunch *held, const Listing *listing,
                           const HeldLaunch *baseline);
void code_free(Code *code); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_free)

static inline const CodeRow *code_row(const Code *code, int row)
{
    return &g_array_index(code->rows, CodeRow, row);
}

// From 0 to 1. Where all rows are alike, none is hot.
double code_heat(const Code *code, const CodeRow *row, MeasureId measure);

// Each gives NO_ROW if there is none.
// The row with most, among those of `place` unless that is NO_PLACE.
int code_hottest(const Code *code, MeasureId measure, int place);
// The next in the order of heat: cooler if `step` is 1, and hotter if it is -1.
int code_next_by_heat(const Code *code, MeasureId measure, int row, int step);
// The next that has the text, in either case, going round the ends.
int code_search(const Code *code, const char *text, int row, int step);
int code_find_place(const Code *code, const Where *where);

// The measure that shows the advice's problem best, or else `otherwise`.
MeasureId measure_of_advice(const Advice *advice, MeasureId otherwise);
bool code_row_is_blamed(const CodeRow *row, const Advice *advice);
// A row's samples by stall reason.
Bars code_row_stalls(const Code *code, const CodeRow *row);
