/* The allocator that nghttp2 gets. */
#pragma once

#include <nghttp2/nghttp2.h>

extern const nghttp2_mem HTTP2_MEMORY;
