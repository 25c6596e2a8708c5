/* Sends responses as gzip: decides which, makes their headers say so, and compresses them. */
#include "../common/fields.h"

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

/* ---- Accept-Encoding (RFC 9110, 12.5.3). Weights are thousandths, to avoid the locale. ---- */

enum {
    UNNAMED = -1
};

/* Parses the "q=" after a coding's semicolon. A malformed weight counts as 0. */
static int read_weight(struct span text) {
    if (text.size < strlen("q=0") || eg_strncasecmp(text.data, "q=", strlen("q=")) != 0)
        return 0;
    int weight = 0, scale = 1000;
    for (size_t i = strlen("q="); i < text.size; i++) {
        char c = text.data[i];
        bool is_point = i == strlen("q=0");
        if (is_point ? c != '.' : c < '0' || c > '9')
            return 0;
        if (!is_point) {
            weight += (c - '0') * scale;
            scale /= 10;
        }
    }
    return weight <= 1000 ? weight : 0;
}

/* Whether the client takes gzip, and does not prefer the plain body. */
static bool wants_gzip(eg_request *req) {
    int gzip = UNNAMED, identity = UNNAMED, others = UNNAMED;
    const char *list;
    struct span item;
    for (size_t i = 0; (list = eg_header_at(req, "Accept-Encoding", i)); i++) {
        while (list_next(&list, &item)) {
            const char *semicolon = memchr(item.data, ';', item.size);
            size_t size = semicolon ? (size_t)(semicolon - item.data) : item.size;
            struct span coding = span_trimmed(item.data, size);
            int weight =
                semicolon ? read_weight(span_trimmed(semicolon + 1, item.size - size - 1)) : 1000;
            if (span_is(coding, "gzip") || span_is(coding, "x-gzip"))
                gzip = weight;
            else if (span_is(coding, "identity"))
                identity = weight;
            else if (span_is(coding, "*"))
                others = weight;
        }
    }
    gzip = gzip == UNNAMED ? others : gzip;
    return gzip > 0 && gzip >= identity;
}

/* ---- The encoder, which uses 262 KiB at most, and less for a body known to be small ---- */

/* `level` is from 1 to 9, or 0 for zlib's default. `size` is the body's, or -1. NULL if out of
 * memory. */
static void *gzip_new(int level, long long size) {
    int bits = MAX_WBITS;
    while (size >= 0 && bits > LEAST_WINDOW_BITS && size + LOOKAHEAD_BYTES <= 1 << (bits - 1))
        bits--;
    z_stream *stream = calloc(1, sizeof *stream);
    /* The table shrinks with the window: clearing it is most of what a small body costs. */
    if (stream && deflateInit2(stream, level ? level : Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                               bits + GZIP_WRAPPER, bits - 7, Z_DEFAULT_STRATEGY) == Z_OK)
        return stream;
    free(stream);
    return NULL;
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

static int gzip_encode(void *coder, const void *data, size_t size, eg_flush flush,
                       eg_output *output) {
    static const int flushes[] = {
        [EG_FLUSH_NONE] = Z_NO_FLUSH, [EG_FLUSH_NOW] = Z_SYNC_FLUSH, [EG_FLUSH_END] = Z_FINISH};
    z_stream *stream = coder;
    stream->next_in = data;
    int error = 0;
    do {
        stream->avail_in = size < INPUT_BYTES ? (uInt)size : INPUT_BYTES;
        size -= stream->avail_in;
        error = deflate_input(stream, size > 0 ? Z_NO_FLUSH : flushes[flush], output);
    } while (!error && size > 0);
    return error;
}

static void gzip_free(void *coder) {
    deflateEnd(coder);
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

static int add_vary(eg_request *req) {
    return response_lists(req, "Vary", "Accept-Encoding", eg_strncasecmp) ||
                   response_lists(req, "Vary", "*", strncmp)
               ? 0
               : response_append(req, "Vary", "Accept-Encoding");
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
    if (!has_variants(req, settings, status) || add_vary(req) != 0 || !wants_gzip(req))
        return NULL;
    if (status == 304 && !has_plain_variant(req))
        weaken_tag(req);
    if (status == 304 || status == 206 || eg_response_header(req, "Content-Range") ||
        (size >= 0 && size < LEAST_BYTES))
        return NULL;
    void *coder = gzip_new(settings->level, size);
    if (!coder || describe_gzip(req) == 0)
        return coder;
    gzip_free(coder);
    return NULL;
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
