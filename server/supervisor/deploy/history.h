/* The latest deploys and notices, for the status report. */
#pragma once

#include "supervisor/state.h"

/* `generation` is 0 if it has failed. */
void journal_note_deploy(struct supervisor *supervisor, const char *kind, unsigned generation,
                         const char *text);

/* Shares the notice, and logs it. */
void journal_note_alarm(struct supervisor *supervisor, json_t *notice);
