/* Several ranges of a file in one response (RFC 9110, 14.6). */
#pragma once

#include "ranges.h"

#include <eagerd.h>

/* Sets a 206 of the type multipart/byteranges, whose parts have `type`. Takes over the descriptor.
 */
int send_multipart(eg_request *req, const char *type, int fd, long long file_size,
                   const struct ranges *ranges);
