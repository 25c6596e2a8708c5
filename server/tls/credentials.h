/* The files of a config's certificates and keys, read while the process still may. They are kept in
 * memory alone, and a generation gets them in a file that has no name. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

#include <jansson.h>

/* All zero is none. */
struct credentials {
    struct buffer bytes; /* a run of strings: a path, its content, and so on */
    json_t *offsets;     /* {PATH: where its content starts} */
};

/* It may block. Reports each that fails. */
bool credentials_read(struct credentials *credentials, const struct config *config,
                      struct diagnostics *diag);

/* The content of that file, which ends with a NUL and has no other. */
const char *credentials_find(const struct credentials *credentials, const char *path);

/* A descriptor to read them from, or -1 with errno set. */
int credentials_share(const struct credentials *credentials);
/* Returns 0 or -errno. */
int credentials_receive(struct credentials *credentials, int fd);

void credentials_free(struct credentials *credentials);
