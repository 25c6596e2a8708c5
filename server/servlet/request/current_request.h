/* What the functions of eagerd.h give for a NULL request: that of the work which the calling thread
 * is doing. */
#pragma once

const char *ambient_id(void);
int ambient_time_left_ms(void);
void *ambient_state(void);
