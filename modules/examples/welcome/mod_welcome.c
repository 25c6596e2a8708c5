/* The page that the sample config serves at /. */
#include "../common/sample_page.h"

#include <eagerd.h>

/* clang-format off */
static const char PAGE[] =
    SAMPLE_HEAD("eagerd is running")
    "<h1>eagerd is running</h1>\n"
    "<p>This page and the routes below come from handler modules, written in blocking C.\n"
    "<ul>\n"
    "<li><a href=\"/example/hello\">/example/hello</a> answers at once.\n"
    "<li><a href=\"/example/hello/Ada\">/example/hello/Ada</a> reads a path parameter.\n"
    "<li><a href=\"/example/sleep?ms=500\">/example/sleep?ms=500</a> blocks its own thread only.\n"
    "<li><code>POST /example/echo</code> sends its body back.\n"
    "<li><a href=\"/notes/page\">/notes/page</a> keeps notes in SQLite.\n"
    "<li><a href=\"/upload\">/upload</a> takes a form with a file.\n"
    "<li><a href=\"/events\">/events</a> streams events, and holds no thread.\n"
    "<li><a href=\"/server-status\">/server-status</a> shows the threads at work.\n"
    "</ul>\n"
    "<p>To write your own, start from <code>docs/getting-started/tutorial.md</code>.\n";
/* clang-format on */

static int welcome(eg_request *req) {
    return eg_send(req, 200, SAMPLE_HTML, PAGE, sizeof PAGE - 1);
}

static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", welcome);
}

EG_MODULE(welcome, .init = init);
