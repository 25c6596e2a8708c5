"""What a generation's death costs the requests and the connections around it."""
import os
import signal

import pytest

from deploys import own_module
from harness import (EVERY_PROTOCOL, SOURCE, STREAMS, at, bundled, is_alive, pause, pool,
                     wait_until)
from intercepting import FILES
from messages import counting

pytestmark = EVERY_PROTOCOL

OWN_THREADS = pool("own") + at("/faulty", "Executor own")

RECKLESS = r"""
#include "channel/channel.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int waiters;

static int crash_with_mutex(eg_request *req) {
    pthread_mutex_lock(&mutex);
    eg_log(req, EG_LOG_NOTICE, "has the mutex");
    while (waiters < 3)
        usleep(1000);
    return raise(SIGSEGV);
}

static int wait_for_mutex(eg_request *req) {
    waiters++;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return eg_text(req, 200, "");
}

static void add_noise(void *memory, size_t size) {
    while (size-- > 0)
        ((char *)memory)[size] = (char)random();
}

static int scribble(eg_request *req) {
    const char *part = eg_path_param(req, "part");
    char *start = NULL;
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[512]; fgets(line, sizeof line, maps);)
        if (strstr(line, "eagerd-channel"))
            sscanf(line, "%p", (void **)&start);
    struct shared_channel *channel = (void *)(start + AREA_BYTES); /* behind its own area */
    if (strcmp(part, "all") == 0)
        add_noise(channel, sizeof *channel);
    if (strcmp(part, "responses") == 0)
        add_noise(&channel->to_front, sizeof channel->to_front);
    if (strcmp(part, "requests") == 0)
        add_noise(&channel->to_generation, sizeof channel->to_generation);
    if (strcmp(part, "crashes") == 0)
        channel->crashes = 12345;
    return pause();
}

/* Ends its channels' sockets. The one with the lowest number is for reporting crashes. */
static int hang_up(eg_request *req) {
    for (int fd = 5, type; fd < 200; fd++)
        if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
            type == SOCK_SEQPACKET)
            shutdown(fd, SHUT_RDWR);
    return pause();
}

static int init(eg_mount *mount) {
    return eg_route(mount, "/crash", crash_with_mutex) ||
           eg_route(mount, "/wait", wait_for_mutex) ||
           eg_route(mount, "/scribble/{part}", scribble) ||
           eg_route(mount, "/hang-up", hang_up);
}
EG_MODULE(reckless, .init = init);"""


def reckless():
    return (own_module("reckless", RECKLESS, "-fno-sanitize=all", f"-I{SOURCE}/server")
            + at("/r", "SetHandler reckless"))


@pytest.mark.over("h2")
def test_of_400_requests_in_flight_only_the_one_that_crashed_fails(crashing):
    server = crashing(FILES + OWN_THREADS + pool(MaxThreads=8, MaxQueueSize=400, QueueTimeout="1m")
                      + "CrashDrainTimeout 1m")
    (server.folder / "large").write_bytes(counting(4 << 20))
    clients = [server.connect() for _ in range(5)]
    download = clients[0].open("/f/large")
    download.wait(lambda: download.heads)
    streams = [clients[tag % 5].open(f"/hold?tag={tag}") for tag in range(400)]
    server.wait_for(active=8, queued=392)
    assert clients[0].open("/faulty/segv").response().status == 500
    assert sorted(map(int, server.gate.pass_through(400))) == list(range(400))
    assert {stream.response().status for stream in streams} == {200}
    assert download.response().body == counting(4 << 20)
    assert server.gate.count() == 0 and not any(client.goaways for client in clients)


def test_those_that_wait_for_a_crashed_threads_mutex_get_a_status(crashing):
    server = crashing(reckless() + "CrashDrainTimeout 100ms")
    server.allow_log(r"\[route /r/wait\] cut after running")
    server.connect().start("/r/crash")
    server.expect_log("has the mutex")
    server.hold(3, "/r/wait")
    assert [client.response().status for client in server.clients] == [500] * 4
    assert [client.request("/r/wait").status for client in server.clients] == [200] * 4


def test_header_always_covers_the_500_of_a_crash(crashing):
    server = crashing(bundled("headers") + "Header always set X-Frame-Options DENY")
    response = server.request("/faulty/segv")
    assert (response.status, response.headers.get("x-frame-options")) == (500, "DENY")


def test_a_504_has_the_headers_that_a_filter_has_set(serve):
    server = serve(STREAMS + at("/hold", "Filter streams") + pool(RunTimeout="200ms"))
    response = server.request("/hold")
    assert (response.status, response.headers.get("before")) == (504, "1")


def test_after_a_sigkill_what_had_begun_gets_500_and_the_rest_runs_once(crashing, runs):
    server = crashing(runs.config + pool(MaxThreads=1, MaxQueueSize=9), env=runs.env)
    [begun] = server.hold(1)
    server.gate.wait()
    bodies = [b"", b"small", counting(100000), counting(900000)]  # the last is spooled
    queued = [server.connect().start(f"/echo?{len(body)}", "POST", body) for body in bodies]
    server.wait_for(queued=len(queued))
    pause(server.pid)
    unread = server.connect().start("/echo?unread", "POST", b"unread")
    os.kill(server.pid, signal.SIGKILL)
    assert begun.response().status == 500
    assert [client.response().body for client in (*queued, unread)] == [*bodies, b"unread"]
    assert list(runs.of("/").values()) == [1] * 6
    assert {client.request("/").status for client in server.clients} == {200}


def test_a_sigkill_of_a_draining_generation_is_a_crash_like_any_other(crashing):
    server = crashing(pool(MaxThreads=1))
    old, (begun, queued) = server.pid, server.line_up("a", "b")
    server.gate.wait()
    server.ask("reload")
    os.kill(old, signal.SIGKILL)
    assert begun.response().status == 500
    assert server.gate.pass_through(2) == ["a", "b"]
    assert queued.response().status == 200


def test_a_sigkill_cuts_a_response_whose_head_has_left(crashing):
    server = crashing(STREAMS)
    client = server.connect().start("/s/park?type=text/plain")
    assert client.response(to_head=True).status == 200
    os.kill(server.pid, signal.SIGKILL)
    assert client.is_cut()


@pytest.mark.parametrize("target, verb", [
    ("/r/scribble/responses", "damaged"),
    ("/r/scribble/requests", "closed"),
    ("/r/scribble/all", "(damaged|closed)"),  # by which side notices first
    ("/r/scribble/crashes", "damaged"),
    ("/r/hang-up", "closed"),
])
def test_a_generation_that_ruins_its_channel_has_crashed(crashing, target, verb):
    server = crashing(reckless() + "IOThreads 1")
    old, front, idle = server.pid, server.front_pid, server.connect()
    assert idle.request("/").status == 200
    [neighbour] = server.hold(1)
    server.gate.wait()
    culprit = server.connect().start(target)
    assert (culprit.response().status, neighbour.response().status) == (500, 500)
    server.expect_log(rf"generation 1 \(pid {old}\) has {verb} its channel")
    wait_until(lambda: not is_alive(old))
    assert {client.request("/").status for client in server.clients} == {200}
    status = server.status()
    assert (status["crashes"], status["front"]["pid"], server.gate.count()) == (1, front, 1)
