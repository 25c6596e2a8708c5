/* The process that owns the listeners, the logs and the control socket, and starts the generations.
 * It never loads a module. */
#pragma once

#include "config/syntax/document.h"

/* Runs until the server is stopped. It reports why, if it never served. With `detach`, the
 * calling process instead exits once the outcome of the start is known. */
void supervisor_run(const struct document_source *source, bool detach, struct diagnostics *diag);
