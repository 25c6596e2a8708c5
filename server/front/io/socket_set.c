/* Makes and frees what a loop's sockets share. */
#include "front/io/socket_set.h"

#include "base/must.h"
#include "front/io/sending.h"

void socket_set_init(struct socket_set *set, struct loop *loop) {
    *set = (struct socket_set){.loop = loop, .scratch = must(malloc(SOCKET_SCRATCH_BYTES))};
    list_init(&set->due);
    list_init(&set->corked);
    list_init(&set->spares);
    uv_timer_init(&loop->uv, &set->uncork);
}

void socket_set_end(struct socket_set *set) {
    do {
        send_queues_flush(set);
        loop_run_deferred(set->loop);
    } while (!socket_set_may_sleep(set));
}

void socket_set_free(struct socket_set *set) {
    if (set->uring)
        uring_free(set->uring);
    send_queues_trim(set, 0);
    free(set->scratch);
}
