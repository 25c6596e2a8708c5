/* Lines about a request in the error log. */
#pragma once

#include "base/log.h"
#include "servlet/request/request.h"

/* Adds "[client ...] [id ...] [route ...] ". It reads only what is constant, so any thread may. */
void request_add_context(const struct eg_request *request, struct text *text);

/* A line in the error log with that context. */
void request_log(const struct eg_request *request, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void request_vlog(const struct eg_request *request, enum log_level level, const char *format,
                  va_list arguments) __attribute__((format(printf, 3, 0)));
