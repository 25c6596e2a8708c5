/* Turns a request's target into the path that is matched, and checks host names. */
#pragma once

#include "http/heads.h"
#include "http/status_codes.h"

/* Sets the request's path and query. In absolute form, the target's host replaces the Host header
 * (RFC 9112, section 3.2.2). */
struct refusal target_read(struct request_head *request);

/* HOST[:PORT], with a host that is not empty. */
bool is_valid_authority(const char *text, size_t size);
