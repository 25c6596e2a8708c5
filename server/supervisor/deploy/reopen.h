/* `eagerctl reopen`: opens the logs anew, and gives them to the processes that are running. The
 * deploy queue takes it through these steps in order. */
#pragma once

#include "supervisor/state.h"

struct reopen;

struct reopen *reopen_new(struct supervisor *supervisor);

/* Opens the files, on the preparer thread. Adds a diagnostic for each of the current config's that
 * fails. */
void reopen_prepare(struct reopen *reopen, struct diagnostics *diag);

void reopen_send(struct reopen *reopen);

/* Whether every process has answered, or the wait is over. Adds a diagnostic for each refusal. */
bool reopen_is_over(struct reopen *reopen, struct diagnostics *diag);

/* Logs the success, and returns the result for eagerctl. */
json_t *reopen_conclude(struct reopen *reopen, int64_t took_ms);

/* Does nothing for NULL. */
void reopen_free(struct reopen *reopen);
