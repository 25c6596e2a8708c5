/* Closes a file for a thread that must not block. The last close of a large file that has no name
 * frees its blocks, which takes a while. */
#pragma once

#include "executor/executor.h"

/* `executor` is an internal one. Does nothing for a negative `fd`. */
void close_later(struct executor *executor, int fd);
