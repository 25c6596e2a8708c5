"""A request in which something runs out gets an error or a closed connection, never a wrong answer
or none, and the next one is served. If it runs out in the generation, it always gets a status."""
import gzip
import itertools
import re
import ssl

import pytest

from deploys import allow_crashes
from faults import (DESCRIPTORS, DISK, INJECTS, MAIN_THREAD, MEMORY, NEW_FRONT, NEW_GENERATION,
                    OTHER_THREADS, PRELOADS, THREADS, Faults, assert_comes_to_rest, built,
                    open_files)
from harness import EVERY_PROTOCOL, WITHOUT_AREAS, at, bundled, compile_module, pool, wait_until
from monitoring import STATUS
from secure_clients import CLIENTS

pytestmark = INJECTS
BOTH_PROCESSES = pytest.mark.parametrize("process", ["front", "generation"])

# Unlike the other test modules, it passes every error on.
CAREFUL = r"""
static int show(eg_request *req) {
    const char *cookie = eg_cookie(req, "c");
    int error = eg_header(req, "Cookie") && !cookie ? EG_ENOMEM
                                                    : eg_set_cookie(req, "d", "e f", 60, 0);
    return error ? error : eg_textf(req, 200, "%s %s %s %s", eg_path_param(req, "id"),
                                    eg_query(req, "q"), eg_header(req, "X"), cookie);
}
static int form(eg_request *req) {
    const char *field = NULL;
    const eg_upload *file;
    int error = eg_form(req, "a", &field);
    if (!error)
        error = eg_form_file(req, "b", &file);
    return error ? error : eg_textf(req, 200, "%s %s", field, file ? file->client_name : "none");
}
static int echo(eg_request *req) {
    char buffer[20000];
    size_t size = 0;
    int error = eg_read(req, buffer, sizeof buffer, &size);
    if (!error)
        error = eg_stream(req, 200, "text/plain");
    while (!error && size > 0 && (error = eg_write(req, buffer, size)) == 0)
        error = eg_read(req, buffer, sizeof buffer, &size);
    return error;
}
static int events(eg_request *req) {
    int error = eg_stream(req, 200, "text/event-stream");
    return error ? error : eg_event(req, "n", NULL, "a\nb");
}
static void wake(eg_request *req, int why) {
    eg_finish(req, why == EG_ETIMEDOUT ? eg_text(req, 200, "woken") : why);
}
static int park(eg_request *req) {
    return eg_suspend(req, 1, wake);
}
static eg_job *job;
static int answer(void *req) {
    return eg_text(req, 200, "done");
}
static void answered(void *req, int result) {
    eg_finish(req, result);
}
static int delegate(eg_request *req) {
    int error = eg_suspend(req, 0, NULL);
    if (!error)
        eg_submit(job, req);
    return error;
}
static int init(eg_mount *mount) {
    job = eg_add_job(mount, "answer", "admin", answer, answered);
    return eg_route(mount, "/show/{id}", show) || eg_route(mount, "/form", form) ||
           eg_route_streamed(mount, "/echo", echo) || eg_route(mount, "/events", events) ||
           eg_route(mount, "/park", park) || eg_route(mount, "/delegate", delegate);
}
EG_MODULE(careful, .init = init);
"""

TEXT = bytes(range(32, 127)) * 4000
PARTS = (b'--B\r\nContent-Disposition: form-data; name="a"\r\n\r\nx\r\n--B\r\n'
         b'Content-Disposition: form-data; name="b"; filename="f"\r\n\r\ny\r\n--B--\r\n')
GZIP = {"Accept-Encoding": "gzip"}

# The target, the body, the headers, and the right answer's status and body.
SMALL = {
    "parameters": ("/c/show/7?q=a+b", None, {"X": "x"}, 200, b"7 a b x (null)"),
    "cookie": ("/c/show/7", None, {"Cookie": "c=%41"}, 200, b"7 (null) (null) A"),
    "form": ("/c/form", b"a=x+y&z=1", {"Content-Type": "application/x-www-form-urlencoded"},
             200, b"x y none"),
    "multipart": ("/c/form", PARTS, {"Content-Type": "multipart/form-data; boundary=B"},
                  200, b"x f"),
    "stream": ("/c/echo", TEXT[:100], {}, 200, TEXT[:100]),
    "events": ("/c/events", None, {}, 200, b"event: n\ndata: a\ndata: b\n\n"),
    "task": ("/c/delegate", None, {}, 200, b"done"),
    "file": ("/f/small.txt", None, {}, 200, TEXT[:1000]),
    "range": ("/f/small.txt", None, {"Range": "bytes=1-2"}, 206, TEXT[1:3]),
    "gzip": ("/f/small.txt", None, GZIP, 200, TEXT[:1000]),
    "redirect": ("/old/a?b", None, {}, 302, None),
    "denied": ("/denied", None, {}, 403, None),
}
LARGE = {
    "body": ("/echo", TEXT[:100000], {}, 200, TEXT[:100000]),
    "spooled": ("/echo", TEXT, {}, 200, TEXT),
    "long stream": ("/c/echo", TEXT[:50000], {}, 200, TEXT[:50000]),
    "gzip stream": ("/c/echo", TEXT[:50000], GZIP, 200, TEXT[:50000]),
    "large file": ("/f/large.txt", None, {}, 200, TEXT),
    "large gzip": ("/f/large.txt", None, GZIP, 200, TEXT),
    "suspended": ("/c/park", None, {}, 200, b"woken"),
}


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path)


@pytest.fixture
def prefix():
    return WITHOUT_AREAS


@pytest.fixture
def server(prepare, faults, prefix):
    server = prepare(
        f"LoadModule careful {built('careful', CAREFUL)}\n" + at("/c", "SetHandler careful")
        + bundled("static", "deflate") + at("/f", "SetHandler static", "DocumentRoot .")
        + at("/denied", "Require all denied") + "AddOutputFilterByType DEFLATE text/plain\n"
        "Redirect /old /new\nCustomLog access.log combined\nIOThreads 2\n"
        "KeepAliveTimeout 1h\n")
    (server.folder / "small.txt").write_bytes(TEXT[:1000])
    (server.folder / "large.txt").write_bytes(TEXT)
    server.allow_log(r":error\]")
    return server.start(env=faults.env, prefix=prefix)


def pid_of(server, process):
    return server.front_pid if process == "front" else server.pid


def read_body(client, response):
    """None if it is a stream that is cut, since a module that fails there can do nothing else."""
    if "content-length" in response.headers and not client.is_multiplexed:
        return client._take(int(response.headers["content-length"]))
    try:
        return b"".join(iter(client.chunk, b""))
    except ConnectionError:
        if "content-length" in response.headers:
            raise
        return None


def is_served(server, case, process=None, padding=0):
    """`process` is the one in which a call may fail."""
    target, body, headers, status, expected = case
    try:
        with CLIENTS[server.protocol](server.port) as client:
            client.start(target, "GET" if body is None else "POST", body,
                         {"Padding": "p" * padding, **headers})
            response = client.response(to_head=True)
            response.body = read_body(client, response)
    except (ConnectionError, ssl.SSLError):
        if process != "front":
            raise
        return False
    if response.status in (500, 503) or response.body is None:
        return False
    assert int(response.headers.get("content-length", len(response.body))) == len(response.body)
    if "content-encoding" in response.headers:
        response.body = gzip.decompress(response.body)
    assert response.status == status and expected in (None, response.body), (target, response)
    return True


def sweep(server, faults, cases, kind, process, paddings=(0,), **options):
    """Returns how many requests were not served. No other connection may notice."""
    pids, bystander, refused = (server.pid, server.front_pid), server.connect(), 0
    assert bystander.request("/").status == 200

    def held():
        return [open_files(server, pid) for pid in pids]
    at_rest = held()
    for case in cases.values():
        for padding in paddings:
            for was_served in faults.sweep(lambda: is_served(server, case, process, padding), kind,
                                           pid_of(server, process), OTHER_THREADS, **options):
                refused += not was_served
                assert was_served or is_served(server, case)
            assert was_served
    wait_until(lambda: held() == at_rest, "the same descriptors as before")
    with bystander:
        assert bystander.request("/").status == 200
    assert_comes_to_rest(server)
    assert (server.pid, server.front_pid, server.status()["crashes"]) == (*pids, 0)
    return refused


def sweep_first_requests(server, faults, case, process, depth):
    """Each is a new process's. What is made once, on first use, must not stay missing."""
    def replace():
        if process == "front":
            assert server.status()["crashes"] == server.stop() == 0
            server.start(env=faults.env)
        else:
            server.ask("renew")
            server.settle()
        return pid_of(server, process)
    for was_served in faults.sweep(lambda: is_served(server, case, process), MEMORY, replace,
                                   OTHER_THREADS, depth=depth):
        assert was_served or is_served(server, case)
    assert server.status()["crashes"] == 0


@BOTH_PROCESSES
@pytest.mark.over("http1", "h2c")
@pytest.mark.parametrize("in_a_row", [1, pytest.param(12, marks=pytest.mark.extra)])
def test_memory_runs_out(server, faults, process, in_a_row):
    assert sweep(server, faults, SMALL | LARGE, MEMORY, process, in_a_row=in_a_row, depth=4) > 5


@pytest.mark.extra
@pytest.mark.over("tls")
def test_memory_runs_out_under_tls(server, faults):
    """The first sweep leaves to the second, which is slow, only what a first handshake does."""
    assert is_served(server, LARGE["body"])
    assert sweep(server, faults, {"body": LARGE["body"]}, MEMORY, "front", depth=4) > 10
    sweep_first_requests(server, faults, LARGE["body"], "front", depth=4)


@BOTH_PROCESSES
@pytest.mark.extra
@pytest.mark.over("http1", "h2c")
def test_memory_runs_out_as_the_requests_first_block_is_full(server, faults, process):
    """A longer head moves that moment, so that each piece in turn needs the next block."""
    assert sweep(server, faults, SMALL, MEMORY, process, range(0, 4096, 16), depth=4) > 10


@BOTH_PROCESSES
@pytest.mark.extra
@pytest.mark.over("http1", "h2c")
def test_memory_runs_out_in_a_first_request(server, faults, process):
    sweep_first_requests(server, faults, SMALL["parameters"], process, depth=2)


@EVERY_PROTOCOL
@pytest.mark.parametrize("kind, process", [(DESCRIPTORS, "front"), (DESCRIPTORS, "generation"),
                                           (DISK, "front")])
def test_descriptors_or_the_disk_run_out(server, faults, kind, process):
    assert sweep(server, faults, LARGE, kind, process) > 0


@pytest.mark.parametrize("prefix", [()], ids=["areas"])
def test_memory_runs_out_for_a_body_in_an_area(server, faults):
    assert sweep(server, faults, {"body": LARGE["spooled"]}, MEMORY, "front") > 0


@pytest.mark.parametrize("kind", [MEMORY, DESCRIPTORS, DISK])
def test_something_runs_out_as_a_response_is_spooled(server, faults, kind):
    server.config.write_text(server.config.read_text() + "MaxBufferedResponses 1M\n")
    server.ask("reload")
    server.settle()
    case = ("/echo", TEXT * 2, {}, 200, TEXT * 2)
    refused = sweep(server, faults, {"large": case}, kind, "generation")
    assert bool(refused) == (kind != DISK)
    server.expect_log("cannot spool a response")


@BOTH_PROCESSES
@pytest.mark.parametrize("name", ["spooled", "large gzip", "suspended"])
def test_the_servers_own_chores_need_no_new_thread(server, faults, name, process):
    assert all(faults.sweep(lambda: is_served(server, LARGE[name]), THREADS,
                            pid_of(server, process), in_a_row=1 << 30))


def test_a_generations_chores_wait_for_their_first_thread(server, faults):
    server.allow_log("")
    for _ in faults.sweep(lambda: server.control("reload"), THREADS, NEW_GENERATION):
        assert is_served(server, LARGE["large gzip"]) and is_served(server, LARGE["suspended"])
    for name in ("spool", "async"):
        server.expect_log(f'executor "{name}" cannot start a thread beyond its 0')


def test_a_fronts_chores_wait_for_their_first_thread(server, faults):
    server.config.write_text(server.config.read_text().replace("IOThreads 2", "Include loops"))
    counts = itertools.cycle("13")

    def start_another_front():
        (server.folder / "loops").write_text(f"IOThreads {next(counts)}\n")
        if server.control("reload").returncode != 0:
            next(counts)
    for _ in faults.sweep(start_another_front, THREADS, NEW_FRONT):
        assert is_served(server, LARGE["spooled"]) and is_served(server, LARGE["large file"])
    server.expect_log('executor "disk" cannot start a thread beyond its 0')


@BOTH_PROCESSES
def test_a_process_outlasts_a_moment_in_which_its_main_thread_has_no_memory(server, faults,
                                                                            process):
    pid, client = pid_of(server, process), server.connect()
    reports = list(faults.sweep(server.status, MEMORY, pid, MAIN_THREAD, in_a_row=2, depth=3))
    assert len(reports) > 5
    assert all((report.keys(), report["front"].keys())
               == (reports[-1].keys(), reports[-1]["front"].keys()) for report in reports)
    assert (client.request("/").status, pid_of(server, process)) == (200, pid)


@pytest.mark.parametrize("target", ["/server", "/server?auto", "/server/metrics"])
def test_a_status_page_is_whole_or_refused(prepare, faults, target):
    server = prepare(STATUS + "".join(pool(f"e{i}") for i in range(10)))
    server.allow_log(r":error\]")
    pid = server.start(env=faults.env).pid

    def shape():
        """Without the figures, and without the scoreboard, which follows the threads."""
        response = server.request(target)
        return re.sub(r"[-+.e]*\d[-+.e\d]*|Scoreboard.*", "", response.text) \
            if response.status < 500 else None
    shape()  # its route has figures from now on
    whole = shape()
    shapes = list(faults.sweep(shape, MEMORY, pid, OTHER_THREADS, depth=4))
    assert set(shapes) == {whole, None} and shapes[-1]
    assert (server.pid, server.status()["crashes"]) == (pid, 0)


GREEDY = """
#include <jansson.h>
static int ask(eg_request *req) {
    return eg_text(req, 200, json_stringn_nocheck("", (size_t)1 << 60) ? "got" : "NULL");
}
static int init(eg_mount *mount) {
    return eg_route(mount, "/", ask);
}
EG_MODULE(greedy, .init = init);
"""


@PRELOADS
@pytest.mark.extra
def test_jansson_is_never_told_that_memory_has_run_out(serve, tmp_path):
    module = compile_module(tmp_path / "greedy.so", GREEDY, "-ljansson")
    server = serve(f"LoadModule greedy {module}\n" + at("/g", "SetHandler greedy"))
    allow_crashes(server)
    assert server.request("/g").status == 500
    server.expect_log('module "greedy" crashed with SIGABRT')
    wait_until(lambda: server.status()["crashes"] == 1, "the crash being counted")
    assert server.request("/").status == 200


@PRELOADS
@pytest.mark.extra
def test_jansson_without_memory_on_the_main_thread_ends_with_the_reason(prepare):
    server = prepare("LoadModule greedy greedy.so\n" + at("/g", "SetHandler greedy"))
    compile_module(server.folder / "greedy.so", GREEDY.replace(
        'eg_route(mount, "/", ask)', '!json_stringn_nocheck("", (size_t)1 << 60)'), "-ljansson")
    assert "eagerd: out of memory" in server.refusal("-X")


COUNTING = r"""
#include <eagerd_hooks.h>
static void collect(const eg_sample *sample, const eg_options *options) {
    fputs("sampled\n", sample->log);
}
EG_MODULE(counting, .collectors = (const eg_collector[]){
    {"counting", (const eg_option[]){{"log"}, {0}}, .collect = collect}, {0}});
"""


def test_a_collectors_lines_are_not_lost_in_silence(serve, faults):
    server = serve(f"LoadModule counting {built('counting', COUNTING)}\n"
                   "Collect counting every=100ms log=lines", env=faults.env)
    server.allow_log("log lines dropped so far")
    lines = server.folder / "lines"

    def sample():
        before = lines.read_text().count("\n")
        wait_until(lambda: lines.read_text().count("\n") > before + 1, "a whole sample")
    sample()
    list(faults.sweep(sample, MEMORY, server.pid, OTHER_THREADS, depth=2))
    server.expect_log("Collect counting: the lines of a sample are lost: out of memory")
