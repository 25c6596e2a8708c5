/* Plays a generation that writes anywhere in the shared memory. ASan does not watch a mapping, so
 * the tests check the bounds themselves. */
#include "base/private_fds.h"
#include "channel_pair.h"
#include "dice.h"
#include "suite.h"

#include <string.h>
#include <unistd.h>

SUITE(.name = "channel_damage", .after_each = pair_close);

enum {
    HEADER_BYTES = sizeof(struct message_header)
};

/* Returns whether the front takes a message with that header, of which `written` bytes are there.
 */
static bool is_taken(uint32_t position, struct message_header header, uint32_t written) {
    pair_open(position);
    memcpy(front.in.shared->bytes + position, &header, sizeof header);
    front.in.shared->written = position + written;
    bool has_come = channel_poll(&front) && channel_next(&front, &(struct message){0});
    CHECK(has_come != front.is_damaged);
    return has_come;
}

TEST(each_kind_of_nonsense_is_damage) {
    struct message_header small = {MESSAGE_FIRST_TYPE, .size = 16};
    CHECK(is_taken(0, small, 32) && is_taken(RING_BYTES - 32, small, 32));
    CHECK(!is_taken(0, small, 16));
    CHECK(!is_taken(0, small, 33));
    CHECK(!is_taken(0, small, RING_BYTES + 16));
    CHECK(!is_taken(32, small, -16U));
    CHECK(!is_taken(RING_BYTES - 16, small, 32));
    CHECK(!is_taken(0, (struct message_header){.size = MAX_PAYLOAD_BYTES + 1}, RING_BYTES));
    CHECK(!is_taken(0, (struct message_header){.size = UINT32_MAX}, RING_BYTES));
    CHECK(!is_taken(0, (struct message_header){.type = MESSAGE_PADDING}, 16));
    CHECK(!is_taken(0, (struct message_header){.has_fd = 1}, 16));
}

TEST(a_reader_that_claims_to_be_ahead_of_the_writer_is_damage) {
    pair_open(0);
    front.out.shared->read = 16;
    CHECK_INT(channel_send(&front, (struct request_name){0}, &(struct outgoing){0}), CHANNEL_FULL);
    CHECK(front.is_damaged);
}

TEST(damage_is_for_good) {
    CHECK(!is_taken(0, (struct message_header){0}, 17));
    front.in.shared->written = 16;
    CHECK(!channel_poll(&front) && !channel_next(&front, &(struct message){0}));
}

TEST(a_payload_cannot_be_read_past_its_end) {
    char copy[4] = "";
    struct message message = {.size = 3, .payload = "abcd"};
    CHECK(!message_read(&message, copy, 4) && message_read(&message, copy, 2));
    CHECK(!message_read(&message, copy, 2) && message_read(&message, copy + 2, 1));
    CHECK_STRING(copy, "abc");
}

/* Mostly values that are nearly right, since those get furthest. */
static uint32_t roll_word(uint64_t *dice, uint32_t old) {
    switch (dice_roll(dice, 6)) {
    case 0:
        return old + HEADER_BYTES * (uint32_t)(dice_roll(dice, 9) - 4);
    case 1:
        return old + HEADER_BYTES * (uint32_t)dice_roll(dice, RING_BYTES / HEADER_BYTES);
    case 2:
        return old ^ 1U << dice_roll(dice, 32);
    case 3:
        return (uint32_t)dice_roll(dice, MAX_PAYLOAD_BYTES + 2);
    case 4:
        return MESSAGE_PADDING;
    default:
        return (uint32_t)dice_roll(dice, INT32_MAX) * 2;
    }
}

static void damage(uint64_t *dice) {
    struct shared_ring *in = front.in.shared, *out = front.out.shared;
    char *header = in->bytes + front.in.position % RING_BYTES;
    void *targets[] = {&in->written,
                       &in->read,
                       &in->reader_sleeps,
                       &in->writer_needs_room,
                       &out->written,
                       &out->read,
                       header,
                       header + 4,
                       header + 4,
                       in->bytes + (size_t)4 * dice_roll(dice, RING_BYTES / 4)};
    uint32_t word, *target = targets[dice_roll(dice, sizeof targets / sizeof *targets)];
    memcpy(&word, target, sizeof word);
    word = roll_word(dice, word);
    memcpy(target, &word, sizeof word);
}

static void send_random(struct channel *channel, uint64_t *dice) {
    size_t size = (size_t)dice_roll(dice, dice_roll(dice, 4) ? 100 : 2 * MAX_PAYLOAD_BYTES);
    struct outgoing message = {MESSAGE_FIRST_TYPE, dice_roll(dice, 20) == 0, STDOUT_FILENO,
                               .pieces = {{(void *)payload_for((uint32_t)size), size}}};
    channel_send(channel, (struct request_name){0}, &message);
}

/* Damage also comes in the middle of a batch, as it could from another process. */
static void read_batch(uint64_t *dice) {
    static char copy[MAX_PAYLOAD_BYTES];
    const char *ring = front.in.shared->bytes;
    size_t total = 0;
    channel_poll(&front);
    for (struct message message; channel_next(&front, &message);) {
        total += HEADER_BYTES + message.size;
        REQUIRE(total <= RING_BYTES && message.size <= MAX_PAYLOAD_BYTES);
        REQUIRE(message.payload > ring && message.payload + message.size <= ring + RING_BYTES);
        REQUIRE(message.type != MESSAGE_PADDING && message_read(&message, copy, message.size));
        if (message.fd >= 0)
            private_fd_close(message.fd);
        if (dice_roll(dice, 50) == 0)
            damage(dice);
    }
}

TEST(random_damage_never_takes_the_front_outside_its_rings) {
    unsigned noticed = 0;
    for (uint64_t seed = 1; seed <= 1500; seed++) {
        uint64_t dice = seed;
        pair_open(-HEADER_BYTES * (uint32_t)dice_roll(&dice, 8192));
        for (int step = 0; step < 40 && !front.is_damaged; step++) {
            for (int i = dice_roll(&dice, 4); i > 0; i--)
                send_random(&generation, &dice);
            damage(&dice);
            read_batch(&dice);
            send_random(&front, &dice);
        }
        REQUIRE(front.out.available <= RING_BYTES && front.shared->crashes == 0);
        noticed += front.is_damaged;
    }
    CHECK(noticed > 1000);
}
