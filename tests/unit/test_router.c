/* Which route answers a method and a path, and which patterns are refused. */
#include "base/list.h"
#include "base/must.h"
#include "servlet/loader/router.h"
#include "suite.h"

static struct arena arena;
static struct router router;

static void clear(void) {
    arena_release(&arena);
    router = (struct router){0};
}

SUITE(.name = "router", .after_each = clear);

static const char *add(const char *pattern) {
    return router_add(&router, &arena, "/", pattern, NULL);
}

static void add_all(const char *const *patterns) {
    for (; *patterns; patterns++)
        CHECK_STRING(add(*patterns), NULL);
}

#define ROUTES(...) add_all((const char *const[]){__VA_ARGS__, NULL})

static const char *match(const char *method, const char *path) {
    const struct route *route = router_match(&router, method, false, path);
    return route ? route->pattern : NULL;
}

static const char *allow(const char *path) {
    static char memory[256];
    struct text text = TEXT_IN(memory);
    return router_allow(&router, path, &text) ? text_end(&text) : NULL;
}

TEST(an_empty_router_has_no_path) {
    CHECK_STRING(match("GET", ""), NULL);
    CHECK_STRING(allow("/a"), NULL);
}

TEST(a_literal_beats_a_parameter_beats_the_rest_in_any_order) {
    static const char *const patterns[] = {"GET /a/new", "GET /a/{id}", "GET /a/{rest...}"};
    for (size_t first = 0; first < 3; first++) {
        for (size_t step = 1; step <= 2; step++) {
            ROUTES(patterns[first], patterns[(first + step) % 3], patterns[(first + 2 * step) % 3]);
            CHECK_STRING(match("GET", "/a/new"), "GET /a/new");
            CHECK_STRING(match("GET", "/a/7"), "GET /a/{id}");
            CHECK_STRING(match("GET", "/a/new/7"), "GET /a/{rest...}");
            clear();
        }
    }
}

TEST(precedence_is_decided_from_the_left_and_before_the_method) {
    ROUTES("GET /{x}/b/c", "GET /a/{y}/{z}", "/k/{rest...}", "GET /{x}/d");
    CHECK_STRING(match("GET", "/a/b/c"), "GET /a/{y}/{z}");
    CHECK_STRING(match("GET", "/k/d"), "/k/{rest...}");
}

TEST(a_literal_matches_whole_and_in_its_own_case) {
    ROUTES("GET /note", "GET /notes", "GET /笔记", "GET /a b");
    CHECK_STRING(match("GET", "/note"), "GET /note");
    CHECK_STRING(match("GET", "/notes"), "GET /notes");
    CHECK_STRING(match("GET", "/笔记"), "GET /笔记");
    CHECK_STRING(match("GET", "/a b"), "GET /a b");
    CHECK_STRING(match("GET", "/not"), NULL);
    CHECK_STRING(match("GET", "/notess"), NULL);
    CHECK_STRING(match("GET", "/Notes"), NULL);
}

TEST(a_dead_end_of_path_or_method_is_backed_out_of) {
    ROUTES("POST /a/new", "GET /a/new/form", "GET /a/{id}", "GET /a/{id}/log", "PUT /{rest...}");
    CHECK_STRING(match("GET", "/a/new/log"), "GET /a/{id}/log");
    CHECK_STRING(match("GET", "/a/new"), "GET /a/{id}");
    CHECK_STRING(match("PUT", "/a/new"), "PUT /{rest...}");
    CHECK_STRING(match("DELETE", "/a/new"), NULL);
}

TEST(a_named_method_beats_none_and_an_extension_must_be_named) {
    ROUTES("/a", "POST /a", "BREW /a");
    CHECK_STRING(match("POST", "/a"), "POST /a");
    CHECK_STRING(match("DELETE", "/a"), "/a");
    CHECK(router_match(&router, "BREW", true, "/a") != NULL);
    CHECK(router_match(&router, "STEEP", true, "/a") == NULL);
}

TEST(head_falls_back_on_get_and_then_on_any_method) {
    ROUTES("GET /own", "HEAD /own", "/get", "GET /get", "/any", "HEAD /only");
    CHECK_STRING(match("HEAD", "/own"), "HEAD /own");
    CHECK_STRING(match("HEAD", "/get"), "GET /get");
    CHECK_STRING(match("HEAD", "/any"), "/any");
    CHECK_STRING(match("GET", "/only"), NULL);
}

TEST(allow_lists_once_each_method_that_some_route_would_take) {
    ROUTES("POST /a/new", "GET /a/{id}", "POST /a/{id}", "DELETE /a/{rest...}", "/any",
           "OPTIONS /own", "PROPPATCH /dav", "PATCH /dav", "PROP /dav");
    CHECK_STRING(allow("/a/new"), "POST, GET, HEAD, DELETE, OPTIONS");
    CHECK_STRING(allow("/a/7/8"), "DELETE, OPTIONS");
    CHECK_STRING(allow("/any"), "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS");
    CHECK_STRING(allow("/own"), "OPTIONS");
    CHECK_STRING(allow("/dav"), "PROPPATCH, PATCH, PROP, OPTIONS");
    CHECK_STRING(allow("/"), NULL);
}

TEST(the_root_answers_with_or_without_a_slash_and_nothing_below) {
    ROUTES("GET /");
    CHECK_STRING(match("GET", ""), "GET /");
    CHECK_STRING(match("GET", "/"), "GET /");
    CHECK_STRING(match("GET", "/a"), NULL);
}

TEST(below_the_root_a_trailing_slash_is_another_path) {
    ROUTES("GET /bare", "GET /slash/", "GET /one/{id}", "GET /rest/{path...}");
    CHECK_STRING(match("GET", "/bare/"), NULL);
    CHECK_STRING(match("GET", "/slash"), NULL);
    CHECK_STRING(match("GET", "/slash/"), "GET /slash/");
    CHECK_STRING(match("GET", "/one/"), NULL);
    CHECK_STRING(match("GET", "/one/7/"), NULL);
    CHECK_STRING(match("GET", "/rest"), "GET /rest/{path...}");
    CHECK_STRING(match("GET", "/rest/"), "GET /rest/{path...}");
    CHECK_STRING(match("GET", "/rest/a/b/"), "GET /rest/{path...}");
}

TEST(a_tie_is_refused_and_names_its_rival) {
    ROUTES("GET /{id}", "/{id}", "POST /{key}", "GET /{path...}", "GET /");
    CHECK_STRING(add("GET /{other}"), "it ties with \"GET /{id}\"");
    CHECK_STRING(add("/{other}"), "it ties with \"/{id}\"");
    CHECK_STRING(add("GET /{other...}"), "it ties with \"GET /{path...}\"");
    CHECK_STRING(add("GET \t /"), "it ties with \"GET /\"");
    CHECK_STRING(match("GET", "/7"), "GET /{id}");
}

TEST(a_malformed_pattern_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"", "must start with /"},
        {"GET", "must start with /"},
        {"GET ", "must start with /"},
        {"GET a", "must start with /"},
        {" GET /", "must start with /"},
        {"GET POST /", "must start with /"},
        {"GET,POST /", "must start with /"},
        {"get /", "in capitals"},
        {"* /", "leave the method out"},
        {"GET|POST /", "one method"},
        {"GET /a//b", "doubled slash"},
        {"GET /a ", "ends with a blank"},
        {"GET /a\n", "control character"},
        {"GET /a/./b", ". or .. segment"},
        {"GET /..", ". or .. segment"},
        {"GET /:id", "write a parameter as {name}"},
        {"GET /<id>", "write a parameter as {name}"},
        {"GET /a/*", "write a parameter as {name}"},
        {"GET /a/**", "write a parameter as {name}"},
        {"GET /a/*path", "write a parameter as {name}"},
        {"GET /a%20b", "decoded"},
        {"GET /a?b=1", "has no query"},
        {"GET /a?b={b}", "has no query"},
        {"GET /{id", "whole segment"},
        {"GET /{", "whole segment"},
        {"GET /id}", "whole segment"},
        {"GET /v{id}", "whole segment"},
        {"GET /{id}.json", "whole segment"},
        {"GET /{}", "name is letters"},
        {"GET /{...}", "name is letters"},
        {"GET /{a}{b}", "name is letters"},
        {"GET /{id:[0-9]+}", "name is letters"},
        {"GET /{path...}/", "must be the last"},
        {"GET /{path...}/a", "must be the last"},
        {"GET /{id}/{id...}", "same name"},
    };
    for (size_t i = 0; i < array_length(cases); i++)
        check_contains(ORIGIN(cases[i][0]), add(cases[i][0]), cases[i][1]);
    CHECK(router.root == NULL);
    ROUTES("M-SEARCH /", "GET /id/{id}/{user_id-2}", "GET /100%", "POST /jobs:cancel");
}

TEST(a_pattern_has_at_most_32_segments) {
    const char *path = "";
    for (int i = 0; i < MAX_ROUTE_SEGMENTS; i++)
        path = must(arena_format(&arena, "%s/a", path));
    ROUTES(path);
    CHECK_STRING(match("GET", path), path);
    CHECK_STRING(add(must(arena_format(&arena, "%s/a", path))), "it has more than 32 segments");
}

TEST(a_label_shows_the_route_under_its_mount) {
    static const char *const cases[][3] = {
        {"/", "GET /", "GET /"},
        {"/", "/{id}", "/{id}"},
        {"/notes", "GET /", "GET /notes"},
        {"/notes", "GET   /{id}", "GET /notes/{id}"},
    };
    for (size_t i = 0; i < array_length(cases); i++) {
        CHECK_STRING(router_add(&router, &arena, cases[i][0], cases[i][1], NULL), NULL);
        const struct route *route = router_match(&router, "GET", false, i % 2 ? "/7" : "");
        CHECK_STRING(route ? route->label : NULL, cases[i][2]);
        clear();
    }
}

TEST(each_of_thousands_of_routes_is_found) {
    const int count = 5000, stride = 2711; /* coprime, so the order is scrambled and complete */
    for (int i = 0; i < count; i++)
        ROUTES(must(arena_format(&arena, "GET /r%d/{id}", i * stride % count)));
    for (int i = 0; i <= count; i++)
        REQUIRE(CHECK_STRING(match("GET", must(arena_format(&arena, "/r%d/7", i))),
                             i < count ? arena_format(&arena, "GET /r%d/{id}", i) : NULL));
}
