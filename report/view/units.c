#include "report/view/units.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

Figure units_real(double value, int decimals)
{
    Figure figure = {0};
    if (!(fabs(value) < 1e19)) {
        g_ascii_formatd(figure.text, sizeof figure.text, "%.3g", value);
        return figure;
    }
    char format[8], plain[32];
    g_snprintf(format, sizeof format, "%%.%df", CLAMP(decimals, 0, 9));
    g_ascii_formatd(plain, sizeof plain, format, value);
    size_t sign = plain[0] == '-', point = strcspn(plain, ".");
    char *out = figure.text;
    for (size_t i = 0; plain[i]; i++) {
        if (i > sign && i < point && (point - i) % 3 == 0)
            *out++ = ',';
        *out++ = plain[i];
    }
    return figure;
}

Figure units_count(int64_t count)
{
    char plain[24];
    size_t sign = count < 0, length = g_snprintf(plain, sizeof plain, "%" G_GINT64_FORMAT, count);
    Figure figure = {0};
    char *out = figure.text;
    for (size_t i = 0; i < length; i++) {
        if (i > sign && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = plain[i];
    }
    return figure;
}

// Three digits, in the largest of the NULL-terminated units that leaves at least one of it.
static Figure in_units(double value, const char *const *prefixes, const char *unit)
{
    bool is_whole = value == floor(value) && fabs(value) < 1000;
    for (; prefixes[1] && fabs(value) >= 999.5; prefixes++)
        value /= 1000;
    int decimals = is_whole || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%s%s%s%s", units_real(value, decimals).text,
               **prefixes || *unit ? " " : "", *prefixes, unit);
    return figure;
}

Figure units_time(double ns)
{
    return in_units(ns, (const char *[]){"n", "µ", "m", "", NULL}, "s");
}

Figure units_bytes(double bytes)
{
    return units_scaled(bytes, "B");
}

Figure units_scaled(double value, const char *unit)
{
    return in_units(value, (const char *[]){"", "k", "M", "G", "T", "P", NULL}, unit);
}

Figure units_percent(double percent)
{
    Figure figure = units_real(percent, 1);
    g_strlcat(figure.text, "%", sizeof figure.text);
    return figure;
}

Figure units_instant(int64_t ns, int64_t step)
{
    static const char *const names[] = {"ns", "µs", "ms", "s"};
    uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns, unit = 1;
    size_t name = 0;
    for (; name < G_N_ELEMENTS(names) - 1 && MAX(size, (uint64_t)step) >= unit * 1000; name++)
        unit *= 1000;
    g_autoptr(GString) text = g_string_new(ns < 0 ? "-" : "");
    g_string_append_printf(text, "%" G_GUINT64_FORMAT, size / unit);
    for (int digits = 0; unit > (uint64_t)MAX(step, 1); digits++) {
        g_string_append(text, digits == 0 ? "." : digits % 3 == 0 ? " " : "");
        unit /= 10;
        g_string_append_c(text, '0' + size / unit % 10);
    }
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%s %s", text->str, names[name]);
    return figure;
}
