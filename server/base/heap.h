/* Makes malloc give a burst's memory back to the system. */
#pragma once

enum {
    HEAP_TICK_MS = 250
};

/* Call it before any other thread starts. */
void heap_prepare(void);

/* Each new thread calls it, so that the arena which malloc gives that thread is trimmed too. */
void heap_add_thread(void);

/* The main thread calls it every HEAP_TICK_MS. */
void heap_tick(void);
