/* Keeps each executor's alarms, and feeds them with what the generations report. */
#pragma once

#include "supervisor/children/child.h"

/* After the current config or a live setting has changed. `changes` are as from layers.h, or NULL.
 */
void watch_adopt(struct supervisor *supervisor, const json_t *changes);

void watch_take_load_sample(struct child *child, json_t *message);
/* Once the crash has been explained. */
void watch_note_crash(struct child *child);
/* The first respawn after a crash has failed. */
void watch_note_outage(struct supervisor *supervisor);
/* `cause` is NULL if the reload, rollback or reopen has succeeded. */
void watch_note_reload(struct supervisor *supervisor, bool is_reopen, const char *cause);

/* A config centre's new value has been refused. */
void watch_note_refusal(struct supervisor *supervisor, const char *cause);

/* Every TICK_MS. */
void watch_tick(struct supervisor *supervisor);

/* For the status: {"open", "recent", "raised"}. */
json_t *watch_describe(struct supervisor *supervisor);

void watch_free(struct supervisor *supervisor);
