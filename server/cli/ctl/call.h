/* The client side of the control socket, for eagerctl, eagerd -k and eagerxs. */
#pragma once

#include "config/syntax/document.h"
#include "ipc/json.h"

/* Returns the config's RuntimeDir, even if the file has errors. The caller frees it. If the server
 * there runs another config, it prints an error and returns NULL. */
char *control_find_folder(const struct document_source *source);

/* Sends the request, which it frees, and prints the server's progress on standard error. Returns
 * the result, or prints an error and returns NULL. */
json_t *control_call(const char *folder, json_t *request);

/* Reloads the server, and prints the result's text. */
bool control_reload(const char *folder);

/* Stops the server, also one started with -X, and waits until its process has ended. */
bool control_stop(const char *folder, bool at_once);
