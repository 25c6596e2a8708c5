/* Implements the gzip encoder. It uses 262 KiB at most, and less for a body known to be small. */
#include "gzip.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    LEAST_WINDOW_BITS = 10,
    LOOKAHEAD_BYTES = 262, /* of the window, which zlib keeps for itself */
    GZIP_WRAPPER = 16,     /* added to the window's bits */
    INPUT_BYTES = 1 << 20, /* at a time, since zlib counts in 32 bits */
};

void *gzip_new(int level, long long size) {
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

int gzip_encode(void *coder, const void *data, size_t size, eg_flush flush, eg_output *output) {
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

void gzip_free(void *coder) {
    deflateEnd(coder);
    free(coder);
}
