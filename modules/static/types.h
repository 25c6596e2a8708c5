/* Media types by file extension, from a file like /etc/mime.types. */
#pragma once

struct types;

/* Only init and fini may call these two. types_open logs the cause of a failure, and gives NULL. */
struct types *types_open(const char *path);
void types_close(struct types *types);

/* The media type of the path's last extension (case-insensitive). Never NULL. Any thread. */
const char *types_find(struct types *types, const char *path);
