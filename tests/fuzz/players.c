/* The linker lets this file see each offer of a request, which a damaged ring would hide. */
#include "players.h"

#include "base/private_fds.h"
#include "front/exchange/exchange.h"

#include <stdlib.h>

struct player players[MAX_PLAYERS];
unsigned player_count;

void player_start(bool is_damaged) {
    struct player *player = &players[player_count++];
    *player = (struct player){.generation = player_count, .is_damaged = is_damaged, .doorbell = -1};
    union channel_files files = front_rig_switch(player->generation, LANES);
    if (is_damaged) {
        player->doorbell = files.peer_eventfd;
        files.peer_eventfd = -1;
    }
    REQUIRE(channel_open_generation(&player->channel, files) == 0);
}

void player_end(struct player *player) {
    if (player->has_ended)
        return;
    player->has_ended = true;
    channel_close(&player->channel);
    if (player->doorbell >= 0)
        private_fd_close(player->doorbell);
    arena_release(&player->arena);
}

/* ---- Running once ---- */

bool really_add(struct request_table *table, struct channel *channel, void *exchange,
                struct request_name *name) __asm__("__real_request_table_add");
bool note_offer(struct request_table *table, struct channel *channel, struct exchange *exchange,
                struct request_name *name) __asm__("__wrap_request_table_add");

/* A refusal is only worded, and so runs nothing again. */
bool note_offer(struct request_table *table, struct channel *channel, struct exchange *exchange,
                struct request_name *name) {
    REQUIRE(really_add(table, channel, exchange, name));
    if (!exchange->has_good_head) /* its client has left in the middle of it */
        return true;
    struct request *request = &requests[strtoul(exchange->head.path + 1, NULL, 10)];
    REQUIRE(!request->has_begun || exchange->refusal.status);
    request->player = &players[container_of(channel, struct link, channel)->generation - 1];
    request->name = *name;
    request->has_met_damage |= request->player->is_damaged;
    return true;
}

struct request *player_find(const struct player *player, struct request_name name) {
    for (struct request *request = requests; request < requests + request_count; request++)
        if (request->player == player && request->name.index == name.index &&
            request->name.serial == name.serial)
            return request;
    return NULL;
}

bool player_begin(struct player *player, struct request_name name) {
    struct request *request = player_find(player, name);
    if (!channel_begin(&player->channel, name) || !request)
        return false;
    request->has_begun = true;
    return true;
}

/* ---- A healthy player ---- */

static void take_request(struct job *job, struct message *message) {
    struct request_message fixed;
    REQUIRE(message_read(message, &fixed, sizeof fixed));
    bool is_ready = fixed.refusal || (fixed.flags & REQUEST_IS_WHOLE);
    *job =
        (struct job){is_ready ? JOB_RESPOND : JOB_COLLECT, message->name,
                     fixed.strings_size + (message->fd < 0 ? fixed.body.size : 0), fixed.refusal};
}

static void take(struct job *job, struct message *message) {
    struct body_message body;
    int32_t status;
    switch (message->type) {
    case MESSAGE_REQUEST:
        take_request(job, message);
        break;
    case MESSAGE_COLLECTED:
        REQUIRE(message_read(message, &body, sizeof body));
        *job = (struct job){JOB_RESPOND, message->name,
                            message->fd < 0 && !body.block ? body.size : 0, 0};
        break;
    case MESSAGE_INPUT_END:
        REQUIRE(message_read(message, &status, sizeof status));
        *job = (struct job){JOB_RESPOND, message->name, message->size, (uint16_t)status};
        break;
    default:
        break;
    }
    REQUIRE(message->size <= job->unread);
    job->unread -= message->size;
}

static bool receive(struct player *player) {
    bool has_any = channel_poll(&player->channel);
    for (struct message message; channel_next(&player->channel, &message);) {
        struct request *request = player_find(player, message.name);
        if (request)
            take(&player->jobs[request->number], &message);
        if (message.fd >= 0)
            private_fd_close(message.fd);
    }
    REQUIRE(!player->channel.is_damaged);
    return has_any;
}

static struct outgoing response_to(const struct request *request, uint16_t status,
                                   struct arena *arena) {
    const char *number = arena_format(arena, "%u", request->number);
    struct header line = {HEALTHY_HEADER, number, strlen(HEALTHY_HEADER), (uint32_t)strlen(number)};
    struct response_message fixed = {.status = status, .body_size = request->healthy_size};
    return (struct outgoing){
        .type = MESSAGE_RESPONSE,
        .pieces = {response_pack(&fixed, &(struct headers){&line, 1}, NULL, arena),
                   {(void *)healthy_body(request), request->is_head ? 0 : request->healthy_size}}};
}

/* Returns whether there is a message to send. */
static bool prepare(struct player *player, struct request *request) {
    static const int64_t NO_LIMIT = 0;
    struct job job = player->jobs[request->number];
    if (job.kind == JOB_NONE || job.unread > 0)
        return false;
    player->jobs[request->number].kind = JOB_NONE;
    player->name = job.name;

    if (job.kind == JOB_COLLECT) {
        player->outgoing = (struct outgoing){.type = MESSAGE_COLLECT,
                                             .pieces = {{(void *)&NO_LIMIT, sizeof NO_LIMIT}}};
        return true;
    }
    if (!job.refusal && !player_begin(player, job.name))
        return false;
    request->is_promised = !job.refusal;
    player->outgoing = response_to(request, job.refusal ? job.refusal : 200, &player->arena);
    return true;
}

bool player_serve(struct player *player) {
    bool has_read = receive(player);
    for (unsigned i = 0; i < request_count && !player->is_sending; i++)
        player->is_sending = prepare(player, &requests[i]);
    if (!player->is_sending)
        return has_read;
    player->is_sending =
        channel_send(&player->channel, player->name, &player->outgoing) != CHANNEL_SENT;
    channel_flush(&player->channel);
    return true;
}
