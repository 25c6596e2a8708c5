/* The eg_ functions that read a request: its line, headers, parameters and body. */
#include "servlet/jobs/job_task.h"

const char *eg_method(eg_request *req) {
    RESOLVE(req, "");
    return req->method ? req->method : "";
}

const char *eg_path(eg_request *req) {
    RESOLVE(req, "");
    return req->path ? req->path : "";
}

const char *eg_target(eg_request *req) {
    RESOLVE(req, "");
    return req->target ? req->target : "";
}

const char *eg_scheme(eg_request *req) {
    RESOLVE(req, "");
    return req->is_secure ? "https" : "http";
}

const char *eg_protocol(eg_request *req) {
    RESOLVE(req, "");
    return req->protocol ? req->protocol : "";
}

const char *eg_path_param(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    return parameters_find(&req->path_parameters, name, 0);
}

const char *eg_query(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    return parameters_find(&req->query_parameters, name, 0);
}

const char *eg_query_at(eg_request *req, const char *name, size_t index) {
    RESOLVE(req, NULL);
    return parameters_find(&req->query_parameters, name, index);
}

const char *eg_header(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    return name ? headers_find(&req->headers, name, 0) : NULL;
}

const char *eg_header_at(eg_request *req, const char *name, size_t index) {
    RESOLVE(req, NULL);
    return name ? headers_find_near(&req->headers, name, index, &req->header_mark) : NULL;
}

int eg_body(eg_request *req, const void **data, size_t *size) {
    if (!data || !size)
        return EG_EINVAL;
    *data = "";
    *size = 0;
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (request_has_streamed_body(req) || req->provider_precedes_body) {
        return request_misused(req, EG_ESTATE,
                               req->provider_precedes_body
                                   ? "a provider of eg_ask_before_body cannot read the body"
                                   : "the body of a streamed route is read by eg_read alone");
    }
    const void *contents = body_contents(&req->body);
    *data = contents ? contents : "";
    *size = contents ? req->body.size : 0;
    return contents ? 0 : EG_EIO;
}

long long eg_body_limit(eg_request *req) {
    RESOLVE(req, 0);
    return req->location ? req->location->limits.body : 0;
}

const char *eg_request_id(eg_request *req) {
    RESOLVE(req, "");
    return req ? req->id : current_work_id();
}
