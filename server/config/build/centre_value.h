/* What a config centre's key holds: live settings, as <Executor> sections or as properties. */
#pragma once

#include "base/arena.h"
#include "config/features/executors/layers.h"

/* All zero is one that sets nothing. */
struct centre_value {
    struct arena arena;
    struct centre_section {
        struct word name;                /* at its first mention */
        struct executor_settings values; /* UNSET where it is silent */
    } * sections;
    size_t count;
};

/* `origin` stands for a file's name in the errors. It needs freeing either way. */
bool centre_value_read(struct centre_value *value, const char *origin, const struct buffer *text,
                       struct diagnostics *diag);

/* In any letter case, or NULL. */
const struct centre_section *centre_value_find(const struct centre_value *value, const char *name);

void centre_value_free(struct centre_value *value);
