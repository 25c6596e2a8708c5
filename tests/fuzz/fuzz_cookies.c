/* Cookies. One that is set comes back as it was, whatever others follow it, and its value adds no
 * attribute. The input is three lines: a name, a Cookie header, and a value to set. */
#include "fuzz.h"

#include "base/must.h"
#include "servlet/request/request.h"

static const char *read_cookie(struct eg_request *request, const char *name, const char *line) {
    request->headers = (struct headers){0};
    struct header header = {"Cookie", line, strlen("Cookie"), (uint32_t)strlen(line)};
    REQUIRE(headers_add(&request->headers, &request->arena, header));
    return eg_cookie(request, name);
}

static void check_round_trip(struct eg_request *request, const char *name, const char *value,
                             const char *others) {
    const char *line = must((void *)headers_find(&request->response.headers, "Set-Cookie", 0));
    int pair_size = (int)strcspn(line, ";");
    REQUIRE(strcmp(line + pair_size, "; Path=/; Secure; HttpOnly; SameSite=Lax") == 0);
    const char *returned = read_cookie(
        request, name, must(arena_format(&request->arena, "%.*s; %s", pair_size, line, others)));
    REQUIRE(returned && strcmp(returned, value) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct eg_request request = {0};
    struct bytes rest = BYTES(data, size);
    const char *name = text_of(&request.arena, take_until(&rest, '\n'));
    const char *line = header_value_of(&request.arena, take_until(&rest, '\n'));
    const char *value = text_of(&request.arena, rest);

    const char *found = read_cookie(&request, name, line);
    REQUIRE(!found || (strstr(line, name) && strlen(name) + strlen(found) < strlen(line)));
    int error = eg_set_cookie(&request, name, value, 0, 0);
    REQUIRE(!error || error == EG_EINVAL || error == EG_ELIMIT);
    if (!error)
        check_round_trip(&request, name, value, line);
    arena_release(&request.arena);
    return 0;
}
