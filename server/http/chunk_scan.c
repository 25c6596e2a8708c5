/* The grammar of RFC 9112, section 7.1, as a state machine that keeps no bytes. */
#include "http/chunk_scan.h"

#include "base/chars.h"

enum {
    MAX_SIZE_DIGITS = 32,
    MAX_EXTRA_BYTES = 16384,
};

enum state {
    SIZE,
    DATA,
    DATA_END,
    LINE_FEED,
    DONE,
    /* In an extension: */
    BEFORE_SEMICOLON,
    BEFORE_NAME,
    NAME,
    AFTER_NAME,
    BEFORE_VALUE,
    VALUE,
    QUOTED,
    QUOTED_PAIR,
    AFTER_QUOTED,
    /* In a trailer: */
    TRAILER_NAME,
    TRAILER_VALUE,
    INVALID,
};

static enum state end_line(struct chunk_scan *scan, enum state next) {
    scan->run = 0;
    scan->after_line = (int)next;
    return LINE_FEED;
}

/* What may follow a size, an extension's name, or its value. */
static enum state after_item(struct chunk_scan *scan, char c, enum state if_blank) {
    bool follows_blank = scan->state == BEFORE_SEMICOLON || scan->state == AFTER_NAME;
    if (c == '\r' && !follows_blank)
        return end_line(scan, scan->left ? DATA : TRAILER_NAME);
    if (c == ';')
        return BEFORE_NAME;
    return is_blank(c) ? if_blank : INVALID;
}

static enum state in_size(struct chunk_scan *scan, char c) {
    int digit = hex_value(c);
    if (digit < 0)
        return scan->run ? after_item(scan, c, BEFORE_SEMICOLON) : INVALID;
    if (++scan->run > MAX_SIZE_DIGITS || scan->left >> 60)
        return INVALID;
    scan->left = scan->left * 16 + (uint64_t)digit;
    return SIZE;
}

static enum state in_extension(struct chunk_scan *scan, char c) {
    enum state state = scan->state;
    bool printable = !is_control(c) || c == '\t';
    switch (state) {
    case BEFORE_NAME:
        return is_token(c) ? NAME : is_blank(c) ? state : INVALID;
    case NAME:
    case AFTER_NAME:
        if (state == NAME && is_token(c))
            return NAME;
        return c == '=' ? BEFORE_VALUE : after_item(scan, c, AFTER_NAME);
    case BEFORE_VALUE:
        return is_token(c) ? VALUE : c == '"' ? QUOTED : is_blank(c) ? state : INVALID;
    case VALUE:
        return is_token(c) ? VALUE : after_item(scan, c, BEFORE_SEMICOLON);
    case QUOTED:
        return c == '"' ? AFTER_QUOTED : c == '\\' ? QUOTED_PAIR : printable ? QUOTED : INVALID;
    case QUOTED_PAIR:
        return printable ? QUOTED : INVALID;
    default:
        return after_item(scan, c, BEFORE_SEMICOLON);
    }
}

static enum state next_state(struct chunk_scan *scan, char c) {
    switch (scan->state) {
    case SIZE:
        return in_size(scan, c);
    case DATA_END:
        return c == '\r' ? end_line(scan, SIZE) : INVALID;
    case LINE_FEED:
        return c == '\n' ? (enum state)scan->after_line : INVALID;
    case TRAILER_NAME:
        if (scan->run++ == 0 && c == '\r')
            return end_line(scan, DONE);
        return is_token(c) ? TRAILER_NAME : c == ':' && scan->run > 1 ? TRAILER_VALUE : INVALID;
    case TRAILER_VALUE:
        if (c == '\r')
            return end_line(scan, TRAILER_NAME);
        return !is_control(c) || c == '\t' ? TRAILER_VALUE : INVALID;
    default:
        return in_extension(scan, c);
    }
}

static struct refusal take_framing(struct chunk_scan *scan, char c) {
    if (scan->state > DONE && ++scan->extras > MAX_EXTRA_BYTES)
        return scan->state >= TRAILER_NAME
                   ? (struct refusal){431, "the trailers and chunk extensions are longer than 16K"}
                   : (struct refusal){413, "the chunk extensions are longer than 16K"};
    scan->state = (int)next_state(scan, c);
    return scan->state == INVALID ? bad_request("the chunked framing is malformed") : ACCEPTED;
}

struct refusal chunk_scan(struct chunk_scan *scan, const char *data, size_t *size) {
    struct refusal refusal = ACCEPTED;
    size_t at = 0;
    while (!refusal.status && at < *size && scan->state != DONE) {
        if (scan->state == DATA) {
            size_t taken = scan->left < *size - at ? scan->left : *size - at;
            at += taken;
            scan->left -= taken;

            scan->state = scan->left ? DATA : DATA_END;
        } else {
            refusal = take_framing(scan, data[at]);
            at += !refusal.status;
        }
    }
    *size = at;
    return refusal;
}

uint64_t chunk_scan_announced(const struct chunk_scan *scan) {
    return scan->state == DATA ? scan->left : 0;
}
