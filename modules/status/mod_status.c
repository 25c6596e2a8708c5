/* The status module's routes: the dashboard, status.json, metrics and the health checks. */
#include "../common/text.h"
#include "dashboard/dashboard.h"
#include "formats.h"
#include "report.h"

#include <eagerd_hooks.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The server writes an address in one way only, and an IPv4-mapped one as IPv4. */
static bool is_loopback(const char *address) {
    return strncmp(address, "127.", strlen("127.")) == 0 || strcmp(address, "::1") == 0;
}

static int refuse(eg_request *req, const char *reason, const char *evidence) {
    return eg_error(req, 403,
                    "this is only for loopback clients that no proxy has forwarded, and %s %s; to "
                    "let others in, put a line like \"Require ip 10.0.0.0/8\" into the <Location>",
                    reason, evidence);
}

/* Lets in only loopback clients that no local proxy has forwarded, unless a Require line says
 * otherwise. 0 if the request may go on; else an error for the handler to return, which gives 403.
 */
static int guard_check(eg_request *req) {
    if (eg_has_require(req))
        return 0;
    if (!is_loopback(eg_peer(req)))
        return refuse(req, "the request comes from", eg_peer(req));
    const char *header = eg_proxy_header(req);
    if (header)
        return refuse(req, "the request has the header", header);
    return eg_is_forwarded(req) ? refuse(req, "a proxy has forwarded it for", eg_peer(req)) : 0;
}

/* Every route goes through here. Nothing may be cached: a deploy could leave a browser with scripts
 * of two versions. */
static int guarded(eg_request *req, eg_handler handler) {
    int error = eg_set_header(req, "Cache-Control", "no-store");
    if (!error)
        error = guard_check(req);
    return error ? error : handler(req);
}

static int no_figures(eg_request *req) {
    return eg_error(req, 503, "the server has given no figures");
}

static int send_report(eg_request *req) {
    char *status = eg_status_report();
    if (!status)
        return no_figures(req);
    int error = eg_send(req, 200, "application/json", status, strlen(status));
    free(status);
    return error;
}

/* Answers with the text that `convert` makes of the report. */
static int send_converted(eg_request *req, const char *content_type,
                          int (*convert)(FILE *out, json_t *report)) {
    char *status = eg_status_report();
    json_t *report = report_parse(status);
    free(status);
    if (!report)
        return no_figures(req);

    struct memstream memory;
    bool is_converted = memstream_open(&memory) && report_add_draining(report) == 0 &&
                        convert(memory.out, report) == 0;
    char *text = memory.out ? memstream_close(&memory) : NULL;
    int error =
        is_converted && text ? eg_send(req, 200, content_type, text, memory.size) : EG_ENOMEM;
    free(text);
    json_decref(report);
    return error;
}

static int send_metrics(eg_request *req) {
    return send_converted(req, "text/plain; version=0.0.4; charset=utf-8", metrics_write);
}

static int send_httpd_fields(eg_request *req) {
    return send_converted(req, "text/plain; charset=utf-8", httpd_fields_write);
}

static int send_live(eg_request *req) {
    return eg_text(req, 200, "live\n");
}

/* Readiness ignores load, or one hung database would take every server out of the balancer. */
static int send_ready(eg_request *req) {
    return eg_is_stopping() ? eg_text(req, 503, "stopping\n") : eg_text(req, 200, "ready\n");
}

static int page(eg_request *req) {
    return guarded(req, eg_query(req, "auto") ? send_httpd_fields : dashboard_page);
}

static int asset(eg_request *req) {
    return guarded(req, dashboard_asset);
}

static int status_json(eg_request *req) {
    return guarded(req, send_report);
}

static int metrics(eg_request *req) {
    return guarded(req, send_metrics);
}

static int live(eg_request *req) {
    return guarded(req, send_live);
}

static int ready(eg_request *req) {
    return guarded(req, send_ready);
}

static int init(eg_mount *mount) {
    eg_route(mount, "GET /", page);
    eg_route(mount, "GET /assets/{name}", asset);
    eg_route(mount, "GET /status.json", status_json);
    eg_route(mount, "GET /metrics", metrics);
    eg_route(mount, "GET /live", live);
    eg_route(mount, "GET /ready", ready);
    return 0;
}

static const eg_option json_log_options[] = {
    {.name = "log", .flags = EG_REQUIRED, .help = "The file for a line per executor and interval"},
    {0},
};

static const eg_collector collectors[] = {
    {.type = "json", .options = json_log_options, .collect = json_log_collect},
    {0},
};

EG_MODULE(status, .start = dashboard_start, .stop = dashboard_stop, .init = init,
          .collectors = collectors, .runs_on_admin = 1);
