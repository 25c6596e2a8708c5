/* Reads an HTTP/1 request, and checks its head as a whole: Host, framing, keep-alive and Expect. */
#include "base/chars.h"
#include "http/http1.h"
#include "http/target.h"

/* Whether a comma-separated list has that item. */
static bool lists(const char *list, const char *wanted) {
    for (size_t size; *(list += strspn(list, ", \t")); list += size) {
        size = strcspn(list, ", \t");
        if (size == strlen(wanted) && eg_strncasecmp(list, wanted, size) == 0)
            return true;
    }
    return false;
}

struct findings {
    const struct header *host, *coding;
    unsigned hosts, codings;
    bool close, keep_alive, continues, expects_other;
};

static struct findings scan_headers(const struct headers *headers) {
    struct findings found = {0};
    for (size_t i = 0; i < headers->count; i++) {
        const struct header *header = &headers->lines[i];
        if (header_is(header, "Host")) {
            found.host = header;
            found.hosts++;
        } else if (header_is(header, "Transfer-Encoding")) {
            found.coding = header;
            found.codings++;
        } else if (header_is(header, "Connection")) {
            found.close |= lists(header->value, "close");
            found.keep_alive |= lists(header->value, "keep-alive");
        } else if (header_is(header, "Expect") && header->value_size > 0) {
            bool continues = eg_strcasecmp(header->value, "100-continue") == 0;
            found.continues |= continues;
            found.expects_other |= !continues;
        }
    }
    return found;
}

/* RFC 9112, section 6.1. */
static struct refusal check_coding(const struct request_head *request, bool is_chunked,
                                   const struct findings *found) {
    if (found->codings == 0 && !is_chunked)
        return ACCEPTED;
    if (request->is_1_0)
        return bad_request("HTTP/1.0 has no Transfer-Encoding");
    if (found->codings != 1 || !is_chunked)
        return bad_request("Transfer-Encoding must be one line that ends with chunked");
    const char *codings = found->coding->value, *last = strrchr(codings, ',');
    if (eg_strcasecmp(codings, "chunked") == 0)
        return ACCEPTED;
    if (!last || find_in_any_case(codings, "chunked") < last)
        return bad_request("Transfer-Encoding is malformed");
    return (struct refusal){501, "no transfer coding but chunked is supported"};
}

struct refusal request_check_head(struct request_head *request, bool is_chunked) {
    struct findings found = scan_headers(&request->headers);
    if (found.hosts > 1 || (found.hosts == 0 && !request->is_1_0))
        return bad_request("the request needs exactly one Host header");
    if (found.host && !is_valid_authority(found.host->value, found.host->value_size))
        return bad_request("the Host header is malformed");
    struct refusal refusal = check_coding(request, is_chunked, &found);
    if (!refusal.status)
        refusal = target_read(request);
    if (!refusal.status && found.expects_other)
        refusal = (struct refusal){417, "the only expectation known here is 100-continue"};
    request->keep_alive = !found.close && (found.keep_alive || !request->is_1_0);
    request->expects_continue = found.continues && !request->is_1_0;
    return refusal;
}

struct refusal http1_read_head(struct http1 *message, struct request_head *request,
                               const char *data, size_t size, const struct config *limits) {
    struct head_scan *scan = &message->head;
    struct refusal refusal = head_scan(scan, data, size, limits, request->arena);
    if (refusal.status || !scan->complete) {
        if (size >= 5 && memcmp(data, "HEAD ", 5) == 0)
            request->method = "HEAD"; /* so that a refusal, now or on a timeout, has no body */
        return refusal;
    }

    char *head = arena_copy(request->arena, data, scan->scanned);
    if (!head)
        return OUT_OF_MEMORY;
    refusal = parser_read_head(&message->parser, request, head, scan->method_size);
    request->is_1_0 = request->protocol[7] == '0';
    return refusal.status ? refusal : request_check_head(request, message->parser.chunked);
}

struct refusal http1_read_body(struct http1 *message, const char *data, size_t *size) {
    struct refusal refusal =
        message->parser.chunked ? chunk_scan(&message->chunks, data, size) : ACCEPTED;
    if (*size == 0) /* without a refusal, the scan saw the end and the parser did not */
        return refusal.status ? refusal : bad_request("the chunked framing is malformed");
    /* The first fault counts, as it would if the bytes had come one by one. */
    struct refusal before = parser_read_body(&message->parser, data, size);
    return before.status ? before : refusal;
}
