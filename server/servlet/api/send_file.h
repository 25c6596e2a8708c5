/* The file of a response that eg_send_file has set. */
#pragma once

#include "servlet/request/request.h"

/* Like pread, for the body that the file makes: at most `size` bytes from `file->offset` on. */
ssize_t file_read(const struct response_file *file, char *buffer, size_t size);

/* Call this once the response is final. A small file becomes an ordinary body, and the file stays
 * open only if it is large and will be sent. It may block. False if the file cannot be read, which
 * is logged. */
bool file_finalize(struct eg_request *request);

/* Keeps the file open until the request is freed. file_finalize then leaves the file alone. */
void file_keep(struct eg_request *request);

/* Closes the file, if there is one, without blocking. */
void file_discard(struct eg_request *request);
