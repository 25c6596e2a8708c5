/* A document as bytes, so that a generation gets the config that the supervisor read, whatever has
 * happened to the files since. Only the build that packed it ever unpacks it. */
#pragma once

#include "config/syntax/document.h"

/* `bytes` starts empty. */
void document_pack(const struct document *document, struct buffer *bytes);

/* False if the bytes are damaged or of another format. The document needs freeing either way. */
bool document_unpack(struct document *document, const struct buffer *bytes);
