/* It shares no code with the server, so that no fault can cancel out. */
#include "strict_http1.h"

#include <ctype.h>
#include <stdlib.h>

struct framing {
    bool has_length, is_chunked, closes;
    uint64_t length;
};

/* False if the bytes end first. All are used up then. */
static bool take_line(struct bytes *rest, struct bytes *line) {
    bool is_whole = memchr(rest->data, '\n', rest->size);
    *line = take_until(rest, '\n');
    if (!is_whole)
        return false;
    REQUIRE(line->size > 0 && line->data[--line->size] == '\r');
    for (size_t i = 0; i < line->size; i++)
        REQUIRE(!iscntrl((unsigned char)line->data[i]) || line->data[i] == '\t');
    return true;
}

static bool is(struct bytes bytes, const char *text) {
    return bytes.size == strlen(text) && strncasecmp(bytes.data, text, bytes.size) == 0;
}

static uint64_t number_of(struct bytes digits, int base) {
    char text[24] = "", *end;
    REQUIRE(digits.size > 0 && digits.size < sizeof text && isxdigit(digits.data[0]));
    uint64_t number = strtoull(memcpy(text, digits.data, digits.size), &end, base);
    REQUIRE(*end == '\0' && number <= INT64_MAX);
    return number;
}

static void read_header(struct bytes line, struct request *request, struct framing *framing) {
    struct bytes name = take_until(&line, ':');
    REQUIRE(name.size > 0 && line.size > 0 && take_until(&line, ' ').size == 0);
    for (size_t i = 0; i < name.size; i++)
        REQUIRE(isalnum((unsigned char)name.data[i]) || strchr("!#$%&'*+-.^_`|~", name.data[i]));

    if (is(name, "Content-Length")) {
        REQUIRE(!framing->has_length && !framing->is_chunked);
        framing->has_length = true;
        framing->length = number_of(line, 10);
    } else if (is(name, "Transfer-Encoding")) {
        REQUIRE(!framing->has_length && !framing->is_chunked && !request->is_1_0);
        REQUIRE(is(line, "chunked"));
        framing->is_chunked = true;
    } else if (is(name, "Connection")) {
        REQUIRE(is(line, "close") || is(line, "keep-alive"));
        framing->closes |= is(line, "close");
    } else if (is(name, HEALTHY_HEADER)) {
        REQUIRE(number_of(line, 10) == request->number);
        request->has_healthy_header = true;
    }
}

static bool read_head(struct bytes *rest, struct request *request, struct framing *framing) {
    struct bytes line;
    if (!take_line(rest, &line))
        return false;
    REQUIRE(is(take_until(&line, ' '), "HTTP/1.1"));
    request->status = (int)number_of(take_until(&line, ' '), 10);
    REQUIRE((request->status >= 200 && request->status <= 599) ||
            (request->status == 100 && !request->is_1_0));

    while (take_line(rest, &line)) {
        if (line.size == 0)
            return true;
        read_header(line, request, framing);
    }
    return false;
}

static bool read_bytes(struct bytes *rest, struct request *request, uint64_t wanted) {
    size_t size = wanted < rest->size ? wanted : rest->size;
    append(&request->body, rest->data, size);
    *rest = BYTES(rest->data + size, rest->size - size);
    return size == wanted;
}

static bool read_chunks(struct bytes *rest, struct request *request) {
    for (struct bytes line; take_line(rest, &line);) {
        uint64_t size = number_of(line, 16);
        if (!read_bytes(rest, request, size) || !take_line(rest, &line))
            return false;
        REQUIRE(line.size == 0);
        if (size == 0)
            return true;
    }
    return false;
}

bool read_http1_response(struct bytes *rest, struct request *request) {
    struct framing framing = {0};
    do {
        if (!read_head(rest, request, &framing))
            return false;
    } while (request->status == 100);

    if (request->is_head || request->status == 204 || request->status == 304) {
        request->is_complete = true;
    } else if (framing.is_chunked) {
        request->is_complete = read_chunks(rest, request);
    } else {
        REQUIRE(framing.has_length || framing.closes);
        request->is_complete =
            read_bytes(rest, request, framing.has_length ? framing.length : rest->size);
    }
    request->is_over = request->is_complete;
    return request->is_complete && !framing.closes;
}
