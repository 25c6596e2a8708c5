"""A module's call on a request that has ended reaches no other client."""
import pytest

from deploys import allow_crashes
from harness import EVERY_PROTOCOL, wait_until
from intercepting import DETOUR

pytestmark = EVERY_PROTOCOL


def suspend_one(server, control):
    client = server.connect().start("/d/wait")
    wait_until(lambda: control.request("/d/waits").status == 200, "the suspension")
    return client


@pytest.mark.parametrize("route", ["wait", "keep"])
def test_no_call_on_an_ended_request_reaches_another_client(serve, route):
    server = serve(DETOUR + "IOThreads 1\n")
    server.allow_log("was called on a request that has ended")
    control = server.connect()
    if route == "wait":
        first = suspend_one(server, control)
        control.request("/d/finish?keep")
        assert first.response().text == "its own"
    else:
        control.request("/d/keep")
    for _ in range(20):
        other = suspend_one(server, control)
        assert control.request("/d/misuse").text == "0"
        assert control.request("/d/finish").status == 200
        response = other.response()
        assert response.text == "its own" and "stale" not in response.headers
    server.expect_log(rf"\[route GET /d/{route}\] eg_finish was called on a request that has ended")
    server.expect_log("still logged")
    assert "/eagerd" not in map(lambda name: name[-7:], server.descriptors())


def test_a_second_finish_by_the_handler_itself_is_logged(serve):
    server = serve(DETOUR)
    assert server.request("/d/twice").text == "once"
    server.expect_log(r"\[route GET /d/twice\] eg_finish was called twice")


def test_a_finish_ends_the_wait_of_another_threads_read(serve):
    server = serve(DETOUR)
    server.allow_log("eg_read was called on a request that has ended")  # if it is between two
    client = server.connect().start("/d/read", "POST", headers={"Content-Length": 2}).send(b"x")
    wait_until(lambda: server.request("/d/finish").status == 200, "the first byte being read")
    assert client.response().text == "its own"


def test_a_task_that_crashes_inside_a_call_does_not_hold_the_request(serve):
    server = serve(DETOUR)
    allow_crashes(server)
    assert server.request("/d/crash").status == 502
    server.settle()
