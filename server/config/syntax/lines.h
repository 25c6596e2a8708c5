/* Cuts a config file into logical lines, and a line into words. */
#pragma once

#include "config/syntax/document.h"

enum {
    MAX_CONFIG_LINE_BYTES = 65536
};

struct lines {
    const char *at, *end;
    struct source_pos pos; /* where the last line returned began */
    unsigned next_number;
    bool follows_backslash; /* the last line returned follows a comment that ends with \ */
    struct buffer line;
};

/* Returns false after adding an error if the content is not text. */
bool lines_open(struct lines *lines, const char *file, const struct buffer *content,
                struct diagnostics *diag);
void lines_close(struct lines *lines);

/* The next line that is neither blank nor a comment, trimmed, with its continuations joined. Valid
 * until the next call; NULL at the end. */
char *lines_next(struct lines *lines, struct diagnostics *diag);

/* Fills in the node's name and words. False if the line is empty or cannot be split. */
bool split_words(struct node *node, const char *line, struct arena *arena,
                 struct diagnostics *diag);
