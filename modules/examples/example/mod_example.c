/* Three small routes to try the server with, and to copy from. */
#include <eagerd.h>

#include <time.h>

enum {
    MAX_SLEEP_MS = 60000,
    NAP_MS = 100,
};

/* GET /hello and GET /hello/{name} */
static int hello(eg_request *req) {
    const char *name = eg_path_param(req, "name");
    return name ? eg_textf(req, 200, "Hello, %s!", name) : eg_text(req, 200, "Hello, World!");
}

/* POST /echo. The reply never has the Content-Type that the client sent. Otherwise another site
 * could post a script here, and have it run in this server's origin. */
static int echo(eg_request *req) {
    const void *body;
    size_t size;
    int error = eg_body(req, &body, &size);
    if (!error)
        error = eg_set_header(req, "X-Content-Type-Options", "nosniff");
    return error ? error : eg_send(req, 200, "application/octet-stream", body, size);
}

/* GET /sleep?ms=500 blocks its thread, as a slow database would. */
static int sleep_a_while(eg_request *req) {
    long long wanted_ms = 1000;
    int error = eg_integer(req, "ms", 0, MAX_SLEEP_MS, &wanted_ms);
    if (error)
        return error;
    for (long long left_ms = wanted_ms; left_ms > 0; left_ms -= NAP_MS) {
        if (eg_should_give_up(req))
            return EG_ECLOSED;
        struct timespec nap = {.tv_nsec = (left_ms < NAP_MS ? left_ms : NAP_MS) * 1000000};
        while (nanosleep(&nap, &nap) != 0)
            continue;
    }
    return eg_textf(req, 200, "Slept %lld ms\n", wanted_ms);
}

/* If eg_route fails, the server refuses the deploy by itself, so the results need no check. */
static int init(eg_mount *mount) {
    eg_route(mount, "GET /hello", hello);
    eg_route(mount, "GET /hello/{name}", hello);
    eg_route(mount, "POST /echo", echo);
    eg_route(mount, "GET /sleep", sleep_a_while);
    return 0;
}

EG_MODULE(example, .init = init);
