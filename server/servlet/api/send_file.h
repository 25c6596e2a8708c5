/* The file of a response that eg_send_file has set. */
#pragma once

#include "servlet/request/request.h"

/* Like pread, for the body that the file makes: at most `size` bytes from `file->offset` on. */
ssize_t file_read(const struct response_file *file, char *buffer, size_t size);

/* For when the response is final. Afterwards it has a file only if that is large, and is to be
 * sent. It may block. False if the file cannot be read, which is logged. */
bool file_finalize(struct eg_request *request);

/* Counts it as open, until the request is freed. file_finalize then leaves it alone. */
void file_keep(struct eg_request *request);

/* The first may block, and the second does not. Both are harmless if there is no file. */
void file_close(struct body_store *store, struct response_file *file);
void file_discard(struct eg_request *request);
