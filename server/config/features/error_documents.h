/* ErrorDocument: what is sent in place of the server's own error text. */
#pragma once

#include "config/schema/directive.h"

enum error_action {
    ERROR_DEFAULT,
    ERROR_MESSAGE,
    ERROR_FILE,
    ERROR_REDIRECT,
};

struct error_document_config {
    struct source_pos pos;
    const struct host_config *host;
    const char *location; /* the path of the enclosing <Location>, or NULL */
    int status;
    enum error_action action;
    const char *text; /* the message, the decoded path or the URL */
    const char *type; /* the media type of a message or a file */
};

/* ---- Directives ---- */

void apply_error_document(struct builder *builder, const struct node *node);

/* clang-format off */
static const struct directive error_document_rows[] = {
    {.name = "ErrorDocument", .syntax = "STATUS MESSAGE|/PATH|URL|default [TYPE]",
     .contexts = IN_SERVER | IN_HOST | IN_LOCATION, .extra_words = 1, .optional_words = 1,
     .apply = apply_error_document,
     .help = "What is sent for an error, in place of the server's own text"},
    {0},
};
/* clang-format on */
