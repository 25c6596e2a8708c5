/* Closes a libuv loop with all of its handles. */
#pragma once

#include <uv.h>

static inline void close_if_open(uv_handle_t *handle, void *argument) {
    (void)argument;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* The memory of the handles that are still open must outlast this call. */
static inline void close_loop(uv_loop_t *loop) {
    uv_walk(loop, close_if_open, NULL);
    while (uv_run(loop, UV_RUN_DEFAULT) != 0) /* an earlier uv_stop may end the first run */
        continue;
    uv_loop_close(loop);
}
