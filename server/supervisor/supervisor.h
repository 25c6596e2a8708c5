/* The process that owns the listeners, the logs and the control socket, and starts the front and
 * the generations. It never loads a module, nor reads a client's bytes. */
#pragma once

#include "config/syntax/document.h"

/* Runs until the server is stopped. If it never served, `diag` says why. With `detach`, it runs in
 * a forked child, and the calling process exits once the outcome of the start is known. */
void supervisor_run(const struct document_source *source, bool detach, struct diagnostics *diag);
