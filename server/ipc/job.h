/* The child's end of the IPC socket, for a process that gets one job and gives one final answer: a
 * tracer, a notifier process or a watcher process. */
#pragma once

#include "base/must.h"
#include "ipc/json.h"
#include "ipc/protocol.h"

#include <stdlib.h>

/* The job, or NULL. Reads its newline too, since closing with unread bytes resets the socket. */
static inline json_t *helper_read_job(void) {
    FILE *ipc = must(fdopen(SLOT_IPC, "r"));
    json_t *job = json_loadf(ipc, JSON_DISABLE_EOF_CHECK, NULL);
    return job && fgetc(ipc) == '\n' ? job : NULL;
}

/* Sends the answer and ends the process. It uses _exit, since there is nothing to save, and
 * LeakSanitizer's scan can fault on the thread-local storage of a late-loaded library. */
static inline _Noreturn void helper_answer(const json_t *answer) {
    char *line = json_dumps(answer, JSON_COMPACT);
    _exit(line && dprintf(SLOT_IPC, "%s\n", line) > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
