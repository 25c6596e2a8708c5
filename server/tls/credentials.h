/* The contents of a config's certificate and key files, read while the process still has the
 * privileges. They are kept only in memory, and passed to the front in a memfd. No copy is left
 * in freed memory. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

#include <jansson.h>

/* A zeroed struct holds no files. */
struct credentials {
    struct buffer bytes; /* NUL-terminated strings: a path, its content, the next path... */
    json_t *offsets;     /* {PATH: where its content starts} */
};

/* Reads every file that the config names, and reports each that fails. It may block. */
bool credentials_read(struct credentials *credentials, const struct config *config,
                      struct diagnostics *diag);

/* The content of that file, which ends with a NUL and has no other. */
const char *credentials_find(const struct credentials *credentials, const char *path);

/* Returns a memfd for credentials_receive, or -1 with errno set. */
int credentials_share(const struct credentials *credentials);
/* Returns 0 or -errno. */
int credentials_receive(struct credentials *credentials, int fd);

void credentials_free(struct credentials *credentials);
