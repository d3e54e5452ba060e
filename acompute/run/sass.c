#include "acompute/run/sass.h"

#include "acompute/run/blame.h"
#include "acompute/run/tool.h"

#include <string.h>

GBytes *sass_list(const char *nvdisasm, GBytes *cubin, const char *indices, GError **error)
{
    const char *words[] = {nvdisasm,
                           "--print-code",
                           "--print-line-info-inline",
                           TOOL_INPUT,
                           indices ? "--cuda-function-index" : NULL,
                           indices,
                           NULL};
    return tool_run(words, cubin, error);
}

void sass_read(const char *listing, SassSink *sink, void *data)
{
    g_autoptr(GRegex) pattern =
        g_regex_new("^(?:(?:[ \\t]*\\.section[ \\t]+)?\\.text\\.(?<function>[^\\s,:]+)[,:].*"
                    "|[ \\t]*//## File \"(?<file>.*?)\", line (?<line>\\d+).*"
                    "|[ \\t]*/\\*(?<address>[0-9a-f]+)\\*/[ \\t]+(?<text>.*?)[ \\t]*;.*)$",
                    G_REGEX_MULTILINE | G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(0);
    g_autoptr(GHashTable) files = blame_files_new();
    ComputeInstruction instruction = {.language = CODE_SASS};
    Blame blame = {0};
    bool follows_line = false;
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match(pattern, listing, 0, &match);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *function = g_match_info_fetch_named(match, "function");
        g_autofree char *file = g_match_info_fetch_named(match, "file");
        g_autofree char *line = g_match_info_fetch_named(match, "line");
        g_autofree char *address = g_match_info_fetch_named(match, "address");
        g_autofree char *text = g_match_info_fetch_named(match, "text");
        bool is_line = line && *line, is_function = function && *function;
        if (is_function || (is_line && !follows_line))
            blame = (Blame){0};
        follows_line = is_line;
        if (is_function) {
            instruction.function = g_string_chunk_insert(strings, function);
        } else if (is_line) {
            blame_consider(&blame, files, file, strtoul(line, NULL, 10));
        } else if (instruction.function && address && text) {
            instruction.address = g_ascii_strtoll(address, NULL, 16);
            instruction.text = text;
            instruction.file = blame.file;
            instruction.line = blame.line;
            sink(data, &instruction);
        }
    }
}
