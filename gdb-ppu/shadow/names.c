// Splits a symbol into its scopes and its own name, since nvcc's entries have no
// namespaces, and GDB finds `break tiles::reduce<int, 3>` only through those.

#include "common/own_name.h"
#include "gdb-ppu/shadow/builder.h"

// A program with mangled names has a C++ run-time library.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((weak, visibility("default"))) char *__cxa_demangle(const char *symbol, char *buffer,
                                                                  size_t *size, int *status);

enum {
    // The demangler recurses as deeply as a name nests.
    LONGEST_DEMANGLED = 4096
};

static void add_part(Builder *builder, QualifiedName *name, const char *text, size_t length)
{
    if (name->count < MOST_NAME_PARTS && length && !symbol_begins(text, "_INTERNAL_") &&
        *text != '(')
        name->parts[name->count++] = memcpy(builder_scratch(builder, length, 1), text, length);
}

// What stands before a space is a template's result type.
static bool split(Builder *builder, const char *text, QualifiedName *name)
{
    static const char anonymous[] = "(anonymous namespace)";
    const char *start = text;
    for (int depth = 0; *text && !symbol_begins(start, "operator"); text++) {
        if (symbol_begins(text, anonymous)) {
            text += strlen(anonymous) - 1;
        } else if (!depth && *text == '(') {
            add_part(builder, name, start, text - start);
            return name->count && name->count < MOST_NAME_PARTS && !strstr(text, ")::");
        } else if (!depth && *text == ' ') {
            name->count = 0;
            start = text + 1;
        } else if (!depth && symbol_begins(text, "::")) {
            add_part(builder, name, start, text - start);
            start = ++text + 1;
        } else {
            depth += (*text == '<') - (*text == '>');
        }
    }
    add_part(builder, name, start, text - start);
    return !*text && name->count && name->count < MOST_NAME_PARTS;
}

QualifiedName qualify(Builder *builder, const char *symbol)
{
    symbol = without_static_prefix(symbol);
    // Virtual tables and guards would take the name of what they are for.
    if (symbol_begins(symbol, "_ZT") || symbol_begins(symbol, "_ZG"))
        return (QualifiedName){1, {symbol}};
    char *demangled =
        __cxa_demangle && symbol_begins(symbol, "_Z") && strlen(symbol) <= LONGEST_DEMANGLED
            ? __cxa_demangle(symbol, NULL, NULL, NULL)
            : NULL;
    char *text = demangled ? arena_text(&builder->scratch, demangled, strlen(demangled)) : NULL;
    free(demangled);
    QualifiedName name = {0};
    if (text && split(builder, text, &name))
        return name;
    size_t length;
    const char *own = own_name(symbol, &length);
    return (QualifiedName){1, {memcpy(builder_scratch(builder, length, 1), own, length)}};
}
