/* An exchange is logged under the config that is in force when it ends, so a long download keeps no
 * old config or log file alive. */
#include "front/exchange/record.h"

#include "front/exchange/access_log.h"
#include "http/request_id.h"

#include <unistd.h>

static const struct host_config *host_of(struct exchange *exchange) {
    const struct config *config = exchange->loop->config;
    const struct host_choice *choice = connection_host(exchange->connection);
    return config_host_of_request(
        config, choice->key,
        choice->handshake_host ? &config->hosts[choice->handshake_host - 1] : NULL,
        headers_find(&exchange->head.headers, "Host", 0));
}

static const union address *peer_of(const struct exchange *exchange) {
    return exchange->reply.has_begun ? &exchange->reply.fixed.peer : &exchange->connection->peer;
}

/* A request that is reset for its head has not begun. */
static const char *id_of(struct exchange *exchange) {
    if (!exchange->id[0])
        request_id_make(exchange->id, &exchange->head.headers, exchange->number);
    return exchange->id;
}

void exchange_log(struct exchange *exchange, enum log_level level, const char *format, ...) {
    if (!log_enabled(level))
        return;
    const struct labels *labels = &exchange->reply.labels;
    char memory[512];
    struct text context = TEXT_IN(memory);
    log_context_add(&context, peer_of(exchange), id_of(exchange), host_of(exchange), labels->route);
    va_list arguments;
    va_start(arguments, format);
    log_write(level, labels->module ? labels->module : "core", text_end(&context), format,
              arguments);
    va_end(arguments);
}

/* Only this loop writes the figure, so it needs no atomic addition. */
static void add(_Atomic int64_t *figure, uint64_t amount) {
    uint64_t sum = (uint64_t)atomic_load_explicit(figure, memory_order_relaxed) + amount;
    atomic_store_explicit(figure, (int64_t)sum, memory_order_relaxed);
}

/* A generation that has ended has no report, so its responses need no counting. */
static void count(const struct exchange *exchange, uint64_t bytes) {
    const struct reply *reply = &exchange->reply;
    struct link *link = reply->has_begun ? NULL : exchange->loop->serving;
    list_each (entry, &exchange->loop->links) {
        if (container_of(entry, struct link, entry)->generation == reply->generation)
            link = container_of(entry, struct link, entry);
    }
    if (!link || reply->fixed.lane >= link->lane_count)
        return;
    struct lane_counts *counts = &board_of(&link->channel)->lanes[reply->fixed.lane];
    add(&counts->by_class[exchange->is_responding ? exchange->response.status / 100
                                                  : CLASS_UNANSWERED],
        1);
    add(&counts->bytes, bytes);
}

void exchange_record(struct exchange *exchange) {
    const struct reply *reply = &exchange->reply;
    uint64_t body_bytes = exchange->output.used + exchange->framing_bytes;
    if (!exchange->is_responding && (!exchange->head.target || !exchange->head.protocol))
        return;
    count(exchange, exchange->head_bytes + body_bytes);
    if (exchange->loop->config->logs.access_log_count == 0)
        return;
    int unanswered = exchange->logged_status ? exchange->logged_status : STATUS_CLIENT_LEFT;
    access_logs_write(
        exchange->loop->setup->logs,
        &(struct access_entry){
            .request = &exchange->head,
            .id = id_of(exchange),
            .host = host_of(exchange),
            .local_port = exchange->connection->host.key.port,
            .peer = peer_of(exchange),
            .connection_peer = &exchange->connection->peer,
            .labels = &reply->labels,
            .pid = reply->has_begun ? reply->pid : getpid(),
            .status = exchange->is_responding ? exchange->response.status : unanswered,
            .response_headers = &exchange->response.headers,
            .begun_us = exchange->begun_us,
            .queue_us = reply->has_begun ? reply->fixed.queue_us : -1,
            .run_us = reply->has_begun ? reply->fixed.run_us : -1,
            .body_bytes = body_bytes,
            .all_bytes = exchange->head_bytes + body_bytes,
            .earlier_requests = exchange->earlier_requests,
            .connection_state = exchange->outcome,
        });
}
