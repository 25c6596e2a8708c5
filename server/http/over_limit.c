/* Writes the causes of 413, 414 and 431. If memory runs out, a cause lacks only the limit's
 * value. */
#include "http/over_limit.h"

#include "config/schema/value.h"

#include <inttypes.h>

struct refusal too_many_bytes(struct arena *arena, int status, const char *what, int64_t limit) {
    char memory[24];
    struct text size = TEXT_IN(memory);
    value_print(&size, VALUE_SIZE, limit);
    const char *cause = limit % 1024
                            ? arena_format(arena, "%s, which is %" PRId64 " bytes", what, limit)
                            : arena_format(arena, "%s, which is %s (%" PRId64 " bytes)", what,
                                           text_end(&size), limit);
    return (struct refusal){status, cause ? cause : what};
}

struct refusal line_too_long(struct arena *arena, const struct config *limits) {
    return too_many_bytes(arena, 414, "the request line is longer than LimitRequestLine",
                          limits->limits.line);
}

struct refusal field_too_long(struct arena *arena, const struct config *limits) {
    return too_many_bytes(arena, 431, "a header line is longer than LimitRequestFieldSize",
                          limits->limits.field_size);
}

struct refusal too_many_fields(struct arena *arena, const struct config *limits) {
    const char *what = "there are more header lines than LimitRequestFields";
    const char *cause = arena_format(arena, "%s, which is %" PRId64, what, limits->limits.fields);
    return (struct refusal){431, cause ? cause : what};
}

struct refusal head_too_long(struct arena *arena, size_t limit) {
    return too_many_bytes(arena, 431, "the head is longer than its limit", (int64_t)limit);
}

struct refusal body_too_large(struct arena *arena, int64_t limit) {
    return too_many_bytes(arena, 413, "the body is larger than LimitRequestBody", limit);
}
