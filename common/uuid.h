// A GPU's UUID as text.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    UUID_TEXT_SIZE = 37
};

static inline void uuid_format(const uint8_t uuid[16], char text[UUID_TEXT_SIZE])
{
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
        text += g_snprintf(text, sizeof "-00", starts_group ? "-%02x" : "%02x", uuid[i]);
    }
}
