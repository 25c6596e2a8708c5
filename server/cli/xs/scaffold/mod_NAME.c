/* The NAME module. eagerd.h describes each function that it can call. */
#include <eagerd.h>

/* Handlers may block, and run on several threads at once. */
static int greet(eg_request *req) {
    return eg_text(req, 200, "Hello, World!\n");
}

/* Runs once for each <Location> with "SetHandler NAME". Patterns are relative to that. */
static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", greet);
}

EG_MODULE(NAME, .init = init);
