/* Socket activation: listeners that systemd has bound, each of which serves one Listen line. */
#pragma once

#include "config/config.h"

/* Calls systemd_attach, and takes the sockets that were passed. */
bool activation_begin(struct diagnostics *diag);

/* Reports each passed socket that the config has no Listen line for. systemd goes on listening
 * there, so its clients would wait for ever. Any thread. */
bool activation_check(const struct config *config, struct diagnostics *diag);

/* The passed socket for that line, which the caller must dup; or -1. Any thread. */
int activation_find(const struct listen_config *wanted);

/* Call it once the first config has its duplicates. Later configs share those like any listener. */
void activation_close(void);
