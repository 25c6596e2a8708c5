/* Two threads that sleep on their eventfds. A sleep that times out is a lost wake-up. */
#include "channel_pair.h"
#include "dice.h"
#include "suite.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

SUITE(.name = "channel_threads", .after_each = pair_close);

enum {
    LOST_MS = 10000
};

struct side {
    struct channel *channel;
    uint32_t total;
    uint32_t lead; /* how many it may send beyond what it has received */
    int max_size;

    uint32_t sent, received, wrong;
    size_t received_bytes;
    struct outgoing outgoing;
    bool is_sending, has_overslept;
};

static size_t size_of(const struct side *side, uint32_t number) {
    return (size_t)dice_roll(&(uint64_t){number}, side->max_size);
}

static void send_some(struct side *side) {
    while (side->sent < MIN(side->total, side->received + side->lead)) {
        if (!side->is_sending)
            side->outgoing = (struct outgoing){
                MESSAGE_FIRST_TYPE,
                .pieces = {{(void *)payload_for(side->sent), size_of(side, side->sent)}}};
        side->is_sending = channel_send(side->channel, (struct request_name){0, side->sent},
                                        &side->outgoing) != CHANNEL_SENT;
        if (side->is_sending)
            break;
        side->sent++;
    }
    channel_flush(side->channel);
}

static void receive_some(struct side *side) {
    channel_poll(side->channel);
    for (struct message message; channel_next(side->channel, &message);) {
        const char *expected = payload_for(side->received) + side->received_bytes;
        side->wrong += message.name.serial != side->received ||
                       memcmp(message.payload, expected, message.size) != 0;
        side->received_bytes += message.size;
        if (side->received_bytes >= size_of(side, side->received)) {
            side->received++;
            side->received_bytes = 0;
        }
    }
}

static void *converse(void *argument) {
    struct side *side = argument;
    while (!side->has_overslept && !side->channel->is_damaged) {
        receive_some(side);
        send_some(side);
        if (side->sent == side->total && side->received == side->total)
            break;
        if (channel_prepare_to_sleep(side->channel))
            side->has_overslept = !is_woken(side->channel, LOST_MS);
        channel_stay_awake(side->channel);
    }
    return NULL;
}

static void run_sides(struct side near, struct side far) {
    pthread_t thread;
    pair_open(-(uint32_t)RING_BYTES);
    REQUIRE(pthread_create(&thread, NULL, converse, &far) == 0);
    converse(&near);
    pthread_join(thread, NULL);
    CHECK(!near.has_overslept && !far.has_overslept);
    CHECK(near.received == near.total && far.received == far.total);
    CHECK_INT(near.wrong + far.wrong, 0);
}

TEST(no_wake_up_for_a_message_is_lost) {
    run_sides((struct side){&front, .total = 20000, .lead = 1, .max_size = 100},
              (struct side){&generation, .total = 20000, .lead = 0, .max_size = 100});
}

TEST(no_wake_up_for_room_is_lost_when_both_sides_flood) {
    struct side near = {&front, .total = 3000, .lead = 3000, .max_size = 3 * MAX_PAYLOAD_BYTES};
    struct side far = near;
    far.channel = &generation;
    run_sides(near, far);
}
