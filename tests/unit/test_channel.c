/* The channel on one thread: its rules one by one, and random traffic against a model. */
#include "base/fd_passing.h"
#include "base/private_fds.h"
#include "channel_pair.h"
#include "dice.h"
#include "suite.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

SUITE(.name = "channel", .after_each = pair_close);

static enum channel_result send_bytes(struct channel *channel, size_t size) {
    struct outgoing message = {MESSAGE_FIRST_TYPE, .pieces = {{(void *)payload_for(0), size}}};
    return channel_send(channel, (struct request_name){0}, &message);
}

static enum channel_result send_fd(struct channel *channel, int fd) {
    return channel_send(channel, (struct request_name){0},
                        &(struct outgoing){MESSAGE_FIRST_TYPE, .has_fd = true, .fd = fd});
}

static size_t drain(struct channel *channel) {
    size_t count = 0;
    channel_poll(channel);
    for (struct message message; channel_next(channel, &message); count++)
        if (message.fd >= 0)
            private_fd_close(message.fd);
    return count;
}

TEST(two_mappings_share_the_rings_and_the_board_whose_size_is_sealed) {
    union channel_files near_files, far_files;
    struct channel near, far;
    REQUIRE(channel_create(&near_files, &far_files, 100) == 0);
    CHECK(ftruncate(far_files.memory, 0) != 0);
    REQUIRE(channel_open_front(&near, near_files) == 0);
    REQUIRE(channel_open_generation(&far, far_files) == 0);
    near.shared->board[99] = 7;
    CHECK(far.board_bytes == 100 && far.shared->board[99] == 7);
    CHECK(send_bytes(&near, 1) == CHANNEL_SENT && drain(&near) == 0 && drain(&far) == 1);
    CHECK(send_bytes(&far, 1) == CHANNEL_SENT && drain(&far) == 0 && drain(&near) == 1);
    channel_close(&near);
    channel_close(&far);
}

TEST(only_a_sleeping_reader_is_woken_and_only_once) {
    pair_open(0);
    send_bytes(&front, 1);
    channel_flush(&front);
    CHECK(!is_woken(&generation, 0) && !channel_prepare_to_sleep(&generation));
    drain(&generation);
    CHECK(channel_prepare_to_sleep(&generation));
    for (int i = 0; i < 2; i++) {
        send_bytes(&front, 1);
        channel_flush(&front);
        CHECK_INT(is_woken(&generation, 0), i == 0);
    }
}

TEST(a_ring_fills_to_its_last_byte_and_its_writer_is_woken_for_room) {
    pair_open(0);
    size_t count = 0;
    while (send_bytes(&front, 0) == CHANNEL_SENT)
        count++;
    CHECK_INT(count, RING_BYTES / sizeof(struct message_header));
    CHECK(!is_woken(&front, 0));
    CHECK_INT(drain(&generation), count);
    CHECK(is_woken(&front, 0) && send_bytes(&front, 0) == CHANNEL_SENT);
}

TEST(a_socket_full_of_descriptors_counts_as_a_full_ring) {
    pair_open(0);
    size_t count = 0;
    enum channel_result result;
    while ((result = send_fd(&generation, STDOUT_FILENO)) == CHANNEL_SENT)
        count++;
    CHECK_INT(result, CHANNEL_FULL);
    CHECK_INT(drain(&front), count);
    CHECK(is_woken(&generation, 0) && send_fd(&generation, STDOUT_FILENO) == CHANNEL_SENT);
}

TEST(nothing_is_sent_with_a_bad_descriptor) {
    pair_open(0);
    CHECK(send_fd(&front, -1) == CHANNEL_FAILED && errno == EBADF);
    CHECK(drain(&generation) == 0 && !generation.is_damaged);
}

TEST(a_descriptor_that_the_reader_has_no_room_for_is_no_damage) {
    struct rlimit limit;
    struct message message = {0};
    pair_open(0);
    send_fd(&generation, STDOUT_FILENO);
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) != 0)
        return;
    bool has_come = channel_poll(&front) && channel_next(&front, &message);
    setrlimit(RLIMIT_NOFILE, &limit);
    CHECK(has_come && !front.is_damaged);
    if (message.fd >= 0) /* valgrind only pretends to lower the limit */
        private_fd_close(message.fd);
    else
        CHECK_INT(message.fd, LOST_FD);
}

TEST(descriptors_still_arrive_from_a_sender_that_died_with_some_unread) {
    pair_open(0);
    send_fd(&front, STDOUT_FILENO);
    send_fd(&generation, STDOUT_FILENO);
    private_fd_close(generation.files.socket);
    generation.files.socket = -1;
    CHECK(drain(&front) == 1 && !front.is_damaged);
}

/* ---- The model is a queue of what has been sent. A message's serial is its place there. ---- */

enum {
    MODEL_MESSAGES = 3000
};

struct model {
    uint64_t dice;
    struct expected {
        uint16_t type;
        bool has_fd;
        size_t size;
    } queue[MODEL_MESSAGES];
    uint32_t sent, received; /* whole messages */
    size_t received_bytes;   /* of the next */
    struct outgoing outgoing;
    bool is_sending;
    unsigned times_full, times_split;
};

static size_t roll_size(uint64_t *dice) {
    switch (dice_roll(dice, 8)) {
    case 0:
        return (size_t)dice_roll(dice, 3 * MAX_PAYLOAD_BYTES);
    case 1:
        return (size_t)(MAX_PAYLOAD_BYTES * (1 + dice_roll(dice, 2)) + dice_roll(dice, 3) - 1);
    case 2:
        return (size_t)dice_roll(dice, 5000);
    default:
        return (size_t)dice_roll(dice, 34);
    }
}

/* A descriptor is an eventfd whose count tells which message it belongs to. */
static void compose(struct model *model) {
    struct expected *next = &model->queue[model->sent];
    char *payload = (char *)payload_for(model->sent);
    next->type = (uint16_t)(MESSAGE_FIRST_TYPE + dice_roll(&model->dice, 100));
    next->has_fd = dice_roll(&model->dice, 10) == 0;
    next->size = roll_size(&model->dice);
    size_t first = (size_t)dice_roll(&model->dice, (int)next->size + 1);
    model->outgoing = (struct outgoing){next->type,
                                        next->has_fd,
                                        next->has_fd ? eventfd(model->sent + 1, 0) : -1,
                                        {{payload, first}, {payload + first, next->size - first}}};
}

static void send_one(struct model *model) {
    if (!model->is_sending)
        compose(model);
    enum channel_result result =
        channel_send(&front, (struct request_name){~model->sent, model->sent}, &model->outgoing);
    model->is_sending = result == CHANNEL_FULL;
    model->times_full += model->is_sending;
    if (model->is_sending)
        return;
    REQUIRE(result == CHANNEL_SENT);
    if (model->outgoing.fd >= 0)
        close(model->outgoing.fd);
    model->sent++;
}

static void compare(struct model *model, const struct message *message) {
    REQUIRE(model->received < model->sent + model->is_sending);
    const struct expected *next = &model->queue[model->received];
    size_t at = model->received_bytes;
    REQUIRE(message->name.serial == model->received && message->name.index == ~model->received);
    REQUIRE(message->type == (at == 0 ? next->type : MESSAGE_MORE));
    REQUIRE(message->size == MIN(next->size - at, MAX_PAYLOAD_BYTES));
    REQUIRE(memcmp(message->payload, payload_for(model->received) + at, message->size) == 0);
    REQUIRE((message->fd != NO_FD) == (at == 0 && next->has_fd));
    if (message->fd != NO_FD) {
        eventfd_t count;
        REQUIRE(eventfd_read(message->fd, &count) == 0 && count == model->received + 1);
        private_fd_close(message->fd);
    }
    model->times_split += at > 0;
    model->received_bytes = at + message->size == next->size ? 0 : at + message->size;
    model->received += model->received_bytes == 0;
}

/* Sends fall in the middle of batches too, and must leave the payload that is being read alone. */
static void run_model(struct model *model) {
    int eagerness = 1 + dice_roll(&model->dice, 40);
    while (model->received < MODEL_MESSAGES) {
        for (int i = dice_roll(&model->dice, 2 * eagerness); i > 0 && model->sent < MODEL_MESSAGES;
             i--)
            send_one(model);
        bool has_any = model->received < model->sent;
        REQUIRE(channel_poll(&generation) || !has_any);
        for (struct message message; channel_next(&generation, &message);) {
            if (model->sent < MODEL_MESSAGES && dice_roll(&model->dice, 4) == 0)
                send_one(model);
            compare(model, &message);
        }
        REQUIRE(!front.is_damaged && !generation.is_damaged);
        REQUIRE(!model->is_sending || is_woken(&front, 0));
        if (model->is_sending)
            send_one(model);
    }
}

TEST(random_traffic_arrives_whole_and_in_order_across_every_wrap_around) {
    static struct model model;
    unsigned times_full = 0, times_split = 0;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        model = (struct model){.dice = seed};
        uint32_t start = -16 * (uint32_t)(1 + dice_roll(&model.dice, RING_BYTES));
        pair_open(start);
        run_model(&model);
        CHECK(!channel_poll(&generation) && front.out.position < start);
        times_full += model.times_full;
        times_split += model.times_split;
    }
    CHECK(times_full > 100 && times_split > 100);
}
