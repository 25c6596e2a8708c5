/* A value that later errors point back to. */
#pragma once

#include "base/report.h"

struct word {
    const char *text; /* NULL if not given */
    struct place place;
};
