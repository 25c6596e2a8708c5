/* Require: which clients may access a location. A "guard" is a Require or AuthUserFile line. */
#pragma once

#include "base/subnet.h"
#include "config/schema/directive.h"

enum requirement_kind {
    REQUIRE_NOBODY,
    REQUIRE_ANYBODY,
    REQUIRE_LOCAL,
    REQUIRE_IP,
    REQUIRE_PROVIDER, /* any other name, which a loaded module must provide */
};

/* A Require line. */
struct requirement {
    struct word name;
    const char *const *words; /* the arguments after the name, ending with NULL */
    const char *path;         /* of the enclosing <Location> */
    const struct host_config *host;
    size_t section; /* tells apart two sections with the same path */
    enum requirement_kind kind;
    struct subnet *subnets;
    size_t subnet_count;
    const struct requirement *next; /* the next line for the same host and path */
};

struct location_access {
    struct indexes written;                 /* a section's own lines, into config.requirements */
    const struct requirement *requirements; /* the first of the lines that apply; or NULL */
    struct guards *guards;                  /* private to guard_order.c; NULL if none applies */
};

/* In httpd, <Location /a/> does not cover /a. So if such a section has a guard, a request for /a
 * itself must also pass the guards of the enclosing location. Returns the enclosing location in
 * that case, else NULL. `path_size` is the size of the request's path. */
const struct location_config *location_outer_guard(const struct location_config *location,
                                                   size_t path_size);

/* True only if both locations are certain to admit the same clients. */
bool locations_have_same_guards(const struct location_config *a, const struct location_config *b);

/* ---- Directives ---- */

void apply_require(struct builder *builder, const struct node *node);
void resolve_requirements(struct builder *builder, struct location_config *section);
void merge_access(struct builder *builder, const struct merge *merge);

/* In guard_order.c. */
void record_guards(struct builder *builder, const struct node *node);
void combine_guards(struct builder *builder, struct location_config *first,
                    const struct location_config *later);
void merge_guards(struct builder *builder, const struct merge *merge);

/* clang-format off */
static const struct directive access_rows[] = {
    {.name = "Require", .syntax = "PROVIDER [WORD]...", .contexts = IN_LOCATION,
     .optional_words = 1000, .apply = apply_require,
     .derived = "those of the location around it, or all granted",
     .help = "Who may come in, by any line: all granted|denied, local, ip ADDRESS..., or a module's"},
    {0},
};
/* clang-format on */
