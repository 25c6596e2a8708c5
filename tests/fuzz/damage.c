/* A damaged player uses the channel's own functions to send, and then spoils what they use. It
 * never waits, so whatever blocks is the front. */
#include "damage.h"

#include "base/fd_passing.h"
#include "base/private_fds.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static char filler[MAX_BODY_BYTES + 1]; /* a string */

/* clang-format off */
static const uint64_t NUMBERS[] = {
    0, 5, 1, 16, 1024, 1025, 20000, 65536, 100000, STREAM_WINDOW_BYTES, STREAM_WINDOW_BYTES + 1,
    RING_BYTES, MAX_STRINGS_BYTES, INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_C(1) << 63, UINT64_MAX};
static const uint16_t STATUSES[] = {200, 200, 404, 204, 205, 304, 500, 599, 200, 0, 100, 101, 600};
static const char *const HEADERS[][2] = {
    {"A", "b"}, {"Date", ""}, {"Server", " s\t"}, {"X-Request-Id", "\xff\"\\"}, {"TE", "x"},
    {"Proxy-Connection", "x"}, {"Huge", filler}, {"Priority", "u=0"}, {"content-length", "1"},
    {"Transfer-Encoding", "chunked"}, {"Connection", "x"}, {"Upgrade", "h2c"}, {":status", "200"},
    {"", "b"}, {"A", "b\r\n\r\nc"}, {"A b", "c"}};
/* clang-format on */

static int files[9];

static int file_of_size(off_t size) {
    int fd = memfd_create("file", 0);
    REQUIRE(ftruncate(fd, size) == 0);
    return fd;
}

/* The pipe and the socket are empty and blocking, so a plain read would never return. */
void damage_open(void) {
    memset(filler, 'x', MAX_BODY_BYTES);
    files[0] = file_of_size(MAX_BODY_BYTES);
    files[1] = file_of_size(3);
    files[2] = open(scratch_folder(), O_RDONLY);
    files[3] = open("/dev/zero", O_RDONLY);
    files[4] = eventfd(0, 0);
    REQUIRE(pipe(&files[5]) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, &files[7]) == 0);
}

static bool is_ready(int fd, short events) {
    struct pollfd wanted = {fd, events, 0};
    return poll(&wanted, 1, 0) == 1 && (wanted.revents & events);
}

static void ring(const struct player *player) {
    if (is_ready(player->doorbell, POLLOUT))
        eventfd_write(player->doorbell, 1);
}

/* ---- Names ---- */

/* Mostly that of a request that the player was offered, which may be over. Otherwise one that is
 * near to that, or another channel's, or none's. */
static struct request_name choose_name(const struct player *player, uint8_t choice) {
    struct request_name names[MAX_REQUESTS] = {0};
    unsigned count = 0, kind = choice >> 4;
    for (unsigned i = request_count; i-- > 0;)
        if (requests[i].player == player || kind == 15)
            names[count++] = requests[i].name;
    struct request_name name = names[(choice & 15) % MAX(count, 1)];
    name.serial += (uint32_t)((kind == 14) - (kind == 13));
    name.index = kind == 12 ? (uint32_t)CHOOSE(NUMBERS, choice) : name.index;
    return name;
}

void damage_begin(struct player *player, struct step step) {
    player_begin(player, choose_name(player, step.name));
}

void damage_crash(struct player *player, struct step step) {
    if (step.a & 1)
        channel_blame(&player->channel, choose_name(player, step.name),
                      step.a & 2 ? CLAIM_CRASHED_IN_HOOK : CLAIM_CRASHED);
    channel_report_crash(&player->channel);
    player->has_failed = true;
    ring(player);
}

void damage_read(struct player *player, struct step step) {
    (void)step;
    player->channel.is_damaged = false;
    channel_poll(&player->channel);
    for (struct message message; channel_next(&player->channel, &message);)
        if (message.fd >= 0)
            private_fd_close(message.fd);
    ring(player);
}

/* ---- Messages ---- */

static void spoil(const struct player *player, struct outgoing *message, struct step step) {
    struct iovec *head = &message->pieces[0];
    switch (step.flaw % 16) {
    case 11:
    case 12:
        if (head->iov_len > 0)
            ((uint8_t *)head->iov_base)[step.flaw_at % head->iov_len] = step.flaw_value;
        break;
    case 13:
        head->iov_len = step.flaw_at % (head->iov_len + 1);
        message->pieces[1].iov_len = 0;
        break;
    case 14:
        message->has_fd = true;
        message->fd = step.flaw_at ? CHOOSE(files, step.flaw_at) : player->channel.files.socket;
        break;
    case 15:
        message->type = step.flaw_value == UINT8_MAX ? MESSAGE_PADDING : step.flaw_value % 20;
        break;
    default:
        break;
    }
}

static void say(struct player *player, struct outgoing message, struct step step) {
    spoil(player, &message, step);
    channel_send(&player->channel, choose_name(player, step.name), &message);
    ring(player);
}

static struct iovec filler_of(uint64_t size) {
    return (struct iovec){filler, MIN(size, MAX_BODY_BYTES)};
}

static struct header header_of(uint8_t choice) {
    const char *const *pair = CHOOSE(HEADERS, choice);
    return (struct header){pair[0], pair[1], (uint32_t)strlen(pair[0]), (uint32_t)strlen(pair[1])};
}

/* `a` has the flags and `b` the size. `c` chooses the status, and whether the body comes at once,
 * later or from a file. `d` chooses the header and the file. */
void damage_respond(struct player *player, struct step step) {
    static const struct labels LABELS = {"/route\n", "module", NULL, "\"user\xff"};
    struct header lines[] = {header_of(0), header_of(step.d)};
    struct response_message fixed = {.body_size = CHOOSE(NUMBERS, step.b),
                                     .limit = (int64_t)CHOOSE(NUMBERS, step.flaw_value),
                                     .lane = step.flaw_at % (LANES + 1),
                                     .status = CHOOSE(STATUSES, step.c >> 2),
                                     .flags = step.a};
    struct iovec head =
        response_pack(&fixed, &(struct headers){lines, step.d ? 2 : 0},
                      step.a & RESPONSE_HAS_LABELS ? &LABELS : NULL, &player->arena);
    say(player,
        (struct outgoing){.type = MESSAGE_RESPONSE,
                          .has_fd = step.c & 2,
                          .fd = CHOOSE(files, step.d >> 4),
                          .pieces = {head, filler_of(step.c & 3 ? 0 : fixed.body_size)}},
        step);
}

void damage_send_body(struct player *player, struct step step) {
    struct range_message range = {CHOOSE(NUMBERS, step.c), CHOOSE(NUMBERS, step.b)};
    struct end_message end = {(int64_t)range.size, END_WHOLE + step.c % 4, step.d & 1};
    const struct outgoing messages[] = {
        {.type = MESSAGE_MORE, .pieces = {[1] = filler_of(range.size)}},
        {.type = MESSAGE_RANGE, .pieces = {{&range, sizeof range}}},
        {.type = MESSAGE_END, .pieces = {{&end, sizeof end}}}};
    say(player, CHOOSE(messages, step.a), step);
}

void damage_send_other(struct player *player, struct step step) {
    static const uint16_t TYPES[] = {MESSAGE_COLLECT, MESSAGE_WANT, MESSAGE_INTERIM,
                                     MESSAGE_RELEASE, MESSAGE_ABANDON};
    uint64_t limit = CHOOSE(NUMBERS, step.b);
    say(player,
        (struct outgoing){.type = CHOOSE(TYPES, step.a), .pieces = {{&limit, sizeof limit}}}, step);
}

/* ---- The shared memory ---- */

static char *choose_place(const struct player *player, struct step step) {
    struct shared_channel *shared = player->channel.shared;
    struct shared_ring *ring = step.b & 1 ? &shared->to_generation : &shared->to_front;
    size_t back = (size_t)step.flaw_at + sizeof(uint64_t);
    void *const places[] = {
        &ring->bytes[MIN((ring->written - back) % RING_BYTES, RING_BYTES - sizeof(uint64_t))],
        &ring->written,
        &ring->read,
        &ring->reader_sleeps,
        &ring->writer_needs_room,
        &shared->crashes,
        &shared->claims[step.flaw_at % MAX_REQUESTS],
        &shared->board[step.flaw_at % (board_bytes(LANES) - sizeof(uint64_t))]};
    return CHOOSE(places, step.a);
}

/* Sets, raises or lowers a number of 1, 2, 4 or 8 bytes. */
void damage_scribble(struct player *player, struct step step) {
    char *place = choose_place(player, step);
    size_t size = (size_t)1 << step.c % 4;
    uint64_t old = 0, number = step.flaw & 1 ? step.flaw_value : CHOOSE(NUMBERS, step.flaw_value);
    memcpy(&old, place, size);
    const uint64_t values[] = {number, old + number, old - number};
    memcpy(place, &CHOOSE(values, step.d), size);
    ring(player);
}

/* ---- The descriptors ---- */

static void fill_counter(int fd) {
    int flags = fcntl(fd, F_GETFL);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    eventfd_read(fd, &(eventfd_t){0});
    eventfd_write(fd, UINT64_MAX - 1);
    fcntl(fd, F_SETFL, flags);
}

/* It then asks to be woken, so that the front has to use the descriptors. */
void damage_descriptor(struct player *player, struct step step) {
    struct channel *channel = &player->channel;
    const int wakers[] = {channel->files.own_epoll, player->doorbell};
    int waker = CHOOSE(wakers, step.b), socket = channel->files.socket;
    if (step.a & 1)
        fcntl(step.b & 2 ? socket : waker, F_SETFL, 0);
    if (step.a & 2)
        fill_counter(waker);
    if ((step.a & 4) && is_ready(waker, POLLIN))
        eventfd_read(waker, &(eventfd_t){0});
    if (step.c % 8 == 5)
        send(socket, filler, step.d, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (step.c % 8 == 6)
        send_with_fd(socket, CHOOSE(files, step.d));
    if (step.c % 8 == 7)
        shutdown(socket, step.d & 1 ? SHUT_WR : SHUT_RD);
    channel->in.shared->reader_sleeps = channel->out.shared->writer_needs_room = 1;
}
