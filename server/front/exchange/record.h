/* Writes down what became of an exchange. */
#pragma once

#include "base/log.h"
#include "front/exchange/exchange.h"

/* Counts it on its generation's board, and writes it to the access logs. */
void exchange_record(struct exchange *exchange);

/* Writes a line about it to the error log. */
void exchange_log(struct exchange *exchange, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
