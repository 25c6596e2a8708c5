/* What a delivery tells the operator. */
#pragma once

#include <eagerd_hooks.h>

/* Adds to the message's answer as much as fits, keeping it one line. */
void answer_add(eg_message *message, const char *format, ...) EG_PRINTF(2, 3);

/* Says that in the answer, and returns EG_ENOMEM. */
int answer_out_of_memory(eg_message *message);
