/* Sends responses as gzip: decides which, makes their headers say so, and compresses them. */
#include "../common/codings.h"

#include <eagerd_hooks.h>

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    LEAST_BYTES = 70, /* below this, gzip's own bytes and its header outweigh the gain */
    LEAST_WINDOW_BITS = 10,
    LOOKAHEAD_BYTES = 262, /* of the window, which zlib keeps for itself */
    GZIP_WRAPPER = 16,     /* added to the window's bits */
    INPUT_BYTES = 1 << 20, /* at a time, since zlib counts in 32 bits */
};

struct type {
    const char *name;
    const struct type *next;
};

struct settings {
    bool takes_all;
    const struct type *types;
    int level;
};

/* ---- The encoder, which uses 262 KiB at most, and less for a body known to be small ---- */

struct coder {
    int level;      /* from 1 to 9, or 0 for zlib's default */
    long long size; /* of the body, or -1 */
    bool has_stream;
    z_stream stream;
};

/* Put off until the first bytes, since the server may have the output cached. */
static bool open_stream(struct coder *coder) {
    int bits = MAX_WBITS;
    while (coder->size >= 0 && bits > LEAST_WINDOW_BITS &&
           coder->size + LOOKAHEAD_BYTES <= 1 << (bits - 1))
        bits--;
    /* The table shrinks with the window: clearing it is most of what a small body costs. */
    coder->has_stream =
        deflateInit2(&coder->stream, coder->level ? coder->level : Z_DEFAULT_COMPRESSION,
                     Z_DEFLATED, bits + GZIP_WRAPPER, bits - 7, Z_DEFAULT_STRATEGY) == Z_OK;
    return coder->has_stream;
}

static int deflate_input(z_stream *stream, int flush, eg_output *output) {
    unsigned char bytes[16 << 10];
    int error = 0;
    do {
        stream->next_out = bytes;
        stream->avail_out = sizeof bytes;
        if (deflate(stream, flush) == Z_STREAM_ERROR)
            error = EG_ESTATE;
        else
            error = eg_output_add(output, bytes, sizeof bytes - stream->avail_out);
    } while (!error && stream->avail_out == 0);
    stream->next_out = NULL;
    return error;
}

static int gzip_encode(void *own, const void *data, size_t size, eg_flush flush,
                       eg_output *output) {
    static const int flushes[] = {
        [EG_FLUSH_NONE] = Z_NO_FLUSH, [EG_FLUSH_NOW] = Z_SYNC_FLUSH, [EG_FLUSH_END] = Z_FINISH};
    struct coder *coder = own;
    if (!coder->has_stream && !open_stream(coder))
        return EG_ENOMEM;
    z_stream *stream = &coder->stream;
    stream->next_in = data;
    int error = 0;
    do {
        stream->avail_in = size < INPUT_BYTES ? (uInt)size : INPUT_BYTES;
        size -= stream->avail_in;
        error = deflate_input(stream, size > 0 ? Z_NO_FLUSH : flushes[flush], output);
    } while (!error && size > 0);
    return error;
}

static void gzip_free(void *own) {
    struct coder *coder = own;
    if (coder->has_stream)
        deflateEnd(&coder->stream);
    free(coder);
}

/* ---- For each response ---- */

static bool takes_type(const struct settings *settings, const char *content_type) {
    for (const struct type *type = settings->types; type && content_type; type = type->next)
        if (span_is(span_trimmed(content_type, strcspn(content_type, ";")), type->name))
            return true;
    return settings->takes_all;
}

/* Whether the response depends on Accept-Encoding. A 304 seldom has a Content-Type, and may stand
 * for a response that was compressed. */
static bool has_variants(eg_request *req, const struct settings *settings, int status) {
    const char *type = eg_response_header(req, "Content-Type");
    if (status == 204 || status == 205 || eg_response_header(req, "Content-Encoding") ||
        response_lists(req, "Cache-Control", "no-transform", eg_strncasecmp))
        return false;
    return takes_type(settings, type) || (status == 304 && !type && settings->types);
}

/* A weak tag still matches in If-None-Match, and never in If-Range, where plain bytes would be
 * joined to compressed ones. */
static int weaken_tag(eg_request *req) {
    const char *tag = eg_response_header(req, "ETag");
    if (!tag || strncmp(tag, "W/", 2) == 0)
        return 0;
    const char *weak = eg_format(req, "W/%s", tag);
    return weak ? eg_set_header(req, "ETag", weak) : EG_ENOMEM;
}

static bool has_plain_variant(eg_request *req) {
    const char *tag = eg_response_header(req, "ETag"), *list;
    struct span item;
    for (size_t i = 0; tag && (list = eg_header_at(req, "If-None-Match", i)); i++)
        while (list_next(&list, &item))
            if (span_is(item, tag))
                return true;
    return false;
}

/* Content-Encoding comes last, so that after a failure the headers still fit the plain body. */
static int describe_gzip(eg_request *req) {
    static const char *const of_plain_bytes[] = {"Accept-Ranges", "Content-MD5", "Content-Digest",
                                                 "Repr-Digest", "Digest"};
    for (size_t i = 0; i < sizeof of_plain_bytes / sizeof *of_plain_bytes; i++)
        eg_set_header(req, of_plain_bytes[i], NULL);
    int error = weaken_tag(req);
    return error ? error : eg_set_header(req, "Content-Encoding", "gzip");
}

static void *begin(eg_request *req, const void *state, long long size) {
    const struct settings *settings = state;
    int status = eg_response(req, NULL, NULL);
    if (!has_variants(req, settings, status) || vary_by_coding(req) != 0 ||
        !coding_weight(req, "gzip"))
        return NULL;
    if (status == 304 && !has_plain_variant(req))
        weaken_tag(req);
    if (status == 304 || status == 206 || eg_response_header(req, "Content-Range") ||
        (size >= 0 && size < LEAST_BYTES))
        return NULL;
    struct coder *coder = malloc(sizeof *coder);
    if (!coder || describe_gzip(req) != 0) {
        free(coder);
        return NULL;
    }
    *coder = (struct coder){.level = settings->level, .size = size};
    eg_allow_cached_output(req, (unsigned)settings->level);
    return coder;
}

/* ---- The directives ---- */

static const char *check_filter(eg_scope *scope, const char *name) {
    return eg_strcasecmp(name, "DEFLATE") == 0
               ? NULL
               : eg_scope_format(scope, "eagerd has only the filter DEFLATE, not \"%s\"", name);
}

static const char *apply_all(eg_scope *scope, void *state, const char *const *words) {
    ((struct settings *)state)->takes_all = true;
    return check_filter(scope, words[0]);
}

static bool is_media_type(const char *text) {
    size_t size = strspn(text, ALPHANUMERICS "-");
    return size > 0 && text[size] == '/' && is_token(text + size + 1) && !strchr(text, '*');
}

static const char *apply_types(eg_scope *scope, void *state, const char *const *words) {
    struct settings *settings = state;
    const char *problem = check_filter(scope, *words++);
    for (; *words && !problem; words++) {
        struct type *type = eg_scope_alloc(scope, sizeof *type);
        *type = (struct type){*words, settings->types};
        settings->types = type;
        if (!is_media_type(*words))
            problem = eg_scope_format(
                scope, "\"%s\" is not a media type like text/html, with no wildcard or parameter",
                *words);
    }
    return problem;
}

static const char *apply_level(eg_scope *scope, void *state, const char *const *words) {
    const char *word = words[0];
    if (word[0] < '1' || word[0] > '9' || word[1])
        return eg_scope_format(scope, "it must be from 1 to 9, not \"%s\"", word);
    ((struct settings *)state)->level = word[0] - '0';
    return NULL;
}

static const eg_rule rules[] = {
    {"AddOutputFilterByType", "DEFLATE TYPE...", apply_types, .min_words = 2, .max_words = 1000,
     .flags = EG_ADDS_UP, .help = "Compresses the responses of those media types"},
    {"SetOutputFilter", "DEFLATE", apply_all, .help = "Compresses the responses of every type"},
    {"DeflateCompressionLevel", "NUMBER", apply_level,
     .help = "From 1, the fastest, to 9, the smallest; by default 6"},
    {0},
};

static const eg_encoder encoder = {.begin = begin, .encode = gzip_encode, .end = gzip_free};

static const eg_interceptor interceptor = {
    .rules = rules, .state_size = sizeof(struct settings), .encoder = &encoder};

EG_MODULE(deflate, .interceptor = &interceptor);
