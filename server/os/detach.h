/* eagerd -k start: leaves the terminal, and tells the waiting command how the start went. */
#pragma once

#include "config/config.h"

/* Forks. The parent waits for detach_tell, prints that and exits. In the child it returns a
 * descriptor for that call. Call it before any thread or loop exists. */
int detach_begin(void);

/* Points the standard streams to /dev/null, unless they are files: whoever ran the command may be
 * waiting for their EOF. Returns the path of the log that replaces standard error if there is no
 * ErrorLog, or NULL. */
const char *detach_streams(const struct config *config, struct arena *arena);

void detach_tell(int fd, bool serving, const char *text);
