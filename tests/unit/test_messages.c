/* Heads survive the trip through a channel, and nonsense in their place is refused. */
#include "base/list.h"
#include "base/must.h"
#include "dice.h"
#include "http/messages.h"
#include "suite.h"

#include <errno.h>

static struct arena arena;
static struct request_head request;
static struct response_head response;
static struct labels labels;
static const char *id, *cause;

static void end_test(void) {
    arena_release(&arena);
    arena = (struct arena){0};
}

SUITE(.name = "messages", .after_each = end_test);

static struct header header(const char *name, const char *value) {
    return (struct header){name, value, (uint32_t)strlen(name), (uint32_t)strlen(value)};
}

/* A copy of the exact size, so that ASan sees any read past the end. */
static char *copy_of(const void *data, size_t size) {
    return memcpy(must(arena_alloc(&arena, size)), data, size);
}

static char *strings_of(struct iovec packed, size_t fixed_size) {
    REQUIRE(packed.iov_base);
    return copy_of((char *)packed.iov_base + fixed_size, packed.iov_len - fixed_size);
}

static char *pack_request(struct request_message *fixed) {
    struct header lines[] = {header("Host", "a"), header("Empty", "")};
    const char *target = "/a%20b?c=d";
    struct request_head head = {&arena,
                                "PURGE",
                                target,
                                "HTTP/1.1",
                                "/a b",
                                target + 7,
                                .headers = {lines, 2},
                                .declared_size = 5,
                                .extension_method = true,
                                .expects_continue = true};
    *fixed = (struct request_message){.flags = REQUEST_IS_SECURE};
    struct iovec packed = request_pack(fixed, &head, "id-1", NULL);
    CHECK(memcmp(packed.iov_base, (const char *)fixed, sizeof *fixed) == 0);
    return strings_of(packed, sizeof *fixed);
}

static bool unpack_request(struct request_message fixed, const char *strings) {
    request = (struct request_head){.arena = &arena};
    return request_unpack(&fixed, copy_of(strings, fixed.strings_size), &request, &id, &cause);
}

static char *pack_response(struct response_message *fixed, struct header line) {
    struct header lines[] = {header("Content-Type", "text/plain"), line};
    *fixed = (struct response_message){.status = 200, .body_size = 3};
    return strings_of(response_pack(fixed, &(struct headers){lines, 2},
                                    &(struct labels){"GET /", NULL, "default", "me"}, &arena),
                      sizeof *fixed);
}

static bool unpack_response(struct response_message fixed, const char *strings) {
    return response_unpack(&fixed, copy_of(strings, fixed.strings_size), &response, &labels,
                           &arena);
}

static bool may_be_sent(struct header line) {
    struct response_message fixed;
    const char *strings = pack_response(&fixed, line);
    return unpack_response(fixed, strings);
}

TEST(a_request_comes_back_as_it_was) {
    struct request_message fixed;
    const char *strings = pack_request(&fixed);
    REQUIRE(unpack_request(fixed, strings) && request.headers.count == 2);
    CHECK_STRING(id, "id-1");
    CHECK_STRING(cause, NULL);
    CHECK_STRING(request.method, "PURGE");
    CHECK_STRING(request.target, "/a%20b?c=d");
    CHECK_STRING(request.protocol, "HTTP/1.1");
    CHECK_STRING(request.path, "/a b");
    CHECK_STRING(request.query, "c=d");
    CHECK_STRING(headers_find(&request.headers, "host", 0), "a");
    CHECK_STRING(headers_find(&request.headers, "Empty", 0), "");
    CHECK(request.path_size == 4 && request.declared_size == 5);
    CHECK(request.extension_method && request.expects_continue && fixed.flags & REQUEST_IS_SECURE);
}

TEST(an_empty_query_differs_from_none) {
    const char *target = "/?", *queries[] = {NULL, target + 2};
    for (size_t i = 0; i < 2; i++) {
        struct request_message fixed = {0};
        struct request_head head = {&arena, "GET", target, "HTTP/2", "/", .query = queries[i]};
        const char *strings = strings_of(request_pack(&fixed, &head, "1", NULL), sizeof fixed);
        REQUIRE(unpack_request(fixed, strings));
        CHECK_STRING(request.query, queries[i]);
    }
}

TEST(only_a_refusal_of_a_bad_head_may_lack_the_request_line) {
    struct request_message fixed = {0};
    struct request_head head = {.arena = &arena};
    const char *strings = strings_of(request_pack(&fixed, &head, "1", "why"), sizeof fixed);
    CHECK(!unpack_request(fixed, strings));
    fixed.refusal = 400;
    CHECK(unpack_request(fixed, strings) && !request.method && !request.path && !request.query);
    CHECK_STRING(cause, "why");
    fixed.flags |= REQUEST_HAS_GOOD_HEAD;
    CHECK(!unpack_request(fixed, strings));
}

TEST(a_request_with_a_wrong_length_is_refused) {
    struct request_message good, bad;
    const char *strings = pack_request(&good);
    for (bad = good; bad.strings_size-- > 0;)
        CHECK(!unpack_request(bad, strings) && errno == EPROTO);
    const uint32_t counts[] = {0, 1, 3, UINT32_MAX};
    for (size_t i = 0; i < array_length(counts); i++) {
        bad = good;
        bad.header_count = counts[i];
        CHECK(!unpack_request(bad, strings) && errno == EPROTO);
    }
    good.query_offset = sizeof "/a%20b?c=d";
    CHECK(!unpack_request(good, strings));
}

TEST(a_response_comes_back_as_it_was) {
    REQUIRE(may_be_sent(header("X-A", "b\tc é")) && response.headers.count == 2);
    CHECK(response.status == 200 && response.body_size == 3 && !response.is_streamed);
    CHECK_INT(response.header_bytes, strlen("Content-Type: text/plain\r\nX-A: b\tc é\r\n"));
    CHECK_STRING(headers_find(&response.headers, "X-A", 0), "b\tc é");
    CHECK_STRING(labels.route, "GET /");
    CHECK_STRING(labels.module, NULL);
    CHECK_STRING(labels.executor, "default");
    CHECK_STRING(labels.user, "me");
}

TEST(a_response_needs_no_strings) {
    struct response_message fixed = {.status = 204,
                                     .flags = RESPONSE_IS_STREAMED | RESPONSE_IS_FINALIZED};
    CHECK_INT(response_pack(&fixed, &(struct headers){0}, NULL, &arena).iov_len, sizeof fixed);
    CHECK(unpack_response(fixed, "") && response.is_streamed && response.is_finalized);
    CHECK(response.headers.count == 0 && response.header_bytes == 0);
}

TEST(a_response_with_a_wrong_number_is_refused) {
    struct response_message good, bad[6];
    const char *strings = pack_response(&good, header("A", "b"));
    for (size_t i = 0; i < array_length(bad); i++)
        bad[i] = good;
    bad[0].status = 199;
    bad[1].status = 600;
    bad[2].body_size = (uint64_t)INT64_MAX + 1;
    bad[3].header_count = 1;
    bad[4].header_count = 3;
    bad[5].header_count = UINT32_MAX;
    for (size_t i = 0; i < array_length(bad); i++)
        CHECK(!unpack_response(bad[i], strings) && errno == EPROTO);
    while (good.strings_size-- > 0)
        CHECK(!unpack_response(good, strings));
}

TEST(a_header_that_could_split_or_frame_a_response_is_refused) {
    static const char *const names[] = {"",
                                        "A B",
                                        "A:",
                                        ":status",
                                        "A\r\nB",
                                        "content-LENGTH",
                                        "Transfer-Encoding",
                                        "Connection",
                                        "Keep-Alive",
                                        "Trailer",
                                        "Upgrade"};
    for (size_t i = 0; i < array_length(names); i++)
        CHECK(!may_be_sent(header(names[i], "1")));
    for (size_t at = 0; at < 20; at++) {
        for (int byte = 0; byte < 256; byte++) {
            char value[] = "a\tcdefghijklmnopqrst";
            value[at] = (char)byte;
            CHECK_INT(may_be_sent((struct header){"A", value, 1, 20}),
                      byte == '\t' || (byte >= ' ' && byte != 0x7f));
        }
    }
}

TEST(whatever_is_accepted_after_random_damage_is_safe_to_send) {
    unsigned accepted = 0;
    for (uint64_t seed = 0; seed < 20000; seed++, end_test()) {
        uint64_t dice = seed;
        struct response_message fixed;
        char *strings = pack_response(&fixed, header("Location", "/somewhere/else"));
        for (int i = dice_roll(&dice, 3); i >= 0; i--) {
            int at = dice_roll(&dice, (int)fixed.strings_size);
            strings[at] = "\0\0\r\n: a\xff"[dice_roll(&dice, 8)];
        }
        fixed.header_count = (uint32_t)(1 + dice_roll(&dice, 4));
        fixed.flags = dice_roll(&dice, 4) ? RESPONSE_HAS_LABELS : 0;
        if (!unpack_response(fixed, strings))
            continue;
        accepted++;
        size_t bytes = 0;
        for (size_t i = 0; i < response.headers.count; i++) {
            const struct header *line = &response.headers.lines[i];
            REQUIRE(line->name[0] && strcspn(line->name, "\r\n: ") == line->name_size);
            REQUIRE(strcspn(line->value, "\r\n") == line->value_size);
            bytes += line->name_size + line->value_size + strlen(": \r\n");
        }
        REQUIRE(bytes == response.header_bytes);
    }
    CHECK(accepted > 100);
}
