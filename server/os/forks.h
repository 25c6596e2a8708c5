/* Makes a process that a module forks an ordinary one: it has none of the server's descriptors or
 * signal handlers, and all of the module's. base/private_fds.h lists those descriptors. */
#pragma once

/* For a process that will load modules. Call it before its first libuv loop is made: libuv makes
 * itself a new pipe in each child, which must happen after the old one has been closed here. */
void forks_prepare(void);

/* Says that the signal's present handler is the server's. The main thread. */
void forks_claim_signal(int number);
