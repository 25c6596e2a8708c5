/* Runs a generation that a supervisor has started. */
#pragma once

/* The process's whole life. Returns its exit status. */
int supervised_main(const char *argument);
