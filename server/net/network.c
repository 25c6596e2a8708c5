/* Puts the loops and the acceptor together. */
#include "net/network.h"

#include "base/clock.h"
#include "base/cpus.h"
#include "base/must.h"
#include "http/parser.h"
#include "net/acceptor.h"
#include "net/loop.h"

#include <stdlib.h>

bool network_start(struct network *network, const struct network_inputs *inputs,
                   struct diagnostics *diag) {
    const struct config *config = inputs->site->config;
    size_t wanted =
        (size_t)(config->process.io_threads == UNSET ? usable_cpus() : config->process.io_threads);
    *network = (struct network){
        .inputs = *inputs, .config = config, .loops = must(calloc(wanted, sizeof(struct loop)))};
    parser_prepare();

    int error = 0;
    while (!error && network->loop_count < wanted) {
        error = loop_init(&network->loops[network->loop_count], network, network->loop_count);
        network->loop_count += !error;
    }
    if (!error)
        error = acceptor_open(network);
    /* The acceptor's loop goes last, so that nothing is served unless all can be. */
    for (size_t i = network->loop_count; !error && i-- > 0;)
        error = loop_start(&network->loops[i]);
    return !error || diag_add(diag, NOWHERE, "cannot start %zu event loops (IOThreads): %s", wanted,
                              uv_strerror(error));
}

static void wake_loops(struct network *network) {
    for (size_t i = 0; i < network->loop_count; i++)
        loop_wake(&network->loops[i]);
}

void network_set_mode(struct network *network, enum network_mode mode) {
    if (mode <= network->mode)
        return;
    network->mode = mode;
    wake_loops(network);
}

void network_ask_to_give_up(struct network *network) {
    network->asks_to_give_up = true;
    wake_loops(network);
}

bool network_is_drained(struct network *network) {
    return !network->accepting && network->open_connections == 0 &&
           network->detached_exchanges == 0;
}

bool network_waits_to_move(struct network *network) {
    bool waits = false;
    for (size_t i = 0; i < network->loop_count; i++)
        waits |= network->loops[i].waits_to_move;
    return waits;
}

int64_t network_oldest_sweep_ms(struct network *network) {
    int64_t oldest_ms = INT64_MAX;
    for (size_t i = 0; i < network->loop_count; i++)
        oldest_ms = earlier(oldest_ms, network->loops[i].swept_ms);
    return oldest_ms;
}

void network_close(struct network *network) {
    /* The first loop ends first, since it is the one that posts to the others. */
    for (size_t i = 0; i < network->loop_count; i++)
        loop_end(&network->loops[i]);
    for (size_t i = 0; i < network->loop_count; i++)
        loop_free(&network->loops[i]);
    acceptor_free(network->acceptor);
    free(network->loops);
}
