/* Schedules the jobs that repeat. All generations share one file in memory, the timetable, in which
 * each such job has an entry with its last start. So a reload or a crash neither resets a period
 * nor adds a run.
 *
 * A process locks an entry from submitting a run until the run has ended, so runs never overlap,
 * even while an old generation drains. The kernel releases the locks of a process that dies. */
#pragma once

#include "servlet/jobs/jobs.h"

/* Returns the descriptor of an empty timetable, or -1 with errno set. */
int timetable_create(void);

/* True if a run is due: the entry is then locked, and the caller must submit the run. Either way it
 * sets the job's `next_look_ms`. Main thread only. */
bool timetable_claim(struct eg_job *job, int64_t now_ms);

/* Only the thread that currently has the run may call these. */
void timetable_note_start(const struct eg_job *job);
void timetable_release(struct eg_job *job);
