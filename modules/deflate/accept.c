/* Parses Accept-Encoding (RFC 9110, 12.5.3). Weights are thousandths, to avoid the locale. */
#include "accept.h"

#include "../common/fields.h"

enum {
    UNNAMED = -1
};

/* Parses the "q=" after a coding's semicolon. A malformed weight counts as 0. */
static int read_weight(struct span text) {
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

bool wants_gzip(eg_request *req) {
    int gzip = UNNAMED, identity = UNNAMED, others = UNNAMED;
    const char *list;
    struct span item;
    for (size_t i = 0; (list = eg_header_at(req, "Accept-Encoding", i)); i++) {
        while (list_next(&list, &item)) {
            const char *semicolon = memchr(item.data, ';', item.size);
            size_t size = semicolon ? (size_t)(semicolon - item.data) : item.size;
            struct span coding = span_trimmed(item.data, size);
            int weight =
                semicolon ? read_weight(span_trimmed(semicolon + 1, item.size - size - 1)) : 1000;
            if (span_is(coding, "gzip") || span_is(coding, "x-gzip"))
                gzip = weight;
            else if (span_is(coding, "identity"))
                identity = weight;
            else if (span_is(coding, "*"))
                others = weight;
        }
    }
    gzip = gzip == UNNAMED ? others : gzip;
    return gzip > 0 && gzip >= identity;
}
