/* Makes a request's id: a well-formed one from the client or a proxy, or else a new one. */
#include "http/request_id.h"

#include "base/chars.h"
#include "base/list.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <uv.h>

enum {
    TRACE_ID_BYTES = 32
};

static char id_prefix[16];

void request_ids_seed(void) {
    uint64_t random = 0;
    uv_random(NULL, NULL, &random, sizeof random, 0, NULL);
    snprintf(id_prefix, sizeof id_prefix, "%010" PRIx64 "-", random >> 24);
}

/* Allows no character that is special to a log parser, a shell or HTML. */
static bool is_plain_id(const struct header *header) {
    size_t size = alphanumeric_length(header->value, "-_.:");
    return size == header->value_size && size > 0 && size <= MAX_ADOPTED_ID_BYTES;
}

/* W3C Trace Context: version-trace-parent-flags, in lower-case hexadecimal. A later version may add
 * fields, and an id of all zeros is not valid. */
static bool is_traceparent(const char *text) {
    static const size_t sizes[] = {2, TRACE_ID_BYTES, 16, 2};
    const char *at = text;
    for (size_t i = 0; i < array_length(sizes); i++) {
        bool is_id = i == 1 || i == 2;
        if ((i > 0 && *at++ != '-') || strspn(at, "0123456789abcdef") != sizes[i] ||
            (is_id && strspn(at, "0") == sizes[i]))
            return false;
        at += sizes[i];
    }
    return strncmp(text, "ff", 2) != 0 &&
           (*at == '\0' || (*at == '-' && strncmp(text, "00", 2) != 0));
}

void request_id_make(char id[REQUEST_ID_BYTES], const struct headers *headers, uint64_t number) {
    struct text text = {.data = id, .capacity = MAX_ADOPTED_ID_BYTES};
    for (size_t i = 0; i < headers->count; i++) {
        const struct header *header = &headers->lines[i];
        if (header_is(header, "X-Request-Id") && is_plain_id(header)) {
            memcpy(id, header->value, header->value_size + 1);
            return;
        }
        if (text.size == 0 && header_is(header, "traceparent") && is_traceparent(header->value))
            text_bytes(&text, header->value + strlen("00-"), TRACE_ID_BYTES);
    }
    if (text.size == 0) {
        text_string(&text, id_prefix);
        text_number(&text, number);
    }
    text_end(&text);
}

void task_id_make(char id[REQUEST_ID_BYTES], uint64_t number) {
    snprintf(id, REQUEST_ID_BYTES, "%st%" PRIu64, id_prefix, number);
}
