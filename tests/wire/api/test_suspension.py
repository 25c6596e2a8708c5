"""Requests that wait without a thread, and the example of an event stream."""
import random
import threading

import pytest

from harness import BUNDLED_MODULES, EVERY_PROTOCOL, HTTP1_ONLY, ONCE, STREAMS, pool, wait_until

pytestmark = EVERY_PROTOCOL

EVENTS = f"""
LoadModule events "{BUNDLED_MODULES}/mod_events.so"
<Location /events>
    SetHandler events
</Location>
"""
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
GONE = "the client has gone"
AS_EVENTS = "type=text/event-stream"


@pytest.fixture
def server(serve):
    return serve(STREAMS + pool(MaxThreads=1))


def park(server, query="", body=None, **options):
    client = server.connect(**options).start(f"/s/park?{query}", "POST", body)
    server.expect_log("parked: done")
    return client


def wake(server, query):
    return server.request(f"/s/wake?{query}").text


def test_another_thread_answers_with_the_requests_own_state_and_body(server):
    client = park(server, body=bytes(300000)).start("/")
    server.wait_for(active=0)
    assert server.status()["suspended"] == 1 and "cleanup" not in server.log()
    assert wake(server, "text=hi") == "done"
    response = client.response()
    assert response.text == "hi handler 300000"
    assert response.headers["after"] == response.headers["x-request-id"]
    assert server.status()["suspended"] == 0
    server.expect_log("cleanup: done")
    assert client.response().status == 200 and "interrupted" not in server.log()


@pytest.mark.parametrize("query, status, logged", [
    ("error", 409, ""), ("", 500, "eg_finish was given 0 without a response"),
    ("write=x", 500, "only after eg_stream")])
def test_finishing_is_like_returning(server, query, status, logged):
    client = park(server)
    wake(server, query)
    response = client.response()
    assert (response.status, response.headers["before"]) == (status, "1")
    if logged:
        server.expect_log(logged)


@pytest.mark.parametrize("then, status", [("answer", 200), ("finish", 504)])
def test_the_timeout_is_told_and_may_be_answered(server, then, status):
    client = park(server, f"ms=20&then={then}")
    assert client.response().status == status
    server.expect_log("interrupted: the timeout has passed")
    assert client.request("/").status == 200


def test_after_the_timeout_the_request_lasts_until_it_is_finished(serve):
    server = serve(STREAMS + pool(StuckThreshold="300ms"))
    client = park(server, "ms=20")
    assert client.response().status == 504
    server.expect_log(r"route /s/park\] still suspended .* eg_finish")
    assert "suspended requests: 1\n" in server.ask("status")
    assert client.request("/").status == 200 and "cleanup" not in server.log()
    assert GONE in wake(server, "text=late")
    server.expect_log("cleanup: done")
    assert server.log().count("interrupted") == 1


def test_run_timeout_is_for_the_handler_alone(serve):
    server = serve(STREAMS + pool(RunTimeout="500ms"))
    assert park(server, "ms=800&then=answer").response().text == "nothing new"


@pytest.mark.parametrize("query", ["", AS_EVENTS])
@pytest.mark.parametrize("leave", ["close", "reset"])
def test_a_client_that_leaves_is_told_of(server, query, leave):
    client = park(server, query)
    if query:
        client.response(to_head=True)
    getattr(client, leave)()
    server.expect_log(f"interrupted: {GONE}")
    assert GONE in wake(server, "write=x")


@HTTP1_ONLY
def test_a_client_that_only_stops_sending_gets_its_answer(server):
    client = park(server)
    client.half_close()
    assert client.response().status == 100
    assert wake(server, "text=hi") == "done"
    assert client.response().status == 200


def test_a_handler_that_fails_after_suspending_gives_500_and_frees_nothing(server):
    assert park(server, "fail").response().status == 500
    server.expect_log("the handler returned 1")
    server.expect_log(f"interrupted: {GONE}")
    assert GONE in wake(server, "text=late")


@pytest.mark.parametrize("query, whole", [(AS_EVENTS, True), ("type=a/b", False)])
def test_a_timeout_ends_only_an_event_stream_as_if_it_were_whole(server, query, whole):
    client = park(server, f"{query}&ms=20&then=finish")
    client.response(to_head=True)
    assert client.chunk() == b"" if whole else client.is_cut()


def test_a_reload_waits_for_a_suspended_request_and_stream(serve):
    server = serve(STREAMS + "GracefulShutdownTimeout 3s")
    never, stream = (server.connect().start(f"/s/park?then=finish{more}")
                     for more in ("", "&type=a/b"))
    wait_until(lambda: server.status()["suspended"] == 2)
    soon = server.connect().start("/s/park?ms=1000&then=answer")
    wait_until(lambda: server.log().count("parked: done") == 3)
    server.ask("reload")
    assert soon.response().text == "nothing new"
    assert "stopping" in never.response().text
    with pytest.raises(ConnectionError):
        stream.response()
    server.expect_log("streams has stopped")


def test_a_request_that_is_never_finished_is_named_and_keeps_stop_from_running(serve):
    server = serve(STREAMS + "GracefulShutdownTimeout 1s")
    client = park(server, AS_EVENTS)
    assert server.stop() == 0
    assert client.response().body == b""
    server.expect_log("never given to eg_finish: POST /s/park")
    assert "streams has stopped" not in server.log()


def test_a_request_whose_callback_hangs_is_named_too(serve):
    server = serve(STREAMS + "GracefulShutdownTimeout 100ms")
    park(server, "ms=1&hang")
    server.expect_log("interrupted")
    assert server.stop() == 0
    server.expect_log("never given to eg_finish: POST /s/park")


def test_a_silent_event_stream_gets_comments_but_not_inside_a_line(serve):
    server = serve(STREAMS + "Timeout 400ms")
    client = park(server, AS_EVENTS)
    client.response(to_head=True)
    assert client.chunk() == b":\n"
    wake(server, "write=data:&stay")
    other = server.connect().start("/s/tick")
    other.response(to_head=True)
    for _ in range(30):  # several times the interval
        other.chunk()
    other.reset()
    server.expect_log("tick: ")
    wake(server, "write=x")
    assert b"".join(iter(client.chunk, b"")).endswith(b"data:x")


def test_an_event_never_waits_for_a_client_that_has_stopped_reading(server):
    park(server, AS_EVENTS, receive_buffer=4096)
    assert GONE in wake(server, "events=1000&stay")
    server.expect_log(f"interrupted: {GONE}")
    wake(server, "")


def test_a_task_answers_and_one_that_is_refused_or_crashes_still_finishes(serve):
    server = serve(STREAMS + pool("admin", MaxThreads=1, MaxQueueSize=0)
                   + "<Location /hold>\nExecutor admin\n</Location>")
    assert server.request("/s/delegate", headers={"X-Request-Id": "mine"}).text == "mine"
    server.wait_for("admin", active=0)
    server.hold(1)
    server.gate.wait()
    refused = server.request("/s/delegate")
    assert (refused.status, refused.headers["before"]) == (503, "1")
    server.gate.release()
    server.wait_for("admin", active=0)
    server.allow_log(r"\[core:|Sanitizer")
    assert server.request("/s/delegate?crash=task").status == 500
    server.expect_log("eg_finish was given .*crashed")
    server.settle()


@pytest.mark.parametrize("target", [
    "park?crash=handler&then=finish", "park?crash=callback&ms=1",
    "park?crash=cleanup&ms=1&then=answer"])
def test_a_crash_around_a_suspended_request_gives_500(serve, target):
    server = serve(STREAMS + "CrashDrainTimeout 1s")
    server.allow_log(r"\[core:|Sanitizer")
    assert server.request(f"/s/{target}", headers={"X-Request-Id": "mine"}).status == 500
    server.expect_log(r"\[id mine\].*SIGSEGV")
    assert server.request("/").status == 200
    server.settle()


def test_a_task_that_crashes_inside_eg_send_after_the_handler_has_returned(serve):
    server = serve(STREAMS + "CrashDrainTimeout 1s")
    server.allow_log(r"\[core:|Sanitizer")
    client = park(server, "unreadable")
    server.wait_for(active=0)
    server.request("/s/delegate-parked")
    assert client.response().status == 500
    server.expect_log(r"\[task answer at /s\].*SIGSEGV")
    server.settle()


def test_a_task_that_crashes_inside_eg_send_leaves_the_running_handler_to_be_cut(serve):
    """The task keeps the request's lock for good. The client does not wait for that."""
    server = serve(STREAMS + "CrashDrainTimeout 1s")
    server.allow_log(r"\[core:|Sanitizer")
    assert server.request("/s/delegate?unreadable&outlast").status == 500
    server.expect_log(r"\[task answer at /s\].*SIGSEGV")
    server.expect_log(r"\[route /s/delegate\] cut after running")
    assert server.request("/").status == 200
    server.settle()


def test_finishing_races_filters_timeouts_and_leaving_clients(serve):
    server, seen = serve(STREAMS), []

    def ask(chance):
        for _ in range(150):
            with server.connect() as client:
                client.start(f"/s/race?ms={chance.choice([0, 1])}&us={chance.randrange(6000)}"
                             + chance.choice(["", "&stream"]))
                if chance.random() < 0.3:
                    chance.choice([client.close, client.reset])()
                    seen.append(None)
                else:
                    response = client.response()
                    seen.append(response.text if response.status == 200 else response.status)
    threads = [threading.Thread(target=ask, args=[random.Random(i)]) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 600
    assert {"handler", "data: x\n\n"} <= set(seen) <= {"handler", "data: x\n\n", "", 504, None}
    wait_until(lambda: server.status()["suspended"] == 0)


@ONCE
def test_5000_event_streams_hold_no_worker_and_a_reload_ends_them_cleanly(serve):
    server, clients = serve(EVENTS), []
    for _ in range(50):
        batch = server.hold(100, "/events/stream")
        assert {client.response(to_head=True).status for client in batch} == {200}
        clients += batch
    server.wait_for(active=0)
    assert server.status()["suspended"] == 5000
    assert server.request("/events", "POST", b"text=hi", FORM).text == "sent to 5000\n"
    server.ask("reload")
    for client in clients:
        assert b"".join(iter(client.chunk, b"")).replace(b":\n", b"") == b"data: hi\n\n"
    server.settle()
    assert clients[0].request("/").status == 200
    assert "no fini or stop" not in server.log()


def test_the_example_limits_what_it_copies_to_every_listener(serve):
    server = serve(EVENTS)
    assert [server.request("/events", "POST", b"text=" + b"%0A" * size, FORM).status
            for size in (4096, 4097)] == [200, 413]


@pytest.mark.extra
def test_chromium_receives_events_and_comes_back_after_a_reload(serve, browser):
    server = serve(EVENTS)
    browser.visit(f"{server.url}/events")
    for count, text in enumerate(["你好 <b>", "after the reload"], 1):
        wait_until(lambda: server.status()["suspended"] == 1)
        browser.wait_for("document.querySelector('input').value == ''")
        browser.type("input", text)
        browser.evaluate("document.querySelector('button').click()")
        browser.wait_for(f"document.querySelectorAll('li').length == {count}")
        assert browser.text("li:last-child") == text
        server.ask("reload")
        server.settle()
