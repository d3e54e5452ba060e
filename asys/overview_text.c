#include "asys/overview_text.h"

#include "common/table_text.h"

#include <string.h>

enum {
    LABEL_WIDTH = 9
};

void append_count(GString *out, int64_t count, const char *one, const char *many)
{
    if (count)
        g_string_append_printf(out, "%s%s %s", out->len ? ", " : "", figure_count(count).text,
                               count == 1 ? one : many);
}

void print_fitted(FILE *out, const char *text, int width)
{
    g_autoptr(GString) shown = g_string_new(NULL);
    int used = text_append_printable(shown, text, width, "...");
    fprintf(out, "%s%*s", shown->str, width - used, "");
}

void print_line(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) shown = g_string_new(NULL);
    text_append_printable(shown, g_strchomp(text), SCREEN_WIDTH, "...");
    fprintf(out, "%s\n", shown->str);
}

void print_paragraph(FILE *out, const char *label, const char *text)
{
    g_autofree char *printable = text_printable(text);
    g_auto(GStrv) words = g_strsplit(printable, " ", -1);
    int column = fprintf(out, "%-*s", LABEL_WIDTH - 1, label);
    for (char **word = words; *word; word++) {
        if (word != words && column + 1 + (int)strlen(*word) > SCREEN_WIDTH)
            column = fprintf(out, "\n%*s", LABEL_WIDTH - 1, "") - 1;
        column += fprintf(out, " %s", *word);
    }
    fputc('\n', out);
}
