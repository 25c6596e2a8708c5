/* The function of eagerd.h that sends a client elsewhere. */
#include "servlet/api/escape.h"
#include "servlet/request/request.h"

int eg_redirect(eg_request *req, int status, const char *location) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    bool redirects = (status >= 301 && status <= 303) || status == 307 || status == 308;
    if (!redirects || !location || !*location)
        return request_misused(
            req, EG_EINVAL,
            "eg_redirect needs a status of 301, 302, 303, 307 or 308, and a location");
    /* A browser reads a backslash as a slash, so "/\host" would leave the site. */
    const char *escaped = escape_percent(&req->arena, location, "\"<>\\^`{|}");
    if (!escaped)
        return EG_ENOMEM;
    /* In this order, a response that is set already gains no Location. */
    int error = eg_send(req, status, NULL, NULL, 0);
    if (error)
        return error;
    error = eg_set_header(req, "Location", escaped);
    if (error)
        req->response.status = 0;
    req->response.is_custom = false;
    return error;
}
