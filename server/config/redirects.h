/* The Redirect lines of a host or a location. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct redirect {
    const char *path; /* decoded; NULL for a line that stands for its whole <Location> */
    size_t path_size;
    int status;
    const char *url; /* NULL for a status that sends the client nowhere */
    size_t variable_count;
    struct redirect *next;
};

/* The lines with a path of one section, in the order of the file. */
struct redirect_list {
    struct redirect *first, *last;
    const struct redirect_list *outer; /* to try next */
};

struct location_redirects {
    const struct redirect *whole; /* the innermost line without a path */
    struct redirect_list listed;
    bool is_exempt; /* by Redirect None, from the lines outside any location */
};

enum redirect_variable {
    REDIRECT_HTTP_HOST,
    REDIRECT_SERVER_NAME,
    REDIRECT_REQUEST_URI,
    REDIRECT_VARIABLES,
};

/* The size of the %{NAME} that the text starts with, or 0 if that is none of the above. */
size_t redirect_read_variable(const char *text, enum redirect_variable *variable);

/* The first of the list, or of those outside it, to match that path. NULL if none does. */
const struct redirect *redirects_find(const struct redirect_list *list, const char *path,
                                      size_t size);
