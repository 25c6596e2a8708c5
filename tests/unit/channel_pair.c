/* Both ends use the front's mapping: TSan knows memory by its address, and would see no race
 * between two mappings. */
#include "channel_pair.h"

#include "check.h"
#include "dice.h"

#include <poll.h>

enum {
    PAYLOAD_OFFSETS = 4093
};

struct channel front, generation;
static struct shared_channel *generation_mapping;
static char noise[3 * MAX_PAYLOAD_BYTES + PAYLOAD_OFFSETS];

__attribute__((constructor)) static void make_noise(void) {
    uint64_t dice = 0;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)dice_roll(&dice, 256);
}

const char *payload_for(uint32_t number) {
    return noise + number % PAYLOAD_OFFSETS;
}

static void join(struct ring *out, struct ring *in, struct shared_ring *shared, uint32_t position) {
    *out = *in = (struct ring){.shared = shared, .position = position};
    shared->written = shared->read = position;
}

void pair_open(uint32_t position) {
    union channel_files front_files, generation_files;
    pair_close();
    REQUIRE(channel_create(&front_files, &generation_files, 0) == 0);
    REQUIRE(channel_open_front(&front, front_files) == 0);
    REQUIRE(channel_open_generation(&generation, generation_files) == 0);
    generation_mapping = generation.shared;
    generation.shared = front.shared;
    join(&front.out, &generation.in, &front.shared->to_generation, position);
    join(&generation.out, &front.in, &front.shared->to_front, position);
}

void pair_close(void) {
    if (!generation_mapping)
        return;
    generation.shared = generation_mapping;
    generation_mapping = NULL;
    channel_close(&front);
    channel_close(&generation);
}

bool is_woken(struct channel *channel, int timeout_ms) {
    struct pollfd wanted = {.fd = channel->files.own_epoll, .events = POLLIN};
    if (poll(&wanted, 1, timeout_ms) != 1)
        return false;
    channel_wait(channel, 0);
    return true;
}
