// The overview's lines on what the host's threads did: allocations, samples, switches and OS calls.
#pragma once

#include "report/stats/overview.h"

#include <stdio.h>

typedef struct {
    const char *label;
    GString *text; // Empty when the report has no such events.
} HostLine;

typedef struct {
    HostLine lines[7];
} HostLines;

HostLines host_lines_read(const Overview *overview);
void host_lines_clear(HostLines *host);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostLines, host_lines_clear)

bool host_lines_are_empty(const HostLines *host);
void host_lines_print(FILE *out, const HostLines *host);
