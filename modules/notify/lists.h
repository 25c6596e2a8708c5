/* Options whose value is a list with commas: people to mention, and mail addresses. */
#pragma once

#include <stdbool.h>

enum {
    LIST_MAX_ITEMS = 20,
    LIST_ITEM_BYTES = 255,
};

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Set `rest` to the list, or to NULL for none. */
struct list_walk {
    const char *rest;
    char item[LIST_ITEM_BYTES];
};

/* Takes the next item, without the blanks around it. One that is too long is given as "". */
bool list_next(struct list_walk *walk);

/* Whether there are not too many items, and all are valid. True for NULL and "". */
bool list_is_valid(const char *list, bool (*is_valid)(const char *item));
