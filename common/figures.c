#include "common/figures.h"

#include <inttypes.h>
#include <stdio.h>

// Three digits, in the unit that suits. Each unit is a thousand of the one before.
static Figure figure_in_units(double value, const char *const *units)
{
    const char *const *unit = units;
    for (; value >= 999.5 && unit[1]; unit++)
        value /= 1000;
    int decimals = unit == units || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, *unit);
    return figure;
}

Figure figure_time(double nanoseconds)
{
    return figure_in_units(nanoseconds, (const char *[]){"ns", "us", "ms", "s", NULL});
}

Figure figure_bytes(double bytes)
{
    return figure_in_units(bytes, (const char *[]){"B", "kB", "MB", "GB", "TB", NULL});
}

Figure figure_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    Figure figure = {0};
    char *out = figure.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

Figure figure_share(double part, double whole)
{
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%", whole > 0 ? 100 * part / whole : 0);
    return figure;
}
