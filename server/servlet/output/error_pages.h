/* The pages of ErrorDocument. They are kept in memory, since a loop answers many errors itself. */
#pragma once

#include "servlet/request/request.h"

struct error_file {
    struct buffer content;
    bool is_read;
};

/* Fills in the site's `error_files`, which are constant afterwards. If a file cannot be read, that
 * is reported and the server's own text stays in use. */
void error_pages_load(struct site *site, struct diagnostics *diag);
void error_pages_free(struct site *site);

/* Replaces the response with the page for that status. False if there is none. Any thread. */
bool error_pages_answer(struct eg_request *request, int status);
