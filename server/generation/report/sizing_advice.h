/* An executor's sizing advice for the status report: sentences that end with a command to paste. */
#pragma once

#include "generation/generation.h"

/* `stalled` is the report's own figure, which the advice must not contradict. */
json_t *sizing_advice_json(struct generation *generation, size_t index, bool stalled);
