/* Collects the problems that stop a start, so that the user sees all of them at once. */
#pragma once

#include "base/buffer.h"

/* A position in a config file. */
struct source_pos {
    const char *file; /* NULL: nowhere in particular */
    unsigned line;    /* 0: the file as a whole */
};

#define NOWHERE ((struct source_pos){0})

/* A list of error messages. A zeroed struct is an empty list. */
struct diagnostics {
    struct buffer lines;
    unsigned count;
};

/* Adds the line "file:line: message". Always returns false, for `return diag_add(...)`. */
bool diag_add(struct diagnostics *diag, struct source_pos pos, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Adds lines that are already formatted, such as those of another struct diagnostics. */
void diag_add_lines(struct diagnostics *diag, const char *lines);
/* Whether the list is full, so that further errors are counted but not kept. */
bool diag_is_full(const struct diagnostics *diag);
void diag_free(struct diagnostics *diag);
