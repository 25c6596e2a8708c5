"""The hooks of an interceptor, apart from the bundled modules that use them."""
import pytest

from deploys import allow_crashes
from harness import EAGERD, EVERY_PROTOCOL, HTTP1_ONLY, ONCE, STREAMS, at, compile_module, run
from intercepting import FILES, MARKS, complaint, host

pytestmark = EVERY_PROTOCOL

ENCODE = {"Encode": "1"}


@pytest.fixture
def marked(serve):
    server = serve(MARKS + STREAMS + FILES + "Mark a\n")
    (server.folder / "small").write_bytes(bytes(100_000))
    (server.folder / "large").write_bytes(bytes(1_000_000))
    return server


def test_lines_apply_from_outer_to_inner_whatever_their_order(serve):
    server = serve(MARKS + at("/m/in", "Mark e") + host("plain")
                   + host("test", at("/m", "Mark d"), "Mark b") + at("/m", "Mark c1", "Mark c2")
                   + "Mark a\n")
    assert [server.request(path).headers["marks"] for path in ("/", "/m", "/m/in/x", "/min")] == [
        "ab GET", "abc1c2d GET", "abc1c2de GET", "ab GET"]
    assert server.request("/m/in", headers={"Host": "plain"}).headers["marks"] == "ac1c2e GET"


def test_no_hook_runs_where_no_line_reaches(serve):
    server = serve(MARKS + at("/m", "Mark a"))
    response = server.request("/", headers=ENCODE)
    assert "marks" not in response.headers and response.text == "Hello, World!"


@HTTP1_ONLY
def test_a_malformed_request_has_the_state_of_the_root(marked):
    response = marked.connect().send(b"\x01\r\n\r\n").response()
    assert (response.status, response.headers["marks"]) == (400, "a ")


def test_an_encoder_runs_on_no_loop(marked):
    for target, size, thread in [("/", 13, "default-"), ("/f/small", 100_000, "default-"),
                                 ("/f/large", 1_000_000, "spool-"),
                                 ("/s/download?size=9", -1, "spool-"),
                                 ("/s/race", 7, "async-")]:
        response = marked.request(target, headers=ENCODE)
        assert (response.headers["size"], response.text[:len(thread)]) == (str(size), thread)
    assert marked.request("/absent", headers=ENCODE).text.startswith("404")


@pytest.mark.parametrize("target", ["/", "/f/large", "/s/download?size=9"])
def test_a_failing_head_hook_gives_500(marked, target):
    assert marked.request(target, headers={"Fail-Head": "1"}).status == 500
    marked.expect_log('the head hook of module "marks" returned .*name is not a token')
    marked.allow_log("the handler returned")


def test_a_failing_encoder_gives_500_or_cuts_the_stream(marked):
    headers = {**ENCODE, "Fail-Encode": "1"}
    assert [marked.request(path, headers=headers).status for path in ("/", "/f/small")] == [500] * 2
    for target in ("/f/large", "/s/download?size=9"):
        with pytest.raises(ConnectionError):
            marked.request(target, headers=headers)
    marked.expect_log('the encoder of module "marks" returned 7')
    marked.allow_log("the handler returned 7")


@pytest.mark.parametrize("header", ["Crash-Head", "Crash-Encode"])
def test_a_crash_in_a_hook_is_answered_and_names_the_module(marked, header):
    allow_crashes(marked)
    assert marked.request("/", headers={**ENCODE, header: "1"}).status == 500
    marked.expect_log('module "marks" crashed with SIGSEGV')
    assert marked.request("/").status == 200
    marked.settle()


def test_a_hook_that_crashes_on_a_stream_does_not_run_again_on_the_loop(serve):
    server = serve(MARKS + STREAMS + "Mark a")
    allow_crashes(server)
    assert server.request("/s/download?size=9", headers={"Crash-Head": "1"}).status == 500
    server.expect_log("generation 2")
    server.settle()
    server.expect_log("thread default-")
    assert "thread dispatch-" not in server.log()


@ONCE
@pytest.mark.parametrize("line, cause", [
    ("Mark", "lacks an argument; write: Mark TEXT"), ("Mark a b", "too many arguments"),
    ("Marc a", 'did you mean "Mark"'), ("OuterMark a", "not allowed inside <Location>")])
def test_a_bad_line_is_reported_once(prepare, line, cause):
    assert cause in complaint(prepare(MARKS + at("/", line) + at("/a", "Mark b")), line)


@ONCE
def test_the_rules_are_listed(prepare):
    assert "Mark TEXT\n\tAdds a mark\n" in run(EAGERD, "-L", "-f", prepare(MARKS).config).stdout


@ONCE
@pytest.mark.parametrize("row, cause", [
    ('{"Listen"}', "the server has one"), ('{"Mine"}', "no apply"), ("{0}", "has no rules")])
def test_a_bad_table_is_refused(prepare, row, cause):
    server = prepare("LoadModule bad mod_bad.so")
    compile_module(server.folder / "mod_bad.so", f"""#include <eagerd_hooks.h>
        static const eg_rule rules[] = {{{row}, {{0}}}};
        static const eg_interceptor interceptor = {{rules}};
        EG_MODULE(bad, .interceptor = &interceptor);""")
    assert cause in complaint(server, "LoadModule bad mod_bad.so")
