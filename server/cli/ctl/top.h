/* eagerctl top: a live view of executors and routes. */
#pragma once

/* Redraws every second until q or Ctrl-C. Without a terminal it prints one second's figures and
 * ends. Returns an exit status. */
int top_run(const char *folder);
