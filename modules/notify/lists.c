/* Walks a list by copying each item, so that nothing is allocated. */
#include "lists.h"

#include <stdio.h>
#include <string.h>

static const char blanks[] = " \t";

bool list_next(struct list_walk *walk) {
    if (!walk->rest)
        return false;
    const char *start = walk->rest + strspn(walk->rest, blanks);
    size_t size = strcspn(start, ",");
    walk->rest = start[size] ? start + size + 1 : NULL;
    while (size > 0 && strchr(blanks, start[size - 1]))
        size--;
    snprintf(walk->item, sizeof walk->item, "%.*s", size < sizeof walk->item ? (int)size : 0,
             start);
    return true;
}

bool list_is_valid(const char *list, bool (*is_valid)(const char *item)) {
    struct list_walk walk = {.rest = list && *list ? list : NULL};
    for (int count = 1; list_next(&walk); count++)
        if (count > LIST_MAX_ITEMS || !*walk.item || !is_valid(walk.item))
            return false;
    return true;
}
