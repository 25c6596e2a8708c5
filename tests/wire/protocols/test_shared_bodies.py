"""Large bodies that cross between the front and a generation in shared memory, which is reused."""
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from both_halves import descriptors, memory_bytes
from client import request_bytes
from harness import EVERY_PROTOCOL, HTTP1_ONLY, at, compile_module, pool, wait_until

MIB = 1 << 20
ONE_LOOP = "IOThreads 1\nLimitRequestBody 0\n"

# Each route writes its body to the FIFO ?to=, so it reads the body only when the test says.
LATE_READER = r"""
#include <fcntl.h>
#include <unistd.h>

static void write_out(const char *path, const char *body, size_t size) {
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    for (ssize_t count; size > 0 && (count = write(fd, body, size)) > 0; size -= count)
        body += count;
    close(fd);
}

static int late(eg_request *req) {
    const void *body;
    size_t size;
    const char *path = eg_query(req, "to");
    int error = eg_body(req, &body, &size);
    if (!error && !eg_query(req, "fork")) {
        write_out(path, body, size);
    } else if (!error && fork() == 0) {
        write_out(path, body, size);
        _exit(0);
    }
    return error ? error : eg_text(req, 200, "");
}

static int init(eg_mount *mount) { return eg_route(mount, "POST /", late); }

EG_MODULE(late, .init = init);
"""


def echoes(client, body):
    return client.request("/echo", "POST", body).body == body


def spooled(server):
    return [target for target in descriptors(server) if "eagerd-body" in target]


@pytest.fixture
def late(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    module = compile_module(tmp_path / "mod_late.so", LATE_READER)
    return ONE_LOOP + f'LoadModule late "{module}"\n' + at("/late", "SetHandler late")


@EVERY_PROTOCOL
def test_each_client_gets_its_own_bytes_back(serve):
    """Together they are more than the shared memory holds."""
    server = serve(ONE_LOOP)
    noise = os.urandom(9 * MIB)
    sizes = [65537, 131071, 131072, MIB, 8 * MIB, 8 * MIB + 1]

    def take_turns(number):
        client = server.connect()
        return all(echoes(client, noise[number:number + sizes[(number + turn) % len(sizes)]])
                   for turn in range(4))
    with ThreadPoolExecutor(12) as clients:
        assert all(clients.map(take_turns, range(12)))


@pytest.mark.parametrize("size, files", [(8 * MIB, 0), (8 * MIB + 1, 2)])
def test_only_a_body_of_over_8m_needs_a_file(serve, size, files):
    server = serve(ONE_LOOP)
    client = server.connect().start("/hold", "POST", bytes(size))
    server.gate.wait()
    assert len(spooled(server)) == files
    server.gate.release()
    assert client.response().status == 200


@HTTP1_ONLY
def test_an_upload_outlives_the_generation_whose_memory_it_is_in(serve):
    server = serve(ONE_LOOP)
    body = os.urandom(MIB)
    request = request_bytes("POST", "/echo", body)
    before = memory_bytes(server, "RssShmem")
    client = server.connect().send(request[:-100])
    wait_until(lambda: memory_bytes(server, "RssShmem") - before > MIB - 8192, "the body arriving")
    server.ask("reload")
    server.settle()
    assert client.send(request[-100:]).response().body == body


@pytest.mark.parametrize("how", ["timeout", "left", "fork"])
def test_a_body_stays_whole_for_code_that_outlasts_its_request(serve, late, tmp_path, how):
    server = serve(late + pool(RunTimeout="300ms") * (how == "timeout"))
    body = os.urandom(MIB)
    client = server.connect().start(f"/late?to={tmp_path}/fifo" + "&fork=1" * (how == "fork"),
                                    "POST", body)
    if how == "left":
        server.wait_for(active=1)
        client.reset()
    else:
        assert client.response().status == (504 if how == "timeout" else 200)
    for _ in range(3):
        server.request("/echo", "POST", bytes(MIB))
    assert (tmp_path / "fifo").read_bytes() == body


def test_uploads_that_are_given_up_leave_their_memory_to_others(serve):
    server = serve(ONE_LOOP)
    for _ in range(12):
        client = server.connect().start("/hold", "POST", None,
                                        {"Content-Length": 8 * MIB, "Expect": "100-continue"})
        assert client.response().status == 100
        client.half_close()
        assert client.response().status == 400
    server.connect().start("/hold", "POST", bytes(8 * MIB))
    server.gate.wait()
    assert not spooled(server)


def test_the_memory_goes_back_after_a_burst(serve):
    server = serve(ONE_LOOP)
    before = memory_bytes(server, "RssShmem")
    assert echoes(server.connect(), bytes(8 * MIB))
    assert memory_bytes(server, "RssShmem") - before > 8 * MIB
    wait_until(lambda: memory_bytes(server, "RssShmem") - before < MIB, "the memory going back")
