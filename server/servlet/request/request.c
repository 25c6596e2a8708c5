/* The current request of a thread, a request's cleanups, and its server name. */
#include "servlet/request/request.h"

#include "servlet/request/async_context.h"

_Thread_local struct eg_request *current_request;
_Atomic int64_t drain_give_up_us = INT64_MAX, paced_give_up_us = INT64_MAX;

struct eg_mount **request_callers_mount(struct eg_request *request) {
    return request->guard && request != current_request ? &request->async->mount
                                                        : &request->stage_mount;
}

void request_run_cleanups(struct eg_request *request, const struct cleanup *earlier) {
    for (const struct cleanup *entry; (entry = request->cleanups) != earlier;) {
        request->cleanups = entry->next;
        *request_callers_mount(request) = entry->mount;
        current_module = entry->mount->module;
        entry->function(entry->data);
    }
}

const char *request_server_name(const struct eg_request *request,
                                char memory[MAX_HOST_NAME_BYTES + 1]) {
    /* A request without a path was refused, perhaps for a bad Host header. */
    const char *asked = request->path ? headers_find(&request->headers, "Host", 0) : NULL;
    return host_asked_name(request->host, asked, memory);
}

unsigned request_server_port(const struct eg_request *request) {
    return request->host->port ? request->host->port : request->host_key.port;
}
