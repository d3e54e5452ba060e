#include "acompute/gpu_agent/quiet.h"

#include <stdio.h>

static FILE *real;
static __thread bool is_quiet;

static ssize_t pass_on(void *cookie, const char *bytes, size_t size)
{
    return (ssize_t)(is_quiet ? size : fwrite(bytes, 1, size, real));
}

bool quiet_begin(void)
{
    // It is never closed, since another thread may have just read `stdout`.
    static FILE *filter;
    if (!filter && (filter = fopencookie(NULL, "w", (cookie_io_functions_t){.write = pass_on})))
        setvbuf(filter, NULL, _IONBF, 0);
    if (!filter)
        return false;
    real = stdout;
    stdout = filter;
    return is_quiet = true;
}

void quiet_end(void)
{
    stdout = real;
    is_quiet = false;
}
