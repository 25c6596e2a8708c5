/* Makes any text fit into a URL or a cookie. */
#pragma once

#include "base/arena.h"

/* A copy with %XX for all but visible ASCII, and for the bytes of `also`. NULL if out of memory. */
char *escape_percent(struct arena *arena, const char *text, const char *also);
