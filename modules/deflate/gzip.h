/* zlib, in the shape of an eg_encoder. */
#pragma once

#include <eagerd_hooks.h>

/* `level` is from 1 to 9, or 0 for zlib's default. `size` is the body's, or -1. NULL if out of
 * memory. */
void *gzip_new(int level, long long size);
int gzip_encode(void *coder, const void *data, size_t size, eg_flush flush, eg_output *output);
void gzip_free(void *coder);
