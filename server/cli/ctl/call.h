/* A command's side of the control socket. */
#pragma once

#include "config/syntax/document.h"
#include "ipc/json.h"

/* The config's RuntimeDir, whatever else is wrong with the file. The caller frees it. NULL, once it
 * has said so, if the server there runs another config. */
char *control_find_folder(const struct document_source *source);

/* Takes the request, and shows on standard error what the server is waiting for. Returns the
 * result, or NULL once it has printed the cause. */
json_t *control_call(const char *folder, json_t *request);

/* Stops the server, also one started with -X, and waits until its process has ended. */
bool control_stop(const char *folder, bool at_once);
