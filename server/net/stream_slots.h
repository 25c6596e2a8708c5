/* Counts a session's handlers that run on after their HTTP/2 streams were reset. The counter lives
 * until the session and all those handlers have ended. Any thread. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

struct stream_slots {
    _Atomic int64_t holders; /* those handlers, and the session */
};

static inline struct stream_slots *stream_slots_hold(struct stream_slots *stream_slots) {
    stream_slots->holders++;
    return stream_slots;
}

static inline void stream_slots_release(struct stream_slots *stream_slots) {
    if (stream_slots && --stream_slots->holders == 0)
        free(stream_slots);
}
