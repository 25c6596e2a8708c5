/* What the ErrorDocument lines send. All is in memory, since a loop thread answers many errors. */
#pragma once

#include "servlet/loader/mount.h"
#include "servlet/request/request.h"

struct error_file {
    struct buffer content;
    bool is_read;
};

/* Constant once loaded. */
struct error_pages {
    const struct config *config;
    struct error_file *files; /* as config.error_documents */
};

/* `mounts` is as config.locations. A page that is reported leaves the server's own text in use. */
void error_pages_load(struct error_pages *pages, const struct config *config,
                      const struct eg_mount *mounts, struct diagnostics *diag);
void error_pages_free(struct error_pages *pages);

/* Replaces the response with the page for that status. False if there is none. Any thread. */
bool error_pages_answer(const struct error_pages *pages, struct eg_request *request, int status);
