/* Makes a channel's memory and descriptors, and opens and closes its ends. */
#include "base/private_fds.h"
#include "channel/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file has the front's area, the generation's area, and then the struct shared_channel. It
 * has no areas where the limit on a file's size leaves no room for them. */
enum {
    AREAS_BYTES = 2 * AREA_BYTES
};

static const union channel_files NO_FILES = {.each = {-1, -1, -1, -1}};

void channel_files_close(union channel_files files) {
    for (size_t i = 0; i < CHANNEL_FILES; i++)
        if (files.each[i] >= 0)
            private_fd_close(files.each[i]);
}

/* Only the waker gets the eventfd. If both sides had it, either could make the other block, by
 * clearing O_NONBLOCK and emptying or filling the counter. Nobody reads it: each write is an edge.
 */
static bool make_wakeup(union channel_files *waker, union channel_files *sleeper) {
    struct epoll_event edges = {.events = EPOLLIN | EPOLLET};
    return (waker->peer_eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
           (sleeper->own_epoll = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
           epoll_ctl(sleeper->own_epoll, EPOLL_CTL_ADD, waker->peer_eventfd, &edges) == 0;
}

/* The size is sealed, since touching a mapping past the end of its file raises SIGBUS. */
static bool make_files(union channel_files *front, union channel_files *generation, size_t size) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    front->socket = sockets[0];
    generation->socket = sockets[1];
    front->memory = memfd_create("eagerd-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return front->memory >= 0 && ftruncate(front->memory, (off_t)size) == 0 &&
           fcntl(front->memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
           (generation->memory = fcntl(front->memory, F_DUPFD_CLOEXEC, 0)) >= 0 &&
           make_wakeup(front, generation) && make_wakeup(generation, front);
}

int channel_create(union channel_files *front, union channel_files *generation,
                   size_t board_bytes) {
    *front = *generation = NO_FILES;
    size_t size = sizeof(struct shared_channel) + board_bytes;
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    if (limit.rlim_cur >= size + AREAS_BYTES || size >= AREAS_BYTES)
        size += AREAS_BYTES;

    private_fds_begin();
    int error = make_files(front, generation, size) ? 0 : -errno;
    for (size_t i = 0; i < CHANNEL_FILES; i++) {
        private_fd_add(front->each[i]);
        private_fd_add(generation->each[i]);
    }
    private_fds_end();
    if (error) {
        channel_files_close(*front);
        channel_files_close(*generation);
    }
    return error;
}

/* Neither a module's forked child nor a core dump gets the mapping. */
static char *map(int fd, size_t size) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

static int open_end(struct channel *channel, union channel_files files, bool is_front) {
    struct stat status;
    char *memory =
        fstat(files.memory, &status) == 0 ? map(files.memory, (size_t)status.st_size) : NULL;
    if (!memory) {
        int error = errno;
        channel_files_close(files);
        return -error;
    }
    private_fd_close(files.memory);
    files.memory = -1;

    size_t size = (size_t)status.st_size, areas_size = size >= AREAS_BYTES ? AREAS_BYTES : 0;
    struct shared_channel *shared = (void *)(memory + areas_size);
    struct shared_ring *out = is_front ? &shared->to_generation : &shared->to_front;
    *channel = (struct channel){.shared = shared,
                                .board_bytes = size - areas_size - sizeof *shared,
                                .files = files,
                                .out.shared = out,
                                .in.shared = is_front ? &shared->to_front : &shared->to_generation,
                                .own_area = {.written = &out->written,
                                             .read = &out->read,
                                             .lock = PTHREAD_MUTEX_INITIALIZER}};
    if (areas_size == 0)
        return 0;
    char *peer_area = memory + (is_front ? AREA_BYTES : 0);
    mprotect(peer_area, AREA_BYTES, PROT_READ);
    channel->peer_area = peer_area;
    channel->own_area.memory = memory + (is_front ? 0 : AREA_BYTES);
    return 0;
}

int channel_open_front(struct channel *channel, union channel_files files) {
    return open_end(channel, files, true);
}

int channel_open_generation(struct channel *channel, union channel_files files) {
    return open_end(channel, files, false);
}

void channel_close(struct channel *channel) {
    size_t areas_size = channel->peer_area ? AREAS_BYTES : 0;
    area_close(&channel->own_area);
    channel_files_close(channel->files);
    munmap((char *)channel->shared - areas_size,
           areas_size + sizeof *channel->shared + channel->board_bytes);
}
