/* Parses the value of a config centre's key: live executor settings, written as <Executor> sections
 * or as EXECUTOR.Name=VALUE properties. */
#pragma once

#include "base/arena.h"
#include "config/features/executors/layers.h"

/* A zeroed struct sets nothing. */
struct centre_value {
    struct arena arena;
    struct centre_section {
        struct word name;                /* with the position of its first mention */
        struct executor_settings values; /* UNSET for each setting that is not given */
    } * sections;
    size_t count;
};

/* Errors show `origin` as the file name. Call centre_value_free whether or not this succeeds. */
bool centre_value_read(struct centre_value *value, const char *origin, const struct buffer *text,
                       struct diagnostics *diag);

/* Finds an executor's section by name, ignoring case. NULL if there is none. */
const struct centre_section *centre_value_find(const struct centre_value *value, const char *name);

void centre_value_free(struct centre_value *value);
