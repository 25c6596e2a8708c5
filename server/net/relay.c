/* One packet for each connection: its handover state, the bytes already read, and the descriptor.
 * Bytes that a packet might not hold go in a memory file, as a second descriptor. */
#include "net/relay.h"

#include "base/files.h"
#include "base/private_fds.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PACKET_INPUT_BYTES = 16384
};

struct rights {
    alignas(struct cmsghdr) char memory[CMSG_SPACE(2 * sizeof(int))];
};

static int send_packet(int relay, const int *fds, size_t fd_count,
                       const struct handover_state *handover_state, struct iovec input) {
    struct rights rights = {0};
    struct iovec pieces[] = {{(void *)handover_state, sizeof *handover_state}, input};
    struct msghdr packet = {.msg_iov = pieces,
                            .msg_iovlen = 2,
                            .msg_control = rights.memory,
                            .msg_controllen = CMSG_SPACE(fd_count * sizeof(int))};
    struct cmsghdr *header = (struct cmsghdr *)(void *)rights.memory;
    header->cmsg_len = CMSG_LEN(fd_count * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), fds, fd_count * sizeof(int));
    return sendmsg(relay, &packet, MSG_NOSIGNAL) < 0 ? errno : 0;
}

int relay_send(int relay, int fd, const struct handover_state *handover_state,
               const struct buffer *input) {
    if (input->size <= PACKET_INPUT_BYTES)
        return send_packet(relay, &fd, 1, handover_state, (struct iovec){input->data, input->size});
    private_fds_begin();
    int file = memfd_create("eagerd-input", MFD_CLOEXEC);
    private_fd_add(file);
    private_fds_end();
    if (file < 0)
        return errno;
    int error = -write_all(file, input->data, input->size, NULL);
    if (!error)
        error = send_packet(relay, (int[]){fd, file}, 2, handover_state, (struct iovec){0});
    private_fd_close(file);
    return error;
}

/* Receiving without room for its descriptors would destroy the connection. */
static int check_room(int relay) {
    int first = fcntl(relay, F_DUPFD_CLOEXEC, 0);
    if (first < 0)
        return errno;
    int second = fcntl(relay, F_DUPFD_CLOEXEC, 0), error = second < 0 ? errno : 0;
    close(first);
    if (second >= 0)
        close(second);
    return error;
}

int relay_receive(int relay, int *fd, struct handover_state *handover_state, struct buffer *input) {
    char bytes[PACKET_INPUT_BYTES];
    struct rights rights = {0};
    struct iovec pieces[] = {{handover_state, sizeof *handover_state}, {bytes, sizeof bytes}};
    struct msghdr packet = {.msg_iov = pieces,
                            .msg_iovlen = 2,
                            .msg_control = rights.memory,
                            .msg_controllen = sizeof rights.memory};
    int error = check_room(relay), fds[2] = {-1, -1};
    if (error)
        return error;
    ssize_t size = recvmsg(relay, &packet, MSG_CMSG_CLOEXEC);
    if (size < 0)
        return errno;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    if (header)
        memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));

    if (fds[0] < 0 || (packet.msg_flags & MSG_CTRUNC) || (size_t)size < sizeof *handover_state)
        error = EMFILE;
    else if (fds[1] >= 0)
        error = lseek(fds[1], 0, SEEK_SET) < 0 ? errno : -buffer_read(input, fds[1], SIZE_MAX / 2);
    else if (!buffer_append(input, bytes, (size_t)size - sizeof *handover_state))
        error = ENOMEM;
    if (fds[1] >= 0)
        close(fds[1]);
    if (error && fds[0] >= 0)
        close(fds[0]);
    if (error)
        buffer_free(input);
    *fd = fds[0];
    return error;
}
