/* Jobs that repeat. All generations share one file in memory, which has an entry for each such job:
 * when it last started, and a key. So a reload or a crash neither resets a period nor adds a run.
 *
 * A process locks an entry from submitting a run until that has ended, so runs never overlap, even
 * while an old generation drains. The kernel takes the lock from a process that dies. */
#pragma once

#include "servlet/jobs/jobs.h"

/* An empty one, or -1 with errno set. */
int timetable_create(void);

/* True if a run is due: the entry is then locked, and the caller must submit the run. Either way it
 * sets the job's `next_look_ms`. Main thread only. */
bool timetable_claim(struct eg_job *job, int64_t now_ms);

/* For the thread that has the run. */
void timetable_note_start(const struct eg_job *job);
void timetable_release(struct eg_job *job);
