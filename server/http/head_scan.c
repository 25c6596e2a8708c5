/* Follows RFC 9112, sections 2.2, 3 and 5, with none of the tolerance that they permit: each
 * leniency is a way for a proxy in front to read the message differently. */
#include "http/head_scan.h"

#include "base/chars.h"
#include "http/over_limit.h"

enum {
    USUAL_HEAD_BYTES = 81920
};

static struct refusal check_request_line(struct head_scan *scan, const char *line, size_t size) {
    static const size_t VERSION_SIZE = sizeof " HTTP/1.1" - 1;
    scan->method_size = token_length(line, size);
    size_t target = scan->method_size + 1;
    if (size <= target + VERSION_SIZE || line[scan->method_size] != ' ')
        return bad_request("the request line is not METHOD TARGET HTTP/1.1");
    const char *version = line + size - VERSION_SIZE;
    if (memcmp(version, " HTTP/", 6) != 0 || !is_digit(version[6]) || version[7] != '.' ||
        !is_digit(version[8]))
        return bad_request("the request line does not end with an HTTP version");
    for (const char *at = line + target; at < version; at++)
        if (is_blank(*at))
            return bad_request("the request line has a stray blank");
    return version[6] == '1' ? ACCEPTED : (struct refusal){505, "only HTTP/1.x is spoken here"};
}

static struct refusal check_field_line(struct head_scan *scan, const char *line, size_t size,
                                       const struct config *limits, struct arena *arena) {
    size_t name_size = token_length(line, size);
    if (is_blank(line[0]))
        return bad_request("a header line starts with a blank");
    if (name_size == 0 || line[name_size] != ':')
        return bad_request("a header's name is not a token followed by a colon");
    if (++scan->fields > limits->limits.fields && limits->limits.fields > 0)
        return too_many_fields(arena, limits);
    return ACCEPTED;
}

size_t head_limit(const struct config *limits) {
    size_t needed = (size_t)(limits->limits.line + 2 * limits->limits.field_size) + 8;
    return needed > USUAL_HEAD_BYTES ? needed : USUAL_HEAD_BYTES;
}

static struct refusal end_line(struct head_scan *scan, const char *data,
                               const struct config *limits, struct arena *arena) {
    const char *line = data + scan->line_start;
    size_t size = scan->scanned - scan->line_start;
    scan->scanned += 2;
    scan->line_start = scan->scanned;
    if (scan->scanned > head_limit(limits))
        return head_too_long(arena, head_limit(limits));
    if (line == data)
        return check_request_line(scan, line, size);
    scan->complete = size == 0;
    return scan->complete ? ACCEPTED : check_field_line(scan, line, size, limits, arena);
}

struct refusal head_scan(struct head_scan *scan, const char *data, size_t size,
                         const struct config *limits, struct arena *arena) {
    struct refusal refusal = ACCEPTED;
    if (size > 0 && !is_token(data[0]))
        return bad_request(data[0] == 0x16 ? "this port speaks plain HTTP, not TLS"
                                           : "the request does not start with a method");
    while (!refusal.status && !scan->complete && scan->scanned < size) {
        bool first = scan->line_start == 0;
        size_t last =
            scan->line_start + (size_t)(first ? limits->limits.line : limits->limits.field_size);
        size_t at = scan->scanned, stop = size <= last ? size : last + 1;
        while (at < stop && (at += length_before_control(data + at, stop - at)) < stop &&
               data[at] == '\t')
            at++;
        scan->scanned = at;
        if (at > last)
            return first ? line_too_long(arena, limits) : field_too_long(arena, limits);
        if (at == size || (data[at] == '\r' && at + 1 == size))
            break;
        if (data[at] != '\r' && data[at] != '\n')
            return bad_request("the head has a control character");
        if (data[at] != '\r' || data[at + 1] != '\n')
            return bad_request("a line does not end with CR LF");
        refusal = end_line(scan, data, limits, arena);
    }
    return refusal;
}
