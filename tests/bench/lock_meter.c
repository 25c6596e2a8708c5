/* Preloaded into a server, this times every mutex. The figures are in the file "locks", which
 * locks.py reads while the server runs. Each mutex guards its own figures. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_MUTEXES = 1024,
    INTERRUPTED_NS = 10000, /* a holder that takes longer has lost its CPU */
};

struct meter {
    _Alignas(64) _Atomic uint64_t mutex;
    uint64_t holds, contended, interrupted, held_ns, since_ns;
};

static struct meter *meters;
static int (*real_lock)(pthread_mutex_t *), (*real_unlock)(pthread_mutex_t *);

/* No constructor, since another library's may lock first. */
static void set_up(void) {
    size_t size = MOST_MUTEXES * sizeof *meters;
    int fd = open("locks", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    meters = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (meters == MAP_FAILED || ftruncate(fd, (off_t)size) != 0)
        abort();
    close(fd);
    *(void **)&real_lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    *(void **)&real_unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
}

static struct meter *meter_of(pthread_mutex_t *mutex) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    uint64_t key = (uintptr_t)mutex;
    for (size_t i = 0; i < MOST_MUTEXES; i++) {
        struct meter *meter = &meters[(key / 8 + i) % MOST_MUTEXES];
        uint64_t unused = 0;
        if (meter->mutex == key || atomic_compare_exchange_strong(&meter->mutex, &unused, key) ||
            unused == key)
            return meter;
    }
    abort();
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    struct meter *meter = meter_of(mutex);
    int is_taken = pthread_mutex_trylock(mutex) != 0, error = is_taken ? real_lock(mutex) : 0;
    if (error)
        return error;
    meter->holds++;
    meter->contended += is_taken;
    meter->since_ns = now_ns();
    return 0;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    uint64_t ended_ns = now_ns();
    struct meter *meter = meter_of(mutex);
    if (ended_ns - meter->since_ns < INTERRUPTED_NS)
        meter->held_ns += ended_ns - meter->since_ns;
    else
        meter->interrupted++;
    return real_unlock(mutex);
}
