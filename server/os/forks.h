/* Cleans up a process that a module forks: it keeps the module's descriptors and signal handlers,
 * and none of the server's. base/private_fds.h lists the server's descriptors. */
#pragma once

/* For a process that will load modules. Call it before its first libuv loop is made: libuv makes
 * itself a new pipe in each child, which must happen after the old one has been closed here. */
void forks_prepare(void);

/* Marks the signal's present handler as the server's. Only the main thread may call this. */
void forks_claim_signal(int number);
