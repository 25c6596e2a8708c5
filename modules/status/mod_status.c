/* The dashboard, the metrics and the health checks. */
#include "dashboard/dashboard.h"

#include <eagerd_hooks.h>

#include <stdlib.h>
#include <string.h>

static int report(eg_request *req) {
    char *text = eg_status();
    int error = text ? eg_cleanup(req, free, text) : eg_error(req, 503, "there are no figures");
    return error || !text ? error : eg_send(req, 200, "application/json", text, strlen(text));
}

static int start(eg_module *module) {
    (void)module;
    dashboard_start();
    return 0;
}

static void stop(eg_module *module) {
    (void)module;
    dashboard_stop();
}

static int init(eg_mount *mount) {
    eg_route(mount, "GET /", dashboard_page);
    eg_route(mount, "GET /assets/{name}", dashboard_asset);
    eg_route(mount, "GET /status.json", report);
    return 0;
}

EG_MODULE(status, .start = start, .stop = stop, .init = init, .runs_on_admin = 1);
