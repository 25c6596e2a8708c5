"""A module's mistakes get the errors that the headers promise, and the server carries on."""
import re

import pytest

from harness import EAGERD, at, compile_module, pool, run

LOAD = "LoadModule x mod_x.so\n" + at("/x", "SetHandler x")

CALLS = r"""
#include <eagerd_hooks.h>
#include <pthread.h>
#include <string.h>

static eg_module *self;
static eg_mount *place;
static eg_job *job;

/* Logs the call, as "right" or "wrong". */
#define GIVES(wanted, call) \
    eg_log(NULL, EG_LOG_NOTICE, "%s: %s", (call) == (wanted) ? "right" : "wrong", #call)

static int idle(void *data) { return 0; }
static void around(eg_task *task, void *context) { eg_task_run(task); }
static void read_pool(void *data, eg_pool_stats *stats) {}

static int arguments(eg_request *req) {
    size_t size;
    long long number;
    GIVES(EG_EINVAL, eg_body(req, NULL, &size));
    GIVES(EG_EINVAL, eg_read(req, &number, 0, &size));
    GIVES(EG_EINVAL, eg_integer(req, "n", 2, 1, &number));
    GIVES(EG_EINVAL, eg_set_user(req, NULL));
    GIVES(EG_EINVAL, eg_set_attribute(req, NULL, req));
    GIVES(EG_EINVAL, eg_add_cleanup(req, NULL, req));
    GIVES(EG_EINVAL, eg_add_header(req, "A", NULL));
    GIVES(EG_EINVAL, eg_suspend(req, -1, NULL));
    GIVES(EG_EINVAL, eg_repeat(NULL, 1000));
    GIVES(NULL, eg_cookie(req, "a b"));
    return eg_text(req, 200, "whole");
}

static void *from_another_thread(void *req) {
    GIVES(EG_ESTATE, eg_suspend(req, 0, NULL));
    GIVES(EG_ESTATE, eg_next(req));
    GIVES(EG_ESTATE, eg_stream(req, 200, NULL));
    return NULL;
}

static int moments(eg_request *req) {
    pthread_t thread;
    GIVES(NULL, eg_add_job(place, "late", NULL, idle, NULL));
    GIVES(EG_ESTATE, eg_repeat(job, 1000));
    GIVES(EG_ESTATE, eg_set_wrapper(self, &(eg_wrapper){.around = around}));
    GIVES(EG_ESTATE, eg_add_pool(self, &(eg_pool){.name = "late", .read = read_pool}));
    GIVES(EG_ESTATE, eg_finish(req, 0));
    if (pthread_create(&thread, NULL, from_another_thread, req) || pthread_join(thread, NULL))
        return -1;
    GIVES(0, eg_suspend(req, 0, NULL));
    GIVES(EG_ESTATE, eg_suspend(req, 0, NULL));
    GIVES(0, eg_finish(req, eg_text(req, 200, "whole")));
    return 0;
}

static int stream(eg_request *req) {
    GIVES(0, eg_stream(req, 200, "text/plain"));
    GIVES(EG_ESTATE, eg_text(req, 200, "again"));
    GIVES(EG_ESTATE, eg_redirect(req, 303, "/"));
    GIVES(EG_ESTATE, eg_set_header(req, "Content-Type", NULL));
    GIVES(EG_ESTATE, eg_event(req, NULL, NULL, "data"));
    GIVES(EG_EINVAL, eg_write(req, NULL, 1));
    return eg_write(req, "whole", 5);
}

static int events(eg_request *req) {
    char *large = memset(eg_alloc(req, (1 << 20) + 1), 'a', 1 << 20);
    GIVES(0, eg_stream(req, 200, "text/event-stream"));
    GIVES(EG_ELIMIT, eg_event(req, NULL, NULL, large));
    return eg_write(req, "whole", 5);
}

static int status_as_result(eg_request *req) { return 404; }
static int error_dropped(eg_request *req) { return eg_error(req, 404, "no") * 0; }

static int start(eg_module *module) { return self = module, 0; }
static int init(eg_mount *mount) {
    place = mount;
    job = eg_add_job(mount, "idle", NULL, idle, NULL);
    return eg_route(mount, "/arguments", arguments) || eg_route(mount, "/moments", moments) ||
           eg_route(mount, "/stream", stream) || eg_route(mount, "/events", events) ||
           eg_route(mount, "/status", status_as_result) ||
           eg_route(mount, "/dropped", error_dropped);
}
EG_MODULE(x, .start = start, .init = init);
"""


@pytest.fixture
def calls(prepare):
    server = prepare(LOAD)
    compile_module(server.folder / "mod_x.so", CALLS, "-pthread")
    return server.start()


def test_a_bad_call_gives_its_error_and_spoils_nothing(calls):
    client = calls.connect()
    for route in "arguments", "moments", "stream", "events":
        assert client.request(f"/x/{route}").text == "whole"
    assert calls.stop() == 0
    assert re.findall("wrong: .*", calls.log()) == []
    assert calls.log().count("right: ") == CALLS.count("    GIVES(")


def test_a_misunderstood_result_is_explained(calls):
    assert [calls.request(f"/x/{route}").status for route in ("status", "dropped")] == [500, 500]
    calls.expect_log("returned 404.* a status goes to eg_text")
    calls.expect_log("an error reply is sent only if the handler returns its EG_EREPLY")


def test_a_mount_without_routes_is_warned_of(prepare):
    server = prepare(LOAD)
    compile_module(server.folder / "mod_x.so", "EG_MODULE(x);")
    server.start().expect_log(r'"x" has no route at /x, .* names no \.init')


PARTS = """
#include <eagerd_hooks.h>
struct state { int number; };
void around(eg_task *task, void *context) {}
void read_pool(void *data, eg_pool_stats *stats) {}
void tune(void *data, const long long *values) {}
int tell(eg_message *message, const eg_options *options) { return 0; }
int follow(eg_watch *watch, const eg_options *options) { return 0; }
const char *apply(eg_scope *scope, void *state, const char *const *words) { return NULL; }
"""
DIRECTIVE = (".state_size = sizeof(struct state), .directives = (const eg_directive[]){{"
             '{{"Size", {}, EG_FIELD(struct state, number)}}, {{0}}}}')
RULES = ".interceptor = &(const eg_interceptor){{(const eg_rule[]){{{}, {{0}}}}, 1, {}}}"


@pytest.mark.parametrize("fields, cause", [
    (DIRECTIVE.format("0"), "it has no type"),
    (DIRECTIVE.format("EG_NUMBER, .flags = EG_SERVER_ONLY | EG_LOCATION_ONLY"), "allowed nowhere"),
    (RULES.format('{"A-B", "X", apply}', ""), "a name is letters and digits"),
    (RULES.format('{"Mark", "X", apply}, {"MARK", "X", apply}', ""), "it is declared twice"),
    (RULES.format('{"Mark", "X", apply}', ".encoder = &(const eg_encoder){0}"), "needs begin"),
    ('.notifiers = (const eg_notifier[]){{"a", .send = tell, .per_minute = -1}, {0}}', "negative"),
    ('.centres = (const eg_centre[]){{"file", .watch = follow}, {0}}', "another source"),
])
def test_a_bad_table_fails_the_check(prepare, fields, cause):
    server = prepare(LOAD)
    compile_module(server.folder / "mod_x.so", f"{PARTS}EG_MODULE(x, {fields});")
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1 and cause in result.stderr, result.stderr


WRAP = "eg_set_wrapper(module, &(eg_wrapper){.around = around});"
POOL = ('eg_add_pool(module, &(eg_pool){{"own", NULL, read_pool, '
        "(const eg_pool_setting[]){{{}, {{0}}}}, {}}});")


@pytest.mark.parametrize("code, cause", [
    ("eg_set_wrapper(module, &(eg_wrapper){0});", "its around is NULL"),
    (WRAP + WRAP, "it has set one already"),
    (POOL.format('{"MaxThreads", 1}', "NULL"), "its tune is NULL"),
    (POOL.format('{"MaxThreads", 1}, {"maxthreads", 1}', "tune"), "is in the table twice"),
    (POOL.format('{"StallAlarm", 1}', "tune"), "is an alarm's"),
])
def test_a_bad_hook_fails_the_start_whatever_the_module_returns(prepare, code, cause):
    server = prepare(LOAD + pool("own"))
    compile_module(server.folder / "mod_x.so",
                   f"{PARTS}static int start(eg_module *module) {{ {code} return 0; }}\n"
                   "EG_MODULE(x, .start = start);")
    assert cause in server.refusal()


def test_a_filters_failed_init_fails_the_start_with_what_it_logged(prepare):
    server = prepare("LoadModule x mod_x.so\n" + at("/x", "Filter x"))
    compile_module(server.folder / "mod_x.so", r"""
        static int init(eg_mount *mount) { return eg_log(NULL, EG_LOG_ERROR, "no key\n"), 3; }
        EG_MODULE(x, .init = init, .filter = eg_next);""")
    server.allow_log("no key")
    assert re.search('init of module "x" at /x returned 3; it logged: no key$', server.refusal(),
                     re.MULTILINE)


@pytest.mark.parametrize("source, flags, remedy", [
    ("int eg_absent(eg_mount *); EG_MODULE(x, .init = eg_absent);", [], "has no such function"),
    ("int _Znwm_(eg_mount *); EG_MODULE(x, .init = _Znwm_);", [], "link it with c++"),
    ("EG_MODULE(x);", ["-c"], "build it with cc -shared -fPIC"),
])
def test_a_wrong_build_line_is_told_its_remedy(prepare, source, flags, remedy):
    server = prepare(LOAD)
    compile_module(server.folder / "mod_x.so", source, *flags)
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1 and remedy in result.stderr, result.stderr
