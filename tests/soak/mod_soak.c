/* The soak's handlers. Each writes its run into the ledger before it does anything else. Every body
 * is a slice of one file of random bytes, which the clients have too; the query says which. */
#include <eagerd.h>
#include <eagerd_hooks.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef BUILD
#define BUILD "none"
#endif

struct settings {
    const char *ledger, *pattern, *faults;
    int edition;
};

struct slice {
    long long from, size;
};

/* Set by init, and only read until fini. The module is mounted once. */
static const struct settings *settings;
static const char *pattern;
static long long pattern_size;
static int ledger, suspended[2];
static pthread_t finisher;

static int *volatile nowhere;
static void *_Atomic leaked;

/* ---- The ledger, and faults that show that the soak notices them ---- */

/* One write to a file that is open for appending: whole, and safe from a crash once it returns. */
static void record(const char *what, const char *text) {
    char *line;
    int size = asprintf(&line, "%s %d %s\n", what, (int)getpid(), text);
    if (size < 0 || write(ledger, line, (size_t)size) != size)
        abort();
    free(line);
}

static long long number(eg_request *req, const char *name) {
    const char *text = eg_query(req, name);
    return text ? strtoll(text, NULL, 10) : 0;
}

static int has_fault(eg_request *req, const char *name) {
    return strstr(settings->faults, name) && number(req, "id") % 20 == 0;
}

static void leave_a_process(void) {
    static atomic_flag done = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&done) || fork() != 0)
        return;
    closefrom(0);
    sleep(600);
    _exit(0);
}

static void commit_faults(eg_request *req) {
    if (has_fault(req, "twice"))
        record("run", eg_query(req, "id"));
    if (has_fault(req, "memory")) {
        size_t size = 1 << 20;
        leaked = malloc(size);
        if (leaked)
            memset(leaked, 1, size);
    }
    if (has_fault(req, "descriptor"))
        (void)!open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (has_fault(req, "log"))
        eg_log(req, EG_LOG_WARN, "a line that nobody expects");
    if (has_fault(req, "process"))
        leave_a_process();
}

/* ---- Bodies ---- */

static struct slice slice_named(eg_request *req, const char *from, const char *size) {
    struct slice slice = {number(req, from), number(req, size)};
    int fits = slice.from >= 0 && slice.size >= 0 && slice.size < pattern_size - slice.from;
    return fits ? slice : (struct slice){0};
}

static struct slice wanted(eg_request *req) {
    struct slice slice = slice_named(req, "from", "size");
    slice.from += has_fault(req, "corrupt");
    return slice;
}

static int begin(eg_request *req) {
    const char *id = eg_query(req, "id");
    if (!id)
        return eg_error(req, 400, "no id");
    record("run", id);
    commit_faults(req);
    return eg_set_header(req, "X-Soak", eg_format(req, "%s %s-%d", id, BUILD, settings->edition));
}

static int begin_with_body(eg_request *req) {
    struct slice sent = slice_named(req, "sent_from", "sent");
    const void *data;
    size_t size;
    int error = begin(req);
    if (!error)
        error = eg_body(req, &data, &size);
    if (!error && (size != (size_t)sent.size || memcmp(data, pattern + sent.from, size) != 0))
        error = eg_error(req, 422, "the body of %zu bytes is not the one that was sent", size);
    return error;
}

static int read_piece_by_piece(eg_request *req) {
    struct slice left = slice_named(req, "sent_from", "sent");
    char piece[20000];
    size_t size;
    int error;
    while ((error = eg_read(req, piece, sizeof piece, &size)) == 0 && size > 0) {
        if (size > (size_t)left.size || memcmp(piece, pattern + left.from, size) != 0)
            return eg_error(req, 422, "the body differs, %lld bytes before its end", left.size);
        left.from += (long long)size;
        left.size -= (long long)size;
    }
    return error || left.size == 0 ? error : eg_error(req, 422, "%lld bytes lack", left.size);
}

static int send_whole(eg_request *req) {
    struct slice slice = wanted(req);
    return eg_send(req, 200, "application/octet-stream", pattern + slice.from, (size_t)slice.size);
}

/* ---- Handlers ---- */

static int whole(eg_request *req) {
    int error = begin_with_body(req);
    return error ? error : send_whole(req);
}

static int blocking(eg_request *req) {
    int error = begin_with_body(req);
    usleep((useconds_t)number(req, "ms") * 1000);
    return error ? error : send_whole(req);
}

static int file(eg_request *req) {
    struct slice slice = wanted(req);
    int error = begin_with_body(req);
    return error ? error
                 : eg_send_file(req, 200, "application/octet-stream",
                                open(settings->pattern, O_RDONLY | O_CLOEXEC), slice.from,
                                slice.size);
}

static int stream(eg_request *req) {
    struct slice slice = wanted(req);
    int error = begin_with_body(req);
    if (!error)
        error = eg_stream(req, 200, "application/octet-stream");
    for (long long at = 0, step = slice.size / 7 + 1; !error && at < slice.size; at += step) {
        error = eg_write(req, pattern + slice.from + at,
                         (size_t)(step < slice.size - at ? step : slice.size - at));
        usleep(1000);
    }
    return error;
}

static int upload(eg_request *req) {
    int error = begin(req);
    if (!error)
        error = read_piece_by_piece(req);
    return error ? error : send_whole(req);
}

static int suspend(eg_request *req) {
    void *address = req;
    int error = begin_with_body(req);
    if (!error)
        error = eg_suspend(req, 0, NULL);
    if (!error && write(suspended[1], &address, sizeof address) != sizeof address)
        abort();
    return error;
}

static void *finish_suspended(void *nothing) {
    for (void *req; read(suspended[0], &req, sizeof req) == sizeof req;) {
        usleep((useconds_t)number(req, "ms") * 100);
        eg_finish(req, send_whole(req));
    }
    return nothing;
}

__attribute__((no_sanitize("address", "thread", "undefined"))) static int crash(eg_request *req) {
    int error = begin_with_body(req);
    if (number(req, "id") % 3 == 0)
        abort();
#ifndef __SANITIZE_THREAD__ /* it would report the threads that a crash leaves unjoined */
    if (number(req, "id") % 3 == 1)
        exit(3);
#endif
    *nowhere = 1;
    return error;
}

/* Also says how much of the heap is in use, which shows a leak long before the resident size. */
static int heap(eg_request *req) {
    size_t (*sanitizers_count)(void) =
        dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    struct mallinfo2 info = mallinfo2();
    record("heap", eg_format(req, "%zu",
                             sanitizers_count ? sanitizers_count() : info.uordblks + info.hblkhd));
    return whole(req);
}

/* ---- The module ---- */

static int map_pattern(void) {
    struct stat status;
    int fd = open(settings->pattern, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    pattern_size = fstat(fd, &status) == 0 ? status.st_size : 0;
    pattern = mmap(NULL, (size_t)pattern_size, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    return pattern == MAP_FAILED ? -1 : 0;
}

static int init(eg_mount *mount) {
    settings = eg_mount_state(mount);
    ledger = open(settings->ledger, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (ledger < 0)
        return -1;
    record("start", BUILD);
    return map_pattern() || pipe2(suspended, O_CLOEXEC) || eg_route(mount, "/whole", whole) ||
           eg_route(mount, "/file", file) || eg_route(mount, "/stream", stream) ||
           eg_route(mount, "/suspend", suspend) || eg_route(mount, "/heap", heap) ||
           eg_route(mount, "/slow/blocking", blocking) ||
           eg_route_streamed(mount, "/slow/upload", upload) ||
           eg_route(mount, "/slow/crash", crash) ||
           pthread_create(&finisher, NULL, finish_suspended, NULL);
}

static void fini(eg_mount *mount) {
    (void)mount;
    close(suspended[1]);
    pthread_join(finisher, NULL);
    char *status = eg_status_report(); /* NULL in the candidate of a deploy that was refused */
    if (status)
        record("end", status);
    free(status);
}

static const eg_directive directives[] = {
    {"SoakLedger", EG_PATH, EG_FIELD(struct settings, ledger), .flags = EG_REQUIRED,
     .help = "The file that each run is appended to"},
    {"SoakPattern", EG_PATH, EG_FIELD(struct settings, pattern), .flags = EG_REQUIRED,
     .help = "The file that bodies are slices of"},
    {"SoakEdition", EG_NUMBER, EG_FIELD(struct settings, edition),
     .help = "Tells one config from another"},
    {"SoakFaults", EG_TEXT, EG_FIELD(struct settings, faults), .fallback = "none",
     .help = "What every twentieth request does wrong"},
    {0},
};

EG_MODULE(soak, .init = init, .fini = fini, .directives = directives,
          .state_size = sizeof(struct settings));
