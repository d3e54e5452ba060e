// Reads the kernel's small files under /sys and /proc. Any of them may be missing.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

// The folder that holds sys and proc, for a container that has the host's mounted elsewhere.
#define SYSTEM_ROOT_VARIABLE "ASIGHT_SYSTEM_ROOT"

// `path` is as in "sys/class/net". Newly allocated.
char *system_path(const char *path);

// Without the white space around it. Newly allocated, or NULL.
char *system_text(const char *folder, const char *file);
bool system_number(const char *folder, const char *file, uint64_t *number);
// The number on the line of `text` that starts with the word `key`. `text` may be NULL.
bool system_keyed_number(const char *text, const char *key, uint64_t *number);

// The names in a folder, with eth2 before eth10. Empty if it cannot be read.
GPtrArray *system_list(const char *folder);
