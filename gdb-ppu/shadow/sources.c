// Finds the lines of the source that assign to a variable.

#include "gdb-ppu/shadow/build_time.h"
#include "gdb-ppu/shadow/locations.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_SOURCE = 16 << 20,
    MOST_EXPANSIONS = 64,
};

typedef struct Source {
    bool was_tried;
    const char **lines; // NULL if it cannot be read.
    size_t line_count;
    ArenaTable macros; // What follows each one's name.
} Source;

// Leaves only code: comments and literals become spaces.
static void blank_out(char *text)
{
    while (*text) {
        char *end = text + 1;
        if (text[0] == '/' && text[1] == '/') {
            end = strchrnul(text, '\n');
        } else if (text[0] == '/' && text[1] == '*') {
            end = strstr(text + 2, "*/");
            end = end ? end + 2 : text + strlen(text);
        } else if (*text == '"' || (*text == '\'' && !isdigit((unsigned char)text[-1]))) {
            while (*end && *end != *text && *end != '\n')
                end += 1 + (*end == '\\' && end[1]);
            end += *end == *text;
        } else {
            text++;
            continue;
        }
        for (; text < end; text++)
            *text = *text == '\n' ? '\n' : ' ';
    }
}

static const char *word_end(const char *text)
{
    while (isalnum((unsigned char)*text) || *text == '_')
        text++;
    return text;
}

static bool is_word(const char *text, const char *end, const char *word)
{
    return !strncmp(text, word, end - text) && !word[end - text];
}

static void note_macro(Builder *builder, Source *source, const char *line)
{
    line += strspn(line, " \t");
    line += *line == '#' ? 1 + strspn(line + 1, " \t") : strcspn(line, "\n");
    if (!is_word(line, word_end(line), "define"))
        return;
    line = word_end(line) + strspn(word_end(line), " \t");
    *builder_slot(builder, &source->macros, line, word_end(line) - line) = (void *)word_end(line);
}

// It has blanks before it, so that a scan may look behind.
static char *read_text(Builder *builder, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_SOURCE)
        return NULL;
    // An edit may have removed an assignment that the code was built with.
    if (is_after_build(status.st_mtim))
        return NULL;
    char *text = (char *)builder_scratch(builder, status.st_size + 3, 1) + 2;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_read = file >= 0 && read(file, text, status.st_size) == status.st_size;
    if (file >= 0)
        close(file);
    return is_read ? text : NULL;
}

static const Source *source_of(Builder *builder, uint32_t file)
{
    const Shadow *shadow = builder->shadow;
    if (!builder->sources)
        builder->sources = builder_scratch(builder, shadow->listing_file, sizeof(Source));
    Source *source = &builder->sources[file < shadow->listing_file ? file : 0];
    char *text = source->was_tried ? NULL : read_text(builder, shadow_file_name(shadow, file));
    source->was_tried = true;
    if (!text)
        return source;
    blank_out(text);
    ArenaList lines = {0};
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += lines.count > 0;
        *(const char **)builder_append(builder, &builder->scratch, &lines, sizeof line) = line;
        note_macro(builder, source, line);
    }
    source->lines = lines.items;
    source->line_count = lines.count;
    return source;
}

static const char *blanks_before(const char *text)
{
    while (text[-1] == ' ' || text[-1] == '\t')
        text--;
    return text;
}

static bool is_assignment(const char *name, const char *after)
{
    const char *before = blanks_before(name);
    after += strspn(after, " \t\r\n");
    while (before[-1] == '(' && *after == ')') {
        before = blanks_before(before - 1);
        after += 1 + strspn(after + 1, " \t\r\n");
    }
    if (before[-1] == '.' || !strncmp(before - 2, "->", 2) || !strncmp(before - 2, "::", 2))
        return false;
    if (!strncmp(after, "++", 2) || !strncmp(after, "--", 2))
        return true;
    if (!strncmp(before - 2, "++", 2) || !strncmp(before - 2, "--", 2))
        return !strchr("[.", *after) && strncmp(after, "->", 2) != 0;
    after += *after && strchr("+-*/%&|^", *after)                   ? 1
             : !strncmp(after, "<<", 2) || !strncmp(after, ">>", 2) ? 2
                                                                    : 0;
    return before[-1] != '*' && after[0] == '=' && after[1] != '=';
}

// A macro may assign to whatever it is given.
static bool is_macro_call(const Source *source, const char *word, const char *end)
{
    return *end == '(' &&
           (arena_table_find(&source->macros, word, end - word) ||
            (end - word > 2 &&
             strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == (size_t)(end - word)));
}

// Whether the word is one of the file's macros that, itself or through others, assigns to the name.
static bool expands_to_assignment(const Source *source, const char *word, size_t length,
                                  const char *name, uint32_t *budget)
{
    const char *text = arena_table_find(&source->macros, word, length);
    if (text && !*budget)
        return true;
    *budget -= text != NULL;
    for (const char *end;
         text && *text && (*text != '\n' || text[-1] == '\\' || !strncmp(text - 2, "\\\r", 2));
         text = end > text ? end : text + 1) {
        end = word_end(text);
        if (end > text && (is_word(text, end, name)
                               ? is_assignment(text, end)
                               : expands_to_assignment(source, text, end - text, name, budget)))
            return true;
    }
    return false;
}

typedef struct {
    const Source *source;
    const char *name;
    bool is_declared;
    int depth; // Of braces.
} Scan;

static Assignments scan_line(Scan *scan, const char *text)
{
    Assignments found = {0};
    bool is_in_macro = false;
    for (const char *end; *text && *text != '\n' && scan->depth >= 0; text = end) {
        end = word_end(text);
        if (end == text) {
            scan->depth += scan->is_declared ? (*end == '{') - (*end == '}') : 0;
            found.has_choice |= *end == '?' || (*end == end[1] && strchr("&|", *end));
            is_in_macro &= *end++ != ';';
        } else if (!is_word(text, end, scan->name)) {
            uint32_t budget = MOST_EXPANSIONS;
            is_in_macro |= is_macro_call(scan->source, text, end);
            found.count +=
                scan->is_declared &&
                expands_to_assignment(scan->source, text, end - text, scan->name, &budget);
        } else if (scan->is_declared) {
            const char *before = blanks_before(text);
            bool is_given = is_in_macro && before[-1] && strchr("(,", before[-1]) &&
                            strchr(",)", end[strspn(end, " ")]);
            found.count += is_given || is_assignment(text, end);
        } else {
            scan->is_declared = true;
            found.count += end[strspn(end, " ")] == '=';
        }
    }
    return found;
}

uint32_t source_find_lost_assignment(const Flow *flow, const Variable *variable, const Entry *entry)
{
    const Routine *routine = flow->routine;
    uint32_t file = entry_number(entry, DW_AT_decl_file, 0);
    uint32_t first = entry_number(entry, DW_AT_decl_line, 0), last = first;
    const Source *source = source_of(flow->builder, file);
    Scan scan = {source, entry_string(entry, DW_AT_name)};
    if (!scan.name || !first || first > source->line_count)
        return 0;
    for (uint32_t i = variable->scope.first; i < variable->scope.end; i++) {
        const Spot *spot = &routine->spots[i];
        if (spot->scope == variable->call && spot->file == file && spot->line > last)
            last = spot->line;
    }
    for (uint32_t line = first;
         line <= source->line_count && scan.depth >= (line > last && scan.is_declared); line++) {
        bool declares = !scan.is_declared;
        Assignments found = scan_line(&scan, source->lines[line - 1]);
        // A macro may declare it, and a parameter may come some lines after its function's name.
        if (!scan.is_declared && line >= last)
            return 0;
        if (found.count > declares &&
            found.count > flow_count_assignments(flow, variable, line, found.has_choice))
            return line;
    }
    return NO_LINE;
}
