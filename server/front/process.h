/* Runs a front that a supervisor has started. */
#pragma once

/* The process's whole life. Returns its exit status. */
int front_process_main(const char *argument);
