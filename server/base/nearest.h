/* Finds the name that was most likely meant by a typo, for "did you mean" hints. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Set `wanted`, leave the rest zero, and offer each candidate. */
struct nearest {
    const char *wanted;
    const char *best;
    size_t distance;
    char hint[128];
};

void nearest_offer(struct nearest *nearest, const char *candidate);

bool nearest_is_typo(const struct nearest *nearest);

/* `; did you mean "Name"?` for a likely typo, `; the nearest name is "Name"` for a far one, and ""
 * if nothing was offered. */
const char *nearest_hint(struct nearest *nearest);
