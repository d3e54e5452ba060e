// Reads the source files that device code names.
#pragma once

#include <glib.h>

// The text, and in *sha256 its checksum. Both are newly allocated. It is that of the file at
// `path`, or else of the one under `folders` whose path ends most like it. One with the checksum
// `wanted` comes before any other. Those two may be NULL. NULL unless a regular file of a source's
// size can be read.
char *source_file_find(const char *path, const GPtrArray *folders, const char *wanted,
                       char **sha256);
