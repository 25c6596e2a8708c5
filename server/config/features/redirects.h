/* Redirect, RedirectPermanent and RedirectTemp. */
#pragma once

#include "config/schema/directive.h"

struct redirect {
    const char *path; /* decoded; NULL if the line covers its whole <Location> */
    size_t path_size;
    int status;
    const char *url; /* NULL for a status without a Location header, such as 410 */
    size_t variable_count;
    struct redirect *next;
};

/* One section's Redirect lines that have a path, in file order. */
struct redirect_list {
    struct redirect *first, *last;
    const struct redirect_list *outer; /* the list to try if no line here matches */
};

struct host_redirects {
    /* The lines outside any <Location>. A virtual host's `outer` is the main server's list. */
    struct redirect_list listed;
    size_t count; /* of all Redirect lines in this host */
};

struct location_redirects {
    const struct redirect *whole; /* the innermost line without a path */
    struct redirect_list listed;
    bool is_exempt; /* Redirect None: the lines outside any <Location> do not apply */
};

enum redirect_variable {
    REDIRECT_HTTP_HOST,
    REDIRECT_SERVER_NAME,
    REDIRECT_REQUEST_URI,
    REDIRECT_VARIABLES,
};

/* If `text` starts with the %{NAME} of one of these variables, sets `variable` and returns the size
 * of the %{NAME}. Else returns 0. */
size_t redirect_read_variable(const char *text, enum redirect_variable *variable);

/* The first line that matches the path, in `list` and then in its outer lists; or NULL. */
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
