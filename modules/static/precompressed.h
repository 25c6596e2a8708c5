/* Compressed forms that lie beside a file, such as app.js.br. */
#pragma once

#include <eagerd.h>

#include <stdbool.h>

struct coding {
    const char *name, *suffix;
};

enum {
    CODING_COUNT = 3
};

/* In the order of preference. */
struct codings {
    size_t count;
    const struct coding *items[CODING_COUNT];
};

/* Reads the words of Precompressed. It logs the cause of a failure. */
bool codings_read(struct codings *codings, const char *const *words);

/* The best form of `plain` that the client takes, with its coding's name; or NULL. `plain` is at
 * `path` below `root`, and both files' notes are from find_versioned. */
const eg_file *find_precompressed(eg_request *req, const struct codings *codings, const char *root,
                                  const char *path, const eg_file *plain, const char **coding);
