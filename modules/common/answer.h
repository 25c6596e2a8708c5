/* What a delivery or a watch tells the operator, in the EG_ANSWER_BYTES that the server gives it.
 */
#pragma once

#include <eagerd_hooks.h>

/* Adds to the answer as much as fits, keeping it one line. */
void answer_add(char *answer, const char *format, ...) EG_PRINTF(2, 3);

/* Says that in the answer, and returns EG_ENOMEM. */
int answer_out_of_memory(char *answer);
