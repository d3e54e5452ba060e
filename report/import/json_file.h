// Streams a JSON file, plain or gzip, through yajl; or a Perfetto trace as the same tokens.
#pragma once

#include "report/import/timeline.h"

#include <yajl/yajl_parse.h>
#include <zlib.h>

typedef struct {
    const yajl_callbacks *callbacks;
    void *context;
    // The callbacks count tokens here, and return 0 only once the timeline has a refusal.
    const size_t *token_count;
    Timeline *timeline;
    int64_t file_size; // Filled while reading. 0 for a pipe.
} JsonReader;

// Whether a file that starts with these bytes is for json_file_read.
bool json_file_is_likely(const void *start, size_t length);

// A file that merely ends early is no error: the callbacks can tell. Errors do not name the file.
bool json_file_read(const char *path, JsonReader *reader, GError **error);
void json_file_note_progress(const JsonReader *reader, gzFile file);
