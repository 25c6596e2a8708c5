/* What each of the front's loops does in a turn, in a sweep, and when it is given an order. */
#pragma once

#include "front/state.h"

/* For the main thread. The first returns 0 or -errno; call front_loop_free only if it succeeds. */
int front_loop_init(struct front_loop *loop, struct front *front, size_t index);
void front_loop_free(struct front_loop *loop);

/* For the loop. */
void front_loop_set_config(struct front_loop *loop, struct front_config *setup);
void front_loop_set_mode(struct front_loop *loop, enum front_mode mode);
