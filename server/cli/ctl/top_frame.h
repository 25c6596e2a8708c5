/* One screenful of eagerctl top. */
#pragma once

#include "ipc/json.h"

#include <stdio.h>

/* Rates and percentiles are of the time between the two reports. If `before` is NULL or of another
 * generation, the percentiles are since the generation began, and there are no rates. */
void top_print_frame(FILE *out, json_t *before, json_t *status);
