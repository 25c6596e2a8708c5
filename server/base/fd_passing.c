/* Wraps sendmsg and recvmsg with SCM_RIGHTS. */
#include "base/fd_passing.h"

#include "base/private_fds.h"

#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>

struct packet {
    struct msghdr header;
    struct iovec bytes;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

/* The length has no padding, in which the kernel would put a second descriptor. */
static void packet_init(struct packet *packet, void *data, size_t size) {
    *packet = (struct packet){.header = {.msg_iov = &packet->bytes,
                                         .msg_iovlen = 1,
                                         .msg_control = packet->control,
                                         .msg_controllen = CMSG_LEN(sizeof(int))},
                              .bytes = {data, size}};
}

bool send_with_fd(int socket, int fd) {
    struct packet packet;
    struct cmsghdr rights = {
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    packet_init(&packet, " ", 1);
    memcpy(packet.control, &rights, sizeof rights);
    memcpy(packet.control + CMSG_LEN(0), &fd, sizeof fd);
    return sendmsg(socket, &packet.header, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

ssize_t receive_with_fd(int socket, void *data, size_t size, int *fd) {
    struct packet packet;
    packet_init(&packet, data, size);
    private_fds_begin();
    ssize_t count = recvmsg(socket, &packet.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    *fd = count >= 0 && (packet.header.msg_flags & MSG_CTRUNC) ? LOST_FD : NO_FD;
    if (count >= 0 && packet.header.msg_controllen >= CMSG_LEN(sizeof *fd))
        memcpy(fd, packet.control + CMSG_LEN(0), sizeof *fd);
    private_fd_add(*fd);
    private_fds_end();
    return count;
}
