/* Redirect and its two short forms. */
#pragma once

#include "config/schema/directive.h"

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

struct host_redirects {
    struct redirect_list listed; /* its lines outside any <Location>, then the main server's */
    size_t count;                /* of all its own lines */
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

/* The length of the scheme that the URL starts with, its colon included; or 0. */
size_t scheme_length(const char *url);

/* ---- Directives ---- */

void apply_redirect(struct builder *builder, const struct node *node);
void finish_redirects(struct builder *builder);
void combine_redirects(struct builder *builder, struct location_config *first,
                       const struct location_config *later);
void merge_redirects(struct builder *builder, const struct merge *merge);

/* clang-format off */
static const struct directive redirect_rows[] = {
    {.name = "Redirect", .syntax = "[STATUS] [/PATH] [URL]",
     .contexts = IN_SERVER | IN_HOST | IN_LOCATION, .apply = apply_redirect, .optional_words = 2,
     .help = "Sends the client to URL, with the rest of the path; in a location, None exempts it"},
    {.name = "RedirectPermanent", .syntax = "/PATH URL",
     .contexts = IN_SERVER | IN_HOST | IN_LOCATION, .apply = apply_redirect, .extra_words = 1,
     .help = "The same as Redirect permanent"},
    {.name = "RedirectTemp", .syntax = "/PATH URL", .contexts = IN_SERVER | IN_HOST | IN_LOCATION,
     .apply = apply_redirect, .extra_words = 1,
     .help = "The same as Redirect temp"},
    {0},
};
/* clang-format on */
