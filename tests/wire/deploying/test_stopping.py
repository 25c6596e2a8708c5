"""Starting and stopping: the pid file, the drain and its deadline."""
import os
import signal

import pytest

from client import PATIENCE, Client
from harness import EAGERD, EVERY_PROTOCOL, api_at, paused, pool, run, wait_until


def refuses_connections(server):
    try:
        Client(server.port).close()
    except (ConnectionRefusedError, ConnectionResetError):
        return True
    return False


def begin_stop(server, number=signal.SIGTERM):
    server.process.send_signal(number)
    wait_until(lambda: refuses_connections(server))


def test_the_pid_file_lasts_as_long_as_the_server(serve):
    server = serve("RuntimeDir state/run")
    pid_file = server.folder / "state/run/eagerd.pid"
    assert pid_file.read_text() == f"{server.process.pid}\n"
    assert server.stop() == 0
    assert not pid_file.exists()


def test_a_second_server_on_one_runtime_dir_is_refused(server, prepare):
    second = prepare(f'RuntimeDir "{server.folder}/run"')
    assert f"already running on RuntimeDir {server.folder}/run, with pid {server.process.pid}" \
        in second.refusal()
    assert (server.folder / "run/eagerd.pid").read_text() == f"{server.process.pid}\n"


def test_a_busy_port_is_named(server, prepare):
    result = run(EAGERD, "-f", prepare(f"Listen 127.0.0.1:{server.port}", probe=False).config)
    assert result.returncode == 1
    assert f"eagerd.conf:3: cannot listen on 127.0.0.1:{server.port}: Address" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGWINCH])
def test_a_stop_finishes_every_request_that_has_begun(serve, number):
    server = serve(pool(MaxThreads=1) + api_at("/api"))
    idle, half_head, half_body = (server.connect() for _ in range(3))
    unread = server.connect(receive_buffer=4096)
    assert idle.request("/").status == 200
    wait_until(unread.start("/bytes?size=8000000").has_news)
    running, queued = server.hold(2)
    half_head.send(b"GET / HTTP/1.1\r\nHo")
    half_body.send(b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nab")
    server.gate.wait()

    begin_stop(server, number)
    assert idle.rest() == b""
    half_head.send(b"st: a\r\n\r\n")
    half_body.send(b"cd")
    assert "life: fini" not in server.log()
    server.gate.release(2)
    for client in (running, queued, half_head, half_body):
        with client:
            response = client.response()
            assert (response.status, response.headers["connection"]) == (200, "close")
    assert response.body == b"abcd"
    assert len(unread.response().body) == 8000000
    assert server.process.wait(PATIENCE) == 0
    assert "life: stop" in server.log()


def test_a_stop_does_not_reset_a_response_that_the_kernel_is_still_sending(serve):
    server = serve("IOThreads 1\nCustomLog access.log common")
    slow, idle = server.connect(receive_buffer=4096), server.connect()
    assert idle.request("/").status == 200
    slow.start("/bytes?size=200000")
    wait_until(lambda: "/bytes" in (server.folder / "access.log").read_text())
    begin_stop(server)
    assert idle.rest() == b""
    assert len(slow.start("/").response().body) == 200000
    slow.close()
    assert server.process.wait(PATIENCE) == 0


def test_handlers_are_asked_to_give_up_before_the_deadline(serve):
    server = serve("GracefulShutdownTimeout 3s\n" + api_at("/api"))
    client = server.connect().start("/until-asked")
    server.expect_log("working")
    begin_stop(server)
    assert client.response().status == 503
    client.close()
    assert server.process.wait(PATIENCE) == 0
    assert "life: stop" in server.log()


@pytest.mark.parametrize("timeout, signals", [("200ms", 1), ("1h", 2)])
def test_a_hung_handler_is_cut_and_named_and_no_fini_runs_under_it(serve, timeout, signals):
    server = serve(f"GracefulShutdownTimeout {timeout}\n" + api_at("/api"))
    [client] = server.hold(1, "/hold?tag=hung")
    server.gate.wait()
    for _ in range(signals):
        begin_stop(server)
    assert server.process.wait(PATIENCE) == 0
    assert client.rest() == b""
    server.expect_log(r"\[route /hold\] cut after running for \d+ ms: GET /hold\?tag=hung")
    assert "life: fini" not in server.log()
    assert not (server.folder / "run/eagerd.pid").exists()


def test_clients_that_stall_do_not_keep_fini_from_running(serve):
    server = serve("GracefulShutdownTimeout 200ms\n" + api_at("/api"))
    for _ in range(500):
        server.connect().send(b"GET / HT")
    assert server.stop() == 0
    assert "life: stop" in server.log()


@pytest.mark.over("http1", "tls")
def test_a_stop_does_not_wait_long_for_a_client_that_has_yet_to_speak(serve):
    server = serve("GracefulShutdownTimeout 1h\nRequestReadTimeout handshake=1h header=1h")
    with Client(server.port) as client:
        wait_until(lambda: server.status()["connections"]["open"] == 1)
        assert server.stop() == 0
        assert client.rest() == b""


@pytest.mark.over("tls")
@pytest.mark.parametrize("sent", [b"", b"\x16\x03\x01\x02\x00\x01"], ids=["silent", "begun"])
def test_a_client_that_leaves_during_its_handshake_is_let_go_at_once(serve, sent):
    server = serve("RequestReadTimeout handshake=1h")
    with Client(server.port) as client:
        client.send(sent).half_close()
        assert client.rest() == b""


def test_a_stop_serves_those_that_wait_for_room_in_the_channel(serve):
    """The generation is paused, so its channel fills with these bodies."""
    server = serve("WatchdogTimeout 1h\nIOThreads 1")
    clients = [server.connect() for _ in range(80)]
    with paused(server.pid):
        for client in clients:
            client.start("/echo", "POST", bytes(15000))
        begin_stop(server)
    for client in clients:
        with client:
            assert client.response().body == bytes(15000)
    assert server.process.wait(PATIENCE) == 0


@EVERY_PROTOCOL
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGABRT])
def test_a_generation_that_dies_during_a_stop_leaves_no_request_waiting(crashing, number):
    server = crashing("GracefulShutdownTimeout 1h\nCrashDrainTimeout 0\n" + pool(MaxThreads=1))
    running, queued = server.line_up("a", "b")
    server.gate.wait()
    begin_stop(server)
    os.kill(server.pid, number)
    with running, queued:
        assert running.response().status == 500
        assert queued.response().text == "503 Service Unavailable: the server is stopping\n"
    assert server.process.wait(PATIENCE) == 0
    assert server.gate.count() == 1
