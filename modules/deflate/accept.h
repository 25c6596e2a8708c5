/* Reads Accept-Encoding. */
#pragma once

#include <eagerd.h>

#include <stdbool.h>

/* Whether the client takes gzip, and does not prefer the plain body. */
bool wants_gzip(eg_request *req);
