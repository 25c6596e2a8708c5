/* Accept-Encoding (RFC 9110, 12.5.3). Weights are thousandths, to avoid the locale. */
#pragma once

#include "fields.h"

enum {
    UNNAMED = -1
};

/* Parses the "q=" after a coding's semicolon. A malformed weight counts as 0. */
static inline int read_weight(struct span text) {
    if (text.size < strlen("q=0") || eg_strncasecmp(text.data, "q=", strlen("q=")) != 0)
        return 0;
    int weight = 0, scale = 1000;
    for (size_t i = strlen("q="); i < text.size; i++) {
        char c = text.data[i];
        bool is_point = i == strlen("q=0");
        if (is_point ? c != '.' : c < '0' || c > '9')
            return 0;
        if (!is_point) {
            weight += (c - '0') * scale;
            scale /= 10;
        }
    }
    return weight <= 1000 ? weight : 0;
}

/* How much the client wants that coding: 0 if it does not take it, or prefers the plain body. */
static inline int coding_weight(eg_request *req, const char *name) {
    int named = UNNAMED, identity = UNNAMED, others = UNNAMED;
    const char *list;
    struct span item;
    for (size_t i = 0; (list = eg_header_at(req, "Accept-Encoding", i)); i++) {
        while (list_next(&list, &item)) {
            const char *semicolon = memchr(item.data, ';', item.size);
            size_t size = semicolon ? (size_t)(semicolon - item.data) : item.size;
            struct span coding = span_trimmed(item.data, size);
            int weight =
                semicolon ? read_weight(span_trimmed(semicolon + 1, item.size - size - 1)) : 1000;
            if (span_is(coding, name) || (span_is(coding, "x-gzip") && strcmp(name, "gzip") == 0))
                named = weight;
            else if (span_is(coding, "identity"))
                identity = weight;
            else if (span_is(coding, "*"))
                others = weight;
        }
    }
    named = named == UNNAMED ? others : named;
    return named > 0 && named >= identity ? named : 0;
}

static inline int vary_by_coding(eg_request *req) {
    return response_lists(req, "Vary", "Accept-Encoding", eg_strncasecmp) ||
                   response_lists(req, "Vary", "*", strncmp)
               ? 0
               : response_append(req, "Vary", "Accept-Encoding");
}
