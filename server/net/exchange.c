/* Exchanges are reused, so that an ordinary request needs no malloc. Any thread pushes a used one
 * onto its loop's stack. The loop only ever takes the whole stack, which rules out ABA. */
#include "net/exchange.h"

#include "net/stream_slots.h"
#include "servlet/api/send_file.h"

#include <stdlib.h>

enum {
    EXCHANGE_BYTES = 4096
};

static struct exchange *allocate(void) {
    struct exchange *exchange = malloc(EXCHANGE_BYTES);
    if (exchange && (exchange->slot = handle_slot_new()))
        return exchange;
    free(exchange);
    return NULL;
}

static void deallocate(struct exchange *exchange) {
    handle_slot_free(exchange->slot);
    free(exchange);
}

struct exchange *exchange_new(struct loop *loop) {
    if (!loop->spare_exchanges)
        loop->spare_exchanges = atomic_exchange(&loop->returned_exchanges, NULL);
    struct exchange *exchange = loop->spare_exchanges;
    if (exchange)
        loop->spare_exchanges = exchange->next_spare;
    else if (!(exchange = allocate()))
        return NULL;
    struct handle_slot *slot = exchange->slot;
    memset(exchange, 0, sizeof *exchange);
    exchange->slot = exchange->request.slot = slot;
    exchange->loop = loop;
    exchange->begun_us = loop->now_us;
    exchange->request.number = loop->requests++ * loop->network->loop_count + loop->index + 1;
    if (!memory_is_checked)
        arena_init(&exchange->request.arena, exchange->memory, EXCHANGE_BYTES - sizeof *exchange);
    return exchange;
}

struct exchange *exchange_substitute(struct exchange *detached, const struct eg_request *request) {
    struct exchange *exchange = exchange_new(detached->loop);
    if (!exchange)
        return NULL;
    /* Only what is constant is taken, since the handler may be changing the rest. */
    memcpy(&exchange->request, request, offsetof(struct eg_request, task));
    exchange->request.task = (struct task){.state = TASK_COMPLETED,
                                           .submitted_us = detached->request.task.submitted_us,
                                           .started_us = detached->request.task.started_us,
                                           .returned_us = detached->loop->now_us};
    exchange->request.give_up = detached->request.give_up & GIVE_UP_CLIENT_LEFT;
    exchange->message = detached->message;
    exchange->detached = detached;
    exchange->connection = detached->connection;
    exchange->begun_us = detached->begun_us;
    exchange->dispatched = true;
    return exchange;
}

void exchange_release_detached(struct exchange *detached) {
    struct network *network = detached->loop->network;
    exchange_free(detached);
    network_release_detached(network);
}

void exchange_free(struct exchange *exchange) {
    if (exchange->extra_references > 0 && exchange->extra_references-- > 0)
        return;
    if (exchange->detached)
        exchange_free(exchange->detached);
    stream_slots_release(exchange->stream_slots);
    body_discard(&exchange->request.body);
    file_discard(&exchange->request);
    arena_release(&exchange->request.arena);
    if (memory_is_checked) { /* reuse would hide a use after free */
        deallocate(exchange);
        return;
    }
    struct exchange *_Atomic *top = &exchange->loop->returned_exchanges;
    exchange->next_spare = atomic_load_explicit(top, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(top, &exchange->next_spare, exchange))
        continue;
}

void exchanges_trim(struct loop *loop, size_t kept) {
    struct exchange *lists[] = {loop->spare_exchanges,
                                atomic_exchange(&loop->returned_exchanges, NULL)};
    loop->spare_exchanges = NULL;
    for (size_t i = 0, count = 0; i < array_length(lists); i++) {
        for (struct exchange *exchange; (exchange = lists[i]);) {
            lists[i] = exchange->next_spare;
            if (count++ >= kept) {
                deallocate(exchange);
                continue;
            }
            exchange->next_spare = loop->spare_exchanges;
            loop->spare_exchanges = exchange;
        }
    }
}
