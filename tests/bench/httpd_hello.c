/* A module for Apache httpd that answers /hello and /sleep?ms=N as eagerd's example does. */
#include <httpd.h>

#include <apr_strings.h>
#include <http_config.h>
#include <http_protocol.h>
#include <http_request.h>

#include <string.h>

static int answer(request_rec *request) {
    const char *body = "Hello, World!";
    if (strcmp(request->uri, "/sleep") == 0 && request->args &&
        strncmp(request->args, "ms=", 3) == 0) {
        apr_int64_t ms = apr_atoi64(request->args + 3);
        apr_sleep(apr_time_from_msec(ms));
        body = apr_psprintf(request->pool, "Slept %" APR_INT64_T_FMT " ms\n", ms);
    } else if (strcmp(request->uri, "/hello") != 0) {
        return DECLINED;
    }
    ap_set_content_type(request, "text/plain; charset=utf-8");
    ap_rputs(body, request);
    return OK;
}

/* Spares each request the search for a file of its name. */
static int needs_no_file(request_rec *request) {
    (void)request;
    return OK;
}

static void register_hooks(apr_pool_t *pool) {
    (void)pool;
    ap_hook_map_to_storage(needs_no_file, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_handler(answer, NULL, NULL, APR_HOOK_MIDDLE);
}

module AP_MODULE_DECLARE_DATA hello_module = {STANDARD20_MODULE_STUFF,
                                              .register_hooks = register_hooks};
