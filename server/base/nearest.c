/* Edit distance, ignoring letter case, with a swap of neighbours counted as one edit. */
#include "base/nearest.h"

#include "base/chars.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_COMPARED = 48
};

static bool same(char a, char b) {
    return to_lower(a) == to_lower(b);
}

static size_t edit_distance(const char *a, const char *b) {
    size_t rows = strnlen(a, MAX_COMPARED), columns = strnlen(b, MAX_COMPARED);
    size_t cost[MAX_COMPARED + 1][MAX_COMPARED + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void nearest_offer(struct nearest *nearest, const char *candidate) {
    size_t distance = edit_distance(nearest->wanted, candidate);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

bool nearest_is_typo(const struct nearest *nearest) {
    return nearest->best && nearest->distance <= 1 + strlen(nearest->wanted) / 4;
}

const char *nearest_hint(struct nearest *nearest) {
    if (!nearest->best)
        return "";
    if (nearest_is_typo(nearest))
        snprintf(nearest->hint, sizeof nearest->hint, "; did you mean \"%s\"?", nearest->best);
    else
        snprintf(nearest->hint, sizeof nearest->hint, "; the nearest name is \"%s\"",
                 nearest->best);
    return nearest->hint;
}
