/* Answers a request by the config's Redirect lines. The request has its host and its location. Any
 * thread. */
#pragma once

#include "config/config.h"
#include "servlet/request/request.h"

/* As in httpd, most Redirect lines apply before the access check. A line with a path inside a
 * <Location> applies after it. Each function gives the line that applies, or NULL. */
const struct redirect *redirect_find_before_access(const struct eg_request *request);
const struct redirect *redirect_find_after_access(const struct eg_request *request);

void redirect_answer(struct eg_request *request, const struct redirect *line);
