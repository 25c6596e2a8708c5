/* A request's target, which is the input. Its path never leaves the root, and is the one that a
 * plain walk over the segments gives. Any text survives being escaped into a query. */
#include "fuzz.h"

#include "base/must.h"
#include "base/percent.h"
#include "http/target.h"
#include "servlet/api/escape.h"
#include "servlet/request/request.h"

static void check_stays_below_root(const char *path) {
    REQUIRE(path[0] == '/');
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        size_t size = strcspn(slash + 1, "/");
        bool is_dots = (size == 1 || size == 2) && strspn(slash + 1, ".") == size;
        REQUIRE(!is_dots);
        REQUIRE(size > 0 || !slash[1]);
    }
}

/* NULL if it climbs above the root. */
static const char *walk(struct arena *arena, const char *target) {
    char *rest = text_of(arena, BYTES(target + 1, strcspn(target + 1, "?")));
    const char **kept = must(arena_alloc(arena, (strlen(rest) + 1) * sizeof *kept));
    size_t depth = 0;
    bool is_folder = false;
    percent_decode(rest);
    for (const char *segment; (segment = strsep(&rest, "/"));) {
        bool climbs = strcmp(segment, "..") == 0;
        is_folder = climbs || !*segment || strcmp(segment, ".") == 0;
        if (climbs && depth-- == 0)
            return NULL;
        if (!is_folder)
            kept[depth++] = segment;
    }
    char *path = must(arena_zalloc(arena, strlen(target) + 2)), *end = path;
    for (size_t i = 0; i < depth; i++)
        end = stpcpy(stpcpy(end, "/"), kept[i]);
    stpcpy(end, is_folder ? "/" : "");
    return path;
}

static void check_accepted(const struct request_head *head, struct eg_request *request) {
    check_stays_below_root(head->path);
    REQUIRE(head->path_size == strlen(head->path));
    if (head->target[0] == '/') {
        const char *expected = walk(head->arena, head->target);
        REQUIRE(expected && strcmp(head->path, expected) == 0);
    }
    if (head->query)
        REQUIRE(request_decode_pairs(request, head->query, &request->query_parameters));
}

static void check_escaped(struct eg_request *request, const char *text) {
    struct parameters pairs = {0};
    const char *escaped = must(escape_percent(&request->arena, text, "%&=+"));
    const char *query = must(arena_format(&request->arena, "%s=%s&last", escaped, escaped));
    REQUIRE(request_decode_pairs(request, query, &pairs) && pairs.count == 2);
    REQUIRE(strcmp(pairs.items[0].name, text) == 0 && strcmp(pairs.items[0].value, text) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct eg_request request = {0};
    struct request_head head = {.arena = &request.arena, .method = "GET"};
    head.target = text_of(&request.arena, BYTES(data, size));
    if (!target_read(&head).status)
        check_accepted(&head, &request);
    check_escaped(&request, head.target);
    arena_release(&request.arena);
    return 0;
}
