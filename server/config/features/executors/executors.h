/* <Executor> sections and their task wrappers. settings.h has the settings inside them. */
#pragma once

#include "base/text.h"
#include "config/features/executors/settings.h"
#include "config/schema/directive.h"

enum {
    DEFAULT_EXECUTOR,
    ADMIN_EXECUTOR,
    BUILT_IN_EXECUTORS,
    MAX_EXECUTORS = 1000,
    MAX_WRAPPERS = 8, /* per executor */
};

struct wrapper_config {
    struct word name;
    size_t module;
};

struct executor_config {
    struct word name;
    struct executor_settings written; /* UNSET for each setting that the file does not give */
    struct executor_settings effective;
    struct wrapper_config *wrappers; /* outermost first */
    size_t wrapper_count;
    /* Non-NULL if a module supplies this executor's pool. That is known only after the module is
     * loaded, so `effective` ignores these limits. */
    const struct pool_limits *limits;
};

/* Finds an executor by name, ignoring case. -1 if there is none. */
int config_executor_index(const struct config *config, const char *name);
/* Like config_executor_index. If there is none, appends a message for the user to `problem`. */
bool config_find_executor(const struct config *config, const char *name, size_t *index,
                          struct text *problem);

/* Adds an error and returns false if the name is too long or has a control character. */
bool executor_name_check(struct word name, const char *what, struct diagnostics *diag);

/* ---- Directives ---- */

void begin_executors(struct builder *builder);
void apply_executor(struct builder *builder, const struct node *node);
void apply_task_wrapper(struct builder *builder, const struct node *node);
void finish_executors(struct builder *builder);

/* clang-format off */
static const struct directive executor_rows[] = {
    {.name = "<Executor", .syntax = "NAME", .contexts = IN_SERVER, .apply = apply_executor,
     .help = "Defines or configures a pool of worker threads"},
    {.name = "TaskWrapper", .syntax = "MODULE...", .contexts = IN_EXECUTOR,
     .optional_words = MAX_WRAPPERS - 1, .needs_reload = true, .apply = apply_task_wrapper,
     .help = "Runs those modules' wrappers around every request and task, the first outermost"},
    {0},
};
/* clang-format on */
