/* The eg_ functions that check what a client sent, and prepare a 4xx reply if it is wrong. */
#include "base/chars.h"
#include "servlet/request/request.h"

#include <errno.h>
#include <stdlib.h>

int eg_integer(eg_request *req, const char *name, long long min, long long max, long long *value) {
    RESOLVE(req, EG_ECLOSED);
    if (!name || !value || min > max)
        return EG_EINVAL;
    const char *text = eg_path_param(req, name);
    if (!text)
        text = eg_query(req, name);
    if (!text)
        return *value >= min && *value <= max ? 0 : eg_error(req, 400, "%s is missing", name);
    char *end;
    int saved_errno = errno;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    bool valid =
        is_digit(text[text[0] == '-']) && !*end && errno == 0 && number >= min && number <= max;
    errno = saved_errno;
    if (!valid)
        return eg_error(req, 400, "%s must be a whole number from %lld to %lld", name, min, max);
    *value = number;
    return 0;
}

const char *eg_media_type(eg_request *req) {
    RESOLVE(req, "");
    GUARD(req);
    const char *header = eg_header(req, "Content-Type");
    char *type = header ? arena_copy(&req->arena, header, strcspn(header, "; \t")) : NULL;
    return type ? lower_in_place(type) : "";
}

/* Some Java clients put the body's charset in Content-Encoding. */
static bool is_no_coding(const char *value) {
    return !*value || eg_strcasecmp(value, "identity") == 0 || eg_strcasecmp(value, "utf-8") == 0;
}

/* RFC 9110, sections 12.5.3 and 15.5.16. */
int eg_check_unencoded(eg_request *req) {
    RESOLVE(req, EG_ECLOSED);
    const char *coding;
    for (size_t i = 0; (coding = eg_header_at(req, "Content-Encoding", i)); i++) {
        if (is_no_coding(coding))
            continue;
        eg_set_header(req, "Accept-Encoding", "identity");
        return eg_error(req, 415, "the body has Content-Encoding: %.40s; send it unencoded",
                        coding);
    }
    return 0;
}
