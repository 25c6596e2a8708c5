/* A value that later errors point back to. */
#pragma once

#include "base/diagnostics.h"

struct word {
    const char *text; /* NULL if not given */
    struct source_pos pos;
};
