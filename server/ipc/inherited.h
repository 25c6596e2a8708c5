/* Reads what the supervisor passes to a process in a file. */
#pragma once

#include "config/syntax/document.h"

/* Reads a snapshot's packed document, from the start of the file. */
bool inherited_read_document(struct document *document, int fd, struct diagnostics *diag);
