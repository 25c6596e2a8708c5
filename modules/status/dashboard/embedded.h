/* The files of page/, which embed.sh builds into the module, so that a rollback restores them
 * too. */
#pragma once

#include <stddef.h>

struct embedded_file {
    const char *name; /* without its folder; NULL ends the table */
    size_t size;
    const char *data; /* a NUL that `size` does not count follows it */
};

extern const struct embedded_file embedded_files[];
