/* The server's own error responses, and the response for a module that has failed. */
#include "servlet/output/error_response.h"

#include "servlet/api/response.h"
#include "servlet/output/error_pages.h"
#include "servlet/request/async_context.h"
#include "servlet/request/request_log.h"

static void answer_in_text(struct eg_request *request, struct refusal refusal) {
    const char *body =
        arena_format(&request->arena, "%d %s%s%s\n", refusal.status, status_reason(refusal.status),
                     refusal.cause ? ": " : "", refusal.cause ? refusal.cause : "");
    request->response = (struct response){
        .status = refusal.status, .body = body, .body_size = body ? strlen(body) : 0};
    response_add_header(request, "Content-Type", PLAIN_TEXT);
}

void response_refuse(struct eg_request *request, struct refusal refusal) {
    if (!request->site || !error_pages_answer(request, refusal.status))
        answer_in_text(request, refusal);
    if (request->response.status == 503)
        response_add_header(request, "Retry-After", "1");
}

void response_keep_headers(struct eg_request *request, const struct headers *earlier) {
    struct headers *now = &request->response.headers;
    size_t own = now->count;
    for (size_t i = 0; i < earlier->count; i++) {
        const struct header *header = &earlier->lines[i];
        bool describes_body = (eg_strncasecmp(header->name, "Content-", 8) == 0 &&
                               eg_strncasecmp(header->name, "Content-Security-", 17) != 0) ||
                              header_is(header, "ETag") || header_is(header, "Last-Modified");
        bool tells_size = request->response.status == 416 && header_is(header, "Content-Range");
        if (describes_body && !tells_size)
            continue;
        size_t count = now->count;
        if (headers_find(&(struct headers){now->lines, own}, header->name, 0))
            headers_remove(now, header->name, own);
        own -= count - now->count;
        response_add_header(request, header->name, header->value);
    }
}

void response_send_error(struct eg_request *request) {
    struct headers earlier = request->response.headers;
    struct refusal error = request->error;
    response_refuse(request,
                    (struct refusal){error.status, error.status < 500 ? error.cause : NULL});
    /* The cause may quote the client, so no browser may take it for a page. */
    response_add_header(request, "X-Content-Type-Options", "nosniff");
    response_keep_headers(request, &earlier);
}

const char FILTER_RETURNED[] = "the filter returned";

static const char *why_it_failed(const struct eg_request *request, int result, bool is_filter) {
    if (result == 0 && request->error.status)
        return "an error reply is sent only if the handler returns its EG_EREPLY";
    if (result == 0 && is_filter && !request->misuse)
        return "a filter answers, or calls eg_next";
    if (result >= 100 && result <= 599)
        return "a status goes to eg_text or eg_send, and the handler returns 0";
    return request->misuse;
}

void response_from_failure(struct eg_request *request, int result, const char *who) {
    bool streams = request->response.is_streamed;
    const char *consequence = streams ? "; cutting the connection" : "; sending 500";
    if (request->give_up)
        consequence = "";
    if (streams)
        request->async->has_failed = true;
    if (result == EG_EREPLY && request->error.status) {
        request_log(request, request->error.status < 500 ? LEVEL_INFO : LEVEL_ERROR,
                    "error %d: %s%s", request->error.status, request->error.cause,
                    streams ? consequence : "");
        if (!streams)
            response_send_error(request);
        return;
    }
    /* If the client has left or RunTimeout has passed, this response is never sent. */
    bool gave_up = eg_time_left_ms(request) == 0 && (result == EG_ECLOSED || result == 0);
    const char *why = why_it_failed(request, result, who == FILTER_RETURNED);
    if (!gave_up)
        request_log(request, LEVEL_ERROR, "%s %s%s%s%s", who,
                    result ? module_result(result).text : "0 without a response", why ? ": " : "",
                    why ? why : "", consequence);
    if (streams)
        return;
    response_refuse(request, gave_up ? SERVER_STOPPING : (struct refusal){.status = 500});
    response_keep_headers(request, &request->inherited);
}
