/* Each location's interceptors, with the states that the config's lines give them there. */
#pragma once

#include "servlet/loader/module.h"

struct interception {
    const struct eg_module *module;
    const eg_interceptor *interceptor;
    void *state;
    const struct interception *next; /* in the order of LoadModule */
};

/* Constant once it is built. */
struct scopes {
    struct arena arena;
    const struct interception *
        *by_location;     /* parallel to config.locations; NULL if none has any */
    size_t applied_bytes; /* of the lines, each time that one is applied */
};

/* After providers_bind. Reports each bad line once. */
void scopes_build(struct site *site, struct diagnostics *diag);
