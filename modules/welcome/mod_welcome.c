/* The page that the sample config serves at /. */
#include <eagerd.h>

static const char PAGE[] =
    "<!doctype html>\n"
    "<html lang=\"en\">\n"
    "<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"color-scheme\" content=\"light dark\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n"
    "<title>eagerd is running</title>\n"
    "<style>\n"
    "body { font: 1.05rem/1.6 system-ui, sans-serif; max-width: 40rem; margin: 3rem auto;\n"
    "       padding: 0 1rem }\n"
    "li { margin: .5rem 0 }\n"
    "</style>\n"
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
    "<p>To write your own, start from <code>docs/tutorial.md</code>.\n"
    "</html>\n";

static int welcome(eg_request *req) {
    return eg_send(req, 200, "text/html; charset=utf-8", PAGE, sizeof PAGE - 1);
}

static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", welcome);
}

EG_MODULE(welcome, .init = init);
