/* An example of server-sent events: each posted text goes to every listener. The listeners'
 * requests are suspended, so they hold no thread. */
#include "../common/sample_page.h"

#include <eagerd.h>

#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

enum {
    MAX_TEXT_BYTES = 4096 /* since each listener gets a copy */
};

struct listener {
    eg_request *req;
    LIST_ENTRY(listener) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards every mount's listeners */
LIST_HEAD(room, listener);

static void leave(eg_request *req, int why) {
    struct listener *listener = eg_attribute(req, "listener");
    pthread_mutex_lock(&lock);
    LIST_REMOVE(listener, link);
    pthread_mutex_unlock(&lock);
    eg_finish(req, why);
}

static int join(eg_request *req) {
    struct listener *listener = eg_alloc(req, sizeof *listener);
    int error = listener ? eg_set_attribute(req, "listener", listener) : EG_ENOMEM;
    if (error)
        return error;
    listener->req = req;
    /* Open the stream under the lock, so that the client misses no event once it sees it open. */
    pthread_mutex_lock(&lock);
    error = eg_stream(req, 200, "text/event-stream");
    if (!error)
        error = eg_suspend(req, 0, leave);
    if (!error)
        LIST_INSERT_HEAD((struct room *)eg_state(req), listener, link);
    pthread_mutex_unlock(&lock);
    return error;
}

static int post(eg_request *req) {
    const char *text = NULL;
    int error = eg_form(req, "text", &text), reached = 0;
    if (error)
        return error;
    if (strlen(text) > MAX_TEXT_BYTES)
        return eg_error(req, 413, "the text is longer than %d bytes", MAX_TEXT_BYTES);
    struct listener *listener;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(listener, (struct room *)eg_state(req), link) {
        reached += eg_event(listener->req, NULL, NULL, text) == 0;
    }
    pthread_mutex_unlock(&lock);
    return eg_textf(req, 200, "sent to %d\n", reached);
}

/* clang-format off */
static const char PAGE[] =
    SAMPLE_PAGE("Events")
    "<h1>Events</h1>\n"
    "<p>Open this page twice, and send something.<br><output>Connecting</output></p>\n"
    "<form><input name=text aria-label='Text to send' required><button>Send</button>\n"
    "<p role=alert></p></form>\n"
    "<ul aria-live=polite></ul>\n"
    SAMPLE_SCRIPT
    "<script>\n"
    "const here = location.pathname.replace(/\\/?$/, '/'), form = find('form');\n"
    "function listen() {\n"
    "    const events = new EventSource(here + 'stream');\n"
    "    events.onopen = () => find('output').value = 'Connected';\n"
    "    events.onmessage = event =>\n"
    "        find('ul').appendChild(document.createElement('li')).textContent = event.data;\n"
    "    events.onerror = () => {\n"
    "        find('output').value = 'Connecting';\n"
    "        // The browser tries again by itself, but not after an error status such as 503.\n"
    "        if (events.readyState == EventSource.CLOSED) setTimeout(listen, 1000);\n"
    "    };\n"
    "}\n"
    "listen();\n"
    "form.onsubmit = event => {\n"
    "    event.preventDefault();\n"
    "    attempt(form, async () => {\n"
    "        const body = new FormData(form);\n"
    "        await send(here, {method: 'POST', body});\n"
    "        clearSent(find('input'), body.get('text'));\n"
    "    });\n"
    "};\n"
    "</script>\n";
/* clang-format on */

static int show_page(eg_request *req) {
    return eg_send(req, 200, SAMPLE_HTML, PAGE, sizeof PAGE - 1);
}

static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", show_page) || eg_route(mount, "POST /", post) ||
           eg_route(mount, "GET /stream", join);
}

EG_MODULE(events, .init = init, .state_size = sizeof(struct room));
