/* Lines about a request in the error log. */
#pragma once

#include "base/log.h"
#include "servlet/request/request.h"

/* Appends "[client ...] [id ...] [route ...] ". It reads only constant fields. Any thread. */
void request_add_context(const struct eg_request *request, struct text *text);

/* Writes a line with that context to the error log. */
void request_log(const struct eg_request *request, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void request_vlog(const struct eg_request *request, enum log_level level, const char *format,
                  va_list arguments) __attribute__((format(printf, 3, 0)));
