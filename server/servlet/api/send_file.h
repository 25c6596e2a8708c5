/* A request's files, and the one among them that is the response's body. */
#pragma once

#include "servlet/request/request.h"

/* Adds a file to the request, which then owns `fd`, if that is not -1. NULL when memory runs out.
 */
struct source_file *source_file_new(struct eg_request *request, int fd);

/* Like pread, for the body that the file makes: at most `size` bytes from `file->offset` on. */
ssize_t file_read(const struct response_file *file, char *buffer, size_t size);

/* Call this once the response is final. A small file becomes an ordinary body, and a file stays
 * open only if it is large and will be sent. It may block. False if the file cannot be read, which
 * is logged. */
bool file_finalize(struct eg_request *request);

/* Keeps the file open until the request is freed. file_finalize then leaves the file alone. */
void file_keep(struct eg_request *request);

/* Lets go of all the request's files, without blocking. */
void file_discard(struct eg_request *request);
