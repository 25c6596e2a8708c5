/* Builds the `answer` of an eg_message or an eg_watch: one line of text for the operator. */
#pragma once

#include <eagerd_hooks.h>

/* Appends as much as fits in EG_ANSWER_BYTES. Control characters become spaces. */
void answer_add(char *answer, const char *format, ...) EG_PRINTF(2, 3);

/* Appends "out of memory", and returns EG_ENOMEM. */
int answer_out_of_memory(char *answer);
