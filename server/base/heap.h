/* Makes malloc give a burst's memory back to the system. Only the main thread may call these. */
#pragma once

/* Call it before any other thread starts. */
void heap_prepare(void);

/* Call it four times a second. */
void heap_tick(void);
