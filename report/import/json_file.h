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
} JsonReader;

// Whether a file that starts with these bytes is for json_file_read.
bool json_file_is_likely(const void *start, size_t length);

// A file that merely ends early is no error: the callbacks can tell. Errors do not name the file.
bool json_file_read(const char *path, const JsonReader *reader, GError **error);

// The file, a chunk at a time.
typedef struct {
    gzFile file;
    int64_t file_size; // 0 for a pipe.
    Timeline *timeline;
    unsigned char *bytes;
    size_t length;
    uint64_t offset; // Of the chunk, once unpacked.
} Chunks;

// False at the end, and on failure.
bool chunks_next(Chunks *chunks);
