"""Listening, accepting, sharing among the loops, and closing."""
import os
import re
import resource
import socket
import time
from pathlib import Path

import pytest

from both_halves import descriptors, pids
from client import Client, request_bytes
from harness import WITHOUT_AREAS, answered, compile_module, free_port, wait_until
from messages import counting, last_response, upload_head

# A connection with this much of a request is not idle, so it does not make room for another.
BEGUN = request_bytes("GET", "/")[:-2]

# POST takes every free descriptor, and DELETE gives them back.
HOG = r"""
#include <fcntl.h>
#include <unistd.h>

static _Atomic int taken[256], count;

static int take(eg_request *req) {
    for (int fd; count < 256 && (fd = open("/dev/null", O_RDONLY)) >= 0;)
        taken[count++] = fd;
    return eg_text(req, 200, "taken");
}

static int give_back(eg_request *req) {
    while (count > 0)
        close(taken[--count]);
    return eg_text(req, 200, "given back");
}

static int init(eg_mount *mount) {
    eg_route(mount, "POST /", take);
    return eg_route(mount, "DELETE /", give_back);
}

EG_MODULE(hog, .init = init);
"""


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        return True
    except OSError:
        return False


def sockets(server):
    return {target for target in descriptors(server) if target.startswith("socket:")}


def cpu_seconds(server):
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
             for pid in pids(server))
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def assert_rests(server):
    """Processor time, unlike the clock's, does not grow with the machine's load."""
    before = cpu_seconds(server)
    time.sleep(0.5)
    assert cpu_seconds(server) - before < 0.1, "the server spins"


def shares(server, connections):
    """How many of those sockets each epoll descriptor watches, if any."""
    inodes = {int(target[len("socket:["):-1]) for target in connections}
    watched = (re.findall(r"^tfd:.* ino:(\w+)", path.read_text(), re.MULTILINE)
               for path in Path(f"/proc/{server.front_pid}/fdinfo").iterdir())
    counts = (sum(int(inode, 16) in inodes for inode in each) for each in watched)
    return [count for count in counts if count]


@pytest.mark.skipif(not has_ipv6(), reason="there is no IPv6 loopback")
@pytest.mark.parametrize("address, hosts", [
    ("127.0.0.1:", ["127.0.0.1"]), ("[::1]:", ["::1"]), ("", ["127.0.0.1", "::1"])])
def test_listen_serves_the_families_that_it_names(serve, address, hosts):
    port = free_port()
    server = serve(f"Listen {address}{port}\nCustomLog /dev/stdout peer=%a;")
    for host in hosts:
        with Client(port, host) as client:
            assert client.request("/").text == "Hello, World!"
        server.expect_log(f"peer={host};")
    for host in {"127.0.0.1", "::1"} - set(hosts):
        with pytest.raises(ConnectionRefusedError):
            Client(port, host)


def test_a_client_that_half_closes_gets_all_its_answers(server):
    client = server.connect().start("/hold").start("/bytes?size=8000000").start("/missing")
    client.half_close()
    server.gate.wait()
    assert_rests(server)
    server.gate.release()
    assert client.response().status == 200
    assert client.response().body == counting(8000000)
    assert (client.response().status, client.rest()) == (404, b"")


def test_a_half_close_between_requests_is_answered_with_a_close(server):
    fresh, used = server.connect(), server.connect()
    assert used.request("/").status == 200
    for client in fresh, used:
        client.half_close()
        assert client.rest() == b""


def test_clients_that_do_not_read_cost_no_processor_time(server):
    for target in "/hold", "/bytes?size=8000000":
        client = server.connect(receive_buffer=4096).start(target)
        client.send(request_bytes("GET", "/") * 2500)  # more than the server reads ahead
    server.gate.wait()
    wait_until(client.has_news)
    assert_rests(server)


@pytest.mark.parametrize("status, head", [
    (413, upload_head(1 << 30)), (400, b"POST /echo HTTP/1.1\r\nA B: c\r\n\r\n"),
    (200, request_bytes("GET", "/", headers={"Connection": "close"}))], ids=["413", "400", "200"])
def test_a_last_response_survives_a_client_that_goes_on_sending(server, status, head):
    client = server.connect().send(head + bytes(40 << 20))
    assert last_response(client).status == status


def test_the_lingering_close_gives_up_on_a_silent_client(server):
    at_rest, start = sockets(server), time.monotonic()
    assert last_response(server.connect().send(b"?\r\n")).status == 400
    wait_until(lambda: sockets(server) <= at_rest)
    assert time.monotonic() - start >= 2


def test_a_reset_in_the_middle_of_a_response_frees_the_connection(server):
    at_rest = sockets(server)
    client = server.connect(receive_buffer=4096).start("/bytes?size=8000000")
    wait_until(client.has_news)
    client.reset()
    wait_until(lambda: sockets(server) <= at_rest)
    assert server.request("/").status == 200


@pytest.mark.parametrize("loops", [1, 3])
def test_max_connections_pauses_accepting_and_each_close_admits_one(serve, loops):
    server = serve(f"MaxConnections 3\nIOThreads {loops}")
    clients = server.hold(7, "/")
    for client in clients[:3]:
        assert client.response().status == 200
        client.send(BEGUN)
    server.expect_log(r"accepting pauses at 3 connections \(MaxConnections\)")
    assert_rests(server)
    for first in range(4):
        assert clients[first].send(b"\r\n").response().status == 200
        assert not any(client.has_news() for client in clients[first + 3:])
        clients[first].close()
        assert clients[first + 3].response().status == 200
        clients[first + 3].send(BEGUN)


def test_a_low_descriptor_limit_pauses_accepting_before_handlers_run_short(serve):
    server = serve("IOThreads 2\nMaxConnections 1000", prefix=["prlimit", "--nofile=64"])
    server.expect_log("MaxConnections is lowered to .* by the limit of 64 file descriptors")
    clients = [server.connect().start("/") for _ in range(100)]
    limit = int(server.expect_log(r"accepting pauses at (\d+) connections: the limit of 64")[1])
    assert [client.response().status for client in clients[:limit]] == [200] * limit
    assert clients[0].request("/echo", "POST", bytes(300000)).status == 200, "it can still spool"
    for client in clients[:limit]:
        client.send(BEGUN)
    assert_rests(server)
    assert not any(client.has_news() for client in clients[limit:])
    for leaving, waiting in zip(clients, clients[limit:]):
        leaving.close()
        assert waiting.response().status == 200


def test_a_body_gets_503_when_no_descriptor_is_left_to_spool_it(serve):
    server = serve("IOThreads 2", prefix=[*WITHOUT_AREAS, "--nofile=64"])
    limit = server.status()["connections"]["limit"]
    clients = server.hold(limit, "/")
    assert {client.response().status for client in clients} == {200}
    for client in clients:
        client.send(upload_head(300001) + bytes(300000))
    refusal = answered(clients, 1)[0][0]
    assert refusal.response().text.endswith("no file descriptor to spool the body in\n")
    clients.remove(refusal)
    assert {client.send(b"a").response().status for client in clients} - {503} == {200}


def test_connections_are_accepted_while_a_handler_has_used_up_its_descriptors(serve, tmp_path):
    module = compile_module(tmp_path / "mod_hog.so", HOG)
    server = serve(f"IOThreads 2\nLoadModule hog {module}\n<Location /hog>\nSetHandler hog\n"
                   "</Location>", prefix=["prlimit", "--nofile=128"])
    assert server.request("/hog", "POST").text == "taken"
    assert [client.response().status for client in server.hold(5, "/")] == [200] * 5
    assert server.request("/hog", "DELETE").text == "given back"


def test_connections_wait_while_the_front_can_open_no_descriptor(serve):
    server, start = serve("IOThreads 2"), time.monotonic()
    limits = resource.prlimit(server.front_pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.front_pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    waiting = server.hold(5, "/")
    server.expect_log("accepting pauses: Too many open files")
    assert_rests(server)
    assert not any(client.has_news() for client in waiting)
    resource.prlimit(server.front_pid, resource.RLIMIT_NOFILE, limits)
    assert [client.response().status for client in waiting] == [200] * 5
    assert server.log().count("accepting pauses") <= 1 + (time.monotonic() - start) // 10


def test_io_threads_share_the_connections_evenly(serve):
    server = serve("IOThreads 4\nEnableIOUring Off")  # only epoll shows what it watches
    at_rest = sockets(server)
    clients = server.hold(40, "/")
    assert [client.response().status for client in clients] == [200] * 40
    assert sorted(server.threads("io-", server.front_pid)) == ["io-1", "io-2", "io-3", "io-4"]
    wait_until(lambda: shares(server, sockets(server) - at_rest) == [10] * 4)

    for client in clients[:32:4]:
        client.close()
    wait_until(lambda: len(sockets(server) - at_rest) == 32)
    for client in clients[32:]:
        assert client.request("/").status == 200  # so its loop has counted the closes
    assert [client.response().status for client in server.hold(16, "/")] == [200] * 16
    wait_until(lambda: shares(server, sockets(server) - at_rest) == [12] * 4, "filling the gap")
