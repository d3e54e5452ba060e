#include "report/import/json_file.h"

#include "report/import/perfetto.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define GZIP_MAGIC "\x1F\x8B"

enum {
    CHUNK_BYTES = 256 * 1024
};

typedef struct gzFile_s Gzip;
typedef struct yajl_handle_t Yajl;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gzip, gzclose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Yajl, yajl_free)

static size_t prefix_length(const void *bytes, size_t length, const char *prefix)
{
    size_t size = strlen(prefix);
    return length >= size && memcmp(bytes, prefix, size) == 0 ? size : 0;
}

bool json_file_is_likely(const void *start, size_t length)
{
    const char *text = start;
    if (perfetto_is_likely(start, length))
        return true;
    for (size_t i = prefix_length(text, length, BYTE_ORDER_MARK); i < length; i++) {
        if (!g_ascii_isspace(text[i]))
            return text[i] == '{' || text[i] == '[' || prefix_length(text, length, GZIP_MAGIC);
    }
    return length > 0;
}

static bool fail_syntax(Yajl *parser, uint64_t offset, GError **error)
{
    unsigned char *reason = yajl_get_error(parser, 0, NULL, 0);
    fail(error, "it is not valid JSON near byte %" G_GUINT64_FORMAT ": %s",
         offset + yajl_get_bytes_consumed(parser), g_strchomp((char *)reason));
    yajl_free_error(parser, reason);
    return false;
}

// Z_BUF_ERROR is a stream that ends early.
static bool check_gzip(Gzip *file, GError **error)
{
    int code, cause = errno;
    gzerror(file, &code);
    return code == Z_OK || code == Z_BUF_ERROR ||
           fail(error, "%s", code == Z_ERRNO ? g_strerror(cause) : "its gzip data is damaged");
}

bool chunks_next(Chunks *chunks)
{
    double size = (double)chunks->file_size;
    timeline_note_progress(chunks->timeline,
                           size > 0 ? READING_SHARE * (double)gzoffset(chunks->file) / size : -1);
    int length = chunks->timeline->refusal ? 0 : gzread(chunks->file, chunks->bytes, CHUNK_BYTES);
    chunks->offset += chunks->length;
    chunks->length = MAX(length, 0);
    return length > 0;
}

static bool read_json(Chunks *chunks, const JsonReader *reader, GError **error)
{
    char *const *refusal = &reader->timeline->refusal;
    g_autoptr(Yajl) parser = yajl_alloc(reader->callbacks, NULL, reader->context);
    // A name is whatever bytes the program gave.
    yajl_config(parser, yajl_dont_validate_strings, 1);
    for (uint64_t last_token = 0; chunks->length; chunks_next(chunks)) {
        const unsigned char *chunk = chunks->bytes;
        uint64_t offset = chunks->offset, length = chunks->length;
        size_t skipped = offset ? 0 : prefix_length(chunk, length, BYTE_ORDER_MARK);
        size_t tokens = *reader->token_count;
        if (yajl_parse(parser, chunk + skipped, length - skipped) != yajl_status_ok)
            return *refusal ? fail(error, "%s", *refusal)
                            : fail_syntax(parser, offset + skipped, error);
        // yajl would gather a string of any length before it hands it over.
        if (tokens != *reader->token_count)
            last_token = offset + length;
        else if (offset - last_token > IMPORT_MAX_TEXT_BYTES)
            return fail(error, "it has a string of over %d MiB, the limit",
                        IMPORT_MAX_TEXT_BYTES >> 20);
    }
    return true;
}

bool json_file_read(const char *path, const JsonReader *reader, GError **error)
{
    g_autoptr(Gzip) file = gzopen(path, "rbe");
    if (!file)
        return fail(error, "%s", g_strerror(errno));
    gzbuffer(file, CHUNK_BYTES / 4);
    struct stat status;
    g_autofree unsigned char *bytes = g_malloc(CHUNK_BYTES);
    Chunks chunks = {file, stat(path, &status) == 0 ? status.st_size : 0, reader->timeline, bytes};
    chunks_next(&chunks);
    if (!(perfetto_is_likely(bytes, chunks.length) ? perfetto_read : read_json)(&chunks, reader,
                                                                                error))
        return false;
    return reader->timeline->refusal ? fail(error, "%s", reader->timeline->refusal)
                                     : check_gzip(file, error);
}
