/* SetHandler and Executor: which module answers at a location, and on which pool. */
#pragma once

#include "config/schema/directive.h"

struct location_handler {
    struct word name, executor_name; /* set only if the host's own section has the line */

    /* The location whose SetHandler applies, perhaps in the main server; or NULL. */
    const struct location_config *mount;
    size_t module;       /* an index into config.modules, if there is a mount */
    size_t executor;     /* an index into config.executors */
    bool names_executor; /* an Executor line at or below the mount applies here */
};

/* ---- Directives ---- */

void combine_handlers(struct builder *builder, struct location_config *first,
                      const struct location_config *later);
void resolve_handler(struct builder *builder, struct location_config *section);
void merge_handlers(struct builder *builder, const struct merge *merge);

/* clang-format off */
static const struct directive handler_rows[] = {
    {.name = "SetHandler", .contexts = IN_LOCATION, STORED_IN(location_handler, name),
     AS_WORD("MODULE|None"),
     .help = "Mounts a module here"},
    {.name = "Executor", .contexts = IN_LOCATION, STORED_IN(location_handler, executor_name),
     AS_WORD("NAME"), .derived = "that of the location around it, or default",
     .help = "The pool that runs the handlers"},
    {0},
};
/* clang-format on */
