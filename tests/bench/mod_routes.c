/* An eagerd module with as many routes as RouteCount says, each with a path parameter. */
#include <eagerd.h>

#include <stdio.h>

struct routes {
    int count;
};

static const eg_directive directives[] = {
    {"RouteCount", EG_NUMBER, EG_FIELD(struct routes, count), .flags = EG_REQUIRED,
     .help = "How many routes to add"},
    {0},
};

static int greet(eg_request *req) {
    return eg_textf(req, 200, "Hello, %s!", eg_path_param(req, "name"));
}

static int init(eg_mount *mount) {
    const struct routes *routes = eg_mount_state(mount);
    for (int number = 0; number < routes->count; number++) {
        char pattern[64];
        snprintf(pattern, sizeof pattern, "GET /api/route%d/{name}", number);
        eg_route(mount, pattern, greet);
    }
    return 0;
}

EG_MODULE(routes, .init = init, .directives = directives, .state_size = sizeof(struct routes));
