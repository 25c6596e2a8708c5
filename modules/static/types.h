/* Media types by file extension, from a file like /etc/mime.types. */
#pragma once

#include <search.h>
#include <stdbool.h>

/* A zeroed struct is empty. Constant once read. */
struct types {
    char *text;
    struct hsearch_data by_extension;
};

/* Logs the cause of a failure. Call types_free even if it fails. */
bool types_read(struct types *types, const char *path);
void types_free(struct types *types);

/* The media type of the path's last extension (case-insensitive). Never NULL. Any thread. */
const char *types_find(struct types *types, const char *path);
