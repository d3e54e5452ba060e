#include "report/view/kernel_code.h"

#include <math.h>
#include <string.h>

enum {
    CONTEXT_LINES = 8,
    SHORTEST_GAP = 6,
    MOST_STALLS = 6,
    HOT_OVER_MEAN = 4,
};

const MeasureNames measure_names[MEASURE_COUNT] = {
    [MEASURE_SAMPLES] = {"Stall Samples", {"Stall", "Samples"}},
    [MEASURE_INSTRUCTIONS] = {"Instructions Executed", {"Instructions", "Executed"}},
    [MEASURE_THREAD_INSTRUCTIONS] = {"Thread Instructions Executed", {"Thread Instr.", "Executed"}},
    [MEASURE_EXCESS_SECTORS] = {"Excess Global Sectors",
                                {"Excess", "Sectors"},
                                "uncoalesced_access"},
    [MEASURE_CONFLICTS] = {"Bank Conflicts", {"Bank", "Conflicts"}, "bank_conflicts"},
    [MEASURE_DIVERGENT] = {"Divergent Branches", {"Divergent", "Branches"}, "divergence"},
    [MEASURE_SECTORS] = {"Global Sectors", {"Global", "Sectors"}},
    [MEASURE_WAVEFRONTS] = {"Shared Wavefronts", {"Shared", "Wavefronts"}},
    [MEASURE_FP64] = {"FP64 Instructions", {"FP64", "Instructions"}, "double_precision"},
};

// The position in STALL_REASONS of the reason that it counts samples of, or else -1.
static int stall_counted_by(const Count *count)
{
    int index = count->metric - FIRST_SAMPLED;
    return index >= 0 && index < STALL_COUNT ? index : -1;
}

// By instruction, or by place.
static Tally *tally_listing(const Listing *listing, bool is_by_place)
{
    Tally *tallies = g_new0(Tally, (is_by_place ? listing->place_count : listing->count) + 1);
    for (unsigned i = 0; i < listing->count; i++) {
        const Instruction *at = &listing->instructions[i];
        Tally *tally = &tallies[is_by_place ? at->place : i];
#define COUNT(id) instruction_count(at, METRIC_##id)
        const double of[MEASURE_COUNT] = {
            [MEASURE_SAMPLES] = instruction_count(at, HARDWARE_SAMPLES),
            [MEASURE_INSTRUCTIONS] = COUNT(INSTRUCTIONS),
            [MEASURE_THREAD_INSTRUCTIONS] = COUNT(THREAD_INSTRUCTIONS),
            [MEASURE_EXCESS_SECTORS] = COUNT(GLOBAL_SECTORS) - COUNT(GLOBAL_IDEAL),
            [MEASURE_CONFLICTS] = COUNT(SHARED_WAVEFRONTS) - COUNT(SHARED_IDEAL),
            [MEASURE_DIVERGENT] = COUNT(DIVERGENT_BRANCHES),
            [MEASURE_SECTORS] = COUNT(GLOBAL_SECTORS),
            [MEASURE_WAVEFRONTS] = COUNT(SHARED_WAVEFRONTS),
            [MEASURE_FP64] = COUNT(CLASS_FP64),
        };
        for (MeasureId measure = 0; measure < MEASURE_COUNT; measure++)
            tally->of[measure] += fmax(of[measure], 0);
        for (const Count *count = at->counts; count < at->counts + at->count_count; count++) {
            if (stall_counted_by(count) >= 0)
                tally->stalls[stall_at(stall_counted_by(count)).family] += fmax(count->value, 0);
        }
    }
    return tallies;
}

static Code *code_new(const HeldLaunch *held, const Listing *listing, bool is_by_place)
{
    Code *code = g_new(Code, 1);
    *code = (Code){
        .language = is_by_place || !listing->count ? "CUDA" : listing->instructions->language,
        .rows = g_array_new(FALSE, FALSE, sizeof(CodeRow)),
        .held = held,
        .listing = listing,
        .tallies = tally_listing(listing, is_by_place),
        .texts = g_string_chunk_new(256),
    };
    return code;
}

void code_free(Code *code)
{
    if (!code)
        return;
    g_array_unref(code->rows);
    g_string_chunk_free(code->texts);
    g_free(code->tallies);
    g_free(code->old_tallies);
    g_free(code);
}

MeasureId measure_of_advice(const Advice *advice, MeasureId otherwise)
{
    for (MeasureId measure = 0; advice && measure < MEASURE_COUNT; measure++) {
        if (g_strcmp0(advice->rule->name, measure_names[measure].rule) == 0)
            return measure;
    }
    return otherwise;
}

bool code_row_is_blamed(const CodeRow *row, const Advice *advice)
{
    const Where *where = &advice->where;
    if (row->kind != ROW_CODE)
        return false;
    if (row->instruction)
        return where->instruction == row->instruction->text && where->address == row->number;
    return where->file && where->file == row->file && where->line == row->number;
}

static void add_row(Code *code, CodeRow row)
{
    const GPtrArray *all = code->held->advice;
    for (unsigned i = 0; i < all->len; i++) {
        const Advice *advice = all->pdata[i];
        if (code_row_is_blamed(&row, advice) &&
            (!row.advice || (row.advice->kind != ADVICE_PROBLEM && advice->kind == ADVICE_PROBLEM)))
            row.advice = advice;
    }
    for (MeasureId measure = 0; row.tally && measure < MEASURE_COUNT; measure++) {
        code->total.of[measure] += row.tally->of[measure];
        code->has[measure] |= row.tally->of[measure] > 0 || (row.old && row.old->of[measure] > 0);
        code->most.of[measure] = fmax(code->most.of[measure], row.tally->of[measure]);
    }
    code->counted_rows += row.tally != NULL;
    // A brace is in every kernel, and does not make two of them alike.
    code->is_compared |= row.old && (!*row.text || row.text[strspn(row.text, " \t{};")]);
    g_array_append_val(code->rows, row);
}

// Instructions

static bool is_comparable(const HeldLaunch *held, const HeldLaunch *baseline)
{
    return baseline && g_str_equal(held->launch.backend, baseline->launch.backend);
}

// Instructions that have no text are taken to be alike only in one kernel.
static bool has_same_listing(const HeldLaunch *held, const Listing *one, const HeldLaunch *baseline)
{
    const Listing *other = &baseline->listing;
    bool is_same_kernel =
        g_str_equal(held->launch.kernel->mangled, baseline->launch.kernel->mangled);
    bool are_same = one->count == other->count;
    for (unsigned i = 0; are_same && i < one->count; i++) {
        const Instruction *own = &one->instructions[i], *theirs = &other->instructions[i];
        are_same = g_str_equal(own->text, theirs->text) &&
                   (*own->text || (is_same_kernel && own->address == theirs->address));
    }
    return are_same;
}

Code *code_of_instructions(const HeldLaunch *held, const Listing *listing,
                           const HeldLaunch *baseline)
{
    Code *code = code_new(held, listing, false);
    if (is_comparable(held, baseline) && has_same_listing(held, listing, baseline))
        code->old_tallies = tally_listing(&baseline->listing, false);
    const char *function = held->launch.kernel->name;
    for (unsigned i = 0; i < listing->count; i++) {
        const Instruction *at = &listing->instructions[i];
        if (at->function != function)
            add_row(code, (CodeRow){ROW_HEADING, function = at->function, .place = NO_PLACE});
        add_row(code,
                (CodeRow){ROW_CODE, at->text, at->file, at->address, (int)at->place, at,
                          &code->tallies[i], code->old_tallies ? &code->old_tallies[i] : NULL});
    }
    return code;
}

// Lines

// The kernel's own file comes first, and what has no line last.
static int by_line(const void *left, const void *right, void *own_file)
{
    const Instruction *one = *(const Instruction *const *)left;
    const Instruction *other = *(const Instruction *const *)right;
    if (one->file == other->file)
        return (one->line > other->line) - (one->line < other->line);
    if (!one->file || !other->file)
        return one->file ? -1 : 1;
    return one->file == own_file     ? -1
           : other->file == own_file ? 1
                                     : strcmp(one->file, other->file);
}

// An instruction of each place, in the order of the lines.
static GPtrArray *places_in_order(const Listing *listing)
{
    GPtrArray *places = g_ptr_array_new();
    const char *own_file = NULL;
    for (unsigned i = 0; i < listing->count; i++) {
        own_file = own_file ? own_file : listing->instructions[i].file;
        if (listing->instructions[i].place == places->len)
            g_ptr_array_add(places, (Instruction *)&listing->instructions[i]);
    }
    g_ptr_array_sort_with_data(places, by_line, (char *)own_file);
    return places;
}

// A line is known by its text and by how many before it have that text. `seen` counts those.
static char *line_key(const HeldLaunch *held, const Instruction *at, GHashTable *seen)
{
    const char *text = held_source_line(held, at->file, at->line);
    if (!text) {
        g_autofree char *name = g_path_get_basename(at->file ? at->file : "");
        return g_strdup_printf("%s:%" G_GINT64_FORMAT, name, at->line);
    }
    text += strspn(text, " \t");
    unsigned earlier = GPOINTER_TO_UINT(g_hash_table_lookup(seen, text));
    g_hash_table_insert(seen, (char *)text, GUINT_TO_POINTER(earlier + 1));
    return g_strdup_printf("%u %s", earlier, text);
}

static GHashTable *tallies_by_line(Code *code, const HeldLaunch *baseline)
{
    GHashTable *tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!is_comparable(code->held, baseline) || code->listing != &code->held->listing)
        return tallies;
    code->old_tallies = tally_listing(&baseline->listing, true);
    g_autoptr(GPtrArray) places = places_in_order(&baseline->listing);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < places->len; i++) {
        const Instruction *at = places->pdata[i];
        if (at->file)
            g_hash_table_insert(tallies, line_key(baseline, at, seen),
                                &code->old_tallies[at->place]);
    }
    return tallies;
}

static void add_file_heading(Code *code, const char *file)
{
    const HeldSource *source = g_hash_table_lookup(code->held->sources, file);
    g_autofree char *text =
        source->lines
            ? g_strdup(file)
            : g_strdup_printf("This file %s (see --import-source): %s", source->why_not, file);
    add_row(code, (CodeRow){ROW_HEADING, g_string_chunk_insert(code->texts, text), file,
                            .place = NO_PLACE});
}

// The lines from `first` to before `end`, none of which ran, or all the rest if `end` is 0.
static void add_idle_lines(Code *code, const char *file, int64_t first, int64_t end, bool is_whole)
{
    const HeldSource *source = g_hash_table_lookup(code->held->sources, file);
    int64_t past_last = source->lines ? source->lines->len + 1 : 0;
    int64_t gap = first > 1 ? first + CONTEXT_LINES : first;
    int64_t gap_end = end ? MIN(end, past_last) - CONTEXT_LINES : past_last;
    for (int64_t line = first; line < (end ? MIN(end, past_last) : past_last); line++) {
        if (line == gap && gap_end - gap >= SHORTEST_GAP && !is_whole) {
            add_row(code, (CodeRow){ROW_GAP, "", file, gap_end - gap, NO_PLACE});
            line = gap_end - 1;
        } else {
            add_row(code,
                    (CodeRow){ROW_CODE, source->lines->pdata[line - 1], file, line, NO_PLACE});
        }
    }
}

Code *code_of_lines(const HeldLaunch *held, const Listing *listing, const HeldLaunch *baseline,
                    bool has_whole_files)
{
    Code *code = code_new(held, listing, true);
    g_autoptr(GHashTable) old = tallies_by_line(code, baseline);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) places = places_in_order(listing);
    const Instruction **order = (const Instruction **)places->pdata;
    for (unsigned i = 0; i < places->len; i++) {
        const Instruction *at = order[i];
        CodeRow row = {ROW_CODE,       "(instructions with no source line)", at->file, at->line,
                       (int)at->place, .tally = &code->tallies[at->place]};
        if (!at->file) {
            if (i > 0)
                add_row(code, row);
            break;
        }
        bool is_first = i == 0 || order[i - 1]->file != at->file;
        if (is_first)
            add_file_heading(code, at->file);
        add_idle_lines(code, at->file, is_first ? 1 : order[i - 1]->line + 1, at->line,
                       has_whole_files);
        g_autofree char *key = line_key(held, at, seen);
        const char *text = held_source_line(held, at->file, at->line);
        row.text = text ? text : "";
        row.old = g_hash_table_lookup(old, key);
        add_row(code, row);
        if (i + 1 == places->len || order[i + 1]->file != at->file)
            add_idle_lines(code, at->file, at->line + 1, 0, has_whole_files);
    }
    for (unsigned i = 0; i < code->rows->len && !code->is_compared; i++)
        g_array_index(code->rows, CodeRow, i).old = NULL;
    return code;
}

double code_heat(const Code *code, const CodeRow *row, MeasureId measure)
{
    if (!row->tally || !(row->tally->of[measure] > 0))
        return 0;
    double mean = code->total.of[measure] / code->counted_rows;
    return row->tally->of[measure] / fmax(code->most.of[measure], HOT_OVER_MEAN * mean);
}

// Finding rows

static double heat_of(const Code *code, MeasureId measure, int row)
{
    const Tally *tally = code_row(code, row)->tally;
    return tally ? tally->of[measure] : -1;
}

int code_hottest(const Code *code, MeasureId measure, int place)
{
    int hottest = NO_ROW;
    for (int row = 0; row < (int)code->rows->len; row++) {
        if (code_row(code, row)->tally &&
            (place == NO_PLACE || code_row(code, row)->place == place) &&
            (hottest == NO_ROW || heat_of(code, measure, row) > heat_of(code, measure, hottest)))
            hottest = row;
    }
    return hottest;
}

// Positive if `one` comes after `other` in the order of heat.
static int heat_order(const Code *code, MeasureId measure, int one, int other)
{
    double lead = heat_of(code, measure, other) - heat_of(code, measure, one);
    return lead > 0 ? 1 : lead < 0 ? -1 : (one > other) - (one < other);
}

int code_next_by_heat(const Code *code, MeasureId measure, int row, int step)
{
    if (row == NO_ROW || heat_of(code, measure, row) <= 0)
        return code_hottest(code, measure, NO_PLACE);
    int next = NO_ROW;
    for (int other = 0; other < (int)code->rows->len; other++) {
        if (heat_of(code, measure, other) > 0 && heat_order(code, measure, other, row) == step &&
            (next == NO_ROW || heat_order(code, measure, next, other) == step))
            next = other;
    }
    return next;
}

int code_search(const Code *code, const char *text, int row, int step)
{
    int count = (int)code->rows->len;
    row = row == NO_ROW && step < 0 ? 0 : row;
    for (int tried = 0; *text && tried < count; tried++) {
        row = (row + step + count) % count;
        if (strcasestr(code_row(code, row)->text, text))
            return row;
    }
    return NO_ROW;
}

int code_find_place(const Code *code, const Where *where)
{
    const Advice blame = {.kind = ADVICE_PROBLEM, .where = *where};
    for (int row = 0; row < (int)code->rows->len; row++) {
        if (code_row_is_blamed(code_row(code, row), &blame))
            return row;
    }
    return NO_ROW;
}

Bars code_row_stalls(const Code *code, const CodeRow *row)
{
    double sums[STALL_COUNT] = {0};
    for (unsigned i = 0; i < code->listing->count; i++) {
        const Instruction *at = &code->listing->instructions[i];
        bool is_its = row->instruction ? at == row->instruction : (int)at->place == row->place;
        for (unsigned n = 0; is_its && n < at->count_count; n++) {
            if (stall_counted_by(&at->counts[n]) >= 0)
                sums[stall_counted_by(&at->counts[n])] += fmax(at->counts[n].value, 0);
        }
    }
    Bars bars = {g_array_new(FALSE, FALSE, sizeof(Bar)), ""};
    for (int index = 0; index < STALL_COUNT; index++) {
        Stall stall = stall_at(index);
        Bar bar = {"", sums[index], NAN, stall.meaning, stall.family};
        g_strlcpy(bar.label, stall.title, sizeof bar.label);
        g_array_append_val(bars.bars, bar);
        bars.full += bar.value;
    }
    bars_rank(&bars, MOST_STALLS);
    return bars;
}
