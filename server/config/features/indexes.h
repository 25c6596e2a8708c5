/* A list of indexes into one of the config's arrays. Pointers would not do, because the arrays move
 * as they grow. */
#pragma once

#include <stddef.h>

struct indexes {
    size_t *items;
    size_t count;
};
