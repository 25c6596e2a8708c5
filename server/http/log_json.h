/* Writes a value of an access log whose format is JSON. */
#pragma once

#include "base/text.h"
#include "config/features/logs/format.h"

enum {
    LOG_FIELD_BYTES = 8192 /* in any format, so that one field cannot fill the line */
};

/* Adds `value`, which may hold any bytes, in at most `room` bytes. Outside quotes, a "-" becomes
 * null, a whole number stays one, and anything else gets quotes. `room` is from 8 to
 * LOG_FIELD_BYTES. */
void log_json_add(struct text *line, const char *value, enum log_context context, size_t room);
