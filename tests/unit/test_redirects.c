/* Parsing of Redirect lines. The wire tests cover the responses. */
#include "reading.h"
#include "suite.h"

SUITE(.name = "redirects", .after_each = reading_end);

static const char *inside(const char *line) {
    return printed("<Location /a/b>\n%s\n</Location>", line);
}

TEST(a_wrong_status_or_count_of_words_is_explained) {
    CHECK_ERROR("Redirect permanant /a /b", 1, "must be permanent, temp, seeother or a number");
    CHECK_ERROR("Redirect 304 /a /b", 1, "the status must be");
    CHECK_ERROR("Redirect 3010 /a /b", 1, "the status must be");
    CHECK_ERROR("Redirect gone /a /b", 1, "that status takes no URL");
    CHECK_ERROR("Redirect permanent https://a/", 1, "it needs a path and a URL");
    CHECK_ERROR("Redirect gone", 1, "it needs a path");
    CHECK_ERROR(inside("Redirect 301"), 2, "it needs a path and a URL");
    CHECK_ERROR("RedirectTemp /a", 1, "lacks an argument");
    CHECK_ERROR("Redirect None", 1, "belongs inside <Location>");
}

TEST(a_path_that_no_request_could_have_is_refused) {
    CHECK_ERROR("Redirect a /b", 1, "must start with /");
    CHECK_ERROR("Redirect 301 \"\" /b", 1, "must start with /");
    CHECK_ERROR("Redirect /a?x=1 /b", 1, "no wildcard or query");
    CHECK_ERROR("Redirect /a%20b /b", 1, "write the path decoded");
    CHECK_ERROR("Redirect /a//b /b", 1, "empty, . or ..");
    CHECK_ERROR("Redirect /a/.. /b", 1, "empty, . or ..");
    CHECK_ERROR(inside("Redirect /a/bc /b"), 2, "outside this <Location>");
    ACCEPT(inside("Redirect / /b\nRedirect /a/ /b\nRedirect /a/b/.c/100% /b"));
}

TEST(a_wrong_url_is_explained) {
    CHECK_ERROR("Redirect /a example.com/", 1, "must start with a scheme");
    CHECK_ERROR("Redirect 301 /a \"\"", 1, "must start with a scheme");
    CHECK_ERROR("Redirect /a/ https://", 1, "has no host");
    CHECK_ERROR(inside("Redirect https:/%{REQUEST_URI}"), 2, "has no host");
    CHECK_ERROR("Redirect /a https://%{HTTP_HOST}/", 1, "only a line without a path");
    CHECK_ERROR(inside("Redirect /%{QUERY_STRING}"), 2, "the only variables are");
    CHECK_ERROR(inside(printed("Redirect /%s", repeated("%{HTTP_HOST}", 9))), 2, "more than 8");
}
