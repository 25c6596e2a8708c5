/* One dispatcher's turns and its life. */
#pragma once

#include "dispatch/state.h"

/* For the main thread. Takes the files. Returns 0 or -errno; call dispatcher_close only if it
 * succeeds. The caller then starts or runs its loop. */
int dispatcher_open(struct dispatcher *dispatcher, struct dispatch *dispatch,
                    union channel_files files, unsigned number);

/* Ends its thread. No module may have any of its calls. */
void dispatcher_close(struct dispatcher *dispatcher);
