/* An example of a module that runs its own thread pool, which the server reports and tunes, as in
 * `eagerctl set crew MaxThreads=8`. It needs an <Executor crew> section. POST /?ms=500 queues a
 * chore that takes that long. */
#include <eagerd_hooks.h>

#include <poll.h>
#include <pthread.h>

enum {
    MAX_THREADS = 64,
    MAX_CHORES = 1000,
};

/* ---- The pool: a thread starts when a chore needs one, and exits when the queue is empty ---- */

static struct {
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t thread_ended;
    long long max_threads, max_queue;
    int chores_ms[MAX_CHORES], first;
    eg_pool_stats stats;
} crew = {.lock = PTHREAD_MUTEX_INITIALIZER, .thread_ended = PTHREAD_COND_INITIALIZER};

static void *work(void *argument) {
    pthread_mutex_lock(&crew.lock);
    while (crew.stats.queued > 0 && crew.stats.threads <= crew.max_threads) {
        int chore_ms = crew.chores_ms[crew.first];
        crew.first = (crew.first + 1) % MAX_CHORES;
        crew.stats.queued--;
        crew.stats.active++;
        pthread_mutex_unlock(&crew.lock);
        poll(NULL, 0, chore_ms);
        pthread_mutex_lock(&crew.lock);
        crew.stats.active--;
        crew.stats.completed++;
    }
    crew.stats.threads--;
    pthread_cond_signal(&crew.thread_ended);
    pthread_mutex_unlock(&crew.lock);
    return argument;
}

/* Starts threads for the queued chores, up to MaxThreads. The caller holds the lock. */
static void start_threads(void) {
    pthread_t thread;
    while (crew.stats.threads < crew.max_threads &&
           crew.stats.threads < crew.stats.active + crew.stats.queued &&
           pthread_create(&thread, NULL, work, NULL) == 0) {
        pthread_detach(thread);
        crew.stats.threads++;
    }
}

static int add_chore(eg_request *req) {
    long long chore_ms = 100;
    int error = eg_integer(req, "ms", 0, 10000, &chore_ms);
    if (error)
        return error;
    pthread_mutex_lock(&crew.lock);
    int has_room = crew.stats.queued < crew.max_queue;
    if (has_room)
        crew.chores_ms[(crew.first + crew.stats.queued++) % MAX_CHORES] = (int)chore_ms;
    else
        crew.stats.rejected++;
    start_threads();
    pthread_mutex_unlock(&crew.lock);
    return has_room ? eg_text(req, 202, "queued") : eg_text(req, 503, "the crew is busy");
}

static void stop(eg_module *module) {
    (void)module;
    pthread_mutex_lock(&crew.lock);
    while (crew.stats.threads > 0) /* a reload must not lose the chores that wait */
        pthread_cond_wait(&crew.thread_ended, &crew.lock);
    eg_log(NULL, EG_LOG_NOTICE, "the crew has done %lld chores", crew.stats.completed);
    pthread_mutex_unlock(&crew.lock);
}

/* ---- The callbacks by which the server reports and tunes the pool ---- */

static void read_stats(void *data, eg_pool_stats *stats) {
    (void)data;
    pthread_mutex_lock(&crew.lock);
    *stats = crew.stats;
    pthread_mutex_unlock(&crew.lock);
}

static const eg_pool_setting settings[] = {
    {.name = "MaxThreads", .fallback = 2, .max = MAX_THREADS},
    {.name = "MaxQueueSize", .fallback = 20, .min = 1, .max = MAX_CHORES},
    {0},
};

static void tune(void *data, const long long *values) {
    (void)data;
    pthread_mutex_lock(&crew.lock);
    crew.max_threads = values[0];
    crew.max_queue = values[1];
    start_threads();
    pthread_mutex_unlock(&crew.lock);
}

static int start(eg_module *module) {
    return eg_add_pool(
        module, &(eg_pool){.name = "crew", .read = read_stats, .settings = settings, .tune = tune});
}

static int init(eg_mount *mount) {
    return eg_route(mount, "POST /", add_chore);
}

EG_MODULE(crew, .start = start, .stop = stop, .init = init);
