/* What eagerxs knows of its installation: -q shows these, and -S changes them. */
#pragma once

#include "cli/xs/command.h"

enum xs_variable {
    XS_CC,
    XS_CXX,
    XS_CFLAGS,
    XS_TARGET,
    XS_VERSION,
    XS_PREFIX, /* from here on, folders */
    XS_BINDIR,
    XS_SBINDIR,
    XS_INCLUDEDIR,
    XS_LIBDIR,
    XS_LIBEXECDIR,
    XS_SYSCONFDIR,
    XS_DATADIR,
    XS_VARIABLE_COUNT
};

struct xs_variables {
    const char *of[XS_VARIABLE_COUNT];
};

void xs_variables_find(struct xs_variables *variables, struct arena *arena);

/* `assignment` is "NAME=value". On failure, both functions print why and return false. */
bool xs_variables_set(struct xs_variables *variables, struct arena *arena, const char *assignment);
bool xs_variables_print(const struct xs_variables *variables, const struct args *names);
