/* The relay's packets. What is sent arrives, and a packet of any form leaks no descriptor.
 * The input is a byte that counts descriptors, one that counts repeats, and the bytes to send. */
#include "fuzz.h"

#include "net/relay.h"

#include <fcntl.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_DESCRIPTORS = 3 /* one more than a packet may have */
};

static int relay[2], file;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, relay) == 0);
    file = memfd_create("empty", 0);
    REQUIRE(file >= 0);
    return 0;
}

/* A bit for each of the first 64. */
static uint64_t open_descriptors(void) {
    uint64_t open = 0;
    for (int fd = 0; fd < 64; fd++)
        open |= (uint64_t)(fcntl(fd, F_GETFD) >= 0) << fd;
    return open;
}

static void check_round_trip(struct bytes bytes, unsigned repeats) {
    struct handover_state sent = {.served = repeats, .since_ms = (int64_t)bytes.size}, arrived;
    struct buffer before = {0}, after = {0};
    int fd;
    while (repeats-- > 0)
        append(&before, bytes.data, bytes.size);
    REQUIRE(relay_send(relay[0], file, &sent, &before) == 0);
    REQUIRE(relay_receive(relay[1], &fd, &arrived, &after) == 0);
    REQUIRE(arrived.served == sent.served && arrived.since_ms == sent.since_ms);
    REQUIRE(are_alike(&before, &after));
    close(fd);
    buffer_free(&before);
    buffer_free(&after);
}

static void send_raw(struct bytes bytes, size_t count) {
    alignas(struct cmsghdr) char rights[CMSG_SPACE(MAX_DESCRIPTORS * sizeof(int))] = {0};
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)bytes.data, bytes.size},
                            .msg_iovlen = 1,
                            .msg_control = rights,
                            .msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0};
    struct cmsghdr *header = (struct cmsghdr *)(void *)rights;
    header->cmsg_len = CMSG_LEN(count * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), (int[MAX_DESCRIPTORS]){file, file, file}, count * sizeof(int));
    REQUIRE(sendmsg(relay[0], &packet, 0) == (ssize_t)bytes.size);
}

static void check_raw(struct bytes bytes, size_t count) {
    struct handover_state handover_state;
    struct buffer input = {0};
    int fd;
    send_raw(bytes, count);
    bool is_taken = relay_receive(relay[1], &fd, &handover_state, &input) == 0;
    REQUIRE(is_taken == (bytes.size >= sizeof handover_state && (count == 1 || count == 2)));
    if (is_taken)
        close(fd);
    buffer_free(&input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    uint64_t open = open_descriptors();
    check_round_trip(BYTES(data + 2, size - 2), data[1]);
    check_raw(BYTES(data + 2, size - 2), data[0] % (MAX_DESCRIPTORS + 1));
    REQUIRE(open_descriptors() == open);
    return 0;
}
