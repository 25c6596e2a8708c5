/* Serializes a document, so that a generation gets the config that the supervisor read even if the
 * files have changed since. The bytes are only ever unpacked by the build that packed them. */
#pragma once

#include "config/syntax/document.h"

/* `bytes` must be empty. */
void document_pack(const struct document *document, struct buffer *bytes);

/* False if the bytes are damaged or in another format. Call document_free in either case. */
bool document_unpack(struct document *document, const struct buffer *bytes);
