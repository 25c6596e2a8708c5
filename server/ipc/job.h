/* The channel of a process that gets one message and gives one answer: a tracer, a notifier process
 * or a watcher process. */
#pragma once

#include "base/must.h"
#include "ipc/json.h"
#include "ipc/protocol.h"

#include <stdlib.h>

/* Or NULL. Its newline is read too, since closing with bytes unread would reset the socket. */
static inline json_t *job_read(void) {
    FILE *channel = must(fdopen(SLOT_CHANNEL, "r"));
    json_t *job = json_loadf(channel, JSON_DISABLE_EOF_CHECK, NULL);
    return job && fgetc(channel) == '\n' ? job : NULL;
}

/* Not by exit: there is nothing to save, and LeakSanitizer's scan can fault on the thread-local
 * storage of a library that was opened late. */
static inline _Noreturn void job_answer(const json_t *answer) {
    char *line = json_dumps(answer, JSON_COMPACT);
    _exit(line && dprintf(SLOT_CHANNEL, "%s\n", line) > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
