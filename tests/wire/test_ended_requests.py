"""A module's call on a request that has ended reaches no other client."""
import pytest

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
