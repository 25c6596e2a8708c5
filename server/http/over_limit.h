/* The refusals of a request that is too large. Each names the limit and its value. */
#pragma once

#include "config/config.h"
#include "http/status_codes.h"

/* The cause is allocated in `arena`, which must be the request's arena. */
struct refusal too_many_bytes(struct arena *arena, int status, const char *what, int64_t limit);
struct refusal line_too_long(struct arena *arena, const struct config *limits);
struct refusal field_too_long(struct arena *arena, const struct config *limits);
struct refusal too_many_fields(struct arena *arena, const struct config *limits);
struct refusal head_too_long(struct arena *arena, size_t limit);
struct refusal body_too_large(struct arena *arena, int64_t limit);
